"""What the thread that failed had last done in OpenJ9, from its trace buffer."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from ddrshell.api import Case, JavaThread, Record, Service, Session, caveat
from ddrshell.api.facts import FATAL
from ddrshell.case.grouping import SNAP
from ddrshell.model.trace import Trace
from ddrshell.plumbing.errors import CannotOpen

SHOWN = 10


def last_tracepoints(case: Case) -> Iterator[Record]:
    """Yield them for a crash or a failed assertion. For a Snap file, yield those of the thread that wrote it."""
    session, trigger = case.session, case.facts.trigger
    has_only_trace = session.has(Service.TRACE) and not session.has(Service.PROCESS)
    source = _source(session) if trigger.reason in FATAL or has_only_trace else None
    if source is None:
        return
    trace: Trace = source.require(Service.TRACE)
    thread = trace.last_thread() if has_only_trace else trigger.thread
    if thread is None or isinstance(thread, int):
        return
    from .._tracepoints import tracepoint_records

    address = (thread.carrier or thread).address if isinstance(thread, JavaThread) else thread.address
    latest = deque(trace.tracepoints(lambda each: each.address == address and not each.has_ended), SHOWN)
    if latest and source is not session:
        name = case.file_name(source.case_file)
        yield caveat(f"  from {name}", file=name)
    yield from tracepoint_records(trace, trace.formats(), latest, case.with_data, is_brief=True)


def _source(session: Session) -> Session | None:
    """Return the dump itself if it has trace buffers, or else the Snap file that was written with it."""
    if session.has(Service.TRACE):
        return session
    snap = session.nearest().get(SNAP)
    if snap and session.shot and session.case_files.is_one_event(session.shot, snap):
        with suppress(CannotOpen):  # Whoever examines that file says why.
            return session.beside(snap)
    return None
