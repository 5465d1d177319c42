"""Dead objects that cannot be freed, because their finalizers have yet to run."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, JavaThread, Measure, Rank, Unsupported, counted, size_text, thread_link
from ddrshell.api.facts import FINALIZER_QUEUE

NEEDS = ("stacks",)
LONG = 100_000  # objects
LONG_IF_STUCK = 200
LARGE_SHARE = 0.25  # of the heap
REMEDY = "One thread runs all finalizers: keep finalize() from blocking, or close these objects and drop it."


def findings(case: Case) -> Iterator[Finding]:
    try:
        facts, (length, classes, judged_by, size) = case.facts, case.facts.finalization
    except Unsupported:
        yield _from_stacks(case)
        return
    if not length:
        return
    runners = _runners(case)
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
        REMEDY,
        ["!memory", *map(thread_link, runners[:1]), "!leaks"],
        [*runners, *(holder for thread in runners for holder in case.graph.waits_for(thread))],
        classes,
        Rank.ROOT_CAUSE if share >= LARGE_SHARE or facts.out_of_memory else Rank.CAUSE,
        share,
        subject=FINALIZER_QUEUE,
        explains=[FINALIZER_QUEUE, "heap"],
    )


def _runners(case: Case) -> list[JavaThread]:
    platform = ((threads[0], frames) for frames, threads in case.facts.stacks if not threads[0].virtual)
    return [thread for thread, frames in platform if any(frame.method.name == "finalize" for frame in frames)]


def _from_stacks(case: Case) -> Finding:
    """Return the finding on a finalizer that waits. Without one, a dump that lacks the queue tells nothing."""
    runner = next((thread for thread in _runners(case) if thread.state not in ("RUNNABLE", "UNKNOWN")), None)
    if runner is None:
        raise Unsupported("the dump does not show the queue of objects that await finalization")
    holders = case.graph.waits_for(runner)
    evidence = [case.wait(runner)] if runner in case.graph.wanted else []
    evidence += [f"{case.thread(holder)} is at {case.place(holder)}" for holder in holders]
    return Finding(
        "finalizer_backlog",
        f"No dead object with a finalizer can be freed while {case.thread(runner)} waits at {case.place(runner)}.",
        [*evidence, "the dump does not show how many are queued; a second one shows whether the wait lasts"],
        REMEDY,
        list(map(thread_link, [runner, *holders])),
        [runner, *holders],
        [frame.method.class_name for frame in case.facts.frames[runner] if frame.method.name == "finalize"],
        subject=FINALIZER_QUEUE,
        explains=[FINALIZER_QUEUE, "heap"],
    )
