"""Virtual threads that wait without giving up their carriers, while others have none."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Rank, Starvation, counted, thread_link

NEEDS = ("deadlocks", "pools")
LEAST_WAITING = 5  # virtual threads, if a timeout will free every carrier


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    for wait, unmounted in case.graph.queues:
        if wait.what != "carrier" or (pool := wait.executor) is None:
            continue
        mounted = [thread for thread in facts.frames if thread.carrier in pool.workers]
        pinned = [thread for thread in mounted if thread.state != "RUNNABLE" or thread in case.graph.wanted]
        if len(pinned) < max(pool.maximum, len(mounted)):
            continue
        is_final = any(isinstance(each, Starvation) and pool in each.executors for each in facts.deadlocks)
        if not is_final and len(unmounted) < LEAST_WAITING and all(t.state == "TIMED_WAITING" for t in pinned):
            continue
        yield Finding(
            "carriers_pinned",
            f"Each of the {counted(len(pinned), 'carrier')} is pinned by a virtual thread that is waiting "
            f"({case.threads(pinned)}), so {counted(len(unmounted), 'virtual thread')} cannot run"
            f"{', and one of those is what they wait for' if is_final else ''}.",
            [f"{case.thread(thread)} is at {case.place(thread)}" for thread in pinned[:4]],
            "Do not block in a static initialiser or under a native frame, nor before JDK 24 inside synchronized.",
            [thread_link(pinned[0]), "!executors", "!threads --virtual --group"],
            pinned,
            rank=Rank.ROOT_CAUSE if is_final else Rank.CAUSE,
            weight=facts.work_share([*pinned, *unmounted]),
            subject=pool,
            explains=[pool, *unmounted],
        )
