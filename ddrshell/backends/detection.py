"""Finds out what kind of dump a file is, and which VM it holds."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ddrshell.backends.missing_parts import losses
from ddrshell.backends.no_vm import LostVm
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import CannotOpen, ShellError
from ddrshell.plumbing.problems import Problems
from ddrshell.target.containers.kinds import HPROF_MAGIC
from ddrshell.target.dump_file import DumpFile, opening, start_of, unwrapped
from ddrshell.target.elf_core.core import Core
from ddrshell.target.process import Target
from ddrshell.target.sources import Sources

LAUNCHER_LIBRARY = "libjli.so"


def open_dump(path: Path, sources: Sources) -> DumpFile:
    """Open a dump of any kind. If a file that is cut off or is no dump is one part of several, say that instead."""
    try:
        with opening(path):
            contents = unwrapped(path)
            kind: Callable[..., DumpFile] = Core
            if start_of(contents.core).startswith(HPROF_MAGIC):
                kind = import_module("ddrshell.backends.hprof.file").HprofFile
                if parts := _unmerged_parts(path):
                    contents = import_module("ddrshell.backends.hprof.parts").joined(path, contents, parts)
            dump = kind(path, sources, contents)
    except CannotOpen:
        _refuse_a_segment_file(path)
        _refuse_a_part(path)
        raise
    if dump.is_cut_off:
        _refuse_a_part(path)
    return dump


def _unmerged_parts(path: Path) -> dict[int, Path]:
    """Return the files NAME.p0, NAME.p1 and so on that lie beside a file, by number."""
    main, parts = path.resolve(), {}
    pattern = re.compile(re.escape(main.name) + r"\.p([0-9]{1,9})")
    with suppress(OSError):  # A folder may let its files be read, but not be listed.
        for name in os.listdir(main.parent):
            if (match := pattern.fullmatch(name)) and main.with_name(name).is_file():
                parts[int(match[1])] = main.with_name(name)
    return dict(sorted(parts.items()))


def _refuse_a_segment_file(path: Path) -> None:
    """Say what the file is if it is one of those parts, or an empty main file beside them."""
    with suppress(OSError):
        if path.is_file() and not path.stat().st_size and _unmerged_parts(path):
            raise CannotOpen(
                "the JVM was killed before it wrote the names of classes here, so its .pN parts are useless"
            )
        if path.is_file():
            import_module("ddrshell.backends.hprof.parts").refuse_alone(path)


def _refuse_a_part(path: Path) -> None:
    from ddrshell.target.containers.parts import refuse_a_part

    if path.is_file():
        with suppress(OSError):
            refuse_a_part(path)


def open_vm(target: Target, problems: Problems) -> Vm:
    """What the user should know of the file is left in `problems`."""
    try:
        vm = _find_vm(target, problems)
    except CannotOpen:
        raise
    except ShellError as error:
        vm = LostVm(target, problems, str(error))
    for message in (*target.remarks, *(losses(vm) if target.has_process else ()), *vm.opening_remarks()):
        problems.report(message)
    return vm


def _find_vm(target: Target, problems: Problems) -> Vm:
    """Each backend's `find_vm` gives None if the core is not its VM's."""
    names = {module.name for module in target.modules}
    # OpenJ9 has a libjvm.so too. It comes last otherwise, because looking for it reads the whole core.
    hotspot_first = "libjvm.so" in names and not any(name.startswith("libj9vm") for name in names)
    for backend in ("hprof",) if not target.has_process else ("hotspot", "openj9") if hotspot_first else ("openj9",):
        vm: Vm | None = import_module(f"ddrshell.backends.{backend}.vm").find_vm(target, problems)
        if vm is not None:
            return vm
    if target.cut_off:
        return LostVm(target, problems, "what would identify one is in the part that is missing")
    if LAUNCHER_LIBRARY in names:
        return LostVm(target, problems, "the Java launcher had not yet loaded it")
    process = target.start_of_arguments or "an unnamed process"
    raise CannotOpen(f"it is a core of '{process}', with no OpenJ9 or HotSpot VM in it")
