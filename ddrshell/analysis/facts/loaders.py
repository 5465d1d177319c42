"""Class loaders in groups: those of one class that define the same classes, or that each define their own few."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ddrshell.javalib.frameworks.loaders import is_application_loader, is_stopped
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Vm


class LoaderGroup(NamedTuple):
    name: str  # of the loaders' class
    loaders: Mapping[JavaObject, int]  # each with the number of its classes
    repeated: str | None = None  # a class that each of them defines
    stopped: Sequence[JavaObject] = ()  # those that were closed or undeployed
    are_applications: bool = False  # A server made each for one deployment.


def classes_by_loader(vm: Vm) -> dict[JavaObject, list[JavaClass]]:
    """Return the classes that each loader has defined, without the boot loader and without array classes."""
    defined: dict[JavaObject, list[JavaClass]] = {}
    for java_class in vm.classes.all():
        with vm.problems.guard(f"the loader of {java_class.name}"):
            if not java_class.is_array and (loader := vm.objects.wrap(java_class.loader)):
                defined.setdefault(loader, []).append(java_class)
    return defined


def loader_groups(defined: Mapping[JavaObject, Sequence[JavaClass]]) -> list[LoaderGroup]:
    """Return the groups, the largest first. A loader is a copy of others if half of its classes are also theirs."""
    names = {loader: [each.name for each in classes if "/" not in each.name] for loader, classes in defined.items()}
    copies = Counter((loader.class_name, name) for loader in defined for name in names[loader])
    members: dict[tuple[str, str | None], dict[JavaObject, int]] = {}
    for loader, classes in defined.items():
        kind = loader.class_name
        shared = [name for name in names[loader] if copies[kind, name] > 1]
        is_copy = shared and 2 * len(shared) >= len(names[loader])
        repeated = min(shared, key=lambda name: (-copies[kind, name], name)) if is_copy else None
        members.setdefault((kind, repeated), {})[loader] = len(classes)
    groups = [
        LoaderGroup(
            kind, loaders, repeated, list(filter(is_stopped, loaders)), is_application_loader(next(iter(loaders)))
        )
        for (kind, repeated), loaders in members.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.loaders), -sum(group.loaders.values())))
