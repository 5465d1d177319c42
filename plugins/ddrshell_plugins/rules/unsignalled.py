"""A latch, a future, a barrier, a signal or room in a queue that threads wait for, and nobody is left to give."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Pointer, Rank, frame_text, thread_link
from ddrshell.api.facts import Unsignalled

NEEDS = ("unsignalled",)
WORDING = {
    "latch": ("a latch", "Count down in a finally block, and give the wait a timeout."),
    "future": ("a future", "Complete it on the paths that fail or drop the call too, and give the wait a timeout."),
    "barrier": ("the other parties of a barrier", "Have a party that fails break the barrier, or deregister."),
    "condition": ("a signal", "Wait in a loop that checks a condition, and signal on the paths that fail too."),
    "loan": ("a permit or a pooled object", ""),
    "full queue": ("room in a full queue", ""),
}
FOR_CYCLE = (
    "Do not wait while holding what the other side needs: release the lock first, or go on taking from the queue."
)
FOR_QUEUED = "Run the inner work on other threads, or go on from a callback instead of waiting."


def findings(case: Case) -> Iterator[Finding]:
    return (_finding(case, each) for each in case.facts.unsignalled)


def _finding(case: Case, wait: Unsignalled) -> Finding:
    facts, threads, (what, remedy) = case.facts, wait.threads, WORDING[wait.kind]
    involved = [*threads, *wait.enders]
    stuck = [*involved, *case.graph.stuck_behind(involved)]
    waiting = f"{case.threads(threads)} {'waits' if len(threads) == 1 else 'wait'} for {what}"
    waiting += f" at {frame_text(wait.frame)}, {'until a' if wait.timed else 'with no'} timeout"
    evidence: list[Measure | str] = [
        f"no thread that can go on, and no task that can run, has a way to {case.object(wait.source)}"
    ]
    if wait.enders:
        cause, rank, remedy = "deadlock", Rank.ROOT_CAUSE, FOR_CYCLE
        summary = f"{waiting}; only {case.threads(wait.enders)} could end that, and cannot go on until it ends."
        evidence += [f"{case.thread(thread)} is at {case.place(thread)}" for thread in wait.enders[:3]]
    elif wait.is_queued:
        cause, rank, remedy = "pool_starvation", Rank.ROOT_CAUSE, FOR_QUEUED
        summary = f"{waiting}; that takes work from a queue which only the waiting threads serve."
    else:
        cause, rank = "never_released", Rank.CAUSE
        summary = f"{waiting}; nobody is left to end that, so whoever was to has probably failed, or came too early."
    classes = [name for thread in (threads[0], *wait.enders[:3]) for name in facts.callers(thread)]
    return Finding(
        cause,
        summary,
        evidence,
        remedy,
        [*map(thread_link, [threads[0], *wait.enders[:1]]), Pointer(wait.source.address, "!print"), "!exceptions"],
        involved,
        list(dict.fromkeys([*classes, wait.source.class_name])),
        rank,
        facts.work_share(stuck),
        subject=wait.source,
        explains=facts.with_pools(stuck),
    )
