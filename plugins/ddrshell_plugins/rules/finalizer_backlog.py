"""Dead objects that cannot be freed, because their finalizers have yet to run."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ddrshell.api import Case, Finding, Rank, Strength, counted, sampled, size_text, thread_link

from .._piles import heap_share
from .._waits import place_of, wait_sentence

LONG_IF_STUCK = 200  # objects
LONG = 100_000
SAMPLED = 2000
FILLING = 0.25  # of the heap


def findings(case: Case) -> Iterator[Finding]:
    session = case.session
    length, objects = session.health.finalizer_queue()
    if not length:
        return
    sample, drawn_from = sampled(islice(objects, LONG), SAMPLED)
    runners = [t for t in session.threads(virtual=False) if any(f.method.name == "finalize" for f in session.frames(t))]
    is_stuck = any(thread.state != "RUNNABLE" or session.frames(thread)[0].kind == "native" for thread in runners)
    size = 0
    if case.walks_heap:  # OpenJ9's queue is a root, where HotSpot's holds references.
        rooted = session.heap.retained(session.heap.select(sample)).bytes * length // max(len(sample), 1)
        size = max(session.heap.totals()[Strength.FINALIZABLE].bytes, rooted)
    share = heap_share(case, size) if size else 0
    if length < (LONG_IF_STUCK if is_stuck else LONG) and share < FILLING:
        return
    kinds = [kind for kind, _ in Counter(found.java_class.name for found in sample).most_common(3)]
    waits = {thread: case.graph.wanted[thread].wait for thread in runners if thread in case.graph.wanted}
    evidence = [wait_sentence(thread, wait, case.thread, case.object) for thread, wait in waits.items()]
    if drawn_from < length:
        evidence.append(f"their classes are judged by the newest {drawn_from:,}")
    where = f"; {case.thread(runners[0])} is at {place_of(session, runners[0])}" if runners else ""
    yield Finding(
        "finalizer_backlog",
        f"{counted(length, 'dead object')}{f', mostly {kinds[0]},' if kinds else ''} cannot be freed until their "
        f"finalizers run{f', and keep about {size_text(size)}' if size else ''}{where}.",
        evidence,
        "One thread runs all finalizers: keep finalize() from blocking, or close these objects and drop it.",
        ["!memory", *map(thread_link, runners[:1]), "!leaks"],
        [*runners, *(holder for wait in waits.values() for holder in wait.holders)],
        kinds,
        Rank.ROOT_CAUSE if share >= FILLING or session.health.out_of_memory() else Rank.CAUSE,
        share,
    )
