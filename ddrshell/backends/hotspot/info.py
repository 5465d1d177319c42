"""What the VM is, and how it was started."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.hotspot.probing import text_or_none
from ddrshell.javalib.strings import string_text
from ddrshell.model.vm import VmInfo
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.objects import Compression
    from ddrshell.backends.hotspot.vm import HotSpot

MAX_ARGUMENTS = 100_000
MAX_TEXT = 1 << 24  # A class path can be very long.
NEARBY_WORDS = 64
VERSION_CLASSES = ("java.lang.VersionProps", "sun.misc.Version")

# SystemProperty, since JDK 9 and before. The list's head lies among Arguments' statics, and starts with this key.
FIRST_PROPERTY = "java.vm.specification.name"


# SystemProperty in runtime/arguments.hpp, JDK 8 to 25.
class PropertyLayout(NamedTuple):
    key: int
    value: int
    next: int


PROPERTY_LAYOUTS = (PropertyLayout(8, 0, 16), PropertyLayout(0, 8, 16))


def vm_info(vm: "HotSpot") -> VmInfo:
    def part(what: str, read: Callable[["HotSpot"], str | None]) -> str | None:
        with vm.problems.guard(what):
            return read(vm)
        return None

    details = {title: text for title, read in DETAILS.items() if (text := part(title.lower(), read))}
    return VmInfo(
        part("the VM's name", _name),
        part("the VM's version", lambda vm: vm.types.view("Abstract_VM_Version").text("_s_vm_release")),
        part("the Java version", _java_version),
        part("the collector", lambda vm: vm.collector.name),
        part("the VM's options", _options),
        details,
    )


def startup_properties(vm: "HotSpot") -> Mapping[str, str | None]:
    memory, found = vm.memory, dict[str, str | None]()
    first, layout = _property_list(vm)
    with vm.problems.guard("the VM's list of properties"):
        for node in chain(first, lambda node: memory.u64(node + layout.next)):
            with vm.problems.guard(f"the property at {node:#x}"):
                key, value = memory.c_string(memory.u64(node + layout.key)), memory.u64(node + layout.value)
                found[key] = memory.c_string(value, MAX_TEXT) if value else None
    return found


def _property_list(vm: "HotSpot") -> tuple[int, PropertyLayout]:
    near = vm.types.offset("Arguments", "_java_command")
    for word in vm.memory.words(near - NEARBY_WORDS * WORD, 2 * NEARBY_WORDS):
        for layout in PROPERTY_LAYOUTS:
            if text_or_none(vm.memory, word + layout.key) == FIRST_PROPERTY:
                return word, layout
    raise Damaged(f"no word near {near:#x} leads to the VM's list of properties", near)


def _build(vm: "HotSpot") -> str | None:
    return vm.types.view("Abstract_VM_Version").text("_s_internal_vm_info_string")


def _name(vm: "HotSpot") -> str | None:
    return (_build(vm) or "").partition(" (")[0] or None


def _java_version(vm: "HotSpot") -> str | None:
    """The class library's own constant. A VM that died before it was set has only its build string."""
    with vm.problems.held_back() as met:
        holders = [holder for name in VERSION_CLASSES for holder in vm.classes.named(name)]
    if not holders:
        vm.problems.repeat(met)
    for holder in holders:
        field = holder.static_field("VERSION") or holder.static_field("java_version")
        if field and holder.static_base:
            text = vm.objects.wrap(vm.objects.reference_at(vm.objects.static_slot(field)))
            if text is not None:
                return string_text(text)
    return (_build(vm) or "").partition(" JRE (")[2].partition(")")[0] or None


def _options(vm: "HotSpot") -> str | None:
    words = [f"-XX:{flag}" for flag in _strings(vm, "_jvm_flags_array", "_num_jvm_flags")]
    return " ".join([*words, *_strings(vm, "_jvm_args_array", "_num_jvm_args")]) or None


def _strings(vm: "HotSpot", array: str, count: str) -> Iterator[str]:
    arguments = vm.types.view("Arguments")
    length = bounded(arguments[count], MAX_ARGUMENTS, "the number of arguments", arguments.address_of(count))
    return (vm.memory.c_string(pointer, MAX_TEXT) for pointer in vm.memory.words(arguments[array], length))


def _pointers(compression: "Compression | None") -> str:
    return f"compressed, base {compression.base:#x}, shift {compression.shift}" if compression else "64-bit"


def _headers(vm: "HotSpot") -> str:
    objects = vm.objects
    compact = "compact, " if objects.compact_headers else ""
    return f"{compact}{objects.header_size} bytes, objects aligned to {objects.alignment}"


def _locking(vm: "HotSpot") -> str:
    marks = vm.objects.marks
    biased = "biased, then " if vm.flag("UseBiasedLocking") else ""
    return biased + marks.locking_mode + (", with a monitor table" if marks.has_monitor_table else "")


def _heap_limit(vm: "HotSpot") -> str | None:
    size = vm.flag("MaxHeapSize")
    return f"{size >> 20:,} MiB" if isinstance(size, int) else None


DETAILS: dict[str, Callable[["HotSpot"], str | None]] = {
    "Heap limit": _heap_limit,
    "References": lambda vm: _pointers(vm.objects.narrow_references),
    "Class pointers": lambda vm: _pointers(vm.objects.narrow_classes),
    "Headers": _headers,
    "Locking": _locking,
    "Build": _build,
}
