"""A VM that has stopped most threads, and has been waiting for the rest."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, Unsupported, thread_link

from .._waits import place_of

LONG_WAIT = 0.25  # seconds. On a busy machine, a thread may wait a tenth of a second for a CPU.


def findings(case: Case) -> Iterator[Finding]:
    if case.session.locks.unrecorded:
        raise Unsupported(case.session.locks.unrecorded)
    stop = case.session.locks.world_stop()
    if not stop or stop.reached or not stop.unanswered:
        return
    if case.session.health.failed_thread() in stop.unanswered:  # It is reporting its own failure, and answers nothing.
        return
    if stop.seconds is None and not stop.spinning:
        raise Unsupported(f"the dump does not tell how long ago the {stop.name} was requested; 'ddrshell --pid' does")
    if stop.seconds is not None and stop.seconds < LONG_WAIT:
        return
    evidence = []
    for thread in stop.unanswered[:3]:
        loop = ", in a compiled loop with no safepoint poll" if thread in stop.spinning else ""
        evidence.append(f"{case.thread(thread)} is at {place_of(case.session, thread)}{loop}")
    if stop.seconds is None:
        evidence.append("the dump does not tell for how long; a second one shows whether it lasts")
    else:
        evidence.append(f"the request is at least {stop.seconds:.1f} s old")
    remedy = "Look for a copy of a huge array, a JNI critical region, or a page fault on a slow disk."
    yield Finding(
        "safepoint_delay",
        f"The VM is stopping its threads ({stop.name}), and {case.threads(stop.unanswered)} had not stopped.",
        evidence,
        "Run with -XX:+UseCountedLoopSafepoints, or split that loop." if stop.spinning else remedy,
        ["!deadlock", thread_link(stop.unanswered[0])],
        stop.unanswered,
        rank=Rank.SYMPTOM,
    )
