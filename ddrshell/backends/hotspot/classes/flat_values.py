"""Value objects that the VM has flattened into a field or an array, where they have no header and no address.

Such a field or element is neither a number nor a reference. Its parts are listed as hidden fields, so that the heap's
graph has the references among them.

Source: oops/valueKlass.hpp and flatArrayKlass.hpp, as JDK 28's early build exports them.
"""

from collections.abc import Iterator
from dataclasses import replace

from ddrshell.layout.types import Types
from ddrshell.model.classes import Classes, JavaClass, JavaField
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

LAYOUT_INFO = "ValueFieldLayoutInfo"
MAX_PARTS = 4096


def value_class_of(types: Types, classes: Classes, owner: JavaClass, index: int) -> JavaClass:
    """Return the class of the value in a flat field, given the field's position among those that the owner declares."""
    array = types.view("InstanceKlass", owner.address)["_value_field_layout_info_array"]
    bounded(index, types.view("Array<int>", array)["_length"] - 1, "the position of the flat field", array)
    first = array + types.offset(f"Array<{LAYOUT_INFO}>", "_data")
    return classes.at(types.view(LAYOUT_INFO, first + index * types.size(LAYOUT_INFO))["_klass"])


def payload_fields(types: Types, value_class: JavaClass) -> list[JavaField]:
    """Return a value's fields, with their offsets from the start of the flattened value."""
    members = types.view("InstanceKlass", value_class.address)["_adr_value_klass_members"]
    start = types.view("ValueKlass::Members", members)["_payload_offset"]
    fields = value_class.instance_fields
    if len(fields) > MAX_PARTS or any(field.offset < start for field in fields):
        raise Damaged(f"the fields of {value_class.name} do not fit its flattened form", value_class.address)
    return [replace(field, offset=field.offset - start) for field in fields]


def parts_of(types: Types, flat: JavaField, value_class: JavaClass, null_marker: int | None) -> Iterator[JavaField]:
    """Yield a hidden field for each part of a flat field. `null_marker` is where a 0 byte means null."""
    if null_marker is not None:
        yield replace(flat, name=f"{flat.name}.<not null>", signature="Z", offset=null_marker, hidden=True)
    for part in payload_fields(types, value_class):
        name, offset = f"{flat.name}.{part.name}", flat.offset + part.offset
        yield replace(flat, name=name, signature=part.signature, offset=offset, hidden=True)
