from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Case,
    Fields,
    JavaObject,
    Pointer,
    Record,
    Service,
    Session,
    ShellError,
    caveat,
    note,
    object_link,
    row,
    size_text,
)

from ._root_paths import gap_notes, merged_records


class ClassLoaderFields(Fields, kind="class_loader"):
    address: Pointer | None
    name: str
    classes: int
    parent: Pointer | None


class LoaderGroupFields(Fields, kind="loader_group"):
    address: JavaObject  # of one of them
    name: str
    repeated: str | None
    loaders: int
    stopped: int | None
    classes: int
    metaspace: int | None
    live: int | None
    retained: int | None


def run(
    session: Session,
    *,
    group: Annotated[bool, "fold loaders of one class that define the same classes"] = False,
    heap: Annotated[bool, "with --group, walk the heap: how many are alive, and what they retain"] = False,
    pins: Annotated[JavaObject | None, "show every path that keeps this loader from being unloaded"] = None,
    all_: Annotated[bool, "with --pins, all of the paths and every step of each"] = False,
) -> Iterator[Record]:
    """List the class loaders, with how many classes each defined.

    Those with the most classes come first. A loader that defined none is listed only if it is another's ancestor.
    '!classes --loader ADDRESS' lists a loader's classes. STOPPED counts closed URLClassLoaders and those of undeployed
    Tomcat applications. RETAINED is what would go with the loaders, their classes and all instances of those.

    Example:
        !classloaders
        !classloaders --group --heap
    """
    if heap and not group:
        raise ShellError("--heap needs --group")
    if pins:
        yield from _pins(session, pins, all_)
    else:
        yield from _groups(session, heap) if group else _loaders(session)


def _loaders(session: Session) -> Iterator[Record]:
    for address, name, parent, classes in session.health.loaders():
        link, above = (_link(session, each) if each else None for each in (address, parent))
        cells = {"classes": classes, "loader": link, "parent": above, "name": name}
        yield row(ClassLoaderFields(address=link, name=name, classes=classes, parent=above), cells)
    if session.has(Service.OBJECTS) and not session.has(Service.FIELDS):
        yield caveat("This dump does not record which loader is whose parent.")


def _link(session: Session, loader: int) -> Pointer:
    return object_link(loader) if session.has(Service.OBJECTS) else Pointer(loader, "!classes --loader")


def _groups(session: Session, walks_heap: bool) -> Iterator[Record]:
    facts = Case(session).facts
    for group in facts.loader_groups:
        live, memory = session.heap.select(group.loaders) if walks_heap else None, facts.class_memory
        fields = LoaderGroupFields(
            address=next(iter(group.stopped or group.loaders)),
            name=group.name,
            repeated=group.repeated,
            loaders=len(group.loaders),
            stopped=len(group.stopped) if session.has(Service.FIELDS) else None,
            classes=sum(group.loaders.values()),
            metaspace=None if memory is None else sum(memory.get(loader.address, 0) for loader in group.loaders),
            live=None if live is None else len(live),
            retained=None if live is None else session.heap.unloading(live).freed.bytes,
        )
        cells: dict[str, object] = {"loaders": fields.loaders, "stopped": fields.stopped, "classes": fields.classes}
        cells["metaspace"] = None if fields.metaspace is None else size_text(fields.metaspace)
        if walks_heap:
            cells |= {"live": fields.live, "retained": size_text(fields.retained or 0)}
        yield row(fields, cells | {"one of them": _link(session, fields.address.address), "class": group.name})


def _pins(session: Session, loader: JavaObject, whole: bool) -> Iterator[Record]:
    if not loader.java_class.extends("java.lang.ClassLoader"):
        raise ShellError(f"{loader.address:#x} is a {loader.java_class.name}, not a class loader")
    paths = session.heap.unloading([loader]).pins
    yield from merged_records(session, paths, whole)
    if not paths:
        yield note(f"No strong reference{session.problems.among('references')} keeps it.")
        yield from gap_notes(session)
