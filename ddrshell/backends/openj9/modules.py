"""The VM's J9Modules and J9Packages, which each class loader keeps in two hash tables."""

from collections.abc import Mapping, Sequence

from ddrshell.backends.openj9.classes.rom import utf8
from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.pools import hash_table_words
from ddrshell.backends.openj9.structures import class_loaders
from ddrshell.javalib.strings import string_text
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass
from ddrshell.model.java_modules import JavaModule, JavaModules, JavaPackage
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered


class OpenJ9Modules(JavaModules):
    module_type, package_type = "J9Module", "J9Package"

    def __init__(self, java_vm: Struct, objects: OpenJ9Objects, problems: Problems) -> None:
        self._java_vm, self._types, self._objects, self.problems = java_vm, java_vm.types, objects, problems

    def all(self) -> Sequence[JavaModule]:
        return list(self._by_address().values())

    @remembered
    def reads(self) -> Sequence[tuple[JavaModule, JavaModule]]:
        """Return the pairs. A module's table lists its readers, and not what it reads."""
        pairs = []
        for module in self.all():
            with self.problems.guard(f"the readers of the module {module.name}"):
                table = self._view(module.address).follow("readAccessHashTable")
                pairs += [(reader, module) for reader in self._modules_in(table)]
        return pairs

    def packages(self, module: JavaModule) -> Sequence[JavaPackage]:
        packages = []
        with self.problems.guard(f"the packages of the module {module.name}"):
            table = self._view(module.address).follow("classLoader").follow("packageHashTable")
            for address in hash_table_words(table):
                with self.problems.guard(f"the package at {address:#x}"):
                    view = self._types.view("J9Package", address)
                    if view["module"] == module.address:
                        name = utf8(self._types.memory, view["packageName"]).replace("/", ".")
                        to_all, to_unnamed = (
                            module.is_open or bool(view["exportToAll"]),
                            bool(view["exportToAllUnnamed"]),
                        )
                        targets = self._modules_in(view.follow("exportsHashTable"))
                        packages.append(JavaPackage(address, name, module, to_all, to_unnamed, targets))
        return packages

    def address_of(self, java_class: JavaClass) -> int:
        return self._types.view("J9Class", java_class.address)["module"]

    @remembered
    def _by_address(self) -> Mapping[int, JavaModule]:
        modules = {}
        for loader in self.problems.readable("the class loaders", class_loaders(self._java_vm)):
            with self.problems.guard(f"the modules of the J9ClassLoader at {loader.address:#x}"):
                table = loader.follow("moduleHashTable")
                for address in hash_table_words(table) if table else ():
                    with self.problems.guard(f"the module at {address:#x}"):
                        modules[address] = self._described(self._view(address), loader)
        return modules

    def _described(self, view: Struct, loader: Struct) -> JavaModule:
        if view["classLoader"] != loader.address:
            raise Damaged(f"its loader is {view['classLoader']:#x}, not the one that lists it", view.address)
        objects, stored = self._objects, view.follow("moduleName")
        # Later releases keep the name outside the heap.
        name = self._text(stored.address) if stored.type == "J9Object" else utf8(self._types.memory, stored.address)
        is_boot = loader.address == self._java_vm["systemClassLoader"]
        return JavaModule(
            view.address,
            name,
            objects.current(view["moduleObject"]),
            0 if is_boot else objects.current(loader["classLoaderObject"]),
            self._text(view["version"]) if view["version"] else None,
            bool(view["isOpen"]),
        )

    def _modules_in(self, table: Struct) -> list[JavaModule]:
        known, modules = self._by_address(), []
        for address in hash_table_words(table) if table else ():
            if address in known:
                modules.append(known[address])
            elif self._view(address)["moduleName"]:  # An unnamed module is in no loader's table.
                self.problems.report(
                    f"the table at {table.address:#x} lists {address:#x}, which no loader has", address
                )
        return modules

    def _text(self, word: int) -> str:
        return string_text(self._objects.identify(word))

    def _view(self, address: int) -> Struct:
        return self._types.view("J9Module", address)
