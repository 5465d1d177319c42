from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Record, Session, ShellError, heading, row
from ddrshell.describe import object_text, summary
from ddrshell.heap.dominators import TOP
from ddrshell.heap.model import Heap
from ddrshell.records import Bar, Pointer, caveat, omitted
from ddrshell.reports.histogram import Total, grouped
from ddrshell.reports.paths import reachability_text
from ddrshell.text import size_text

ROWS = 20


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
    heap = session.service(Heap)
    node = TOP if expression is None else heap.node_of(expression)
    tree, reach, limit = heap.dominators(), heap.reach(), session.scope.row_limit(ROWS, all_)
    if expression and not reach.strength(node).is_live:
        raise ShellError(f"{expression.address:#x} retains nothing, as it is {reachability_text(reach, node)}")
    children = tree.children(node)
    tops = children if expression is None else slice(node, node + 1)
    whole = Total(int(tree.members[tops].sum()), int(tree.retained[tops].sum()))
    yield heading(f"{object_text(expression)} retains {whole}" if expression else f"The live heap has {whole}")
    if classes:
        totals = grouped(heap, reach.index.counts(tree.retained_set(tops)))
        for (name, _), (objects, size) in list(totals.items())[:limit]:
            cells = {"objects": objects, "bytes": size, "share": Bar(size / whole.bytes), "class": name}
            yield row("class_count", cells, **{"class": name}, count=objects, bytes=size)
        yield from omitted(len(totals), limit)
        return
    for child in children[:limit]:
        found, retained, members = reach.index.object(child), int(tree.retained[child]), int(tree.members[child])
        text = f"{summary(found)}  {Pointer(found.address, '!dominators' if members > 1 else '!elementinfo')}"
        cells = {"retained": retained, "share": Bar(retained / whole.bytes), "objects": members, "object": text}
        fields = {"address": found, "class": found.java_class, "size": reach.index.size(child)}
        yield row("dominator", cells, **fields, retained=retained, retained_objects=members)
    if limit and len(rest := children[limit:]):
        size_of_rest = size_text(int(tree.retained[rest].sum()))
        yield caveat(f"--all shows the other {len(rest):,}, which retain {size_of_rest}.", omitted=len(rest))
