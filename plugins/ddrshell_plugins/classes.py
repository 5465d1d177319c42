from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Address,
    Fields,
    JavaClass,
    Pointer,
    Record,
    Session,
    class_link,
    matcher,
    note,
    object_link,
    row,
)


class ClassFields(Fields, kind="class"):
    class_: JavaClass
    address: Pointer
    loader: Pointer | None
    definitions: int


def run(
    session: Session,
    pattern: Annotated[str | None, "part of a name; * is a wildcard"] = None,
    *,
    loader: Annotated[Address | None, "only those that this class loader defined; 0 is the boot loader"] = None,
    exact: Annotated[bool, "the pattern is the whole name"] = False,
    duplicates: Annotated[bool, "only names that several loaders define"] = False,
) -> Iterator[Record]:
    """List the loaded classes.

    Where several loaders define one name, NAME@ADDRESS picks one in any expression, by the address of the class or of
    its loader.

    Example:
        !classes java.util.*Map
        !classes --duplicates
    """
    matches, slashless = matcher(pattern, exact), matcher(pattern and pattern.replace("/", "."), exact)
    by_name = session.vm.classes.by_name()
    shown = 0
    for name in sorted(name for name in by_name if matches(name) or slashless(name)):
        definitions = len(by_name[name])
        if duplicates and definitions == 1:
            continue
        for each in by_name[name]:
            with session.problems.guard(f"the class {name}"):
                if loader in (None, each.loader):
                    shown += 1
                    link, defined_by = class_link(each), object_link(each.loader) if each.loader else None
                    fields = ClassFields(class_=each, address=link, loader=defined_by, definitions=definitions)
                    yield row(fields, {"name": name, "class": link, "loader": defined_by or "boot"})
    if not shown:
        yield note(f"No loaded class matches{session.problems.among('classes')}.")
