from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaObject,
    ObjectSet,
    Record,
    Service,
    Session,
    ShellError,
    Total,
    caveat,
    heading,
    matcher,
    note,
    omitted,
    row,
)
from ddrshell.internal import Bar, Gathered, spelt_out

from ._heap_totals import total_record
from ._histograms import by_name, count_records, growth_records
from ._object_sets import HELP, SKIP_HELP, WHERE_HELP, chosen_objects, require_names, to_compare
from ._root_paths import inference_notes
from ._size_changes import Rows, change_records, comparable

ROWS = 20
SHOWN_OWNERS = 3
SHARED = (
    "An object that several fields keep counts for the one on its root path; --retained shows what each alone keeps."
)
OVERLAP = "RETAINED would be freed if the field were null in every object, so rows overlap. SHARE is of the live heap."
NO_NAMES = "The dump names no fields, so Class.* stands for all of a class's."


class OwnerFields(Fields, kind="owner"):
    owner: str
    owner_kind: str  # field, static, local or root
    path: list[str] | None
    count: int
    bytes: int
    retained: int | None
    address: JavaObject  # of the largest object that it owns


def run(
    session: Session,
    objects: Annotated[Sequence[Gathered], f"only these: {HELP}"] = (),
    *,
    where: Annotated[Sequence[str], "CONDITION", WHERE_HELP] = (),
    retained: Annotated[bool, "add what would be freed if the field were null everywhere, and sort by it"] = False,
    paths: Annotated[bool, "a row for each chain of owners from a root"] = False,
    field: Annotated[str | None, "PATTERN", "instead, count what the owners that match have, by class"] = None,
    skip: Annotated[Sequence[str], "PATTERN", SKIP_HELP] = (),
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """Divide the live heap among the fields that own it, each summed over all instances.

    An object's owner is the last field on its root path that is static or that one of the program's classes declares.
    So a map's table, nodes and strings count for the field that has the map. With no such field it is a method's
    local, or a kind of root. A pipe passes on the largest object of each row.

    Example:
        !owners
        !owners --retained
        !owners byte[] --paths
        !owners --field java.lang.System.
        !owners | head 1 | !rootpath
    """
    limit = session.scope.row_limit(ROWS, all_)
    if retained + (bool(objects) or paths) + (field is not None) > 1:
        given = {"--retained": retained, "--field": field is not None, "--paths": paths, "a choice of objects": objects}
        first, second, *_ = (name for name, value in given.items() if value)
        raise ShellError(f"{first} does not go with {second}")
    if where and not objects:
        raise ShellError("--where picks among a class's instances, so name a class")
    caveats: list[Record] = []
    if field is not None:
        yield from _contents(session, field, skip, diff, limit)
    elif diff:
        require_names(objects, diff)

        def view(dump: Session) -> Rows:
            ownership = dump.heap.views.ownership(skip)
            rows = ownership.owned(to_compare(session, dump, objects, where, caveats) if objects else None, paths)
            if not retained:
                return [(each.text, each.total) for each in rows]
            kept = ownership.retained
            return [(each.text, (*each.total, kept.get(each.path[-1], Total()).bytes)) for each in rows]

        figures = "objects bytes retained" if retained else "objects bytes"
        yield from change_records(session, diff, view, "path" if paths else "owner", figures, limit)
    else:
        chosen, caveats = chosen_objects(session, objects, where) if objects else (None, [])
        yield from _rows(session, chosen, paths, retained, skip, limit)
    yield from caveats
    if not session.has(Service.FIELDS):
        yield caveat(NO_NAMES)


def _rows(
    session: Session, chosen: ObjectSet | None, paths: bool, retained: bool, skip: Sequence[str], limit: int | None
) -> Iterator[Record]:
    live = (total for level, total in session.heap.totals().items() if level.is_live)
    whole = Total(*map(sum, zip(*live, strict=True))) if chosen is None else chosen.total
    ownership = session.heap.views.ownership(skip)
    rows, kept = ownership.owned(chosen, paths), ownership.retained if retained else {}
    if retained:
        rows = sorted(rows, key=lambda each: -kept.get(each.path[-1], Total()).bytes)
    for each in rows[:limit]:
        owner, (count, size) = each.path[-1], each.total
        freed = kept.get(owner, Total()).bytes if retained else None
        fields = OwnerFields(
            owner=owner.name,
            owner_kind=owner.kind,
            path=[str(step) for step in each.path] if paths else None,
            count=count,
            bytes=size,
            retained=freed,
            address=each.largest,
        )
        cells = {"objects": count, "bytes": size} | ({} if freed is None else {"retained": freed})
        share = Bar((size if freed is None else freed) / whole.bytes)
        yield row(fields, {**cells, "share": share, "path" if paths else "owner": each.text})
    yield from omitted(len(rows), limit)
    yield note(OVERLAP if retained else SHARED)
    partial = session.problems.partial
    yield total_record(session, whole, True, partial, f"{'Partial total' if partial else 'Total'}: {whole}.")


def _contents(
    session: Session, pattern: str, skip: Sequence[str], diff: Path | None, limit: int | None
) -> Iterator[Record]:
    names, objects = _owned_by(session, pattern, skip)
    if not names:
        raise ShellError(f"no owner matches '{pattern}'; '!owners --all' lists them")
    totals = session.heap.views.histogram(objects, "class")
    more = f" and {len(names) - SHOWN_OWNERS:,} more" if len(names) > SHOWN_OWNERS else ""
    title = heading(f"Owned by {', '.join(names[:SHOWN_OWNERS])}{more}: {objects.total}")
    if diff:
        with comparable(session, diff, "owner") as other:
            before = by_name(other.heap.views.histogram(_owned_by(other, pattern, skip)[1], "class"))
        yield title
        yield from growth_records(before, by_name(totals), "class", limit)
    else:
        yield title
        yield from count_records(totals, "class", limit, objects.total.bytes)
    yield from inference_notes(session)


def _owned_by(session: Session, pattern: str, skip: Sequence[str]) -> tuple[list[str], ObjectSet]:
    """Return the owners that match, and their objects. A whole name stands only for itself."""
    ownership = session.heap.views.ownership(skip)
    known = [each for each in ownership.owners if each.name]
    pattern = spelt_out(pattern, (name for each in known for name in (each.name, str(each))))
    matches = matcher(pattern)
    owners = [each for each in known if pattern in (each.name, str(each))]
    owners = owners or [each for each in known if matches(each.name) or matches(str(each))]
    return [str(each) for each in owners], ownership.objects_of(set(owners))
