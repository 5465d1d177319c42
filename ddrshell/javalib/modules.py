"""Modules as the class library has them: java.lang.Module, and the changes that Module.ReflectionData records."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ddrshell.javalib.collections import entries_of, items_of
from ddrshell.javalib.strings import string_text
from ddrshell.model.classes import JavaClass
from ddrshell.model.java_modules import JavaModule, JavaModules, JavaPackage
from ddrshell.model.objects import JavaObject, JavaValue, Objects
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered

MODULE = "java.lang.Module"


class LibraryModules(JavaModules):
    """The modules of loaded classes and the others of their layers, which takes no walk of the heap."""

    def __init__(self, objects: Objects, problems: Problems) -> None:
        self._objects, self.problems = objects, problems

    def all(self) -> Sequence[JavaModule]:
        return list(self._by_object().values())

    @remembered
    def reads(self) -> Sequence[tuple[JavaModule, JavaModule]]:
        known, pairs = self._by_object(), list[tuple[int, int]]()
        for module in known.values():
            with self.problems.guard(f"what the module {module.name} reads"):
                pairs += ((module.object, read.address) for read in _items(self._object(module).reference("reads")))
        pairs += ((reader, read) for reader, read, _ in self._added("reads"))
        return [(known[reader], known[read]) for reader, read in dict.fromkeys(pairs) if {reader, read} <= known.keys()]

    def packages(self, module: JavaModule) -> Sequence[JavaPackage]:
        known, obj, packages = self._by_object(), self._object(module), []
        with self.problems.guard(f"the packages of the module {module.name}"):
            targets = defaultdict[str, set[int]](set)
            for field in ("exportedPackages", "openPackages"):
                for name, modules in _entries(obj.reference(field)):
                    targets[_text(name)].update(target.address for target in _items(modules))
            for owner, target, names in self._added("exports"):
                for name, _ in _entries(names) if owner == module.object else ():
                    targets[_text(name)].add(target)
            everyone, unnamed = (self._static(MODULE, name) for name in ("EVERYONE_MODULE", "ALL_UNNAMED_MODULE"))
            for package in map(_text, _items(obj.required("descriptor").required("packages"))):
                to = targets[package]
                to_all = module.is_open or (everyone is not None and everyone.address in to)
                to_unnamed = unnamed is not None and unnamed.address in to
                named = [known[target] for target in sorted(to) if target in known]
                packages.append(JavaPackage(None, package, module, to_all, to_unnamed, named))
        return packages

    def address_of(self, java_class: JavaClass) -> int:
        mirror = self._objects.wrap(java_class.mirror)
        module = mirror.reference("module") if mirror and mirror.has_field("module") else None
        return module.address if module else 0

    @remembered
    def _by_object(self) -> Mapping[int, JavaModule]:
        addresses: dict[int, None] = {}
        for java_class in self._objects.classes.all():
            with self.problems.guard(f"the module of {java_class.name}"):
                addresses[self.address_of(java_class)] = None
        pending, layers, modules = list(filter(None, addresses)), set[int](), dict[int, JavaModule]()
        for address in pending:
            with self.problems.guard(f"the module at {address:#x}"):
                obj = JavaObject(self._objects, address)
                if address in modules or not obj.reference("name"):
                    continue
                modules[address] = _described(obj)
                if (layer := obj.reference("layer")) and layer.address not in layers:
                    layers.add(layer.address)
                    pending += (_required(other).address for _, other in _entries(layer.required("nameToModule")))
        return modules

    @remembered
    def _added(self, table: str) -> Sequence[tuple[int, int, JavaValue]]:
        """Return the two modules and the value of each entry in one of ReflectionData's maps of weak pairs."""
        added = []
        with self.problems.guard(f"the {table} that were added to modules"):
            pairs = self._static(f"{MODULE}$ReflectionData", table)
            for key, value in _entries(pairs.required("map") if pairs else None):
                first, second = (
                    half.reference("referent") for half in (_required(key), _required(key).required("peer"))
                )
                if first and second:
                    added.append((first.address, second.address, value))
        return added

    def _static(self, class_name: str, field: str) -> JavaObject | None:
        for owner in self._objects.classes.prepared(class_name):
            if owner.static_field(field) is None:
                raise Damaged(f"{class_name} has no field {field}", owner.address)
            value = self._objects.static(owner, field)
            return value if isinstance(value, JavaObject) else None
        return None

    def _object(self, module: JavaModule) -> JavaObject:
        return JavaObject(self._objects, module.object)


def _described(module: JavaObject) -> JavaModule:
    descriptor, loader = module.required("descriptor"), module.reference("loader")
    parsed = descriptor.reference("version")
    version = parsed.required("version") if parsed else descriptor.reference("rawVersionString")
    text = string_text(version) if version else None
    is_open = bool(descriptor.expect("open") or descriptor.expect("automatic"))
    name, address = string_text(module.required("name")), module.address
    return JavaModule(address, name, address, loader.address if loader else 0, text, is_open)


def _required(value: JavaValue) -> JavaObject:
    if not isinstance(value, JavaObject):
        raise Damaged(f"a table of modules holds {value!r}")
    return value


def _text(value: JavaValue) -> str:
    return string_text(_required(value))


def _items(collection: JavaValue) -> Iterator[JavaObject]:
    items = iter(()) if collection is None else items_of(_required(collection))
    if items is None:
        raise Damaged(f"{collection!r} is no collection that can be read", _required(collection).address)
    return map(_required, items)


def _entries(mapping: JavaValue) -> Iterator[tuple[JavaValue, JavaValue]]:
    entries = iter(()) if mapping is None else entries_of(_required(mapping))
    if entries is None:
        raise Damaged(f"{mapping!r} is no map that can be read", _required(mapping).address)
    return entries
