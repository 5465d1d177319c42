from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaObject,
    ObjectSet,
    Pointer,
    Record,
    Session,
    ShellError,
    Strength,
    contents_text,
    counted,
    heading,
    labelled,
    main_classes,
    note,
    object_text,
    record,
    size_text,
    summary,
)
from ddrshell.internal import static_owner

from ._root_paths import path_records, unrooted_notes

SHOWN_CLASSES = 4
KEEPERS = {Strength.FINALIZABLE: "finalization keeps", Strength.SOFT: "soft references keep"}


class LeakFields(Fields, kind="leak"):
    address: JavaObject
    class_: JavaClass
    instances: int
    retained: int
    share: float
    accumulation_point: JavaObject
    owner: str | None  # the last static field on the path from the root
    contents: list[dict[str, object]]


class WeaklyKeptFields(Fields, kind="weakly_kept"):
    strength: str
    bytes: int
    classes: list[str]


def run(
    session: Session,
    *,
    percent: Annotated[int, "the least share of the live heap that makes a suspect"] = 10,
) -> Iterator[Record]:
    """Name the few objects that retain most, where the memory accumulates, and the path that keeps it.

    A suspect is one object, or many of one class that no other object dominates. The classes, strings and
    constants that every JVM has are left out. Large is not the same as leaked: !histogram --diff shows what grows.

    Example:
        !leaks
        !leaks --percent 3
    """
    if not 1 <= percent <= 100:
        raise ShellError(f"--percent {percent} is not from 1 to 100")
    live, totals = session.heap.retained(), session.heap.totals()
    others = [f"{size_text(size)} {level.word}" for level, (_, size) in totals.items() if size and not level.is_live]
    yield note(f"The live heap has {live}" + (f"; besides, {', '.join(others)}." if others else "."))
    for strength in (Strength.FINALIZABLE, Strength.SOFT):
        if (size := totals[strength].bytes) * 100 >= live.bytes * percent:
            contents = session.heap.only_kept(strength)
            title = f"Only {KEEPERS[strength]} {size_text(size)}: {contents_text(contents)}."
            yield record(WeaklyKeptFields(strength=strength.word, bytes=size, classes=main_classes(contents)), title)
    yield from unrooted_notes(session, live.bytes)
    found = session.heap.suspects(max(live.bytes * percent // 100, 1))
    for number, suspect in enumerate(found, 1):
        yield from _suspect(session, number, suspect, live.bytes)
    if not found:
        among = session.problems.among("objects")
        yield note(f"Nothing retains {percent}% of it{among}. Try a lower --percent, or !dominators.")


def _suspect(session: Session, number: int, suspect: ObjectSet, live_bytes: int) -> Iterator[Record]:
    heap, largest, several = session.heap, suspect[0], len(suspect) > 1
    retained, point = heap.retained(suspect).bytes, heap.accumulation_point(largest)
    retained_classes = heap.retained_classes(suspect)
    contents = list(retained_classes.items())[:SHOWN_CLASSES]
    owner = static_owner(heap.root_path(point))
    facts: list[tuple[str, object]] = [
        ("objects", f"{counted(len(suspect), 'instance')} of {largest.java_class.name}" if several else None),
        ("the largest" if several else "object", object_text(largest)),
        *(("" if position else "made of", f"{name}: {total}") for position, ((name, _), total) in enumerate(contents)),
        ("what accumulates", main_classes(retained_classes)[0]),
        ("accumulates in", f"{summary(point)}  {Pointer(point.address, '!dominators')}"),
        ("", f"which retains {heap.retained(point)}"),
        ("kept under", owner),
    ]
    yield heading()
    yield record(
        LeakFields(
            address=largest,
            class_=largest.java_class,
            instances=len(suspect),
            retained=retained,
            share=retained / live_bytes,
            accumulation_point=point,
            owner=owner,
            contents=[{"class": name, "count": objects, "bytes": size} for (name, _), (objects, size) in contents],
        ),
        [f"Suspect {number}: {size_text(retained)}, {retained / live_bytes:.0%} of the live heap", *labelled(facts)],
    )
    yield from path_records(session, point, indent="  ")
