"""Finds out what kind of dump a file is, and has that format's reader open it."""

import re
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.text import counted
from ddrshell.target.containers.contents import Contents
from ddrshell.target.containers.kinds import HPROF_MAGIC
from ddrshell.target.dump import Dump
from ddrshell.target.dump_file import opening, start_of, unwrapped
from ddrshell.target.elf_core.other_files import LOOKED_AT, not_a_core
from ddrshell.target.elf_format import MAGIC
from ddrshell.target.sources import Sources


class Format(NamedTuple):
    """Its module, imported on first use, has `open_file(path, sources, contents)` and `find_vm(dump, problems)`."""

    pattern: bytes  # matches somewhere in the first bytes of such a file
    module: str

    @property
    def reader(self) -> ModuleType:
        return import_module(self.module)

    def sniff(self, head: bytes) -> bool:
        return re.search(self.pattern, head) is not None

    def open(self, path: Path, sources: Sources, contents: Contents) -> Dump:
        dump: Dump = self.reader.open_file(path, sources, contents)
        return dump


ELF_CORE = Format(b"^" + re.escape(MAGIC), "ddrshell.backends.cores")
HPROF = Format(b"^" + re.escape(HPROF_MAGIC), "ddrshell.backends.hprof.opening")
FORMATS = [ELF_CORE, HPROF]


def open_dump(path: Path, sources: Sources, snapshot: int | None = None) -> Dump:
    """Open a dump of any kind, by default at its last snapshot.

    If a file that is cut off or is no dump is one part of several, say that instead.
    """
    try:
        with opening(path):
            contents = unwrapped(path)
            dump = _format_of(start_of(contents.core)).open(path, sources, contents)
    except CannotOpen:
        with suppress(OSError):
            HPROF.reader.refuse_segment_file(path)
        _refuse_a_part(path)
        raise
    if dump.is_cut_off:
        _refuse_a_part(path)
    dump.snapshot = dump.snapshots if snapshot is None else snapshot
    if not 1 <= dump.snapshot <= dump.snapshots:
        raise CannotOpen(f"it has {counted(dump.snapshots, 'snapshot')}, so there is no snapshot {snapshot}")
    return dump


def open_vm(dump: Dump, problems: Problems) -> Vm:
    """Return the dump's VM, and leave in `problems` what the user should know of the file."""
    for remark in dump.remarks:
        problems.report(remark)
    vm: Vm = _format_of(dump.image[:LOOKED_AT]).reader.find_vm(dump, problems)
    for remark in vm.opening_remarks():
        problems.report(remark)
    return vm


def _format_of(head: bytes) -> Format:
    for candidate in FORMATS:
        if candidate.sniff(head):
            return candidate
    raise CannotOpen(not_a_core(head))


def _refuse_a_part(path: Path) -> None:
    from ddrshell.target.containers.parts import refuse_a_part

    if path.is_file():
        with suppress(OSError):
            refuse_a_part(path)
