"""Dead objects that cannot be freed, because their finalizers have yet to run."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, Measure, Rank, counted, size_text, thread_link
from ddrshell.api.facts import FINALIZER_QUEUE

NEEDS = ("finalization",)
LONG = 100_000  # objects
LONG_IF_STUCK = 200
LARGE_SHARE = 0.25  # of the heap


def findings(case: Case) -> Iterator[Finding]:
    facts, (length, classes, judged_by, size) = case.facts, case.facts.finalization
    if not length:
        return
    platform = ((threads[0], frames) for frames, threads in facts.stacks if not threads[0].virtual)
    runners = [thread for thread, frames in platform if any(frame.method.name == "finalize" for frame in frames)]
    is_stuck = any(thread.state != "RUNNABLE" or facts.frames[thread][0].kind == "native" for thread in runners)
    share = facts.heap_share(size)
    if length < (LONG_IF_STUCK if is_stuck else LONG) and share < LARGE_SHARE:
        return
    evidence: list[Measure | str] = [case.wait(thread) for thread in runners if thread in case.graph.wanted]
    if judged_by < length:
        evidence.append(Measure(judged_by, "object", "of them, the newest, gave these classes"))
    where = f"; {case.thread(runners[0])} is at {case.place(runners[0])}" if runners else ""
    yield Finding(
        "finalizer_backlog",
        f"{counted(length, 'dead object')}{f', mostly {classes[0]},' if classes else ''} cannot be freed until their "
        f"finalizers run{f', and keep about {size_text(size)}' if size else ''}{where}.",
        evidence,
        "One thread runs all finalizers: keep finalize() from blocking, or close these objects and drop it.",
        ["!memory", *map(thread_link, runners[:1]), "!leaks"],
        [*runners, *(holder for thread in runners for holder in case.graph.waits_for(thread))],
        classes,
        Rank.ROOT_CAUSE if share >= LARGE_SHARE or facts.out_of_memory else Rank.CAUSE,
        share,
        subject=FINALIZER_QUEUE,
        explains=[FINALIZER_QUEUE, "heap"],
    )
