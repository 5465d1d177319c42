"""Opens a running JVM, through a core in a private file that has no name and goes when the shell does."""

import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath

from ddrshell.arch import NAMES, SUPPORTED
from ddrshell.arch.byte_order import BIG
from ddrshell.errors import CannotOpen
from ddrshell.progress import notice
from ddrshell.target import elf_format as elf
from ddrshell.target.cache import cache_folder
from ddrshell.target.containers.contents import Contents
from ddrshell.target.elf_core.core import Core
from ddrshell.target.live.mappings import needs
from ddrshell.target.live.status import status_of
from ddrshell.target.sources import Sources
from ddrshell.text import counted, printable, size_text

SPARE_SPACE = 128 << 20
PERMISSION = (
    "permission to trace it is missing; run as root, or as its user with kernel.yama.ptrace_scope 0, "
    "and in a container with CAP_SYS_PTRACE"
)
REASONS = {errno.EPERM: PERMISSION, errno.EACCES: PERMISSION}
REASONS |= dict.fromkeys((errno.ENOENT, errno.ESRCH), "there is no such process, or it has ended")


def snapshot(pid: int, sources: Sources) -> Core:
    if sys.platform != "linux":
        raise CannotOpen("--pid works only on Linux; here, 'jcmd PID GC.heap_dump FILE' writes an HPROF file")
    try:
        folder = cache_folder("scratch")
        file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    except OSError as error:
        raise CannotOpen(f"no snapshot can be kept in the cache: {error.strerror}") from error
    try:
        pid = int(status_of(pid)["Tgid"])
        _check(pid, folder)
        taken = _take(pid, file.fileno())
    except OSError as error:
        raise CannotOpen(REASONS.get(error.errno or 0, f"its snapshot failed: {error.strerror}")) from error
    notice(
        f"process {pid} was stopped for {taken['seconds']:.2f} s, and runs on. "
        f"The snapshot has {size_text(int(taken['bytes']))}; '!pack FILE' keeps it."
    )
    asleep = int(taken["asleep"])
    remarks = [f"{counted(asleep, 'thread')} slept in the kernel and gave no registers"] if asleep else []
    contents = Contents(Path(f"/proc/self/fd/{file.fileno()}"), {}, remarks, file)
    root = Path(f"/proc/{pid}/root")  # Its libraries may be in a container.
    return Core(root.parent, sources._replace(sysroot=sources.sysroot or root), contents)


def _check(pid: int, folder: Path) -> None:
    """All that can be known without stopping it. To open its memory takes the same permission as to trace it."""
    status = status_of(pid)
    if status["State"].startswith("Z"):
        raise CannotOpen("it has ended")
    wanted = needs(pid)
    names = {PurePosixPath(need.mapping.path).name for need in wanted if "x" in need.mapping.permissions}
    if not any(name.startswith(("libjvm.so", "libj9vm")) for name in names):
        raise CannotOpen(f"it is '{printable(status['Name'])}', with no OpenJ9 or HotSpot VM in it")
    with open(f"/proc/{pid}/exe", "rb") as program:
        header = program.read(elf.HEADER_SIZE)
    if elf.order_of(header).number(header[18:20]) not in (arch.elf_machine for arch in SUPPORTED):
        raise CannotOpen(f"only {NAMES} processes can be read")
    if elf.order_of(header) is BIG:
        raise CannotOpen("ddrshell does not run on a big-endian CPU; take a core with gcore, and open it elsewhere")
    if status["TracerPid"] != "0":
        raise CannotOpen(f"process {status['TracerPid']} is already tracing it")
    needed, free = sum(len(part) for need in wanted for part in need.parts), shutil.disk_usage(folder).free
    if free < needed + SPARE_SPACE:
        raise CannotOpen(
            f"its snapshot needs about {size_text(needed)}, and {size_text(free)} is left in {folder.parent}; "
            "set DDRSHELL_CACHE to a folder with more"
        )


def _take(pid: int, descriptor: int) -> dict[str, float]:
    """On Ctrl-C, `run` kills the helper."""
    command = [sys.executable, "-P", "-m", "ddrshell.target.live.taking", *map(str, (pid, descriptor, os.getpid()))]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, pass_fds=[descriptor], start_new_session=True
    )
    if done.returncode or not done.stdout:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise CannotOpen(f"its snapshot failed with status {done.returncode}, and it runs on. {last}".rstrip())
    outcome: dict[str, float] = json.loads(done.stdout)
    if number := int(outcome.get("errno", 0)):
        raise OSError(number, os.strerror(number))
    return outcome
