from collections.abc import Iterator, Sequence
from pathlib import Path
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
    caveat,
    heading,
    note,
    object_text,
    omitted,
    row,
    size_text,
    summary,
)
from ddrshell.internal import Bar, Grouping, spelt_out

from ._root_paths import inference_notes, reachability_text
from ._size_changes import Rows, change_records

ROWS = 20
CHOICES = 3


class DominatorFields(Fields, kind="dominator"):
    address: JavaObject
    class_: JavaClass
    size: int
    retained: int
    retained_objects: int


class DominatorGroup(Fields, kind="dominator_group"):
    by: str
    name: str
    count: int
    bytes: int
    retained: int
    retained_objects: int
    address: JavaObject  # of the one that retains most


class ClassCountFields(Fields, kind="class_count"):
    class_: str
    count: int
    bytes: int


def run(
    session: Session,
    expression: Annotated[JavaObject | None, "an object; by default, the top of the tree"] = None,
    *,
    classes: Annotated[bool, "count all that the object retains, by class"] = False,
    by: Annotated[Grouping | None, "add up the level's objects under this"] = None,
    under: Annotated[Sequence[str], "NAME", "go down into this row of --by; may be repeated"] = (),
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump, by class unless --by says otherwise"] = None,
) -> Iterator[Record]:
    """Show what retains the most memory, one level of the dominator tree at a time.

    An object retains what would be freed if it were: all that only it keeps strongly reachable. Paste a row's command
    to go down a level. With --by, a row adds up what each of its objects retains alone; a Class object counts for the
    class that it stands for.

    Example:
        !dominators
        !dominators java.lang.System.out
        !dominators java.lang.System.out --classes
        !dominators --by package
        !dominators --by class --under java.lang.Thread
    """
    heap, limit = session.heap, session.scope.row_limit(ROWS, all_)
    if expression and not heap.strength(expression).is_live:
        raise ShellError(f"{expression.address:#x} retains nothing, as it is {reachability_text(session, expression)}")
    if classes and (by or diff):
        raise ShellError("--classes goes with neither --by nor --diff; !retained takes both")
    grouping = by or "class"
    if diff:
        if expression:
            raise ShellError(f"an object means nothing in {diff}; go down with --under, or use '!retained --diff'")
        yield from _changes(session, grouping, under, diff, limit)
        return
    children, under = _level(session, heap.dominated(expression), grouping, under)
    whole = heap.retained(expression if expression and not under else children)
    if under:
        yield heading(f"Under {' > '.join(under)}: {whole}")
    else:
        yield heading(f"{object_text(expression)} retains {whole}" if expression else f"The live heap has {whole}")
    yield from inference_notes(session)
    if by:
        yield from _groups(session, children, by, whole.bytes, limit)
        return
    if classes:
        totals = heap.retained_classes(expression if expression and not under else children)
        for (name, _), (objects, size) in list(totals.items())[:limit]:
            cells = {"objects": objects, "bytes": size, "share": Bar(size / whole.bytes), "class": name}
            yield row(ClassCountFields(class_=name, count=objects, bytes=size), cells)
        yield from omitted(len(totals), limit)
        return
    for position, obj in enumerate(children[:limit]):
        child = children[position : position + 1]
        members, retained = heap.retained(child)
        text = f"{summary(obj)}  {Pointer(obj.address, '!dominators' if members > 1 else '!elementinfo')}"
        fields = DominatorFields(
            address=obj, class_=obj.java_class, size=child.total.bytes, retained=retained, retained_objects=members
        )
        cells = {"retained": retained, "share": Bar(retained / whole.bytes), "objects": members, "object": text}
        yield row(fields, cells)
    if limit and (rest := children[limit:]):
        size_of_rest = size_text(heap.retained(rest).bytes)
        yield caveat(f"--all shows the other {len(rest):,}, which retain {size_of_rest}.", omitted=len(rest))


def _level(session: Session, level: ObjectSet, by: Grouping, under: Sequence[str]) -> tuple[ObjectSet, list[str]]:
    """Return the level below these rows, and their whole names."""
    views, names = session.heap.views, []
    for given in under:
        names.append(_row_name(given, [branch.group.name for branch in views.branches(level, by)], by))
        level = views.under(level, by, names[-1]) or level[:0]
    return level, names


def _row_name(given: str, names: Sequence[str], by: Grouping) -> str:
    """Return the row that was meant. One word will do for `class X`, and for a loader's class with its name."""
    words = {name: (name, name.removeprefix("class "), name.partition(' "')[0]) for name in names}
    given = spelt_out(given, (word for own in words.values() for word in own), whole=True)
    fitting = [given] if given in words else [name for name, own in words.items() if given in own]
    if len(fitting) > 1:
        raise ShellError(f"{len(fitting)} rows are a {given}; pick one: {', '.join(map(repr, fitting[:CHOICES]))}")
    if not fitting:
        largest = f"; its largest are {', '.join(names[:CHOICES])}" if names else ""
        raise ShellError(f"this level has no {by} '{given}'{largest}")
    return fitting[0]


def _groups(session: Session, level: ObjectSet, by: Grouping, whole: int, limit: int | None) -> Iterator[Record]:
    branches = session.heap.views.branches(level, by)
    for (name, address), (count, size), (members, retained), largest in branches[:limit]:
        fields = DominatorGroup(
            by=by, name=name, count=count, bytes=size, retained=retained, retained_objects=members, address=largest
        )
        text = f"{name}  {Pointer(address, '!elementinfo')}" if by == "loader" and address else name
        yield row(fields, {"retained": retained, "share": Bar(retained / whole), "dominators": count, by: text})
    yield from omitted(len(branches), limit)
    yield note("Add --under NAME to go down into a row." if branches else "Nothing is on this level.")


def _changes(
    session: Session, by: Grouping, under: Sequence[str], earlier: Path, limit: int | None
) -> Iterator[Record]:
    own, names = _level(session, session.heap.dominated(), by, under)

    def view(dump: Session) -> Rows:
        level = own
        if dump is not session:
            level = dump.heap.dominated()
            for name in names:  # The group may be new.
                level = dump.heap.views.under(level, by, name) or level[:0]
        branches = dump.heap.views.branches(level, by)
        return [(each.group.name, (each.total.objects, each.retained.bytes)) for each in branches]

    return change_records(session, earlier, view, by, "objects retained", limit)
