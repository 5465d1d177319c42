"""What the VM is, and how it was started."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import Compression, HotSpotObjects
from ddrshell.backends.hotspot.properties import MAX_TEXT
from ddrshell.javalib.strings import string_text
from ddrshell.layout.types import Types
from ddrshell.model.classes import Classes
from ddrshell.model.vm import VmInfo
from ddrshell.plumbing.problems import Problems, bounded

MAX_ARGUMENTS = 100_000
VERSION_CLASSES = ("java.lang.VersionProps", "sun.misc.Version")


@dataclass(eq=False, repr=False)
class InfoReader:
    """Reads each part on its own, so that damage costs only that part."""

    _types: Types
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
        texts = {title: text for title, read in details.items() if (text := self._guarded(title.lower(), read))}
        return VmInfo(
            self._guarded("the VM's name", lambda: self._build().partition(" (")[0]),
            self._guarded("the VM's version", lambda: self._types.view("Abstract_VM_Version").text("_s_vm_release")),
            self._guarded("the Java version", self._java_version),
            self._guarded("the collector", lambda: self._collector().name),
            self._guarded("the VM's options", self._options),
            texts,
        )

    def _guarded(self, what: str, read: Callable[[], str | None]) -> str | None:
        with self.problems.guard(what):
            return read() or None
        return None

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
        return self._build().partition(" JRE (")[2].partition(")")[0]

    def _options(self) -> str | None:
        words = [f"-XX:{flag}" for flag in self._strings("_jvm_flags_array", "_num_jvm_flags")]
        return " ".join([*words, *self._strings("_jvm_args_array", "_num_jvm_args")])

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
