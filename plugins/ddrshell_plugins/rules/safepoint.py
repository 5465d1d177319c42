"""A VM that has stopped most threads, and waits for the rest."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, Unsupported, thread_link

from .._waits import place_of


def findings(case: Case) -> Iterator[Finding]:
    if case.session.locks.unrecorded:
        raise Unsupported(case.session.locks.unrecorded)
    stop = case.session.locks.world_stop()
    # A thread that is reporting its own failure answers nothing.
    if stop and not stop.reached and stop.unanswered and case.session.health.failed_thread() not in stop.unanswered:
        yield Finding(
            "safepoint_delay",
            f"The VM is stopping its threads ({stop.name}), and {case.threads(stop.unanswered)} had not stopped.",
            [f"{case.thread(thread)} is at {place_of(case.session, thread)}" for thread in stop.unanswered[:3]],
            "A second dump shows whether it lasts. If so, look for a long counted loop or a copy of a huge array.",
            ["!deadlock", thread_link(stop.unanswered[0])],
            stop.unanswered,
            rank=Rank.SYMPTOM,
        )
