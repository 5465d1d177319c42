from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Pointer, Record, Session, ShellError, heading, labelled, note, record
from ddrshell.describe import object_text, summary
from ddrshell.heap.model import Heap
from ddrshell.heap.suspects import Suspect, accumulation_point, suspects
from ddrshell.reports.histogram import Total, grouped
from ddrshell.reports.paths import path_records
from ddrshell.text import counted, size_text

SHOWN_CLASSES = 4


def run(
    session: Session,
    *,
    percent: Annotated[int, "the least share of the live heap that makes a suspect"] = 10,
) -> Iterator[Record]:
    """Name the few objects that retain most, where the memory piles up, and the path that keeps it.

    A suspect is one object, or many of one class that no other object dominates. Large is not the same as leaked:
    !histogram --diff shows what grows.

    Example:
        !leaks
        !leaks --percent 3
    """
    if not 1 <= percent <= 100:
        raise ShellError(f"--percent {percent} is not from 1 to 100")
    heap = session.service(Heap)
    tree, reach = heap.dominators(), heap.reach()
    totals = {level: Total(*total) for level, total in reach.totals().items()}
    live = Total(*map(sum, zip(*(total for level, total in totals.items() if level.is_live), strict=True)))
    others = [f"{size_text(size)} {level.word}" for level, (_, size) in totals.items() if size and not level.is_live]
    yield note(f"The live heap has {live}" + (f"; besides, {', '.join(others)}." if others else "."))
    found = suspects(reach.index, tree, max(live.bytes * percent // 100, 1))
    for number, suspect in enumerate(found, 1):
        yield from _suspect(heap, number, suspect, live.bytes)
    if not found:
        among = session.problems.among("objects")
        yield note(f"Nothing retains {percent}% of it{among}. Try a lower --percent, or !dominators.")


def _suspect(heap: Heap, number: int, suspect: Suspect, live_bytes: int) -> Iterator[Record]:
    tree, reach, index = heap.dominators(), heap.reach(), heap.index()
    largest, several = index.object(suspect.nodes[0]), len(suspect.nodes) > 1
    pile = accumulation_point(index, tree, int(suspect.nodes[0]))
    contents = list(grouped(heap, index.counts(tree.retained_set(suspect.nodes))).items())[:SHOWN_CLASSES]
    piled, share = index.object(pile), suspect.retained / live_bytes
    facts: list[tuple[str, object]] = [
        ("objects", f"{counted(len(suspect.nodes), 'instance')} of {largest.java_class.name}" if several else None),
        ("the largest" if several else "object", object_text(largest)),
        *(("" if position else "made of", f"{name}: {total}") for position, ((name, _), total) in enumerate(contents)),
        ("piles up in", f"{summary(piled)}  {Pointer(piled.address, '!dominators')}"),
        ("", f"which retains {Total(int(tree.members[pile]), int(tree.retained[pile]))}"),
    ]
    yield heading()
    yield record(
        "leak",
        [f"Suspect {number}: {size_text(suspect.retained)}, {share:.0%} of the live heap", *labelled(facts)],
        address=largest,
        **{"class": largest.java_class},
        instances=len(suspect.nodes),
        retained=suspect.retained,
        share=share,
        accumulation_point=piled,
        contents=[{"class": name, "count": objects, "bytes": size} for (name, _), (objects, size) in contents],
    )
    yield from path_records(reach, pile, indent="  ")
