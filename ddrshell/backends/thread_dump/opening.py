"""Opens a file with thread dumps, as the JVM that one of them shows."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ddrshell.backends.text.file import Text, TextFile
from ddrshell.backends.text.listing import Listing
from ddrshell.backends.thread_dump.finding import Span, find_header, find_spans, read_snapshot, read_title
from ddrshell.backends.thread_dump.relating import listing_of
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.locks import ListedLocks
from ddrshell.model.services import THREAD_DUMP
from ddrshell.model.vitals import Clock, Vitals
from ddrshell.model.vm import Vm, VmInfo
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.text import counted
from ddrshell.target.cache import CachedValues, source_of
from ddrshell.target.containers.contents import Contents
from ddrshell.target.modules import map_file
from ddrshell.target.moment import LASTING_THREADS, Moment
from ddrshell.target.sources import Sources

MIN_CACHED = 16 << 20  # bytes. A smaller file is searched faster than the result is stored.
NO_THREADS = "it has the words of a thread dump, but no thread in a form that ddrshell reads"


class ThreadDumpFile(TextFile):
    def __init__(self, path: Path, contents: Contents) -> None:
        super().__init__(path, contents)
        self.spans = _spans(self.text, lambda: self.facts)
        self.snapshots = len(self.spans)
        if not self.spans:
            raise CannotOpen(NO_THREADS)


class ThreadDump(Vm):
    family, kind = "thread dump", THREAD_DUMP

    def __init__(self, file: ThreadDumpFile, problems: Problems) -> None:
        super().__init__(file, None, problems)
        span = file.spans[file.snapshot - 1]
        self._title, snapshot = read_title(file.text, span), read_snapshot(file.text, span)
        file.first_line, self._vm_threads = self._title.line, snapshot.vm_threads
        self._listing = listing_of(snapshot, self._title, problems)
        if not self._listing.stacks:
            raise CannotOpen(NO_THREADS)

    @property
    def threads(self) -> Listing:
        return self._listing

    @property
    def locks(self) -> ListedLocks:
        return self._listing.locks

    @property
    def pid(self) -> int | None:
        return self._title.pid

    @property
    def vitals(self) -> Vitals:
        uptime = max((thread.elapsed_seconds or 0 for thread in self._listing.stacks), default=0)
        return _Vitals(Clock(None, uptime or None, bool(uptime), self._title.time))

    def incident(self) -> Incident:
        return Incident(Reason.REQUEST, ["a thread dump records no failure"], "it is a thread dump")

    def info(self) -> VmInfo:
        details, release = {}, self._title.release
        if self._vm_threads:
            times = [thread.cpu_seconds for thread in self._vm_threads if thread.cpu_seconds is not None]
            used = f", which have used {sum(times):,.1f} s of CPU time" if times else ""
            details["VM and GC"] = f"{counted(len(self._vm_threads), 'thread')} of their own{used}"
        return VmInfo(self._title.vm_name, self._title.version, str(release) if release else None, None, None, details)


class _Vitals(Vitals):
    kind = THREAD_DUMP

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def clock(self) -> Clock:
        return self._clock


find_vm = ThreadDump


def open_file(path: Path, sources: Sources, contents: Contents) -> ThreadDumpFile:
    return ThreadDumpFile(path, contents)


def moments(path: Path) -> Sequence[Moment]:
    with map_file(path) as image:
        text = Text(image)
        return [_moment(text, span) for span in _spans(text, lambda: CachedValues([source_of(path)]))]


def _spans(text: Text, facts: Callable[[], CachedValues]) -> list[Span]:
    if len(text.content) < MIN_CACHED:
        return find_spans(text)
    return [Span(*span) for span in facts().get("thread dumps", lambda: find_spans(text))]


def _moment(text: Text, span: Span) -> Moment:
    title = read_title(text, span)
    entries = () if span.is_json else (find_header(text, span, name) for name in LASTING_THREADS)
    threads = [entry.thread for entry in entries if entry]
    uptime = max((thread.elapsed_seconds or 0 for thread in threads), default=0) or None
    lasting = {thread.name: (thread.address or None, thread.native_id) for thread in threads if thread.address}
    return Moment(title.line, title.time, title.pid, None, uptime, title.version, lasting)
