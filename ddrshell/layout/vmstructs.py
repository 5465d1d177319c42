"""HotSpot's description of itself: the vmStructs tables that libjvm exports."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from ddrshell.layout.types import CType, Field, Scalar, Types
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory

GLOBAL = ""  # The scope of constants that belong to no class.
MAX_ENTRIES = 50_000
QUALIFIERS = re.compile(r"\b(?:const|volatile)\b")
ATOMIC = re.compile(r"Atomic<(.*)>")  # Since JDK 26. Its one member is the value (runtime/atomic.hpp).
# Each table: its symbol, the prefix of its layout symbols, and its columns with their readers.
TABLES = {
    "types": (
        "gHotSpotVMTypes",
        "gHotSpotVMTypeEntry",
        {"TypeName": "text", "SuperclassName": "text", "Size": "u64", "IsIntegerType": "i32", "IsUnsigned": "i32"},
    ),
    "fields": (
        "gHotSpotVMStructs",
        "gHotSpotVMStructEntry",
        {"TypeName": "text", "FieldName": "text", "TypeString": "text", "IsStatic": "i32", "Offset": "u64"}
        | {"Address": "u64"},
    ),
    "ints": ("gHotSpotVMIntConstants", "gHotSpotVMIntConstantEntry", {"Name": "text", "Value": "i32"}),
    "longs": ("gHotSpotVMLongConstants", "gHotSpotVMLongConstantEntry", {"Name": "text", "Value": "u64"}),
}
# The tables give these a size but do not call them integers.
SCALARS = {
    **dict.fromkeys(("address", "oop", "markOop", "markWord", "OopHandle", "WeakHandle"), Scalar(8)),
    **dict.fromkeys(("double", "jdouble", "uint64_t", "uintptr_t"), Scalar(8)),
    **dict.fromkeys(("jlong", "int64_t"), Scalar(8, True)),
    **dict.fromkeys(("jint", "int32_t"), Scalar(4, True)),
    **dict.fromkeys(("narrowOop", "narrowKlass", "jfloat", "uint32_t"), Scalar(4)),
    **dict.fromkeys(("jchar", "uint16_t"), Scalar(2)),
    **dict.fromkeys(("jboolean", "uint8_t"), Scalar(1)),
    "jshort": Scalar(2, True),
    "jbyte": Scalar(1, True),
}


def read_tables(memory: Memory, symbols: Mapping[str, int]) -> dict[str, list[list[Any]]]:
    """Return the rows of all four tables, in a form that the disk cache can hold."""
    return {name: list(_rows(memory, symbols, *table)) for name, table in TABLES.items()}


def _rows(
    memory: Memory, symbols: Mapping[str, int], table: str, prefix: str, columns: dict[str, str]
) -> Iterator[list[Any]]:
    def exported(name: str) -> int:
        if name not in symbols:
            raise Damaged(f"libjvm does not export {name}")
        return memory.u64(symbols[name])

    def text(address: int) -> str | None:
        pointer = memory.u64(address)
        return memory.c_string(pointer, 1024) if pointer else None

    readers = [
        (exported(f"{prefix}{column}Offset"), text if kind == "text" else getattr(memory, kind))
        for column, kind in columns.items()
    ]
    start, stride = exported(table), exported(f"{prefix}ArrayStride")
    for number in range(MAX_ENTRIES):
        row = [read(start + number * stride + offset) for offset, read in readers]
        if row[0] is None:
            return
        yield row
    raise Damaged(f"{table} at {start:#x} has no end within {MAX_ENTRIES:,} entries", start)


class VmStructsTypes(Types):
    """A constant `A::b` is `b` in scope `A`; one with no class is in scope GLOBAL."""

    source = "vmStructs"

    def __init__(self, memory: Memory, tables: Mapping[str, list[list[Any]]]) -> None:
        super().__init__(memory)
        self._types: dict[str, CType] = {}
        self._integers: dict[str, Scalar] = {}
        for name, parent, size, is_integer, is_unsigned in tables["types"]:
            self._types[name] = CType(name, parent, size, {}, {})
            if is_integer and size in (1, 2, 4, 8):
                self._integers[name] = Scalar(size, not is_unsigned)
        for owner, name, spelling, is_static, offset, address in tables["fields"]:
            field = Field(name or "", spelling or "", address if is_static else offset, owner, bool(is_static))
            self._get_or_add_type(owner).fields[field.name] = field
        for qualified, value in tables["ints"] + tables["longs"]:
            scope, _, name = qualified.rpartition("::")
            self._get_or_add_type(scope).constants[name] = value

    def names(self) -> Iterable[str]:
        return (name for name in self._types if name != GLOBAL)

    def find(self, name: str) -> CType | None:
        return self._types.get(name)

    def target(self, spelling: str) -> str:
        return _bare(spelling).rstrip("* ")

    def _scalar(self, spelling: str) -> Scalar | None:
        bare = _bare(spelling)
        return Scalar(8) if bare.endswith("*") else self._integers.get(bare) or SCALARS.get(bare)

    def _get_or_add_type(self, name: str) -> CType:
        return self._types.setdefault(name, CType(name, None, 0, {}, {}))


@cache
def _bare(spelling: str) -> str:
    return ATOMIC.sub(r"\1", QUALIFIERS.sub("", spelling)).strip()
