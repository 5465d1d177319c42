"""Finds a class by name in each loader's hash table, so that a look-up costs the same however many are loaded.

Source: classHashFn in vm/KeyHashTable.c, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.openj9.classes.rom import relative_text
from ddrshell.backends.openj9.pools import MAX_BUCKETS
from ddrshell.backends.openj9.structures import class_loaders
from ddrshell.javalib.strings import string_hash
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

# The class tables are used only if these are found where the hash of the name, spelled with dots, says.
ALWAYS_LOADED = ("java/lang/Object", "java/lang/Class", "java/lang/String")


class ClassHashTable(NamedTuple):
    buckets: int
    size: int
    link: int | None  # the offset of a node's successor; None if the buckets hold the entries themselves


class ClassTables:
    """The class tables of all loaders. They do not list hidden classes under their names."""

    def __init__(self, java_vm: Struct) -> None:
        self._java_vm, self.memory = java_vm, java_vm.types.memory
        self._class_alignment = java_vm.types.constant("J9Consts", "J9_REQUIRED_CLASS_ALIGNMENT")
        self._rom_class = java_vm.types.offset("J9Class", "romClass")
        self._class_name = java_vm.types.offset("J9ROMClass", "className")

    def rom_name(self, java_class: int) -> str:
        return relative_text(self.memory, self.memory.u64(java_class + self._rom_class) + self._class_name)

    def find(self, name: str) -> list[int]:
        """Return the addresses of the classes of this name. Raise Damaged if the tables cannot give a whole answer."""
        # A loader also lists the classes that it got from its parent.
        return list(dict.fromkeys(self._search(self._tables, name)))

    @cached_property
    def _tables(self) -> list[ClassHashTable]:
        loaders = class_loaders(self._java_vm)
        tables = [_table(table) for loader in loaders if (table := loader.follow("classHashTable"))]
        for name in ALWAYS_LOADED:
            if not any(self._search(tables, name)):
                raise Damaged(f"no class table has {name} where its hash leads", self._java_vm["classLoaderBlocks"])
        return tables

    def _search(self, tables: list[ClassHashTable], name: str) -> Iterator[int]:
        key = string_hash(name.replace("/", "."))
        for table in tables:
            for entry in self._entries(table, key % table.size):
                # An entry with a tag in its low bits is a package.
                if not entry % self._class_alignment and self.rom_name(entry) == name:
                    yield entry

    def _entries(self, table: ClassHashTable, bucket: int) -> Iterator[int]:
        read, link = self.memory.u64, table.link
        if link is not None:
            yield from map(read, chain(read(table.buckets + WORD * bucket), lambda node: read(node + link)))
            return
        for probe in range(bucket, bucket + table.size):
            entry = read(table.buckets + WORD * (probe % table.size))
            if not entry:
                return
            yield entry


def _table(table: Struct) -> ClassHashTable:
    size = bounded(table["tableSize"], MAX_BUCKETS, "the size of the class table", table.address)
    if not size or table["numberOfTreeNodes"]:
        raise Damaged(f"the class table at {table.address:#x} is not made of plain buckets", table.address)
    return ClassHashTable(table["nodes"], size, table["listNodeSize"] - WORD if table["listNodePool"] else None)
