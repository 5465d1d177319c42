"""Virtual threads that wait without giving up their carriers, while others have none."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Case, Executor, Finding, JavaThread, Rank, Starvation, Unsupported, counted, thread_link

NEEDS = ("deadlocks", "pools")
LEAST_WAITING = 5  # virtual threads, if a timeout will free every carrier
LEAST_CARRIERS = 2  # if the dump does not show who waits for one. With one, the pool may yet start another.


def findings(case: Case) -> Iterator[Finding]:
    facts = case.facts
    ready = {wait.executor: threads for wait, threads in case.graph.queues if wait.what == "carrier"}
    for pool in facts.pools:
        if pool in ready or (pool.is_inferred and _is_all_carrying(case, pool)):
            yield from _of_scheduler(case, pool, ready.get(pool, ()))


def _is_all_carrying(case: Case, pool: Executor) -> bool:
    stacks = (case.facts.frames[worker] for worker in pool.workers)
    is_carrying = (bool(frames) and frames[0].method.class_name == "jdk.internal.vm.Continuation" for frames in stacks)
    return len(pool.workers) >= LEAST_CARRIERS and all(is_carrying)


def _of_scheduler(case: Case, pool: Executor, unmounted: Sequence[JavaThread]) -> Iterator[Finding]:
    facts = case.facts
    mounted = [thread for thread in facts.frames if thread.carrier in pool.workers]
    if pool.is_inferred and not mounted:  # The text does not pair them with their carriers.
        if not any(thread.virtual for thread in facts.frames):
            raise Unsupported("every carrier runs a virtual thread that the dump does not show")
        mounted = [thread for thread in facts.frames if "pinned" in (thread.activity or "")]
    pinned = [thread for thread in mounted if thread.state != "RUNNABLE" or thread in case.graph.wanted]
    if len(pinned) < max(pool.maximum, len(mounted)):
        return
    is_final = any(isinstance(each, Starvation) and pool in each.executors for each in facts.deadlocks)
    if not is_final and 0 < len(unmounted) < LEAST_WAITING and all(t.state == "TIMED_WAITING" for t in pinned):
        return
    others = f"{counted(len(unmounted), 'virtual thread')} cannot" if unmounted else "no other virtual thread can"
    carriers = "The only carrier" if len(pinned) == 1 else f"Each of the {counted(len(pinned), 'carrier')}"
    yield Finding(
        "carriers_pinned",
        f"{carriers} is pinned by a virtual thread that is waiting "
        f"({case.threads(pinned)}), so {others} run"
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
