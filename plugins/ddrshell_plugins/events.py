from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, Record, Service, Session, caveat, matcher, note, record

ROWS = 40


class EventFields(Fields, kind="event"):
    log: str
    time: float | None
    text: str


def run(
    session: Session,
    log: Annotated[str | None, "only logs with this in their name, such as exceptions or gc"] = None,
    *,
    all_: Annotated[bool, "every event, not only the latest"] = False,
) -> Iterator[Record]:
    """Show the VM's logs of recent events.

    HotSpot's are those of an hs_err file: collections, compilations, deoptimisations, exceptions and class loading.
    OpenJ9's are the collector's history and each thread's trace, which '!trace' can filter; a javacore has only the
    current thread's. Each log keeps only its last few events. Times are seconds since the VM started.

    Example:
        !events
        !events compilation
    """
    events, wanted = session.health.events(), matcher(log)
    chosen = [event for event in events if wanted(event.log)]
    shown = chosen[-(session.scope.row_limit(ROWS, all_) or len(chosen)) :]
    if len(shown) < len(chosen):
        yield caveat(f"--all shows the {len(chosen) - len(shown):,} before these.", omitted=len(chosen) - len(shown))
    for event in shown:
        first, *rest = event.text.splitlines() or [""]
        time = "" if event.time is None else f"{event.time:.3f}"
        lines = [f"{time:>10}  {event.log}: {first}", *(f"{'':12}{line}" for line in rest)]
        yield record(EventFields(log=event.log, time=event.time, text=event.text), lines)
    if chosen and session.has(Service.TRACE) and not session.require(Service.TRACE).formats().files:
        yield caveat("These are tracepoints' ids and raw arguments. For messages, give the JDK with --java-home.")
    if not chosen:
        yield note(f"No such log has an event. These have: {', '.join(sorted({event.log for event in events}))}.")
