"""The last entries of one thread's trace buffer, where a failed assertion or a compilation leaves its text."""

from collections.abc import Iterator

from ddrshell.backends.openj9.structures import trace_engine
from ddrshell.backends.tracing.buffers import Assertion, assertion_in, buffer_at, newest_first
from ddrshell.backends.tracing.header import MAX_BUFFER
from ddrshell.layout.types import Struct
from ddrshell.model.trace import Tracepoint
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded


def current_buffer(vm_thread: Struct) -> int:
    """Return the address of the UtTraceRecord that a thread writes to, or 0 if it has none."""
    traced = vm_thread.follow("omrVMThread").follow("_trace.uteThread")
    buffer = traced.follow("trcBuf") if traced else None
    return buffer.address_of("record") if buffer else 0


def newest_entries(vm_thread: Struct) -> Iterator[Tracepoint]:
    """Yield a thread's tracepoints, the newest first, as far back as none is missing."""
    engine, memory = trace_engine(vm_thread.follow("javaVM")), vm_thread.types.memory
    if not (engine and (address := current_buffer(vm_thread))):
        return
    size = bounded(engine["bufferSize"], MAX_BUFFER, "the size of a trace buffer", engine.address)
    buffer, spilled = buffer_at(memory.read, memory.order, address, size), None if engine["traceInCore"] else b""
    for entry in newest_first(buffer, memory.read(address, size), memory.order, spilled):
        if isinstance(entry, Damaged):
            return
        yield entry


def last_assertion(vm_thread: Struct) -> Assertion | None:
    """Return the thread's latest failed assertion, or None if its buffer has none."""
    order = vm_thread.types.memory.order
    return next(filter(None, (assertion_in(entry, order) for entry in newest_entries(vm_thread))), None)
