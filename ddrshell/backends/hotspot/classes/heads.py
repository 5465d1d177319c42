"""The fields that every use of a Klass needs, read together, as a JVM can have 100,000 classes."""

import struct
from operator import itemgetter
from typing import NamedTuple

from ddrshell.errors import Damaged
from ddrshell.layout.types import Types
from ddrshell.target.memory import WORD

FIELDS = {
    "_name": "Q",
    "_layout_helper": "i",
    "_class_loader_data": "Q",
    "_super": "Q",
    "_super_check_offset": "I",
    "_primary_supers[0]": "Q",
}
MAX_OFFSET = 4096


class Head(NamedTuple):
    name: int
    layout_helper: int
    loader_data: int
    superclass: int
    check_offset: int
    first_super: int


class Heads:
    def __init__(self, types: Types) -> None:
        self._memory = types.memory
        offsets = {name: types.offset("InstanceKlass", name) for name in FIELDS}
        in_memory, codes, end = sorted(FIELDS, key=offsets.__getitem__), types.memory.order.prefix, 0
        for name in in_memory:
            if not end <= offsets[name] < MAX_OFFSET:
                raise Damaged(f"{types.source} puts Klass.{name} at offset {offsets[name]:,}, where it cannot be")
            codes += f"{offsets[name] - end}x{FIELDS[name]}"
            end = struct.calcsize(codes)
        self._layout, self._in_order = struct.Struct(codes), itemgetter(*map(in_memory.index, FIELDS))
        self._supers = offsets["_primary_supers[0]"]
        self._supers_end = self._supers + WORD * types.constant("Klass", "_primary_super_limit")
        self._super_cache = types.offset("Klass", "_secondary_super_cache")

    def at(self, address: int) -> Head:
        """A class lists itself among its supers unless it is an interface or deep; the first is always Object."""
        if address and not address % WORD:
            memory = self._memory
            head = Head._make(self._in_order(self._layout.unpack(memory.read(address, self._layout.size))))
            check, root = head.check_offset, head.first_super
            if self._supers <= check < self._supers_end:
                if memory.u64(address + check) == address:
                    return head
            elif check == self._super_cache and root and memory.u64(root + self._supers) == root:
                return head
        raise Damaged(f"there is no class at {address:#x}", address)
