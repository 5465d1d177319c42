"""The fields that every use of a Klass needs, read together, as a JVM can have 100,000 classes."""

import struct
from operator import itemgetter
from typing import NamedTuple

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

SUPERS = "_primary_supers[0]"
CHECK_OFFSET = "_super_check_offset"
FIELDS = {"_name": "Q", "_layout_helper": "i", "_class_loader_data": "Q", "_super": "Q", SUPERS: "Q", CHECK_OFFSET: "I"}
MAX_OFFSET = 4096


class KlassHeader(NamedTuple):
    name: int
    layout_helper: int
    loader_data: int
    superclass: int
    first_super: int
    check_offset: int = 0  # It only confirms that this is a class, so a VM need not export it.


class KlassHeaders:
    def __init__(self, types: VmStructs) -> None:
        self._memory = types.memory
        wanted = [name for name in FIELDS if name != CHECK_OFFSET or types.has("Klass", name)]
        offsets = {name: types.offset("InstanceKlass", name) for name in wanted}
        in_memory, codes, end = sorted(offsets, key=offsets.__getitem__), types.memory.order.prefix, 0
        for name in in_memory:
            if not end <= offsets[name] < MAX_OFFSET:
                raise Damaged(f"{types.source} puts Klass.{name} at offset {offsets[name]:,}, where it cannot be")
            codes += f"{offsets[name] - end}x{FIELDS[name]}"
            end = struct.calcsize(codes)
        self._layout, self._in_order = struct.Struct(codes), itemgetter(*map(in_memory.index, wanted))
        self._supers = offsets[SUPERS]
        cache = types.fields("Klass").get("_secondary_super_cache")
        # The check offset of a class that is not among its own primary supers. It lies before them.
        self._secondary_offsets = [cache.offset] if cache and CHECK_OFFSET in offsets else range(self._supers)

    def at(self, address: int) -> KlassHeader:
        """Return the fields of the class at an address, or raise Damaged if none is there.

        A class lists itself among its supers unless it is an interface or deep; the first is always Object.
        """
        if address and not address % WORD:
            memory = self._memory
            header = KlassHeader(*self._in_order(self._layout.unpack(memory.read(address, self._layout.size))))
            check, root = header.check_offset, header.first_super
            if self._supers <= check < MAX_OFFSET:
                if memory.u64(address + check) == address:
                    return header
            elif check in self._secondary_offsets and root and memory.u64(root + self._supers) == root:
                return header
        raise Damaged(f"there is no class at {address:#x}", address)
