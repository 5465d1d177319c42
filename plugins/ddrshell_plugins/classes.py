from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple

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
from ddrshell.internal import has_only_names, spelt_out


class _Named(NamedTuple):
    address: int
    loader: int


class ClassFields(Fields, kind="class"):
    class_: JavaClass | str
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
    by_name: Mapping[str, Sequence[JavaClass | _Named]] = (
        _listed(session) if has_only_names(session.vm) else session.vm.classes.by_name()
    )
    pattern = pattern and spelt_out(pattern, by_name, exact)
    matches, slashless = matcher(pattern, exact), matcher(pattern and pattern.replace("/", "."), exact)
    shown = 0
    for name in sorted(name for name in by_name if matches(name) or slashless(name)):
        definitions = len(by_name[name])
        if duplicates and definitions == 1:
            continue
        for each in by_name[name]:
            with session.problems.guard(f"the class {name}"):
                if loader in (None, each.loader):
                    shown += 1
                    if isinstance(each, _Named):
                        link, defined_by = Pointer(each.address), Pointer(each.loader) if each.loader else None
                    else:
                        link, defined_by = class_link(each), object_link(each.loader) if each.loader else None
                    class_ = name if isinstance(each, _Named) else each
                    fields = ClassFields(class_=class_, address=link, loader=defined_by, definitions=definitions)
                    yield row(fields, {"name": name, "class": link, "loader": defined_by or "boot"})
    if not shown:
        yield note(f"No loaded class matches{session.problems.among('classes')}.")


def _listed(session: Session) -> dict[str, list[_Named]]:
    by_name: dict[str, list[_Named]] = {}
    for loader in session.vm.listed_loaders():
        for name, address in loader.classes:
            by_name.setdefault(name, []).append(_Named(address, loader.address))
    return by_name
