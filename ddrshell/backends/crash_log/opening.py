"""Finds the crash logs in a file. A console's log may have the headings of several."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ddrshell.backends.crash_log.identity import Identity
from ddrshell.backends.crash_log.incident import SIGNAL
from ddrshell.backends.crash_log.log import Log
from ddrshell.backends.crash_log.report import LogReport
from ddrshell.backends.crash_log.threads import listed_threads
from ddrshell.backends.crash_log.vm import CrashLogVm
from ddrshell.backends.text.file import Text, TextFile
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.problems import Problems
from ddrshell.target.containers.contents import Contents
from ddrshell.target.modules import map_file
from ddrshell.target.moment import LASTING_THREADS, Moment
from ddrshell.target.sources import Sources

MAX_LOGS = 10_000  # in one file
HEADINGS = (b"# A fatal error has been detected", b"# There is insufficient memory for the Java")
SEARCHED = 1 << 16  # bytes at the start of a file, in which a log may begin with any of its lines
FIRST_LINE = re.compile(
    rb"# {1,3}(A fatal error has|An unexpected error has|There is insufficient memory|Native memory allocation"
    rb"|(SIG|EXCEPTION_)\w{1,40} \(0x|(Internal|Out of Memory) Error \(|JRE version:|Java VM:|Problematic frame:)"
    rb"|-{15}  [STP] [A-Z ]{5,20}-|Current thread \(0x|Stack: \[0x|Native frames: \(J=|vm_info: ",
    re.IGNORECASE,
)


class CrashLogFile(TextFile):
    def __init__(self, path: Path, contents: Contents) -> None:
        super().__init__(path, contents)
        self.starts = _starts(self.text)
        self.snapshots = len(self.starts)


def open_file(path: Path, sources: Sources, contents: Contents) -> CrashLogFile:
    return CrashLogFile(path, contents)


def find_vm(dump: CrashLogFile, problems: Problems) -> CrashLogVm:
    dump.first_line = dump.text.line_number(dump.starts[dump.snapshot - 1])
    return CrashLogVm(dump, LogReport(_log(dump.text, dump.starts, dump.snapshot - 1)), problems)


def moments(path: Path) -> Sequence[Moment]:
    text = Text(map_file(path))
    starts = _starts(text)
    return [_moment(_log(text, starts, number), text.line_number(start)) for number, start in enumerate(starts)]


def _starts(text: Text) -> list[int]:
    """Return the offset of the first line of each log."""
    starts = sorted(offset for heading in HEADINGS for offset in islice(text.find(heading), MAX_LOGS + 1))
    if len(starts) > MAX_LOGS:
        raise CannotOpen(f"it has more than {MAX_LOGS:,} crash logs; cut out the one that matters")
    if not starts and (first := FIRST_LINE.search(text.content[:SEARCHED])):
        return [first.start()]
    if not starts:
        raise CannotOpen("it has words of a HotSpot crash log, but not the lines of one")
    return starts


def _log(text: Text, starts: Sequence[int], number: int) -> Log:
    end = text.line_start(starts[number + 1]) if number + 1 < len(starts) else None
    return Log(text.lines(starts[number], end))


def _moment(log: Log, line: int) -> Moment:
    identity, (entries, current), signal = Identity(log), listed_threads(log), log.headed(SIGNAL)
    lasting = (entry for entry in entries if entry.name in LASTING_THREADS or entry is current)
    threads = {entry.name: (entry.address, entry.native_id) for entry in lasting if entry.name}
    started, uptime, _, time = identity.clock()
    return Moment(
        line, time, identity.pid, started, uptime, identity.version, threads, signal[0][1] if signal else None
    )
