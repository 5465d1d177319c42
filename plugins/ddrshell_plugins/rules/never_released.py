"""A lock, a permit or a pooled object that threads wait for, and that nobody is going to give back."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Pointer, Rank, counted, frame_text, thread_link
from ddrshell.api.facts import Unreturned

NEEDS = ("unreturned", "work")


def findings(case: Case) -> Iterator[Finding]:
    return (_finding(case, each) for each in case.facts.unreturned)


def _finding(case: Case, lost: Unreturned) -> Finding:
    facts, threads, holders = case.facts, lost.threads, lost.holders
    stuck = [*threads, *case.graph.stuck_behind(threads)]
    waiting = f"{counted(len(threads), 'thread')} {'waits' if len(threads) == 1 else 'wait'}"
    wanted = "StampedLock" if lost.what == "stamp" else lost.what
    waiting += f" for a {wanted} at {frame_text(lost.frame)}, {'until a' if lost.timed else 'with no'} timeout"
    cause, evidence = "never_released", list[Measure | str]()
    if lost.what == "lock":
        summary = f"{waiting}; {case.threads(holders)} took it, and went back to waiting for work without unlocking it."
        evidence += [case.wait(threads[0]), f"{case.thread(holders[0])} is idle at {case.place(holders[0])}"]
        remedy = "Unlock in a finally block."
    elif lost.what == "result":
        summary = f"{waiting}; no thread runs that task and no pool has it queued, so it was probably dropped."
        remedy = "Cancel the tasks that shutdownNow returns or that a pool discards, and give the wait a timeout."
    elif lost.what == "stamp" and holders:
        cause, summary = (
            "deadlock",
            f"{waiting}; {case.threads(holders)} has it already, and it is not reentrant.",
        )
        remedy = "Do not call a method that takes a StampedLock while holding it."
    elif holders:
        cause, summary = (
            "deadlock",
            f"{waiting}; those that are lent are held by {case.threads(holders)}, which wait too.",
        )
        remedy = "Give one back before borrowing another, or pass on the one that the thread has."
    else:
        summary = f"{waiting}; no thread at work has one to give back, so they were probably never released."
        evidence.append("no other thread is in the code that borrows, or is seen to have what is lent")
        remedy = "Release it in a finally block or with try-with-resources, on the paths that fail too."
    if entry := facts.entry(threads[0]):
        evidence.append(f"the call comes from {frame_text(entry)}")
    if lost.loans:
        evidence.append(Measure(len(lost.loans), "object", f"on loan, such as a {lost.loans[0].class_name}"))
    if source := facts.borrowing(threads[0]):
        evidence.append(f"{case.text(source.name)} has {source.in_use} of its {source.maximum} connections in use")
    classes = [lost.frame.method.class_name, *facts.callers(threads[0])]
    classes += [each.class_name for each in (lost.source, *lost.loans[:1]) if each]
    links = [Pointer(lost.source.address, "!print")] if lost.source and lost.what != "lock" else []
    rank = Rank.ROOT_CAUSE if lost.what == "lock" or cause == "deadlock" else Rank.CAUSE
    if lost.what == "permit" and len(stuck) == len(threads) and threads[0] in facts.work.may_be_idle:
        rank = Rank.OBSERVATION
        evidence.append("no request or queued task waits for them, so the permits may only signal that there is work")
    return Finding(
        cause,
        summary,
        evidence,
        remedy,
        [*map(thread_link, dict.fromkeys([*holders[:1], threads[0]])), *links, "!threads --group"],
        list(dict.fromkeys([*holders, *threads])),
        list(dict.fromkeys(classes)),
        rank,
        facts.work_share(stuck),
        subject=lost.source,
        explains=facts.with_pools(stuck),
    )
