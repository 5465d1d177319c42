"""All of a VM's trace buffers, merged by time."""

import heapq
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from ddrshell.backends.tracing.buffers import Buffer, Read, newest_first, spill_of
from ddrshell.backends.tracing.formats import DatFormats, files_for, files_in
from ddrshell.backends.tracing.header import TraceHeader
from ddrshell.model.trace import Formats, Trace, TracedThread, Tracepoint
from ddrshell.model.vitals import Event
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered
from ddrshell.target.dump import Dump

MAX_BUFFERS = 1 << 20
MAX_SPILL = 1 << 16  # No entry is longer.
RATE_TOLERANCE = 0.25
SHARED_LOG = "GC history"  # By default only the collector writes to the buffer that threads share.


class BufferedTrace(Trace):
    def __init__(self, dump: Dump, header: TraceHeader, read: Read, problems: Problems) -> None:
        self._dump, self.header, self._read, self.problems = dump, header, read, problems
        self.started = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=header.start_millis)
        self.service_level, self.options = header.service_level, header.trace_options

    @abstractmethod
    def _listed(self) -> Iterator[Buffer]:
        """Yield the buffers that can be read, and report the others."""

    @abstractmethod
    def _file_header(self) -> bytes: ...

    @remembered
    def buffers(self) -> Sequence[Buffer]:
        return self.problems.readable("the list of trace buffers", self._listed())

    def threads(self) -> Sequence[TracedThread]:
        return list(dict.fromkeys(buffer.thread for buffer in self.buffers()))

    def tracepoints(self, wanted: Callable[[TracedThread], bool] | None = None) -> Iterator[Tracepoint]:
        by_thread: dict[TracedThread, list[Buffer]] = {}
        for buffer in sorted(self.buffers(), key=attrgetter("begun")):
            if wanted is None or wanted(buffer.thread):
                by_thread.setdefault(buffer.thread, []).append(buffer)
        return heapq.merge(*map(self._of_thread, by_thread.values()), key=attrgetter("ticks"))

    def nanoseconds(self, tracepoint: Tracepoint) -> int | None:
        return self.elapsed(tracepoint.ticks)

    def elapsed(self, ticks: int) -> int | None:
        """Return the nanoseconds from the start to a reading of the fine clock, or None if that cannot be told."""
        rate, ticks = self._ticks_per_millisecond, ticks - self.header.start_ticks
        return ticks * 1_000_000 // rate if rate and 0 <= ticks < rate << 40 else None

    @remembered
    def formats(self, folder: Path | None = None) -> Formats:
        files = files_in(folder) if folder else files_for(self._dump, self.header)
        return DatFormats(files, self.header, self.problems)

    def write(self, file: BinaryIO) -> int:
        file.write(self._file_header())
        written = 0
        for buffer in self.buffers():
            with self.problems.guard(_title(buffer)):
                file.write(self._read(buffer.address, self.header.buffer_size))
                written += 1
        return written

    def events(self) -> list[Event]:
        formats, events = self.formats(), []
        for tracepoint in self.tracepoints():
            thread, nanoseconds = tracepoint.thread, self.nanoseconds(tracepoint)
            log = f"trace of {thread.name}" if thread.address else SHARED_LOG
            text = f"{tracepoint.name} {formats.message(tracepoint).text.strip()}".rstrip()
            events.append(Event(log, None if nanoseconds is None else nanoseconds / 1e9, text))
        return events

    def _of_thread(self, buffers: Sequence[Buffer]) -> Iterator[Tracepoint]:
        spilled, header = b"", self.header
        for buffer in buffers:
            try:
                content = self._read(buffer.address, header.buffer_size)
            except Damaged as damage:
                self.problems.report(f"{_title(buffer)}: {damage}", damage.address)
                spilled = b""
                continue
            for entry in reversed(
                [*newest_first(buffer, content, header.order, spilled if header.is_external else None)]
            ):
                if isinstance(entry, Damaged):
                    self.problems.report(f"{_title(buffer)}: {entry}", entry.address)
                else:
                    yield entry
            spilled = spill_of(buffer, content, spilled)[-MAX_SPILL:]

    @cached_property
    def _ticks_per_millisecond(self) -> int | None:
        """Return the rate up to the latest reading of both clocks, as the JDK's formatter does.

        A reading that is far from the others is damaged, or was taken after the system's clock was set.
        """
        with self.problems.held_back():  # Whoever lists the tracepoints reports them.
            buffers = self.buffers()
        start = self.header
        spans = ((each.written_ticks - start.start_ticks, each.written_millis - start.start_millis) for each in buffers)
        rates = [ticks // millis for ticks, millis in sorted(spans) if 0 < millis <= ticks]
        if not rates:
            return None
        later = sorted(rates[len(rates) // 2 :])  # The earliest are rounded too coarsely.
        usual = later[len(later) // 2]
        return next(rate for rate in reversed(rates) if abs(rate - usual) <= usual * RATE_TOLERANCE)


def _title(buffer: Buffer) -> str:
    return f"the trace buffer of thread {buffer.thread.address:#x}"
