"""The -XX flags, from the VM's own table of them."""

from collections.abc import Sequence
from functools import cache, cached_property

from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.model.vm import Flag
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded

MAX_FLAGS = 20_000
FORMATS = {"bool": "?", "int": "i", "uint": "I", "intx": "q", "double": "d"}
FORMATS |= dict.fromkeys(("uintx", "uint64_t", "size_t"), "Q")
TEXT_TYPES = ("ccstr", "ccstrlist")

FlagValue = bool | int | float | str | None

# JVMFlag::FlagType, a number since JDK 16. A flag whose number is not here is reported as damaged.
# runtime/flags/jvmFlag.hpp; in JDK 8, runtime/globals.hpp.
FLAG_TYPES = ("bool", "int", "uint", "intx", "uintx", "uint64_t", "size_t", "double", "ccstr", "ccstrlist")
# JDK 16 and later export this order as JVMFlagOrigin, and earlier releases have the same.
FLAG_ORIGINS = (
    *("default", "command line", "environment", "config file", "management"),
    *("ergonomic", "attach", "internal", "jimage"),
)
FLAG_ORIGIN_MASK = 0xF


class FlagTable:
    def __init__(self, types: VmStructs, problems: Problems) -> None:
        self._types, self._memory, self._problems = types, types.memory, problems
        self.value = cache(self._value)
        self._unreadable: list[Damaged] = []  # names
        self._lost: Damaged | None = None  # the table itself

    def _value(self, name: str) -> FlagValue:
        """Return a flag's value, or None if this release has no such flag."""
        address = self._entries.get(name)
        return self._read(self._types.view(self._type, address)) if address else None

    def all(self) -> Sequence[Flag]:
        flags = []
        for name, address in sorted(self._entries.items()):
            with self._problems.guard(f"the flag {name}"):
                entry = self._types.view(self._type, address)
                value = self._read(entry)
                origin = self._memory.u32(entry.address_of("_flags")) & FLAG_ORIGIN_MASK
                flags.append(Flag(name, value, dict(enumerate(FLAG_ORIGINS)).get(origin, f"origin {origin}")))
        for damage in self._unreadable:
            self._problems.report(f"the name of a flag: {damage}", damage.address)
        return flags

    @cached_property
    def _type(self) -> str:
        return "JVMFlag" if self._types.has("JVMFlag") else "Flag"

    @property
    def _entries(self) -> dict[str, int]:
        """Return each flag's address by name. Even a damaged table is walked once, as each class may ask for a flag."""
        entries = self._readable_entries
        if damage := self._lost or (not entries and next(iter(self._unreadable), None)):
            raise Damaged(str(damage), damage.address)
        return entries

    @cached_property
    def _readable_entries(self) -> dict[str, int]:
        table = self._types.view(self._type)
        first, size = table["flags"], self._types.size(self._type)
        count = bounded(table["numFlags"], MAX_FLAGS, "the number of flags", table.address_of("numFlags"))
        name_offset = self._types.offset(self._type, "_name")
        entries = {}
        for address in range(first, first + count * size, size):
            try:
                name = self._memory.u64(address + name_offset)
            except Damaged as damage:
                self._lost = damage
                break
            try:
                if name:
                    entries[self._memory.c_string(name, 256)] = address
            except Damaged as damage:
                self._unreadable.append(damage)
        return entries

    def _read(self, entry: Struct) -> FlagValue:
        kind, address = self._kind(entry), self._memory.u64(entry.address_of("_addr"))
        if kind in TEXT_TYPES:
            text = self._memory.u64(address)
            return self._memory.c_string(text) if text else None
        if kind not in FORMATS:
            raise Damaged(f"the flag at {entry.address:#x} has the unknown type {kind}", entry.address)
        return self._memory.array(FORMATS[kind], address, 1)[0]

    def _kind(self, entry: Struct) -> str | None:
        if self._types.field(self._type, "_type").type != "int":
            return entry.text("_type")
        return dict(enumerate(FLAG_TYPES)).get(entry["_type"], str(entry["_type"]))
