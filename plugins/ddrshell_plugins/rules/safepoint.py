"""A VM that has stopped most threads, and has been waiting for the rest."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, NextStep, Rank, Service, Unsupported, thread_link

NEEDS = ("world_stop", "trigger")
LONG_WAIT = 0.25  # seconds. On a busy machine, a thread may wait a tenth of a second for a CPU.


def findings(case: Case) -> Iterator[Finding | NextStep]:
    stop = case.facts.world_stop
    if stop is None and not case.facts.has(Service.PROCESS):
        raise Unsupported("only a core shows that the VM is stopping its threads")
    if stop is None:
        return
    yield NextStep("!deadlock", "who holds each lock, and where")
    if case.facts.trigger.thread in stop.unanswered:  # It is reporting its own failure, and answers nothing.
        return
    if stop.seconds is None and not stop.spinning:
        raise Unsupported(f"the dump does not tell how long ago the {stop.name} was requested; 'ddrshell --pid' does")
    if stop.seconds is not None and stop.seconds < LONG_WAIT:
        return
    evidence: list[Measure | str] = []
    for thread in stop.unanswered[:3]:
        loop = ", in a compiled loop with no safepoint poll" if thread in stop.spinning else ""
        evidence.append(f"{case.thread(thread)} is at {case.place(thread)}{loop}")
    if stop.seconds is None:
        evidence.append("the dump does not tell for how long; a second one shows whether it lasts")
    else:
        evidence.append(Measure(stop.seconds, "second", "at least have passed since the request"))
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
