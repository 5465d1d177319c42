"""A compiled method, and the Java calls that each of its pcs stands for."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.blobs import MAX_ENTRIES, Blob, OopMap
from ddrshell.backends.hotspot.code.debug_info import Merge, MonitorValue, Parts, Value, ValueReader
from ddrshell.layout.types import Struct
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.classes import NATIVE, JavaMethod
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

MAX_INLINING = 1000
ENTRY_BCI = -1  # InvocationEntryBci in compiler/compilerDefinitions.hpp, JDK 8 to 28
OBJECTS_COLUMN = "_obj_decode_offset"
DEOPT_POINTERS = ("_deopt_handler_begin", "_deopt_mh_handler_begin")
DEOPT_OFFSETS = (
    *("_deoptimize_offset", "_deoptimize_mh_offset"),
    *("_deopt_handler_offset", "_deopt_mh_handler_offset"),
    "_deopt_handler_entry_offset",  # since JDK 26
)


class ScopeDesc(NamedTuple):
    """One Java call. The offsets lead into the debug information, and are 0 where it has nothing."""

    method: JavaMethod
    bci: int | None
    monitors_offset: int = 0
    locals_offset: int = 0
    stack_offset: int = 0
    objects_offset: int = 0


class NMethod(Blob):
    def __init__(self, classes: HotSpotClasses, header: Struct) -> None:
        super().__init__(classes.types, header)
        self._classes = classes
        self.method = classes.method_at(header["_method"])
        self.is_native = bool(self.method.modifiers & NATIVE)
        self._scopes: dict[int, Sequence[ScopeDesc]] = {}
        self._monitors: dict[int, Sequence[MonitorValue]] = {0: ()}

    @property
    def level(self) -> int:
        """Return the tier: 1 to 3 for C1, 4 for C2 or JVMCI, 0 for the wrapper of a native method."""
        return self.memory.i8(self.address + self.types.low_offset(self.header.type, "_comp_level", 1))

    @property
    def frame_complete(self) -> int:
        """Return where the prologue ends."""
        return self.code_start + self.header["_frame_complete_offset"]

    def is_trampoline(self, pc: int) -> bool:
        """Return whether a pc is in the stubs after the code, through which the method's calls reach their targets."""
        start, end = (self.address + self.header[name] for name in ("_stub_offset", "_exception_offset"))
        return start <= pc < end

    @cached_property
    def deopt_handlers(self) -> tuple[int, ...]:
        """Return the pcs that a frame returns to if it waits to be deoptimised."""
        header = self.header
        by_offset = (self.address + header[name] for name in DEOPT_OFFSETS if header.has(name))
        return *by_offset, *(header[name] for name in DEOPT_POINTERS if header.has(name))

    def original_pc_slot(self, sp: int) -> int:
        """Return where a frame that waits to be deoptimised keeps the pc that it had."""
        return sp + self.header["_orig_pc_offset"]

    def frame_map(self, pc: int) -> OopMap | None:
        """Return the oop map of a frame that is in a call. A native method's wrapper has one for all its calls."""
        return self.oop_map_at(pc) or (self.first_oop_map() if self.is_native else None)

    def scopes_at(self, pc: int) -> Sequence[ScopeDesc]:
        """Return the Java calls at a pc, innermost first. There are none unless the compiler described that very pc."""
        if pc not in self._scopes:
            offsets = self._descriptors.get(pc - self.code_start)
            self._scopes[pc] = self._read_scopes(*offsets) if offsets else ()
        return self._scopes[pc]

    def values(self, offset: int) -> list[Value]:
        return ValueReader(self.types, self._scope_data + offset).values() if offset else []

    def monitors(self, scope: ScopeDesc) -> Sequence[MonitorValue]:
        """Return the monitors that a call has entered, the oldest first."""
        offset = scope.monitors_offset
        if offset not in self._monitors:
            self._monitors[offset] = ValueReader(self.types, self._scope_data + offset).monitors()
        return self._monitors[offset]

    def replaced_objects(self, scope: ScopeDesc) -> dict[int, Parts | Merge]:
        self.types.field("PcDesc", OBJECTS_COLUMN)  # Without it, every scope's offset is 0.
        if not scope.objects_offset:
            return {}
        reader = ValueReader(self.types, self._scope_data + scope.objects_offset)
        reader.values()
        return reader.objects

    def object_slot(self, number: int) -> int:
        """Return the address of an entry in the table of objects that the code embeds."""
        return self.address + self.header["_oops_offset", "_data_offset"] + (number - 1) * WORD

    @cached_property
    def _tables(self) -> int:
        """Return the address that the offsets of the debug information count from."""
        return self.header["_immutable_data"] if self.header.has("_immutable_data") else self.address

    @cached_property
    def _scope_data(self) -> int:
        header = self.header
        if header.has("_scopes_data_begin"):
            return header["_scopes_data_begin"]
        return self._tables + header["_scopes_data_offset"]

    @cached_property
    def _metadata(self) -> int:
        header = self.header
        if header.has("_mutable_data"):
            return header["_mutable_data"] + header["_relocation_size"]
        base = 0 if header.has("_oops_offset") else header["_data_offset"]
        return self.address + base + header["_metadata_offset"]

    @cached_property
    def _descriptors(self) -> dict[int, tuple[int, ...]]:
        """Return, for each pc offset, the offsets of its innermost scope and of its replaced objects."""
        header, types = self.header, self.types
        if self.is_native:
            return {}
        start, end = header["_scopes_pcs_offset"], header["_dependencies_offset", "_scopes_data_offset"]
        if end < start and header.has("_immutable_data_size"):
            end = header["_immutable_data_size"]
        stride = types.size("PcDesc") // 4
        names = ["_pc_offset", "_scope_decode_offset"]
        if types.has("PcDesc", OBJECTS_COLUMN):
            names.append(OBJECTS_COLUMN)
        firsts = [types.offset("PcDesc", name) // 4 for name in names]
        if not all(0 <= first < stride for first in firsts):
            raise Damaged(f"{types.source} puts a field outside a PcDesc of {4 * stride:,} bytes", self.address)
        count = bounded((end - start) // (4 * stride), MAX_ENTRIES, "the number of pc descriptors", self.address)
        table = self.memory.array("i", self._tables + start, count * stride)
        columns = (table[first::stride] for first in firsts)
        return {row[0]: row[1:] for row in zip(*columns, strict=True) if row[1]}

    def _read_scopes(self, offset: int, objects_offset: int = 0) -> list[ScopeDesc]:
        scopes = list[ScopeDesc]()
        entry_bci = self.types.constants(GLOBAL).get("InvocationEntryBci", ENTRY_BCI)
        while offset and len(scopes) < MAX_INLINING:
            stream = self.types.stream(self._scope_data + offset)
            offset, number, bci, local, stack, locks = (stream.unsigned() for _ in range(6))
            method = self._classes.method_at(self.memory.u64(self._metadata + (number - 1) * WORD))
            bci += entry_bci
            # JVMCI marks states outside the bytecodes with other negative numbers.
            known_bci = max(bci, 0) if bci < 1 << 16 else None
            scopes.append(ScopeDesc(method, known_bci, locks, local, stack, objects_offset))
        if offset:
            raise Damaged(f"the inlined calls of the compiled method at {self.address:#x} never end", self.address)
        return scopes
