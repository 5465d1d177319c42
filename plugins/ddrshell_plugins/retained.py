from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Session, ShellError, counted, object_text, omitted, record
from ddrshell.internal import Gathered, Grouping

from ._histograms import by_name, count_records, growth_records
from ._object_sets import HELP, WHERE_HELP, chosen_objects, require_names, to_compare
from ._root_paths import inference_notes
from ._size_changes import comparable
from .instances import ObjectFields

ROWS = 20


class RetainedTotal(Fields, kind="total"):
    count: int
    bytes: int
    chosen: int  # the live objects that were asked about
    partial: bool


def run(
    session: Session,
    objects: Annotated[Sequence[Gathered], HELP],
    *,
    where: Annotated[Sequence[str], "CONDITION", WHERE_HELP] = (),
    by: Annotated[Grouping, "what to add up under"] = "class",
    list_: Annotated[bool, "list the objects instead, those that retain most first"] = False,
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """Show all that would be freed with a set of objects.

    That is more than the sum of what each retains, as it has what they keep only together.

    Example:
        !retained java.lang.Thread
        !retained java.util.HashMap --where size>10 --by package
        !retained java.util.concurrent.* --list | head 3
        !instances java.lang.Thread --where tid>20 | !retained
    """
    views, limit = session.heap.views, session.scope.row_limit(ROWS, all_)
    if diff:
        require_names(objects, diff)
        if list_:
            raise ShellError("--list does not go with --diff, as no object can be recognised in another dump")
    chosen, caveats = chosen_objects(session, objects, where)
    freed = views.retained_set(chosen)
    if diff:
        with comparable(session, diff, by) as other:
            earlier = other.heap.views.retained_set(to_compare(session, other, objects, where, caveats))
            before = by_name(other.heap.views.histogram(earlier, by))
        yield from growth_records(before, by_name(views.histogram(freed, by)), by, limit)
    else:
        if list_:
            for obj in views.largest_first(freed)[:limit]:
                yield record(ObjectFields(address=obj, class_=obj.java_class), object_text(obj))
            yield from omitted(len(freed), limit)
        else:
            yield from count_records(views.histogram(freed, by), by, limit, freed.total.bytes)
        total, partial = freed.total, session.problems.partial
        text = (
            f"{'Partial total' if partial else 'Total'}: {total} would be freed with {counted(len(chosen), 'object')}."
        )
        yield record(RetainedTotal(count=total.objects, bytes=total.bytes, chosen=len(chosen), partial=partial), text)
    yield from caveats
    yield from inference_notes(session)
