"""A class's fields: rows of 16-bit numbers up to JDK 20, a compressed stream since.

Source: oops/fieldInfo.hpp and utilities/accessFlags.hpp, JDK 8 to 25.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.hotspot.streams import stream_at
from ddrshell.errors import Damaged
from ddrshell.layout.types import Struct
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.problems import bounded

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

FIELD_MODIFIERS = 0x50DF  # Those that a class file can give a field.
COLUMNS = ("access_flags", "name_index", "signature_index", "low_packed", "high_packed")

# JDK 11 to 20 export this as JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE. With it, the fields fill their array exactly.
FIELD_HAS_GENERIC_SIGNATURE = 0x800


class Row(NamedTuple):
    name_index: int
    signature_index: int
    offset: int
    access_flags: int
    injected: bool  # The VM added it, and its indexes are into the VM's own symbols.


def declared_fields(vm: "HotSpot", owner: JavaClass) -> list[JavaField]:
    klass = vm.types.view("InstanceKlass", owner.address)
    pool, metadata = klass["_constants"], vm.classes.metadata

    def text(index: int, injected: bool) -> str:
        return metadata.vm_symbol(index) if injected else metadata.pool_symbol(pool, index)

    rows = _stream_rows(vm, klass) if klass.has("_fieldinfo_stream") else _table_rows(vm, klass)
    return [
        JavaField(text(name, injected), text(signature, injected), owner, offset, flags & FIELD_MODIFIERS, injected)
        for name, signature, offset, flags, injected in rows
    ]


def _stream_rows(vm: "HotSpot", klass: Struct) -> Iterator[Row]:
    start, length = vm.classes.metadata.array_span(klass["_fieldinfo_stream"], 1)
    injected, *optional = (
        1 << vm.types.constant("FieldInfo::FieldFlags", f"_ff_{name}")
        for name in ("injected", "initialized", "generic", "contended")
    )
    read = stream_at(vm, start).unsigned
    for _ in range(bounded(read() + read(), length, "the number of fields", start)):
        name, signature, offset, access_flags, flags = read(), read(), read(), read(), read()
        for flag in optional:
            if flags & flag:
                read()
        yield Row(name, signature, offset, access_flags, bool(flags & injected))


def _table_rows(vm: "HotSpot", klass: Struct) -> Iterator[Row]:
    types, table = vm.types, klass["_fields"]
    numbers = vm.classes.metadata.array("H", table)
    width, declared = types.constant("FieldInfo", "field_slots"), klass["_java_fields_count"]
    columns = [types.constant("FieldInfo", f"{column}_offset") for column in COLUMNS]
    tag_bits = types.constant(GLOBAL, "FIELDINFO_TAG_SIZE")
    start, end = 0, len(numbers)
    while start + width <= end:
        flags, name, signature, low, high = (numbers[start + column] for column in columns)
        if flags & FIELD_HAS_GENERIC_SIGNATURE:
            end -= 1  # Generic signatures follow the last row.
        yield Row(name, signature, ((high << 16) | low) >> tag_bits, flags, start >= declared * width)
        start += width
    if start != end:
        raise Damaged(f"the field table at {table:#x} does not end with a whole row", table)
