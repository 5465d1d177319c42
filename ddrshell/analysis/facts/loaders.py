"""Class loaders in groups: those of one class that define the same classes, or that each define their own few."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ddrshell.javalib.frameworks.loaders import is_application_loader, is_stopped
from ddrshell.javalib.summaries import loader_name
from ddrshell.model.classes import JavaClass
from ddrshell.model.listings import ListedClass
from ddrshell.model.objects import JavaObject, NamedObject
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm

SERIAL = re.compile(r"(0x)?[0-9a-f]*\d[0-9a-f]*")  # what tells one generated class from the next


class LoaderGroup(NamedTuple):
    name: str  # of the loaders' class
    loaders: Mapping[JavaObject, int]  # each with the number of its classes
    repeated: str | None = None  # a class that each of them defines
    stopped: Sequence[JavaObject] = ()  # those that were closed or undeployed
    are_applications: bool = False  # A server made each for one deployment.
    alike: tuple[str, int] | None = None  # one of the most classes whose names differ only in numbers, and their count


class LoaderRow(NamedTuple):
    address: int  # 0 is the boot loader
    name: str
    parent: int  # 0 if it has none
    classes: int  # that it defined, without array classes


def has_only_names(vm: Vm) -> bool:
    """Return whether the dump is a text that lists its classes by name."""
    return Service.CLASS_NAMES in vm.kind.services and Service.CLASSES not in vm.kind.services


def loader_rows(vm: Vm) -> list[LoaderRow]:
    """Return the loaders that defined a class, those with the most first, and then their other ancestors."""
    defined: Counter[int] = Counter()
    listed = {loader.address: loader for loader in vm.listed_loaders()} if has_only_names(vm) else None
    if listed is None:
        for java_class in vm.classes.all():
            with vm.problems.guard(f"the loader of {java_class.name}"):
                defined[java_class.loader] += not java_class.is_array
    else:
        defined.update(at for at, loader in listed.items() for each in loader.classes if not each.name.endswith("]"))
    addresses, rows = [address for address, _ in defined.most_common()], []
    for address in addresses:  # It grows by the ancestors that defined no class.
        with vm.problems.guard(f"the class loader at {address:#x}"):
            if listed is None:
                name, parent = _name_and_parent(vm.objects.wrap(address))
            else:
                name, parent = listed[address][1:3] if address in listed else ("?", 0)
            if parent and parent not in defined:
                defined[parent] = 0
                addresses.append(parent)
            rows.append(LoaderRow(address, name, parent, defined[address]))
    return rows


def _name_and_parent(loader: JavaObject | None) -> tuple[str, int]:
    parent = (
        loader.field_of("java.lang.ClassLoader", "parent") if loader and loader.java_class.has(Service.FIELDS) else None
    )
    return loader_name(loader), parent.address if isinstance(parent, JavaObject) else 0


def classes_by_loader(vm: Vm) -> Mapping[JavaObject, Sequence[JavaClass | ListedClass]]:
    """Return the classes that each loader has defined, without the boot loader and without array classes."""
    if has_only_names(vm):
        return {
            NamedObject(vm, loader.address, loader.class_name): classes
            for loader in vm.listed_loaders()
            if loader.address and (classes := [each for each in loader.classes if not each.name.endswith("]")])
        }
    defined: dict[JavaObject, list[JavaClass]] = {}
    for java_class in vm.classes.all():
        with vm.problems.guard(f"the loader of {java_class.name}"):
            if not java_class.is_array and (loader := vm.objects.wrap(java_class.loader)):
                defined.setdefault(loader, []).append(java_class)
    return defined


def _alike(
    defined: Mapping[JavaObject, Sequence[JavaClass | ListedClass]], loaders: Iterable[JavaObject]
) -> tuple[str, int]:
    families: dict[str, list[str]] = {}
    for loader in loaders:
        for each in defined[loader]:
            families.setdefault(SERIAL.sub("", each.name), []).append(each.name)
    largest = max(families.values(), key=len)
    return largest[-1], len(largest)


def loader_groups(defined: Mapping[JavaObject, Sequence[JavaClass | ListedClass]]) -> list[LoaderGroup]:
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
    groups = []
    for (kind, repeated), loaders in members.items():
        group, first = LoaderGroup(kind, loaders, repeated, alike=_alike(defined, loaders)), next(iter(loaders))
        if not isinstance(first, NamedObject) and first.java_class.has(Service.FIELDS):
            stopped = list(filter(is_stopped, loaders))
            group = group._replace(stopped=stopped, are_applications=is_application_loader(first))
        groups.append(group)
    return sorted(groups, key=lambda group: (-len(group.loaders), -sum(group.loaders.values())))
