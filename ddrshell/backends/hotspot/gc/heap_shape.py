"""A HotSpot heap as plain data. The collector says where objects lie, and this adds what all collectors share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.gc.tlabs import Tlabs
from ddrshell.backends.hotspot.lazy import Lazy, LazyBulk, is_worth_bulk
from ddrshell.backends.hotspot.objects import MIRROR, NARROW, STACK_CHUNK, HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import JavaClass
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.heap_shape import HeaderFormat, HeapShape, ReferenceFormat, ReferenceOffsets, SizeRule, Space, Span
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered
from ddrshell.target.memory import WORD

_fixed_size = lru_cache(maxsize=1024)(SizeRule)  # Thousands of classes share a few sizes.


@dataclass(eq=False, repr=False)
class HotSpotHeapShape(HeapShape):
    _types: VmStructs
    problems: Problems
    _native_thread: FindNativeThread
    _objects: Lazy[HotSpotObjects]
    _collector: Lazy[Collector]
    _bulk: LazyBulk

    @remembered
    def spaces(self) -> Sequence[Space]:
        spaces: list[Space] = []
        with self.problems.guard("the spaces of the heap"):
            spaces.extend(self._collector().spaces())
        return sorted(spaces, key=lambda space: space.start)

    def capacity(self) -> int | None:
        return self._collector().capacity()

    def unwalkable(self) -> str | None:
        return self._collector().unwalkable()

    @remembered
    def spans(self) -> Sequence[Span]:
        tlabs = Tlabs(self._types, self.problems, self._native_thread, self._objects())
        gaps = sorted(tlabs.unused_parts(), key=lambda gap: gap.start)
        spans: list[Span] = []
        with self.problems.guard("the used parts of the heap"):
            for span in self._collector().spans(self.spaces()):
                spans.extend(span.without(gaps))
        return spans

    def header_format(self) -> HeaderFormat:
        objects = self._objects()
        if objects.compact_headers:
            offset, size, shift = 0, WORD, objects.marks.constant("klass_shift")
        else:
            offset, size, shift = objects.class_offset, NARROW if objects.narrow_classes else WORD, 0
        smallest = objects.header_size + -objects.header_size % objects.alignment
        return HeaderFormat(offset, size, shift, (1 << (size * 8 - shift)) - 1, objects.alignment, smallest)

    @remembered
    def reference_format(self) -> ReferenceFormat:
        objects, collector = self._objects(), self._collector()
        base, shift = objects.narrow_references or (0, 0)
        return ReferenceFormat(objects.reference_size, base, shift, collector.colouring(), collector.forwarding())

    def class_key(self, java_class: JavaClass) -> int | None:
        narrow = self._objects().narrow_classes
        base, shift = narrow or (0, 0)
        key, rest = divmod(java_class.address - base, 1 << shift)
        return key if not rest and 0 < key < (1 << 32 if narrow else 1 << 64) else None

    def size_rule(self, java_class: JavaClass) -> SizeRule:
        layout = self._objects().classes.at(java_class.address)
        if (instance_size := layout.instance_size) is None:
            return SizeRule(layout.array_base, self._objects().header_size, layout.element_size)
        if layout.internal_name == MIRROR:
            return SizeRule(0, self._types.view("java_lang_Class")["_oop_size_offset"], WORD)
        if layout.internal_name == STACK_CHUNK:
            size = next((field for field in layout.declared_fields if field.name == "size"), None)
            if size is None:
                raise Damaged(f"the class {layout.name} has no field for the size of its stack", layout.address)
            return SizeRule(instance_size, size.offset, WORD, WORD // self._objects().reference_size)
        return _fixed_size(instance_size)

    def reference_offsets(self, classes: Sequence[JavaClass]) -> ReferenceOffsets | None:
        if is_worth_bulk(len(classes)):
            from ddrshell.backends.hotspot.classes.oop_maps import reference_offsets

            with suppress(*FAST_PATH_ERRORS):
                return reference_offsets(self._types, self._objects(), self._bulk(), classes)
        return None

    def extent_of(self, address: int) -> int:
        return self._objects().size_of(address)
