from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, JavaObject, Record, Session, ShellError, note, omitted, row
from ddrshell.internal import Bar, Gathered, Grouping

from ._heap_totals import total_record
from ._object_sets import HELP, SKIP_HELP, WHERE_HELP, chosen_objects, require_names, to_compare
from ._size_changes import Rows, change_records

ROWS = 20


class KeeperFields(Fields, kind="keeper"):
    by: str
    name: str
    keepers: int
    count: int  # This and the bytes are of the objects that they keep.
    bytes: int
    address: JavaObject | None  # of the keeper that has most


def run(
    session: Session,
    objects: Annotated[Sequence[Gathered], HELP],
    *,
    where: Annotated[Sequence[str], "CONDITION", WHERE_HELP] = (),
    by: Annotated[Grouping, "what to add up the keepers under"] = "class",
    skip: Annotated[Sequence[str], "PATTERN", SKIP_HELP] = (),
    immediate: Annotated[bool, "pass over no class: the immediate dominators"] = False,
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """Show who keeps a set of objects: their dominators, with the library's classes skipped.

    An object's keeper is the nearest object that all its strong paths pass, other than arrays, collections, the JDK's
    objects and the set's own. If there are only those, it is the outermost. 'class X' stands for X's static fields.
    A pipe passes on the keeper that has most in each row.

    Example:
        !keepers byte[]
        !keepers java.lang.String --by package --skip '*Loader*'
        !instances java.util.HashMap --where size>10 | !keepers --immediate
    """
    if immediate and skip:
        raise ShellError("--immediate skips nothing, so it does not go with --skip")
    limit, skipped = session.scope.row_limit(ROWS, all_), None if immediate else skip
    caveats: list[Record] = []
    if diff:
        require_names(objects, diff)

        def view(dump: Session) -> Rows:
            found = dump.heap.views.keepers(to_compare(session, dump, objects, where, caveats), by, skipped)
            return [(each.group.name, each.kept) for each in found]

        yield from change_records(session, diff, view, by, "objects bytes", limit)
        yield from caveats
        return
    chosen, caveats = chosen_objects(session, objects, where)
    rows, whole = session.heap.views.keepers(chosen, by, skipped), chosen.total
    for (name, _), keepers, (count, size), largest in rows[:limit]:
        cells = {
            "objects": count,
            "bytes": size,
            "share": Bar(size / whole.bytes),
            "keepers": keepers or None,
            by: name,
        }
        yield row(KeeperFields(by=by, name=name, keepers=keepers, count=count, bytes=size, address=largest), cells)
    yield from omitted(len(rows), limit)
    if any(not each.keepers for each in rows[:limit]):
        yield note(
            "No single object keeps a root, or what several roots reach by separate paths; !owners names a field."
        )
    partial = session.problems.partial
    yield total_record(session, whole, True, partial, f"{'Partial total' if partial else 'Total'}: {whole}.")
    yield from caveats
