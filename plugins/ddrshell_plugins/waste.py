import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ddrshell.api import (
    Fields,
    JavaObject,
    Record,
    Service,
    Session,
    ShellError,
    caveat,
    changes,
    counted,
    heading,
    matcher,
    note,
    object_text,
    omitted,
    record,
    row,
    size_text,
    summed,
)
from ddrshell.internal import NO_ROOTS, WasteKind, spelt_out, waste_of

from ._size_changes import comparable

if TYPE_CHECKING:
    from ddrshell.internal import WastedValue, WasteGroup

ROWS = 20
WASTE_WIDTH = 27
PACKAGE = re.compile(r"^(?:[a-z_][\w]*\.)+(?=[A-Z$])")
# For each kind: the word before a class's name, what such objects are called, and what mends them.
WORDS: dict[WasteKind, tuple[str, str, str]] = {
    "duplicate_string": ("duplicate", "duplicate strings", "share one of each text"),
    "duplicate_array": ("duplicate", "duplicate arrays", "share one, if none is changed"),
    "constant_array": ("constant", "constant arrays", "make each when it is written to"),
    "empty_collection": ("empty", "empty collections", "make each at its first use"),
    "sparse_collection": ("sparse", "sparse collections", "give a smaller capacity, or trim"),
    "colliding_map": ("colliding", "colliding maps", "give the keys a better hashCode"),
    "box": ("boxed", "boxes", "hold the primitives themselves"),
    "duplicate_class": ("duplicate", "duplicate classes", "load each in one shared loader"),
}


class _Waste(Fields):
    waste: str
    holder: str
    class_: str
    count: int
    saves: int


class WasteFields(_Waste, kind="waste"):
    address: JavaObject


class WastedObject(_Waste, kind="wasted_object"):
    address: JavaObject
    original: JavaObject | None
    members: int | None
    slots: int | None


class WasteChange(_Waste, kind="waste_change"):
    address: JavaObject | None
    count_change: int
    saves_change: int


class WasteTotal(Fields, kind="total"):
    waste: str | None
    count: int
    saves: int
    partial: bool


class WasteGrowth(Fields, kind="total"):
    count_change: int
    saves_change: int


def run(
    session: Session,
    pattern: Annotated[str | None, "part of the name of the holder or of the class; * is a wildcard"] = None,
    *,
    kind: Annotated[WasteKind | None, "KIND", "only this kind of waste"] = None,
    each: Annotated[bool, "a row for each object, or for each value that has copies"] = False,
    all_: Annotated[bool, f"every row, not the {ROWS} that save the most"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """List what wastes the heap, with the field that holds it and the bytes that mending it would save.

    It finds duplicate strings and arrays, arrays of one repeated value, empty and sparse collections, maps whose keys
    collide, boxed primitives, and classes that several loaders define. Only live objects count. A pipe gets each
    row's largest object.

    Example:
        !waste
        !waste --kind duplicate_string --each
        !waste --kind empty_collection | head 1 | !rootpath
    """
    limit = session.scope.row_limit(ROWS, all_)
    if each and diff:
        raise ShellError("--each and --diff do not go together, as two dumps have no object in common")

    def groups_of(dump: Session) -> "list[WasteGroup]":
        groups = [group for group in waste_of(dump).groups() if kind in (None, group.kind)]
        matches = matcher(pattern and spelt_out(pattern, (name for group in groups for name in _names(group))))
        return [group for group in groups if any(map(matches, _names(group)))]

    def gaps_of(dump: Session) -> list[str]:
        return [gap for gap, kinds in waste_of(dump).findings().gaps.items() if kind is None or kind in kinds]

    groups, gaps = groups_of(session), gaps_of(session)
    if diff is not None:
        with comparable(session, diff, "holder") as other:
            earlier = groups_of(other)
            gaps += [f"In the other dump: {gap}" for gap in gaps_of(other) if gap not in gaps]
        yield from _growth(groups, earlier, limit)
    elif not groups:
        yield note(f"No waste {'matches' if pattern or kind else 'was found'}{session.problems.among('objects')}.")
    else:
        shown = waste_of(session).values(groups) if each else groups
        make: Callable[..., Record] = _value_record if each else _group_row
        yield from map(make, shown[:limit])
        yield from omitted(len(shown), limit)
        yield from _totals(session, groups)
    yield from map(caveat, gaps)
    if not session.has(Service.ROOTS):
        yield caveat(NO_ROOTS)


def _names(group: "WasteGroup") -> list[str]:
    """Return the names that a pattern may match: in full, and as the table shows them."""
    return [group.holder, group.class_name, _short(group.holder), _short(group.class_name)]


def _short(name: str) -> str:
    return PACKAGE.sub("", name)


def _cells(kind: WasteKind, holder: str, class_name: str) -> dict[str, object]:
    """Return a row's words. One long class name would push every holder off the line, so it is cut."""
    word, name = WORDS[kind][0], _short(class_name)
    if len(what := f"{word} {name}") > WASTE_WIDTH:
        what = f"{word} {name.rpartition('$')[2] or name}"
    return {"waste": what if len(what) <= WASTE_WIDTH else f"{what[: WASTE_WIDTH - 3]}...", "held by": _short(holder)}


def _group_row(group: "WasteGroup") -> Record:
    kind, holder, name, count, saves, example, _ = group
    fields = WasteFields(waste=kind, holder=holder, class_=name, count=count, saves=saves, address=example)
    return row(fields, {"saves": saves, "objects": count} | _cells(kind, holder, name))


def _value_record(value: "WastedValue") -> Record:
    (kind, holder, name, *_), example, count, saves, original, members, slots = value
    fields = WastedObject(
        waste=kind,
        holder=holder,
        class_=name,
        count=count,
        saves=saves,
        address=example,
        original=original,
        members=members,
        slots=slots,
    )
    if original:
        what = counted(count, "needless copy", "needless copies")
    elif members is None or slots is None:
        what = WORDS[kind][0]
    elif kind == "colliding_map":
        what = f"{members:,} entries in {counted(slots, 'bin')}"
    else:
        what = f"{members:,} of {slots:,} slots used"
    return record(fields, [f"{counted(saves, 'byte')}: {what}, held by {holder}", f"  {object_text(example)}"])


def _totals(session: Session, groups: "Sequence[WasteGroup]") -> Iterator[Record]:
    partial = session.problems.partial
    by_kind = summed((group.kind, (group.objects, group.saves)) for group in groups)
    yield heading()
    for kind, (count, saves) in sorted(by_kind.items(), key=lambda item: -item[1][1]):
        _, name, remedy = WORDS[kind]
        cells = {"saves": saves, "objects": count, "in all": name, "to mend it": remedy}
        yield row(WasteTotal(waste=kind, count=count, saves=saves, partial=partial), cells)
    count, saves = map(sum, zip(*by_kind.values(), strict=True))
    live = session.heap.retained().bytes
    text = f"{'Partial total' if partial else 'Total'}: {size_text(saves)}, {saves / live:.1%} of the live heap."
    yield record(WasteTotal(waste=None, count=count, saves=saves, partial=partial), text)
    if "duplicate_class" in by_kind:
        yield note("A class also takes metaspace, which is not counted here; '!classloaders' has the loaders.")


def _growth(now: "Sequence[WasteGroup]", before: "Iterable[WasteGroup]", limit: int | None) -> Iterator[Record]:
    """Yield what has changed, by name, as addresses mean nothing across dumps."""
    earlier, later = ({group[:3]: (group.objects, group.saves) for group in groups} for groups in (before, now))
    examples = {group[:3]: group.example for group in now}
    changed = sorted(changes(earlier, later), key=lambda change: (-abs(change.growth[1]), change.key))
    for change in changed[:limit]:
        (kind, holder, name), (count, saves), (more_objects, more_saved) = change.key, change.after, change.growth
        fields = WasteChange(
            waste=kind,
            holder=holder,
            class_=name,
            count=count,
            saves=saves,
            address=examples.get(change.key),
            count_change=more_objects,
            saves_change=more_saved,
        )
        yield row(fields, {"+saves": more_saved, "+objects": more_objects} | _cells(kind, holder, name))
    objects, size = (sum(change.growth[column] for change in changed) for column in range(2))
    yield from omitted(len(changed), limit)
    yield record(
        WasteGrowth(count_change=objects, saves_change=size), f"Change: {objects:+,} objects, {size:+,} bytes."
    )
