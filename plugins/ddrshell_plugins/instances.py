from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.api import JavaClass, Record, Session, note, record
from ddrshell.describe import object_text
from ddrshell.heap.conditions import parse_condition
from ddrshell.heap.instances import Selection
from ddrshell.heap.kernels.tables import SIZE_SHIFT
from ddrshell.heap.model import Heap
from ddrshell.reports.histogram import Total, coverage
from ddrshell.text import counted


def run(
    session: Session,
    class_: Annotated[JavaClass, "a class or an interface"],
    *,
    where: Annotated[Sequence[str], "CONDITION", "a condition on a field; if repeated, all must hold"] = (),
    exact: Annotated[bool, "leave out subclasses"] = False,
    live: Annotated[bool, "only strongly reachable objects"] = False,
    count: Annotated[bool, "only the total, which is far quicker than '| count'"] = False,
) -> Iterator[Record]:
    """List the objects of a class and its subclasses, or of an interface.

    A condition is a path of fields, one of == != < <= > >= ~, and a value. Write it without spaces, or put all of it
    in quotes: a lone > sends the output to a file. In a path, 'length' is that of an array or a String, and 'this'
    is the object itself. An object whose path meets null before its end does not match.

    A value is a number, true, false, null, text in quotes, an enum's name, or an expression. Boxes and Strings are
    compared by what they hold, but an expression that gives an object means that very object. ~ looks for a part of
    the text and ignores case; with * as a wildcard, it must match the whole.

    Example:
        !instances java.lang.Thread --live
        !instances java.util.ArrayList --where size>=5 --where elementData.length<100
        !instances java.lang.Thread --where 'name == "Signal Dispatcher"' | !elementinfo
        !instances java.util.HashMap --exact --where table.length>64 --count
        !instances java.lang.String --where this~java.home | !print
    """
    conditions = [parse_condition(source, session.vm) for source in where]
    heap = session.service(Heap)
    index = heap.index()
    selection = Selection(index, class_, exact, conditions)
    candidates = selection.of_class()
    if live:
        candidates = candidates[heap.reach().live(candidates)]
    nodes = selection.passing(candidates)
    partial = session.problems.partial
    for node in () if count else nodes.data:
        found = index.object(node)
        java_class = index.layout.classes.get(index.rows.item(node))
        yield record("object", object_text(found), address=found, **{"class": java_class})
    size = int(index.sizes[nodes].sum(dtype="int64")) << SIZE_SHIFT
    among = f", out of {counted(len(candidates), 'object')}" if conditions else ""
    total = f"{'Partial total' if partial else 'Total'}: {Total(len(nodes), size)}{among}."
    if count:
        fields = {"includes_garbage": not live and not heap.unwalkable(), "partial": partial}
        yield record("total", [total, coverage(heap, live)], count=len(nodes), bytes=size, **fields)
    else:
        yield note(f"{total} {coverage(heap, live)}")
