"""Opens a running JVM, through a core in a private file that has no name and goes when the shell does."""

import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ddrshell.arch import NAMES, SUPPORTED
from ddrshell.arch.byte_order import BIG
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.progress import notice
from ddrshell.plumbing.text import counted, printable, size_text
from ddrshell.target import elf_format as elf
from ddrshell.target.cache import cache_folder
from ddrshell.target.containers.contents import Contents
from ddrshell.target.live.mappings import mappings_of
from ddrshell.target.live.status import status_of
from ddrshell.target.sources import NO_SAMPLING, Sampling, Sources

if TYPE_CHECKING:
    from ddrshell.target.elf_core.core import Core

SPARE_SPACE = 128 << 20
WITH_SCRATCH_FILES = 3  # The arrays of a heap's graph go to the same folder, and may be twice the size of the heap.
PERMISSION = (
    "permission to trace it is missing; run as root, or as its user with kernel.yama.ptrace_scope 0, "
    "and in a container with CAP_SYS_PTRACE"
)
REASONS = {errno.EPERM: PERMISSION, errno.EACCES: PERMISSION}
REASONS |= dict.fromkeys((errno.ENOENT, errno.ESRCH), "there is no such process, or it has ended")


def snapshot(pid: int, sources: Sources, sampling: Sampling = NO_SAMPLING) -> "Core":
    """Return a core of the process. Nothing large is imported until its container is known to have room."""
    if sys.platform != "linux":
        raise CannotOpen("--pid works only on Linux; here, 'jcmd PID GC.heap_dump FILE' writes an HPROF file")
    from ddrshell.target.live import headroom

    try:
        folder = cache_folder("scratch")
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    except OSError as error:
        raise CannotOpen(f"no snapshot can be kept in the cache: {error.strerror}") from error
    try:
        pid = int(status_of(pid)["Tgid"])
        _require_jvm(pid)
        rooms = headroom.headrooms(pid)
        headroom.require_headroom(rooms)
        size, paged_in = _estimate(pid)
        _require_disk(folder, size)
        in_memory = size * WITH_SCRATCH_FILES if headroom.lies_in_memory(folder) else 0
        headroom.require_headroom(rooms, paged_in, in_memory)
        if sampling.samples > 1:
            looks = counted(sampling.samples - 1, "light look")
            notice(f"taking {looks} at process {pid}, each {sampling.interval:g} s before the next or the snapshot")
        taken = take(pid, file.fileno(), headroom.max_cached(rooms, size), sampling)
        headroom.limit_shell(rooms, paged_in + in_memory)
    except OSError as error:
        raise CannotOpen(REASONS.get(error.errno or 0, f"its snapshot failed: {error.strerror}")) from error
    notice(
        f"process {pid} was stopped for {taken['seconds']:.2f} s, and runs on. "
        f"The snapshot has {size_text(taken['bytes'])}; '!pack FILE' keeps it."
    )
    from ddrshell.target.elf_core.core import Core

    contents = Contents(Path(f"/proc/self/fd/{file.fileno()}"), {}, list(_remarks(taken)), file)
    root = Path(f"/proc/{pid}/root")  # Its libraries may be in a container.
    return Core(root.parent, sources._replace(sysroot=sources.sysroot or root), contents)


def _require_jvm(pid: int) -> None:
    status = status_of(pid)
    if status["State"].startswith("Z"):
        raise CannotOpen("it has ended")
    names = {PurePosixPath(mapping.path).name for mapping in mappings_of(pid) if "x" in mapping.permissions}
    if not any(name.startswith(("libjvm.so", "libj9vm")) for name in names):
        raise CannotOpen(f"it is '{printable(status['Name'])}', with no OpenJ9 or HotSpot VM in it")
    with open(f"/proc/{pid}/exe", "rb") as program:
        header = program.read(elf.HEADER_SIZE)
    if elf.machine_of(header) not in (arch.elf_machine for arch in SUPPORTED):
        raise CannotOpen(f"only {NAMES} processes can be read")
    if elf.order_of(header) is BIG:
        raise CannotOpen("ddrshell does not run on a big-endian CPU; take a core with gcore, and open it elsewhere")
    if status["TracerPid"] != "0":
        raise CannotOpen(f"process {status['TracerPid']} is already tracing it")


def _estimate(pid: int) -> tuple[int, int]:
    """Return the size of a snapshot taken now, and the bytes that the process would gain by it."""
    from ddrshell.target.live.planning import planner_for

    with planner_for(pid) as planner:
        plan = planner.plan()
    return plan.size, plan.paged_in


def _require_disk(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed + SPARE_SPACE:
        raise CannotOpen(
            f"its snapshot needs about {size_text(needed)}, and {size_text(free)} is left in {folder.parent}; "
            "set DDRSHELL_CACHE to a folder with more"
        )


def _remarks(taken: dict[str, Any]) -> Iterator[str]:
    if taken["asleep"]:
        yield f"{counted(taken['asleep'], 'thread')} slept in the kernel and gave no registers"
    if paths := taken["too_large"]:
        yield f"the snapshot leaves out {_files(paths)}, as the program maps more than a pause can copy"
    if paths := taken["unreachable"]:
        yield f"the snapshot has only the mapped pages of {_files(paths)}; the others take CAP_SYS_ADMIN to read"


def _files(paths: list[str]) -> str:
    return printable(paths[0]) + (f" and {counted(len(paths) - 1, 'more shared file')}" if paths[1:] else "")


def take(pid: int, descriptor: int, max_cached: int | None, sampling: Sampling) -> dict[str, Any]:
    """Run the process that takes the snapshot, and return its report. Ctrl-C kills it."""
    arguments = pid, descriptor, os.getpid(), max_cached or 0, sampling.samples, round(sampling.interval * 1000)
    command = [sys.executable, "-P", "-m", "ddrshell.target.live.taking", *map(str, arguments)]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, pass_fds=[descriptor], start_new_session=True
    )
    if done.returncode or not done.stdout:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CannotOpen(f"its snapshot failed with status {done.returncode}, and it runs on. {last}".rstrip())
    outcome: dict[str, Any] = json.loads(done.stdout)
    if number := int(outcome.get("errno", 0)):
        raise OSError(number, os.strerror(number))
    return outcome
