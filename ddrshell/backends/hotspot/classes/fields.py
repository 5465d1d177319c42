"""A class's fields: rows of 16-bit numbers up to JDK 20, a compressed stream since.

Source: oops/fieldInfo.hpp and utilities/accessFlags.hpp, JDK 8 to 28.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ddrshell.backends.hotspot.classes.metadata import Metadata
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.classes import Classes, JavaClass, JavaField
from ddrshell.model.signatures import FLAT
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

FIELD_MODIFIERS = 0x50DF  # Those that a class file can give a field.
FLAGS = "FieldInfo::FieldFlags"
MAX_NESTING = 32
COLUMNS = ("access_flags", "name_index", "signature_index", "low_packed", "high_packed")

# JDK 11 to 20 export this as JVM_ACC_FIELD_HAS_GENERIC_SIGNATURE. With it, the fields fill their array exactly.
FIELD_HAS_GENERIC_SIGNATURE = 0x800
# A flattened value object has no header and no address. Its field is neither a number nor a reference, so its parts
# are listed as hidden fields, and the heap's graph has the references among them.
# Source: oops/valueKlass.hpp and flatArrayKlass.hpp, as JDK 28's early build exports them.
LAYOUT_INFO = "ValueFieldLayoutInfo"
MAX_PARTS = 4096


class FieldInfo(NamedTuple):
    name_index: int
    signature_index: int
    offset: int
    access_flags: int
    injected: bool  # The VM added it, and its indexes are into the VM's own symbols.
    is_flat: bool = False
    null_marker: int | None = None  # the offset of the byte that says whether a flat field is null


class FieldTables:
    def __init__(self, types: VmStructs, classes: Classes, metadata: Metadata) -> None:
        self._types, self._classes, self._metadata = types, classes, metadata
        self._has_streams = types.has("InstanceKlass", "_fieldinfo_stream")
        self._rows: dict[bytes, list[FieldInfo]] = {}  # Generated and redeployed classes repeat their streams.
        self._flattening: list[JavaClass] = []  # the classes whose flat fields are being read, the outermost first

    def declared_by(self, owner: JavaClass) -> list[JavaField]:
        klass, metadata = self._types.view("InstanceKlass", owner.address), self._metadata
        pool, fields = klass["_constants"], []
        for index, (name, signature, offset, flags, injected, is_flat, marker) in enumerate(self._rows_of(klass)):
            text = metadata.vm_symbol if injected else partial(metadata.pool_symbol, pool)
            fields.append(JavaField(text(name), text(signature), owner, offset, flags & FIELD_MODIFIERS, injected))
            if is_flat:
                fields[-1] = flat = replace(fields[-1], signature=FLAT + text(signature)[1:])
                fields += self._parts(flat, index, marker)
        return fields

    def _parts(self, flat: JavaField, index: int, null_marker: int | None) -> Iterator[JavaField]:
        """Yield a hidden field for each part of a class's flat field. `null_marker` is where a 0 byte means null."""
        types, owner = self._types, flat.declared_in
        bounded(len(self._flattening), MAX_NESTING, "the nesting of flat fields in the class", owner.address)
        array = types.view("InstanceKlass", owner.address)["_value_field_layout_info_array"]
        bounded(index, types.view("Array<int>", array)["_length"] - 1, "the position of the flat field", array)
        info = array + types.offset(f"Array<{LAYOUT_INFO}>", "_data") + index * types.size(LAYOUT_INFO)
        self._flattening.append(owner)
        try:
            parts = payload_fields(types, self._classes.at(types.view(LAYOUT_INFO, info)["_klass"]))
        finally:
            self._flattening.pop()
        if null_marker is not None:
            yield replace(flat, name=f"{flat.name}.<not null>", signature="Z", offset=null_marker, hidden=True)
        for part in parts:
            name, offset = f"{flat.name}.{part.name}", flat.offset + part.offset
            yield replace(flat, name=name, signature=part.signature, offset=offset, hidden=True)

    def _rows_of(self, klass: Struct) -> Iterable[FieldInfo]:
        if not self._has_streams:
            return _table_rows(self._types, self._metadata, klass)
        start, length = self._metadata.array_span(klass["_fieldinfo_stream"], 1)
        data = self._types.memory.read(start, length)
        if data not in self._rows:
            self._rows[data] = list(_stream_rows(self._types, start, length))
        return self._rows[data]


def _stream_rows(types: VmStructs, start: int, length: int) -> Iterator[FieldInfo]:
    names = ("_ff_injected", "_ff_initialized", "_ff_generic", "_ff_contended")
    injected, *optional = (1 << types.constant(FLAGS, name) for name in names)
    flat, has_null_marker = 0, 0
    if types.has_value_classes:
        flat, has_null_marker = (1 << types.constant(FLAGS, name) for name in ("_ff_flat", "_ff_null_marker"))
    read = types.stream(start).unsigned
    for _ in range(bounded(read() + read(), length, "the number of fields", start)):
        name, signature, offset, access_flags, flags = read(), read(), read(), read(), read()
        for flag in (*optional, flat):
            if flags & flag:
                read()
        null_marker = read() if flags & has_null_marker else None
        yield FieldInfo(name, signature, offset, access_flags, bool(flags & injected), bool(flags & flat), null_marker)


def _table_rows(types: VmStructs, metadata: Metadata, klass: Struct) -> Iterator[FieldInfo]:
    table = klass["_fields"]
    numbers = metadata.array("H", table)
    width, declared = types.constant("FieldInfo", "field_slots"), klass["_java_fields_count"]
    columns = [types.constant("FieldInfo", f"{column}_offset") for column in COLUMNS]
    if not all(0 <= column < width for column in columns):
        raise Damaged(f"{types.source} says that a row of {width:,} numbers has a field's parts at {columns}")
    tag_bits = types.constant(GLOBAL, "FIELDINFO_TAG_SIZE")
    start, end = 0, len(numbers)
    while start + width <= end:
        flags, name, signature, low, high = (numbers[start + column] for column in columns)
        if flags & FIELD_HAS_GENERIC_SIGNATURE:
            end -= 1  # Generic signatures follow the last row.
        yield FieldInfo(name, signature, ((high << 16) | low) >> tag_bits, flags, start >= declared * width)
        start += width
    if start != end:
        raise Damaged(f"the field table at {table:#x} does not end with a whole row", table)


def payload_fields(types: VmStructs, value_class: JavaClass) -> list[JavaField]:
    """Return a value's fields, with their offsets from the start of the flattened value."""
    members = types.view("InstanceKlass", value_class.address)["_adr_value_klass_members"]
    start = types.view("ValueKlass::Members", members)["_payload_offset"]
    fields = value_class.instance_fields
    if len(fields) > MAX_PARTS or any(field.offset < start for field in fields):
        raise Damaged(f"the fields of {value_class.name} do not fit its flattened form", value_class.address)
    return [replace(field, offset=field.offset - start) for field in fields]
