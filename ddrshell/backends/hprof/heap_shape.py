"""The image of an HPROF file, described for the kernels."""

from collections.abc import Sequence
from itertools import pairwise

from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, CLASS_WORD, MARKS
from ddrshell.backends.hprof.file import HprofFile
from ddrshell.backends.hprof.objects import HprofObjects
from ddrshell.backends.hprof.sanitised import DROPPED, SanitisedObjects
from ddrshell.javalib.statics import OWN_LIMIT, maximum_heap
from ddrshell.javalib.strings import string_hash
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import (
    HeaderFormat,
    HeapShape,
    MarkMap,
    ObjectList,
    ReferenceFormat,
    SizeRule,
    Space,
    Span,
)
from ddrshell.model.objects import JavaObject, JavaValue, Slot
from ddrshell.plumbing.problems import Problems, remembered


class HprofHeapShape(HeapShape):
    omits_objects = True  # those of a class archive whose classes were never loaded

    def __init__(self, file: HprofFile, objects: HprofObjects, problems: Problems) -> None:
        self._file, self._objects, self.problems = file, objects, problems

    def spaces(self) -> Sequence[Space]:
        return [Space("ids", start, end, None) for start, end, _ in self._objects.extents]

    @remembered
    def capacity(self) -> int | None:
        with self.problems.guard("the heap's maximum size"):
            if isinstance(self._objects, SanitisedObjects):
                return None if self._objects.erased.numbers else maximum_heap(self._objects, _key_by_hash)
            return maximum_heap(self._objects)
        return None

    def unwalkable(self) -> None:
        return None

    def object_list(self) -> ObjectList | None:
        from ddrshell.backends.hprof.object_list import HprofObjectList

        return HprofObjectList(self._file, self._objects.classes.by_row) if self._is_listed else None

    def totals(self) -> Sequence[tuple[JavaClass, int, int]] | None:
        if not self._is_listed:
            return None
        self._report_losses()
        catalogue = self._file.catalogue
        return [
            row
            for row in zip(self._objects.classes.by_row, catalogue.instances, catalogue.sizes, strict=True)
            if row[1]
        ]

    @property
    def _is_listed(self) -> bool:
        """Return whether the records tell just what the image would. If not, that is filled and walked."""
        return not (self._file.is_altered or self._file.catalogue.moved or self._file.catalogue.has_repeated_ids)

    def _report_losses(self) -> None:
        for loss in self._file.catalogue.losses:
            self.problems.report(loss)
        for array in filter(self._objects.is_object, self._file.catalogue.cut_arrays):
            self._objects.report_cut(array)
        if isinstance(self._objects, SanitisedObjects) and self._objects.erased.drops_arrays:
            self.problems.report(DROPPED)

    def spans(self) -> Sequence[Span]:
        self._report_losses()
        spans = []
        for start, end, offset in self._objects.extents:
            marks = MarkMap(MARKS + (offset >> 6), start, 3)
            edges = [start, *(cut for cut in self._file.catalogue.cuts if start < cut < end), end]
            spans += [Span(low, high, marks=marks) for low, high in pairwise(edges)]
        return spans

    def header_format(self) -> HeaderFormat:
        alignment = self._file.sizes.alignment
        return HeaderFormat(0, CLASS_WORD, 0, 0xFFFF_FFFF, alignment, alignment)

    def reference_format(self) -> ReferenceFormat:
        return ReferenceFormat(self._objects.reference_size, self._objects.base, self._objects.shift)

    def size_rule(self, java_class: JavaClass) -> SizeRule:
        sizes, element = self._file.sizes, java_class.element_signature
        if element is None:
            stored = self._objects.classes.at(java_class.address).stored_size
            return SizeRule(stored, counted_base=java_class.instance_size or 0)
        scale, counted = self._objects.slot_size(Slot(0, element)), sizes.of_element(element)
        return SizeRule(ARRAY_HEADER, CLASS_WORD, scale, counted_base=sizes.layout.array_header, counted_scale=counted)

    def extent_of(self, address: int) -> int:
        return self._file.sizes.alignment  # The marks say where the next one is.

    def size_basis(self) -> str:
        header, reference, array_header = self._file.sizes.layout
        basis = (
            f"Sizes assume {header}-byte headers, {reference}-byte references and {array_header}-byte array headers "
            f"({self.origin_of_layout()})."
        )
        if flattened := self._file.catalogue.flattened:
            basis += (
                f" {flattened:,} of the objects are values that the JVM had flattened into fields and arrays; the file "
                "has each as an object of its own, so their sizes and their holders' are not the JVM's."
            )
        return basis

    def garbage_caveat(self) -> str | None:
        if self._file.catalogue.writer == "agent":
            return "The hprof agent writes only what it could reach, so there is little garbage."
        return "int[] includes the collector's filler arrays, except those behind humongous objects."

    def origin_of_layout(self) -> str:
        if self._file.given_layout:
            return "from --object-layout"
        return f"{self._file.catalogue.layout_origin}; --object-layout overrides"


def _key_by_hash(value: JavaValue) -> str:
    """Return the name of the limit's property for a String with its hash, which outlasts an erased text; else ""."""
    code = value.integer("hash") if isinstance(value, JavaObject) and value.has_field("hash") else 0
    return OWN_LIMIT if code & 0xFFFF_FFFF == string_hash(OWN_LIMIT) else ""
