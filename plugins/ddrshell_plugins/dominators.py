from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaClass,
    JavaObject,
    Pointer,
    Record,
    Session,
    ShellError,
    caveat,
    heading,
    object_text,
    omitted,
    row,
    size_text,
    summary,
)
from ddrshell.internal import Bar

from ._root_paths import inference_notes, reachability_text

ROWS = 20


class DominatorFields(Fields, kind="dominator"):
    address: JavaObject
    class_: JavaClass
    size: int
    retained: int
    retained_objects: int


class ClassCountFields(Fields, kind="class_count"):
    class_: str
    count: int
    bytes: int


def run(
    session: Session,
    expression: Annotated[JavaObject | None, "an object; by default, the top of the tree"] = None,
    *,
    classes: Annotated[bool, "count all that the object retains, by class"] = False,
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
) -> Iterator[Record]:
    """Show what retains the most memory, one level of the dominator tree at a time.

    An object retains what would be freed if it were: all that only it keeps strongly reachable. Paste a row's command
    to go down a level.

    Example:
        !dominators
        !dominators java.lang.System.out
        !dominators java.lang.System.out --classes
    """
    heap, limit = session.heap, session.scope.row_limit(ROWS, all_)
    if expression and not heap.strength(expression).is_live:
        raise ShellError(f"{expression.address:#x} retains nothing, as it is {reachability_text(session, expression)}")
    children = heap.dominated(expression)
    whole = heap.retained(expression or children)
    yield heading(f"{object_text(expression)} retains {whole}" if expression else f"The live heap has {whole}")
    yield from inference_notes(session)
    if classes:
        totals = heap.retained_classes(expression or children)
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
