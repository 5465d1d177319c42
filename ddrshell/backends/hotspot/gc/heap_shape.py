"""A HotSpot heap as plain data. The collector says where objects lie, and this adds what all collectors share."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.gc.tlabs import unused_parts
from ddrshell.backends.hotspot.objects import MIRROR, NARROW, STACK_CHUNK
from ddrshell.backends.hotspot.short_cuts import FAULTS, is_crowd
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import HeaderFormat, HeapShape, ReferenceFormat, ReferenceOffsets, SizeRule, Space, Span
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import remembered
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

_fixed_size = lru_cache(maxsize=1024)(SizeRule)  # Thousands of classes share a few sizes.


class HotSpotHeapShape(HeapShape):
    def __init__(self, vm: "HotSpot") -> None:
        self._vm, self.problems = vm, vm.problems

    @remembered
    def spaces(self) -> Sequence[Space]:
        found: list[Space] = []
        with self.problems.guard("the spaces of the heap"):
            found.extend(self._vm.collector.spaces())
        return sorted(found, key=lambda space: space.start)

    def capacity(self) -> int | None:
        return self._vm.collector.capacity()

    def unwalkable(self) -> str | None:
        return self._vm.collector.unwalkable()

    @remembered
    def spans(self) -> Sequence[Span]:
        gaps = sorted(unused_parts(self._vm), key=lambda gap: gap.start)
        found: list[Span] = []
        with self.problems.guard("the used parts of the heap"):
            for span in self._vm.collector.spans(self.spaces()):
                found.extend(span.without(gaps))
        return found

    def header_format(self) -> HeaderFormat:
        objects = self._vm.objects
        if objects.compact_headers:
            offset, size, shift = 0, WORD, objects.marks.constant("klass_shift")
        else:
            offset, size, shift = objects.class_offset, NARROW if objects.narrow_classes else WORD, 0
        smallest = objects.header_size + -objects.header_size % objects.alignment
        return HeaderFormat(offset, size, shift, (1 << (size * 8 - shift)) - 1, objects.alignment, smallest)

    @remembered
    def reference_format(self) -> ReferenceFormat:
        objects, collector = self._vm.objects, self._vm.collector
        base, shift = objects.narrow_references or (0, 0)
        return ReferenceFormat(objects.reference_size, base, shift, collector.colouring(), collector.forwarding())

    def class_key(self, java_class: JavaClass) -> int | None:
        narrow = self._vm.objects.narrow_classes
        base, shift = narrow or (0, 0)
        key, rest = divmod(java_class.address - base, 1 << shift)
        return key if not rest and 0 < key < (1 << 32 if narrow else 1 << 64) else None

    def size_rule(self, java_class: JavaClass) -> SizeRule:
        vm = self._vm
        layout = vm.classes.at(java_class.address)
        if (instance_size := layout.instance_size) is None:
            return SizeRule(layout.array_base, vm.objects.header_size, layout.element_size)
        if layout.internal_name == MIRROR:
            return SizeRule(0, vm.types.view("java_lang_Class")["_oop_size_offset"], WORD)
        if layout.internal_name == STACK_CHUNK:
            size = next((field for field in layout.declared_fields if field.name == "size"), None)
            if size is None:
                raise Damaged(f"the class {layout.name} has no field for the size of its stack", layout.address)
            return SizeRule(instance_size, size.offset, WORD, WORD // vm.objects.reference_size)
        return _fixed_size(instance_size)

    def reference_offsets(self, classes: Sequence[JavaClass]) -> ReferenceOffsets | None:
        if is_crowd(len(classes)):
            from ddrshell.backends.hotspot.classes.oop_maps import reference_offsets

            with suppress(*FAULTS):
                return reference_offsets(self._vm, classes)
        return None

    def extent_of(self, address: int) -> int:
        return self._vm.objects.size_of(address)
