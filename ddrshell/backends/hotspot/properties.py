"""The system properties that the VM itself keeps. Source: SystemProperty in runtime/arguments.hpp, JDK 8 to 25."""

from collections.abc import Mapping
from typing import NamedTuple

from ddrshell.backends.hotspot.libjvm import text_or_none
from ddrshell.layout.types import Types
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, chain
from ddrshell.target.memory import WORD

MAX_TEXT = 1 << 24  # A class path can be very long.
NEARBY_WORDS = 64
FIRST_PROPERTY = "java.vm.specification.name"  # The list's head lies among Arguments' statics, and has this key.


class PropertyLayout(NamedTuple):
    key: int
    value: int
    next: int


PROPERTY_LAYOUTS = (PropertyLayout(8, 0, 16), PropertyLayout(0, 8, 16))  # since JDK 9, and before


def startup_properties(types: Types, problems: Problems) -> Mapping[str, str | None]:
    memory, properties = types.memory, dict[str, str | None]()
    first, layout = _property_list(types)
    with problems.guard("the VM's list of properties"):
        for node in chain(first, lambda node: memory.u64(node + layout.next)):
            with problems.guard(f"the property at {node:#x}"):
                key, value = memory.c_string(memory.u64(node + layout.key)), memory.u64(node + layout.value)
                properties[key] = memory.c_string(value, MAX_TEXT) if value else None
    return properties


def _property_list(types: Types) -> tuple[int, PropertyLayout]:
    near = types.offset("Arguments", "_java_command")
    for word in types.memory.words(near - NEARBY_WORDS * WORD, 2 * NEARBY_WORDS):
        for layout in PROPERTY_LAYOUTS:
            if text_or_none(types.memory, word + layout.key) == FIRST_PROPERTY:
                return word, layout
    raise Damaged(f"no word near {near:#x} leads to the VM's list of properties", near)
