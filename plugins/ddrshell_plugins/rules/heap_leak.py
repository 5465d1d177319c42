"""What keeps most of a heap that is full, or nearly so."""

from collections.abc import Iterator

from ddrshell.api import Case, Finding, JavaObject, ObjectSet, Pointer, Rank, RootPath, Unsupported, counted, size_text

from .._piles import FILLING, contents_text, heap_share, lasting_path, path_text, telling_classes, threads_on

NEEDS_HEAP = True
TIGHT, TIGHT_IF_REFUSED, FULL, LEAST_SHARE = 0.7, 0.4, 0.85, 0.25
MAX_STEPS = 30
QUEUES = {"java.util.Queue", "java.util.AbstractQueue", "java.util.ArrayDeque"}  # An HPROF file has no interfaces.


def findings(case: Case) -> Iterator[Finding]:
    heap, exhausted = case.session.heap, case.session.health.out_of_memory()
    if not (heap.capacity() or exhausted):
        raise Unsupported("the dump does not tell how large the heap may grow; '!leaks' shows what keeps most")
    fill = heap_share(case, case.live)
    was_refused = exhausted and exhausted.area == "heap" and heap_share(case, exhausted.requested or 0) < LEAST_SHARE
    if fill < (TIGHT_IF_REFUSED if was_refused else TIGHT):
        return
    rank = Rank.ROOT_CAUSE if was_refused else Rank.CAUSE
    suspects = heap.suspects(int(case.live * LEAST_SHARE))[:2]
    if not suspects and (fill >= FULL or was_refused):
        yield _spread_out(case, fill, rank)
    for suspect in suspects:
        retained, contents = heap.retained(suspect).bytes, heap.retained_classes(suspect)
        pile = heap.accumulation_point(suspect[0])
        path, classes = lasting_path(case, pile), telling_classes(contents)
        queue = _queue_on(path)
        of_executor = any(queue == pool.queue for pool in case.session.executors())
        if (path and path.root.detail == "finalizer queue") or (of_executor and heap_share(case, retained) >= FILLING):
            continue  # These have rules of their own.
        holder = _holder_text(case, suspect, queue or pile, path)
        yield Finding(
            "queue_backlog" if queue else "heap_leak",
            f"{_fill_text(case, fill)}, and {size_text(retained)} of them ({retained / case.live:.0%}) "
            f"are kept by {holder}; what piles up is {classes[0]}.",
            [f"made of {contents_text(contents)}", *([f"kept by {path_text(case, path)}"] if path else [])],
            "Bound the queue, so that producers slow down; then find why its consumers are slow."
            if queue
            else "Remove entries when they are done with, or bound the collection. If they are all needed, raise -Xmx.",
            ["!leaks", Pointer(pile.address, "!rootpath"), Pointer(pile.address, "!dominators")],
            threads_on(case, path) if path else (),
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
    if len(suspect) > 1:
        return counted(len(suspect), f"{suspect[0].java_class.name} object")
    owner = case.session.heap.dominator(pile) if pile.java_class.is_array else None
    pile = owner if owner and not owner.mirrored_class else pile
    statics = [step for step in (path.references[:MAX_STEPS] if path else ()) if step.via.startswith("static ")]
    named = statics[-1].holder.mirrored_class if statics else None
    under = f" under {named.name}.{statics[-1].via.removeprefix('static ')}" if named else ""
    return f"a {case.object(pile)}{under}"


def _queue_on(path: RootPath | None) -> JavaObject | None:
    """The queue that the path's end is, or is a part of. A stale word may split its nodes among several holders."""
    passed = [path.first, *(step.target for step in path.references)] if path else []
    for found in reversed(passed):
        if not (found.java_class.is_array or found.java_class.name.endswith("$Node")):
            names = {each.name for each in found.java_class.supertypes()}
            return found if names & QUEUES and "java.util.List" not in names else None
    return None
