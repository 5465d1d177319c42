"""A blob of generated code, and the oop maps that say what its frame holds."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

MAX_ENTRIES = 1 << 20

# Compilers count stack slots and registers in halves of a word. Check: references there lead to objects.
# VMRegImpl::stack_slot_size in code/vmreg.hpp, JDK 8 to 25.
SLOT = 4


class FrameLocation(NamedTuple):
    """A register, or a stack slot."""

    in_register: bool
    number: int  # the VM's number for the register, or bytes from the frame's sp


class OopMap(NamedTuple):
    references: Sequence[tuple[FrameLocation, bool]]  # and whether it is compressed
    saved_registers: dict[int, int]  # the caller's register, and its offset from the frame's sp


NO_OOPS = OopMap((), {})


class Blob:
    def __init__(self, types: VmStructs, header: Struct) -> None:
        self.header, self.types, self.memory = header, types, types.memory
        self.address = header.address
        self.end = self.address + header["_size"]
        self.code_start = header["_code_begin"] if header.has("_code_begin") else self.address + header["_code_offset"]
        if not self.address < self.code_start <= self.end:
            raise Damaged(f"the blob at {self.address:#x} has its code outside, at {self.code_start:#x}", self.address)
        self.frame_size = header["_frame_size"] * WORD  # with the return address; not positive if it has no frame
        self._oop_maps: dict[int, OopMap] = {}

    @cached_property
    def name(self) -> str:
        return self.header.text("_name") or ""

    @cached_property
    def is_upcall(self) -> bool:
        """Return whether native code calls Java through it, by the foreign function interface."""
        kinds = self.types.constants("CodeBlobKind")
        if "Upcall" in kinds and self.header.has("_kind"):
            return self.memory.u8(self.header.address_of("_kind")) == kinds["Upcall"]
        return "upcall_stub" in self.name.lower().replace("upcallstub", "upcall_stub")

    def oop_map_at(self, pc: int) -> OopMap | None:
        if pc not in self._oop_maps:
            entries = self._oop_map_index.get(pc - self.code_start)
            if entries is None:
                return None
            self._oop_maps[pc] = self._read_oop_map(*entries)
        return self._oop_maps[pc]

    def first_oop_map(self) -> OopMap:
        return self.oop_map_at(self.code_start + min(self._oop_map_index, default=0)) or NO_OOPS

    @cached_property
    def _oop_map_index(self) -> dict[int, tuple[int, int]]:
        """Return, for each pc offset, the address of its map's entries and their number."""
        types, memory = self.types, self.memory
        maps = self.header.follow("_oop_maps")
        if not maps:
            return {}
        count = bounded(maps["_count", "_om_count"], MAX_ENTRIES, "the number of oop maps", maps.address)
        if maps.has("_om_data"):
            views = (types.view("OopMap", address) for address in memory.words(maps["_om_data"], count))
            return {view["_pc_offset"]: (view["_omv_data"], view["_omv_count"]) for view in views}
        pairs, pair_size = maps.address + types.size(maps.type), types.size("ImmutableOopMapPair")
        data, index = pairs + count * pair_size, {}
        for address in range(pairs, data, pair_size):
            pair = types.view("ImmutableOopMapPair", address)
            view = types.view("ImmutableOopMap", data + pair["_oopmap_offset"])
            index[pair["_pc_offset"]] = view.address + types.size(view.type), view["_count"]
        return index

    def _read_oop_map(self, address: int, count: int) -> OopMap:
        known = self.types.constants("OopMapValue")
        first_slot = first_stack_register(self.types)
        stream = self.types.stream(address)
        references, saved = [], {}
        for _ in range(bounded(count, MAX_ENTRIES, "the size of the oop map", address)):
            entry = stream.unsigned()
            kind = entry & known["type_mask_in_place"]
            register = (entry & known["register_mask_in_place"]) >> known["register_shift"]
            in_register = register < first_slot
            place = FrameLocation(in_register, register if in_register else (register - first_slot) * SLOT)
            if kind == known["callee_saved_value"]:
                saved[stream.unsigned()] = place.number
            elif kind == known["derived_oop_value"]:
                stream.unsigned()  # Its base has an entry of its own.
            elif kind in (known["oop_value"], known["narrowoop_value"]):
                references.append((place, kind == known["narrowoop_value"]))
        return OopMap(references, saved)


def first_stack_register(types: VmStructs) -> int:
    """Return the register number that oop maps give to the first stack slot. Check: as for SLOT."""
    count = types.constant("ConcreteRegisterImpl", "number_of_registers")
    exported = types.memory.u64(types.offset("VMRegImpl", "stack0"))
    # Newer releases hold a pointer into a private table there.
    return exported if exported < 2 * count else (count + 7) & ~7
