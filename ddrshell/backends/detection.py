"""The kinds of dump, and the reader that opens each."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from ddrshell.backends.text import thread_marks
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.problems import Problems
from ddrshell.target.containers.contents import Contents
from ddrshell.target.containers.kinds import HPROF_MAGIC, PHD_MAGIC, SNAP_MAGIC
from ddrshell.target.dump import Dump
from ddrshell.target.dump_file import opening
from ddrshell.target.elf_format import MAGIC
from ddrshell.target.sniffing import Format
from ddrshell.target.sources import Sources

__all__ = ["FORMATS", "Format", "open_dump", "open_vm", "parts_explained"]

ELF_CORE = Format(b"^" + re.escape(MAGIC), "ddrshell.backends.cores", "core")
HPROF = Format(b"^" + re.escape(HPROF_MAGIC), "ddrshell.backends.hprof.opening", "HPROF file")
PHD = Format(b"^" + re.escape(PHD_MAGIC), "ddrshell.backends.phd.vm", "PHD file")
SNAP = Format(b"^" + SNAP_MAGIC + rb"[\s\S]{16}(xV4\x12|\x124Vx)", "ddrshell.backends.snap.vm", "Snap file")
CRASH_LOG = Format(
    rb"(?i)# {1,3}(A fatal error has been|An unexpected error has been|There is insufficient memory|Native memory alloc"
    rb"|(SIG|EXCEPTION_)\w{1,40} \(0x|(Internal|Out of Memory) Error \(|JRE version:|Java VM:|Problematic frame:)"
    rb"|-{15}  (T H R E A D|P R O C E S S|S Y S T E M)|Current thread \(0x|Native frames: \(J=|vm_info: ",
    "ddrshell.backends.crash_log.opening",
    "crash log",
    ("# A fatal error has been detected", "# There is insufficient memory for the Java"),
)
THREAD_DUMP = Format(thread_marks.PATTERN, "ddrshell.backends.thread_dump.opening", "thread dump", thread_marks.MARKS)
JAVACORE = Format(
    rb"(0SECTION|1TISIGINFO|3XMTHREADINFO)[ \t]", "ddrshell.backends.javacore.opening", "javacore", ("1TISIGINFO ",)
)
FORMATS = [ELF_CORE, HPROF, PHD, SNAP, THREAD_DUMP, CRASH_LOG, JAVACORE]


def open_dump(path: Path, sources: Sources, contents: Contents, kind: Format) -> Dump:
    """Open a dump, which `path` is or holds."""
    with parts_explained(path):
        dump: Dump = import_module(kind.module).open_file(path, sources, contents)
    if dump.is_cut_off:
        _refuse_a_part(path)
    dump.reader = kind.module
    return dump


@contextmanager
def parts_explained(path: Path) -> Iterator[None]:
    """If the block cannot open a file that is one part of several, say that instead."""
    try:
        with opening(path):
            yield
    except CannotOpen:
        with suppress(OSError):
            import_module(HPROF.module).refuse_segment_file(path)
        _refuse_a_part(path)
        raise


def open_vm(dump: Dump, problems: Problems) -> Vm:
    """Return the dump's VM, and leave in `problems` what the user should know of the file."""
    for remark in dump.remarks:
        problems.report(remark)
    vm: Vm = import_module(dump.reader or ELF_CORE.module).find_vm(dump, problems)
    for remark in vm.opening_remarks():
        problems.report(remark)
    return vm


def _refuse_a_part(path: Path) -> None:
    from ddrshell.target.containers.parts import refuse_a_part

    if path.is_file():
        with suppress(OSError):
            refuse_a_part(path)
