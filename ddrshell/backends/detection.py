"""Finds out what kind of dump a file is, and has that format's reader open it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ddrshell.backends.text import thread_marks
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.text import counted
from ddrshell.target.containers.contents import Contents
from ddrshell.target.containers.kinds import HPROF_MAGIC, PHD_MAGIC
from ddrshell.target.dump import Dump
from ddrshell.target.dump_file import opening, start_of, unwrapped
from ddrshell.target.elf_core.other_files import not_a_core
from ddrshell.target.elf_format import MAGIC
from ddrshell.target.modules import map_file
from ddrshell.target.sources import Sources
from ddrshell.target.text_search import HEAD, has_mark, text_of


class Format(NamedTuple):
    """A kind of file. Its module is imported on first use.

    That has `open_file(path, sources, contents)`, `find_vm(dump, problems)`, and `moments(path)`, which returns a
    Moment for each snapshot of a plain file.
    """

    pattern: bytes  # matches somewhere in the first bytes of such a file
    module: str
    name: str = "dump"
    marks: Sequence[str] = ()  # Only text has these. One anywhere in a log shows that it holds such a dump.

    @property
    def reader(self) -> ModuleType:
        return import_module(self.module)

    def open(self, path: Path, sources: Sources, contents: Contents) -> Dump:
        dump: Dump = self.reader.open_file(path, sources, contents)
        dump.reader = self.module
        return dump


ELF_CORE = Format(b"^" + re.escape(MAGIC), "ddrshell.backends.cores", "core")
HPROF = Format(b"^" + re.escape(HPROF_MAGIC), "ddrshell.backends.hprof.opening", "HPROF file")
PHD = Format(b"^" + re.escape(PHD_MAGIC), "ddrshell.backends.phd.vm", "PHD file")
CRASH_LOG = Format(
    rb"(?i)# {1,3}(A fatal error has been|An unexpected error has been|There is insufficient memory|Native memory alloc"
    rb"|(SIG|EXCEPTION_)\w{1,40} \(0x|(Internal|Out of Memory) Error \(|JRE version:|Java VM:|Problematic frame:)"
    rb"|-{15}  (T H R E A D|P R O C E S S|S Y S T E M)|Current thread \(0x|Native frames: \(J=|vm_info: ",
    "ddrshell.backends.crash_log.opening",
    "crash log",
    ("# A fatal error has been detected", "# There is insufficient memory for the Java"),
)
THREAD_DUMP = Format(thread_marks.PATTERN, "ddrshell.backends.thread_dump.opening", "thread dump", thread_marks.MARKS)
FORMATS = [ELF_CORE, HPROF, PHD, THREAD_DUMP, CRASH_LOG]


def open_dump(path: Path, sources: Sources, snapshot: int | None = None) -> Dump:
    """Open a dump of any kind, by default at its last snapshot.

    If a file that is cut off or is no dump is one part of several, say that instead.
    """
    try:
        with opening(path):
            contents = unwrapped(path)
            kind = format_of(contents.core)
            if kind is None:
                raise CannotOpen(not_a_core(start_of(contents.core)))
            dump = kind.open(path, sources, contents)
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
    vm: Vm = import_module(dump.reader or ELF_CORE.module).find_vm(dump, problems)
    for remark in vm.opening_remarks():
        problems.report(remark)
    return vm


def format_of(path: Path) -> Format | None:
    """Return the format of a plain file, or None if it is no dump. Of two kinds of text, the earlier one counts."""
    with map_file(path) as image:
        head = image[:HEAD]
        for kind in FORMATS:
            if not kind.marks and re.search(kind.pattern, head):
                return kind
        text = text_of(head)
        if text is None:
            return None
        matches = [(match.start(), kind) for kind in FORMATS if kind.marks and (match := re.search(kind.pattern, text))]
        if matches:
            return min(matches)[1]
        # Each mark costs a pass over the file, so every format's likeliest goes before any format's second.
        marks = [(rank, mark, kind) for kind in FORMATS for rank, mark in enumerate(kind.marks)]
        return next((kind for _, mark, kind in sorted(marks, key=lambda each: each[0]) if has_mark(image, mark)), None)


def _refuse_a_part(path: Path) -> None:
    from ddrshell.target.containers.parts import refuse_a_part

    if path.is_file():
        with suppress(OSError):
            refuse_a_part(path)
