"""Threads that wait for each other, or for a lock whose owner has died."""

from collections.abc import Iterator

from ddrshell.api import Awaited, Case, Cycle, Finding, NextStep, Rank, counted, thread_link

NEEDS = ("deadlocks",)
SHOWN = 6  # steps of a cycle
REMEDIES = {
    "class": "Break the cycle between static initialisers, or initialise one of the classes before starting threads.",
    "thread": "Release the lock before joining the thread.",
    "future": "Release the lock before waiting for the task's result.",
    "lock": "Take these locks in one order everywhere, or hold only one at a time.",
}


def findings(case: Case) -> Iterator[Finding | NextStep]:
    facts, graph = case.facts, case.graph
    yield from (_cycle(case, cycle) for cycle in facts.deadlocks if isinstance(cycle, Cycle))
    for wait, threads in graph.abandoned():
        stuck = [*threads, *graph.stuck_behind(threads)]
        yield Finding(
            "abandoned_lock",
            f"A thread ended while it held {case.object(wait.lock)}, so {case.threads(stuck)} can never go on.",
            [f"{case.thread(threads[0])} is at {case.place(threads[0])}"],
            "Unlock in a finally block.",
            ["!deadlock"],
            stuck,
            [wait.lock.class_name],
            Rank.ROOT_CAUSE,
            facts.work_share(stuck),
            explains=facts.with_pools(stuck),
        )
    if facts.deadlocks or facts.notable_queues:
        yield NextStep("!deadlock", "who holds each lock, and where")


def _cycle(case: Case, cycle: Cycle) -> Finding:
    waits, stuck = [case.graph.wanted[thread].wait for thread in cycle.threads], [*cycle.threads, *cycle.stuck]
    things = " and ".join(list(dict.fromkeys(_awaited_text(case, wait) for wait in waits))[:3])
    behind = f", with {counted(len(cycle.stuck), 'more thread')} stuck behind" if cycle.stuck else ""
    until = ", until a timeout ends it" if cycle.timed else ""
    verb = "is" if len(cycle.threads) == 1 else "are"
    evidence = [f"{case.wait(thread)}, at {case.place(thread)}" for thread in cycle.threads[:SHOWN]]
    if inferred := [thread for thread, wait in zip(cycle.threads, waits, strict=True) if wait.is_inferred]:
        verb += " probably"
        evidence.append(f"the dump does not name the other end for {case.threads(inferred)}, but shows only this one")
    remedy = next(text for what, text in REMEDIES.items() if what == "lock" or any(w.what == what for w in waits))
    if cycle.threads[0] in waits[0].readers:
        evidence.append("it asks for the write lock while it has the read lock, which cannot be upgraded")
        remedy = "Release the read lock before taking the write lock, and then check again what was read."
    places = (name for thread in cycle.threads[:SHOWN] for name in case.facts.callers(thread)[:1])
    locks = [name for wait in waits if (name := case.facts.lock_class(wait.lock))]
    return Finding(
        "deadlock",
        f"{case.threads(cycle.threads)} {verb} deadlocked over {things}{until}{behind}.",
        evidence,
        remedy,
        ["!deadlock", *map(thread_link, cycle.threads[:2])],
        cycle.threads,
        [*locks, *dict.fromkeys(name for name in places if name not in locks)],
        Rank.CAUSE if cycle.timed else Rank.ROOT_CAUSE,
        case.facts.work_share(stuck),
        explains=case.facts.with_pools(stuck),
    )


def _awaited_text(case: Case, wait: Awaited) -> str:
    lock = case.object(wait.lock)
    return {"class": f"the initialisation of {lock}", "thread": "a join", "future": "a task's result"}.get(
        wait.what, lock
    )
