"""A JVM that should exit, and cannot."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, JavaThread, Measure, Rank, counted, thread_link
from ddrshell.api.facts import HeldExit

NEEDS = ("held_exit",)


def findings(case: Case) -> Iterator[Finding]:
    if held := case.facts.held_exit:
        yield _by_hook(case, held, held.exiting) if held.exiting else _by_idle_threads(case, held)


def _by_hook(case: Case, held: HeldExit, exiting: JavaThread) -> Finding:
    hook, last = held.threads[0], held.threads[-1]
    evidence = [case.wait(thread) for thread in held.threads[:-1]]
    return Finding(
        "shutdown_hang",
        f"The JVM has begun to exit, and waits for the shutdown hook {case.thread(hook)}, which is held up at "
        f"{case.place(hook)}{', until a timeout' if held.timed else ''}.",
        [f"{case.thread(exiting)} runs the hooks", *evidence, f"{case.thread(last)} is at {case.place(last)}"],
        "Give the hook's wait a short timeout, and first stop what it waits for.",
        list(map(thread_link, dict.fromkeys([hook, last, exiting]))),
        list(dict.fromkeys([*held.threads, exiting])),
        list(dict.fromkeys([*case.facts.callers(hook), *case.facts.callers(last)])),
        Rank.CAUSE,
        1,
        explains=case.facts.with_pools(held.threads),
    )


def _by_idle_threads(case: Case, held: HeldExit) -> Finding:
    pools = list(dict.fromkeys(filter(None, map(case.facts.pool_of.get, held.threads))))
    evidence: list[Measure | str] = [
        Measure(len(pool.workers), "thread", f"idle in {case.pool(pool)}") for pool in pools
    ]
    unpooled = [thread for thread in held.threads if thread not in case.facts.pool_of]
    evidence += [f"{case.thread(thread)} waits for work at {case.place(thread)}" for thread in unpooled]
    return Finding(
        "shutdown_hang",
        f"The main method has returned, and the JVM is kept from exiting only by "
        f"{counted(len(held.threads), 'idle non-daemon thread')}: {case.threads(held.threads)}.",
        [*evidence[:4], "no non-daemon thread listens, works or has a task scheduled"],
        "Shut the executor down, or close the client that owns it; or make its threads daemons.",
        ["!executors", thread_link(held.threads[0])],
        held.threads,
        [*(pool.pool.class_name for pool in pools[:4]), *case.facts.callers(held.threads[0])],
        Rank.SYMPTOM,  # Whatever ended main may be the real trouble.
    )
