"""Finds a class by name in each loader's hash table, so that a look-up costs the same however many are loaded.

Source: classHashFn in vm/KeyHashTable.c, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.openj9.classes.rom import relative_text
from ddrshell.backends.openj9.identity_hash import U32
from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_BUCKETS = 1 << 26

# The class tables are used only if these are found where `class_name_hash` says.
ALWAYS_LOADED = ("java/lang/Object", "java/lang/Class", "java/lang/String")


class Table(NamedTuple):
    buckets: int
    size: int
    link: int | None  # the offset of a node's successor; None if the buckets hold the entries themselves


class ClassTables:
    """Hidden classes are not listed under their names."""

    def __init__(self, vm: "OpenJ9") -> None:
        self.vm, self.memory = vm, vm.memory
        self._class_alignment = vm.types.constant("J9Consts", "J9_REQUIRED_CLASS_ALIGNMENT")
        self._rom_class = vm.types.offset("J9Class", "romClass")
        self._class_name = vm.types.offset("J9ROMClass", "className")

    def rom_name(self, java_class: int) -> str:
        return relative_text(self.memory, self.memory.u64(java_class + self._rom_class) + self._class_name)

    def find(self, name: str) -> list[int]:
        """Raises Damaged if the tables cannot give a whole answer."""
        # A loader also lists the classes that it got from its parent.
        return list(dict.fromkeys(self._search(self._tables, name)))

    @cached_property
    def _tables(self) -> list[Table]:
        java_vm = self.vm.java_vm
        loaders = [self.vm.types.view("J9ClassLoader", at) for at in pool_elements(java_vm.follow("classLoaderBlocks"))]
        tables = [_table(table) for loader in loaders if (table := loader.follow("classHashTable"))]
        for name in ALWAYS_LOADED:
            if not any(self._search(tables, name)):
                raise Damaged(f"no class table has {name} where its hash leads", java_vm["classLoaderBlocks"])
        return tables

    def _search(self, tables: list[Table], name: str) -> Iterator[int]:
        key = class_name_hash(name)
        for table in tables:
            for entry in self._entries(table, key % table.size):
                # An entry with a tag in its low bits is a package.
                if not entry % self._class_alignment and self.rom_name(entry) == name:
                    yield entry

    def _entries(self, table: Table, bucket: int) -> Iterator[int]:
        read, link = self.memory.u64, table.link
        if link is not None:
            yield from map(read, chain(read(table.buckets + WORD * bucket), lambda node: read(node + link)))
            return
        for probe in range(bucket, bucket + table.size):
            entry = read(table.buckets + WORD * (probe % table.size))
            if not entry:
                return
            yield entry


def _table(table: Struct) -> Table:
    size = bounded(table["tableSize"], MAX_BUCKETS, "the size of the class table", table.address)
    if not size or table["numberOfTreeNodes"]:
        raise Damaged(f"the class table at {table.address:#x} is not made of plain buckets", table.address)
    return Table(table["nodes"], size, table["listNodeSize"] - WORD if table["listNodePool"] else None)


def class_name_hash(name: str) -> int:
    """String.hashCode() of the name, spelled with dots."""
    value = 0
    for unit in memoryview(name.replace("/", ".").encode("utf-16-le", "surrogatepass")).cast("H"):
        value = (value * 31 + unit) & U32
    return value
