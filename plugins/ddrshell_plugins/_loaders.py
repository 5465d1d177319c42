"""Class loaders in groups: those of one class that define the same classes, or that each define their own few."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ddrshell.api import JavaClass, JavaObject, Session, Unsupported, simple_value

TOMCAT_LOADER = "org.apache.catalina.loader.WebappClassLoaderBase"


class LoaderGroup(NamedTuple):
    name: str  # of the loaders' class
    loaders: dict[JavaObject, list[JavaClass]]
    repeated: str | None  # a class that each of them defines

    @property
    def classes(self) -> int:
        return sum(map(len, self.loaders.values()))


def classes_by_loader(session: Session) -> dict[JavaObject, list[JavaClass]]:
    """Without the boot loader, and without array classes."""
    defined: dict[JavaObject, list[JavaClass]] = {}
    for found in session.classes():
        with session.problems.guard(f"the loader of {found.name}"):
            if not found.is_array and (loader := session.loader_of(found)):
                defined.setdefault(loader, []).append(found)
    return defined


def grouped(defined: dict[JavaObject, list[JavaClass]]) -> list[LoaderGroup]:
    """The largest first. A loader is a copy of others if at least half of its classes are also theirs."""
    names = {loader: [found.name for found in classes if "/" not in found.name] for loader, classes in defined.items()}
    copies = Counter((loader.java_class.name, name) for loader in defined for name in names[loader])
    groups: dict[tuple[str, str | None], dict[JavaObject, list[JavaClass]]] = {}
    for loader, classes in defined.items():
        kind = loader.java_class.name
        shared = [name for name in names[loader] if copies[kind, name] > 1]
        is_copy = shared and 2 * len(shared) >= len(names[loader])
        repeated = min(shared, key=lambda name: (-copies[kind, name], name)) if is_copy else None
        groups.setdefault((kind, repeated), {})[loader] = classes
    found = [LoaderGroup(kind, loaders, repeated) for (kind, repeated), loaders in groups.items()]
    return sorted(found, key=lambda group: (-len(group.loaders), -group.classes))


def is_stopped(loader: JavaObject) -> bool | None:
    """Whether its owner is done with it; None for a loader that keeps no such state."""
    if loader.java_class.extends(TOMCAT_LOADER):
        return str(simple_value(loader.field_of(TOMCAT_LOADER, "state"))) in ("STOPPED", "DESTROYING", "DESTROYED")
    path = loader.field_of("java.net.URLClassLoader", "ucp")
    return bool(path.field("closed")) if isinstance(path, JavaObject) and path.has_field("closed") else None


def stopped_among(loaders: Iterable[JavaObject]) -> Sequence[JavaObject]:
    return [loader for loader in loaders if is_stopped(loader)]


def class_memory(session: Session) -> dict[JavaObject | None, int] | None:
    """The committed bytes of each loader's classes; None if this kind of dump does not tell."""
    try:
        return {loader: usage.committed for loader, usage in session.health.class_memory().items()}
    except Unsupported:
        return None
