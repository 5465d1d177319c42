"""The trace in a Snap file: a header, and then the buffers end to end."""

from collections.abc import Iterator, Sequence

from ddrshell.backends.tracing.buffers import Assertion, Buffer, assertion_in, buffer_at, newest_first
from ddrshell.backends.tracing.header import read_header
from ddrshell.backends.tracing.service import MAX_BUFFERS, BufferedTrace
from ddrshell.model.trace import TraceComponent, TracedThread, Tracepoint
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import Problems, remembered
from ddrshell.target.dump import Dump

DUMP_COMPONENT = "j9dmp"
PREPARING = 9  # Trc_dump_prepareForDump_Event1 in rasdump/j9dmp.tdf, whose argument is the dump's file name


class SnapTrace(BufferedTrace):
    def __init__(self, file: Dump, problems: Problems) -> None:
        header, self._start = read_header(file.image)
        super().__init__(file, header, lambda offset, size: file.image[offset : offset + size], problems)
        self.left_over = (len(file.image) - self._start) % header.buffer_size

    def components(self) -> Sequence[TraceComponent]:
        raise Unsupported("a Snap file has no record of which tracepoints were enabled; a core has")

    def last_thread(self) -> TracedThread | None:
        last = self._failed_check() or self.request()
        return last.thread if last else None

    @remembered
    def request(self) -> Tracepoint | None:
        """Return the latest tracepoint that announces a dump, which the thread that writes it leaves."""
        latest_first = sorted(self.buffers(), key=lambda buffer: -buffer.newest)
        for buffer in latest_first:
            if DUMP_COMPONENT.encode() in self._read(buffer.address, self.header.buffer_size):
                for tracepoint in reversed(list(self._of_thread([buffer]))):
                    if (tracepoint.component, tracepoint.number) == (DUMP_COMPONENT, PREPARING):
                        return tracepoint
        return None

    def assertion(self) -> Assertion | None:
        """Return the failed assertion that the file was written for, if it was for one."""
        failed = self._failed_check()
        return assertion_in(failed, self.header.order) if failed else None

    @remembered
    def _failed_check(self) -> Tracepoint | None:
        """Return an assertion that is its thread's last tracepoint. Nothing is traced while it is reported."""
        order, size = self.header.order, self.header.buffer_size
        latest = {buffer.thread: buffer for buffer in sorted(self.buffers(), key=lambda buffer: buffer.newest)}
        for buffer in latest.values():
            last = next(newest_first(buffer, self._read(buffer.address, size), order), None)
            if isinstance(last, Tracepoint) and (found := assertion_in(last, order)) and found.condition[0] == "(":
                return last
        return None

    def _file_header(self) -> bytes:
        return self._read(0, self._start)

    def _listed(self) -> Iterator[Buffer]:
        size, end = self.header.buffer_size, len(self._dump.image) - self.left_over
        offsets = range(self._start, end, size)
        if self.left_over:
            self.problems.report(f"the file is cut off in the trace buffer at offset {end:#x}", end)
        if len(offsets) > MAX_BUFFERS:
            self.problems.report(f"only the last {MAX_BUFFERS:,} of the file's {len(offsets):,} buffers are read")
        for offset in offsets[-MAX_BUFFERS:]:
            with self.problems.guard(f"the trace buffer at offset {offset:#x}"):
                yield buffer_at(self._read, self.header.order, offset, size)
