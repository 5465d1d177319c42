from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaClass, Record, Session, record
from ddrshell.describe import object_text
from ddrshell.heap.model import Heap


def run(
    session: Session,
    class_: Annotated[JavaClass, "a class or an interface"],
    *,
    live: Annotated[bool, "only strongly reachable objects"] = False,
) -> Iterator[Record]:
    """List the objects of a class and of its subclasses.

    Example:
        !instances --live java.lang.Thread
    """
    heap = session.service(Heap)
    index = heap.index()
    nodes = index.instances(lambda found: class_ in found.supertypes())
    for node in nodes[heap.reach().live(nodes)] if live else nodes:
        found = index.object(node)
        yield record("object", object_text(found), address=found, **{"class": found.java_class})
