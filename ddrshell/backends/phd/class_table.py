"""Gives a row to each class that a PHD file describes, and to each that its objects need and it does not describe."""

from typing import NamedTuple

import numpy as np

from ddrshell.backends.phd import kernels as k
from ddrshell.backends.phd.catalogue import ClassRecord
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import MAX_SUPERCLASSES

OBJECT = "java.lang.Object"
CLASS = "java.lang.Class"
LOADER = "java.lang.ClassLoader"
PRIMITIVE_TYPES = ("boolean", "char", "float", "double", "byte", "short", "int", "long")  # by their codes
# J9 has an object for the boot loader: the first up to Java 8, and the second from 9.
BOOT_LOADERS = ("com.ibm.oti.vm.BootstrapClassLoader", "jdk.internal.loader.ClassLoaders$BootClassLoader")


class Described(NamedTuple):
    """A class record."""

    address: int
    name: str
    superclass: int
    instance_size: int  # without padding
    first_target: int  # of its references


class ClassTable:
    def __init__(self, described: list[Described], keys: list[int]) -> None:
        self.described = list({each.address: each for each in described}.values())
        self.unknown: list[int] = []  # the rows of the classes that are known only by an address
        self._by_address = {each.address: row for row, each in enumerate(self.described, 1)}
        self._by_name: dict[str, list[int]] = {}
        self.records: list[ClassRecord] = []
        for address, name, superclass, *_ in self.described:
            self._add(ClassRecord(address, name, self._by_address.get(superclass, 0), has_mirror=True))
        self._arrays: dict[int, int] = {}  # the row of each class's array class
        self._pair_arrays()
        # An array's record names the class of its elements, but up to some builds of Java 6 its own class.
        named = [self._by_address[key >> 1] for key in keys if key & 1 and key >> 1 in self._by_address]
        self._names_own_class = bool(named) and all(self.is_array(row) for row in named)
        rows = [*(self._named(f"{name}[]") for name in PRIMITIVE_TYPES), self._named(CLASS), 0]
        self.final_rows = np.array([*rows, *map(self._row_of_key, keys[1:])], np.int32)
        self.final_rows[k.FIRST_KEY] = self._named(OBJECT)

    def is_array(self, row: int) -> bool:
        return self.records[row - 1].name.endswith("[]")

    def loaders(self, finder: k.Finder, rows: Array) -> dict[int, int]:
        """Return the address of each class's loader by row, leaving out the boot loader.

        J9 writes it as a class's first reference. In Java 6 the earliest boot classes have none.
        """
        targets = np.array([each.first_target for each in self.described], np.int64)
        nodes = np.zeros(len(targets), np.int32)
        k.find_nodes(finder, targets, nodes)
        kinds = np.where(nodes >= 0, rows[nodes], 0).tolist()
        loader_kinds = {row for row in set(kinds) if row and self._is_loader(row)}
        return {
            row: each.first_target
            for row, (each, kind) in enumerate(zip(self.described, kinds, strict=True), 1)
            if kind in loader_kinds and not each.name.startswith("java.lang.")
        }

    def _is_loader(self, row: int) -> bool:
        if self.records[row - 1].name in BOOT_LOADERS:
            return False
        for _ in range(MAX_SUPERCLASSES):
            if not row or self.records[row - 1].name == LOADER:
                break
            row = self.records[row - 1].superclass
        return bool(row) and self.records[row - 1].name == LOADER

    def _add(self, record: ClassRecord) -> int:
        self.records.append(record)
        self._by_name.setdefault(record.name, []).append(len(self.records))
        return len(self.records)

    def _named(self, name: str) -> int:
        return self._by_name[name][0] if name in self._by_name else self._add(ClassRecord(0, name))

    def _pair_arrays(self) -> None:
        """Find each array class's component. Where several classes have its name, it has the same loader."""
        by_loader = {(each.name, each.first_target): row for row, each in enumerate(self.described, 1)}
        for row, each in enumerate(self.described, 1):
            name = each.name.removesuffix("[]")
            if name != each.name and name in self._by_name and name not in PRIMITIVE_TYPES:
                component = by_loader.get((name, each.first_target), self._by_name[name][0])
                self.records[row - 1] = self.records[row - 1]._replace(component=component)
                self._arrays.setdefault(component, row)

    def _row_of_key(self, key: int) -> int:
        address, is_array = divmod(key, 2)
        row = self._by_address.get(address)
        if row is None or (not is_array and self.is_array(row)):
            name = f"<class {address:#x}>"
            if is_array:
                return self._add(ClassRecord(0, f"{name}[]"))
            self.unknown.append(self._add(ClassRecord(0 if row else address, name)))
            return self.unknown[-1]
        if not is_array or self._names_own_class:
            return row
        if row not in self._arrays:
            self._arrays[row] = self._add(ClassRecord(0, f"{self.records[row - 1].name}[]", component=row))
        return self._arrays[row]
