from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.api import Fields, JavaClass, JavaObject, Record, Session, caveat, counted, note, object_text, record
from ddrshell.internal import Namesakes

from ._heap_totals import total_record


class ObjectFields(Fields, kind="object"):
    address: JavaObject
    class_: JavaClass


def run(
    session: Session,
    class_: Annotated[Namesakes, "a class or an interface; a name stands for that of every loader"],
    *,
    where: Annotated[Sequence[str], "CONDITION", "a condition on a field; if repeated, all must hold"] = (),
    exact: Annotated[bool, "leave out subclasses"] = False,
    live: Annotated[bool, "only strongly reachable objects"] = False,
    count: Annotated[bool, "only the total, which is far quicker than '| count'"] = False,
) -> Iterator[Record]:
    """List the objects of a class and its subclasses, or of an interface.

    A condition is a path of fields, one of == != < <= > >= ~, and a value. Write it without spaces, or put all of it
    in quotes: a lone > sends the output to a file. In a path, 'length' is that of an array or a String, 'size'
    that of a collection, and 'this' is the object itself; [2] and ["key"] go into an array, a list or a map. Either
    side may be a sum or a product of fields.
    Beside a String or an enum a bare word is text, so write this.other for a field.
    An object whose path meets null before its end does not match.

    A value is a number, true, false, null, text in quotes, an enum's name, or an expression. Boxes and Strings are
    compared by what they hold, but an expression that gives an object means that very object. ~ looks for a part of
    the text and ignores case; with * as a wildcard, it must match the whole.

    Example:
        !instances java.lang.Thread --live
        !instances java.util.ArrayList --where size>=5 --where elementData.length<100
        !instances java.lang.Thread --where 'name == "Signal Dispatcher"' | !elementinfo
        !instances java.util.HashMap --exact --where table.length>64 --count
        !instances java.util.HashMap --where size*4<table.length --count
        !instances java.lang.String --where this~java.home | !print
    """
    heap = session.heap
    matches = heap.instances(class_, exact=exact, live=live, where=where)
    partial = session.problems.partial
    if not count:
        yield from (record(ObjectFields(address=obj, class_=obj.java_class), object_text(obj)) for obj in matches)
    among = f", out of {counted(len(heap.instances(class_, exact=exact, live=live)), 'object')}" if where else ""
    total = f"{'Partial total' if partial else 'Total'}: {matches.total}{among}."
    if not len(matches) and not exact and any(each.may_be_interface for each in class_):
        yield caveat(f"If {class_[0].name} is an interface, its objects are missed: the dump records no interfaces.")
    yield from map(caveat, matches.remarks)
    if count:
        yield total_record(session, matches.total, live, partial, total)
    else:
        yield note(f"{total} {heap.coverage(live)}")
