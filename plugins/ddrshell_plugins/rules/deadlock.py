"""Threads that wait for each other, or for a lock whose owner has died."""

from collections.abc import Iterator

from ddrshell.api import Awaited, Case, Finding, Rank, counted, thread_link

from .._waits import place_of, wait_sentence

SHOWN = 6
REMEDIES = {
    "class": "Break the cycle between static initialisers, or initialise one of the classes before starting threads.",
    "thread": "Release the lock before joining the thread.",
    "future": "Release the lock before waiting for the task's result.",
    "lock": "Take these locks in one order everywhere, or hold only one at a time.",
}


def findings(case: Case) -> Iterator[Finding]:
    graph = case.graph
    for cycle in graph.cycles():
        waits = [graph.wanted[thread].wait for thread in cycle.threads]
        steps = [wait_sentence(thread, graph.wanted[thread].wait, case.thread, case.object) for thread in cycle.threads]
        places = [place_of(case.session, thread) for thread in cycle.threads[:SHOWN]]
        things = " and ".join(list(dict.fromkeys(_thing(case, wait) for wait in waits))[:3])
        behind = f", with {counted(len(cycle.stuck), 'more thread')} stuck behind" if cycle.stuck else ""
        until = ", until a timeout ends it" if cycle.timed else ""
        verb = "is" if len(cycle.threads) == 1 else "are"
        yield Finding(
            "deadlock",
            f"{case.threads(cycle.threads)} {verb} deadlocked over {things}{until}{behind}.",
            [f"{step}, at {place}" for step, place in zip(steps, places, strict=False)],
            next(remedy for what, remedy in REMEDIES.items() if what == "lock" or any(w.what == what for w in waits)),
            ["!deadlock", *map(thread_link, cycle.threads[:2])],
            cycle.threads,
            [wait.lock.mirrored_class or wait.lock.java_class for wait in waits],
            Rank.CAUSE if cycle.timed else Rank.ROOT_CAUSE,
            len(cycle.threads) + len(cycle.stuck),
        )
    for wait, threads in graph.abandoned():
        stuck = [*threads, *graph.stuck_behind(threads)]
        yield Finding(
            "abandoned_lock",
            f"A thread ended while it held {case.object(wait.lock)}, so {case.threads(stuck)} can never go on.",
            [f"{case.thread(threads[0])} is at {place_of(case.session, threads[0])}"],
            "Unlock in a finally block.",
            ["!deadlock"],
            stuck,
            [wait.lock.java_class],
            Rank.ROOT_CAUSE,
            len(stuck),
        )


def _thing(case: Case, wait: Awaited) -> str:
    words = {
        "class": f"the initialisation of {case.object(wait.lock)}",
        "thread": "a join",
        "future": "a task's result",
    }
    return words.get(wait.what, case.object(wait.lock))
