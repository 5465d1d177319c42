"""What keeps most of a heap that is full, or nearly so."""

from collections.abc import Iterator, Sequence

from ddrshell.api import (
    Case,
    Finding,
    JavaObject,
    ObjectSet,
    Pointer,
    Rank,
    RootPath,
    Unsupported,
    counted,
    is_queue,
    size_text,
)

from .._consumers import consumption
from .._piles import FILLING, contents_text, heap_share, path_text, static_owner, telling_classes, threads_on

NEEDS_HEAP = True
SMALLEST_FULL_HEAP = 8 << 20  # Where the limit is unknown, less than this is what any JVM starts with.
# Shares of the heap that live objects fill.
TIGHT = 0.7
TIGHT_IF_REFUSED = 0.4
FULL = 0.85
LEAST_SHARE = 0.25  # of the live objects, that one holder keeps
MAX_QUEUE_DEPTH = 100  # steps from the root
MAX_STORAGE_DEPTH = 3  # objects from a queue of the program's own down to what holds its tasks
BACKLOG_REMEDY = "Bound the queue, so that producers slow down; then find why its consumers are slow."
LEAK_REMEDY = "Remove entries when they are done with, or bound the collection. If they are all needed, raise -Xmx."


def findings(case: Case) -> Iterator[Finding]:
    heap, exhausted = case.session.heap, case.session.health.out_of_memory()
    if not (heap.capacity() or exhausted):
        raise Unsupported("the dump does not tell how large the heap may grow; '!leaks' shows what keeps most")
    if not heap.capacity() and case.live < SMALLEST_FULL_HEAP:
        return
    fill = heap_share(case, case.live)
    was_refused = exhausted and exhausted.area == "heap" and heap_share(case, exhausted.requested or 0) < LEAST_SHARE
    if fill < (TIGHT_IF_REFUSED if was_refused else TIGHT):
        return
    rank = Rank.ROOT_CAUSE if was_refused else Rank.CAUSE
    suspects = heap.suspects(int(case.live * LEAST_SHARE))
    if not suspects and (fill >= FULL or was_refused):
        yield _spread_out(case, fill, rank)
    for suspect in suspects:
        retained, contents = heap.retained(suspect).bytes, heap.retained_classes(suspect)
        pile = heap.accumulation_point(suspect[0])
        path, classes = heap.root_path(pile), telling_classes(contents)
        passed = [path.first, *(step.target for step in path.references[:MAX_QUEUE_DEPTH])] if path else []
        queue = _queue_among(passed)
        of_executor = any(
            pool.queue == queue or (not pool.lists_tasks and pool.queue in passed[-MAX_STORAGE_DEPTH:])
            for pool in case.session.executors()
        )
        if (path and path.root.detail == "finalizer queue") or (of_executor and heap_share(case, retained) >= FILLING):
            continue  # These have rules of their own.
        use = consumption(case, queue, path) if queue and path else None
        is_backlog = use is not None and use.is_consumed
        evidence = [f"made of {contents_text(contents)}"]
        evidence += [f"kept by {path_text(case, path)}"] if path else []
        evidence += [use.reason] if use else []
        holder = _holder_text(case, suspect, queue or pile, path)
        yield Finding(
            "queue_backlog" if is_backlog else "heap_leak",
            f"{_fill_text(case, fill)}, and {size_text(retained)} of them ({retained / case.live:.0%}) "
            f"are kept by {holder}; what piles up is {classes[0]}.",
            evidence,
            BACKLOG_REMEDY if is_backlog else LEAK_REMEDY,
            ["!leaks", Pointer(pile.address, "!rootpath"), Pointer(pile.address, "!dominators")],
            [*(threads_on(case, path) if path else ()), *(use.threads if use else ())],
            [*classes, suspect[0].java_class],
            rank,
            heap_share(case, retained) / 2,  # A rule that knows what these objects are comes first.
        )


def _fill_text(case: Case, fill: float) -> str:
    return f"Live objects fill {f'{fill:.0%}' if case.session.heap.capacity() else size_text(case.live)} of the heap"


def _spread_out(case: Case, fill: float, rank: Rank) -> Finding:
    contents = case.session.heap.histogram(live=True)
    return Finding(
        "heap_full",
        f"{_fill_text(case, fill)}, and no one holder keeps {LEAST_SHARE:.0%} of them.",
        [f"made of {contents_text(contents)}"],
        "Raise -Xmx, or compare with an earlier dump to see which classes grow.",
        ["!histogram --live", "!dominators", "!leaks"],
        classes=telling_classes(contents),
        rank=rank,
    )


def _holder_text(case: Case, suspect: ObjectSet, pile: JavaObject, path: RootPath | None) -> str:
    field = static_owner(path)
    under = f" under {field}" if field else ""
    if len(suspect) > 1:
        return counted(len(suspect), f"{suspect[0].java_class.name} object") + (
            f", the largest{under}" if under else ""
        )
    owner = case.session.heap.dominator(pile) if pile.java_class.is_array else None
    pile = owner if owner and not owner.mirrored_class else pile
    return f"a {case.object(pile)}{under}"


def _queue_among(passed: Sequence[JavaObject]) -> JavaObject | None:
    """Return the queue that the path's end is, or is a part of. A stale word may split its nodes among holders."""
    queue = None
    for found in reversed(passed):
        if is_queue(found.java_class):
            queue = found  # It may be only the storage of another.
        elif queue or not (found.java_class.is_array or found.java_class.name.endswith("Node")):
            break
    return queue
