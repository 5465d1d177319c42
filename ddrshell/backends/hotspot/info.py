"""What the VM is, and the options and properties that it was started with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.libjvm import text_or_none
from ddrshell.backends.hotspot.objects import Compression, HotSpotObjects
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.javalib.strings import string_text
from ddrshell.model.classes import Classes
from ddrshell.model.vm import VmInfo
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded, chain
from ddrshell.target.memory import WORD

MAX_ARGUMENTS = 100_000
VERSION_CLASSES = ("java.lang.VersionProps", "sun.misc.Version")
# The list of system properties: SystemProperty in runtime/arguments.hpp, JDK 8 to 25.
MAX_TEXT = 1 << 24  # A class path can be very long.
NEARBY_WORDS = 64
KEY_OFFSETS = (8, 0)  # since JDK 9, and before. The value is in the other of the first two words.
NEXT_PROPERTY = 16
FIRST_PROPERTY = "java.vm.specification.name"  # The list's head lies among Arguments' statics, and has this key.


@dataclass(eq=False, repr=False)
class InfoReader:
    """Reads each part on its own, so that damage costs only that part."""

    _types: VmStructs
    problems: Problems
    _flags: FlagTable
    _classes: Lazy[Classes]
    _objects: Lazy[HotSpotObjects]
    _collector: Lazy[Collector]

    def read(self) -> VmInfo:
        details = {
            "Heap limit": self._heap_limit,
            "References": lambda: _pointers(self._objects().narrow_references),
            "Class pointers": lambda: _pointers(self._objects().narrow_classes),
            "Headers": self._headers,
            "Locking": self._locking,
            "Build": self._build,
        }
        attempt = self.problems.attempt
        texts = {title: text for title, read in details.items() if (text := attempt(title.lower(), read))}
        return VmInfo(
            attempt("the VM's name", lambda: self._build().partition(" (")[0] or None),
            attempt("the VM's version", lambda: self._types.view("Abstract_VM_Version").text("_s_vm_release") or None),
            attempt("the Java version", self._java_version),
            attempt("the collector", lambda: self._collector().name),
            attempt("the VM's options", self._options),
            texts,
        )

    def _build(self) -> str:
        return self._types.view("Abstract_VM_Version").text("_s_internal_vm_info_string") or ""

    def _java_version(self) -> str | None:
        """Return the class library's own constant. A VM that died before it was set has only its build string."""
        with self.problems.held_back() as met:
            holders = [holder for name in VERSION_CLASSES for holder in self._classes().named(name)]
        if not holders:
            self.problems.repeat(met)
        for holder in holders:
            field = holder.static_field("VERSION") or holder.static_field("java_version")
            if field and holder.static_base:
                objects = self._objects()
                if text := objects.wrap(objects.reference_at(objects.static_slot(field))):
                    return string_text(text)
        return self._build().partition(" JRE (")[2].partition(")")[0] or None

    def _options(self) -> str | None:
        words = [f"-XX:{flag}" for flag in self._strings("_jvm_flags_array", "_num_jvm_flags")]
        return " ".join([*words, *self._strings("_jvm_args_array", "_num_jvm_args")]) or None

    def _strings(self, array: str, count: str) -> Iterator[str]:
        memory, arguments = self._types.memory, self._types.view("Arguments")
        length = bounded(arguments[count], MAX_ARGUMENTS, "the number of arguments", arguments.address_of(count))
        return (memory.c_string(pointer, MAX_TEXT) for pointer in memory.words(arguments[array], length))

    def _headers(self) -> str:
        objects = self._objects()
        compact = "compact, " if objects.compact_headers else ""
        return f"{compact}{objects.header_size} bytes, objects aligned to {objects.alignment}"

    def _locking(self) -> str:
        marks = self._objects().marks
        biased = "biased, then " if self._flags.value("UseBiasedLocking") else ""
        return biased + marks.locking_mode + (", with a monitor table" if marks.has_monitor_table else "")

    def _heap_limit(self) -> str | None:
        size = self._flags.value("MaxHeapSize")
        return f"{size >> 20:,} MiB" if isinstance(size, int) else None


def _pointers(compression: Compression | None) -> str:
    return f"compressed, base {compression.base:#x}, shift {compression.shift}" if compression else "64-bit"


def startup_properties(types: VmStructs, problems: Problems) -> Mapping[str, str | None]:
    memory, properties = types.memory, dict[str, str | None]()
    first, key_at = _property_list(types)
    with problems.guard("the VM's list of properties"):
        for node in chain(first, lambda node: memory.u64(node + NEXT_PROPERTY)):
            with problems.guard(f"the property at {node:#x}"):
                key, value = memory.c_string(memory.u64(node + key_at)), memory.u64(node + WORD - key_at)
                properties[key] = memory.c_string(value, MAX_TEXT) if value else None
    return properties


def _property_list(types: VmStructs) -> tuple[int, int]:
    """Return the first property, and the offset of its key."""
    near = types.offset("Arguments", "_java_command")
    for word in types.memory.words(near - NEARBY_WORDS * WORD, 2 * NEARBY_WORDS):
        for key_at in KEY_OFFSETS:
            if text_or_none(types.memory, word + key_at) == FIRST_PROPERTY:
                return word, key_at
    raise Damaged(f"no word near {near:#x} leads to the VM's list of properties", near)
