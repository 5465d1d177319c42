"""Decides which classes and objects the file has, so that no reference in it leads to anything else."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.hprof.format import BLOCK, SIGNATURES, value_size
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.encoding import KERNEL, NOBODY, PYTHON
from ddrshell.analysis.heap.references import CLASS
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.classes import JavaClass, JavaField
from ddrshell.model.objects import Slot
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

LARGE = BLOCK // 4  # The record of a smaller object fits a block.
MAX_MEMBERS = 0xFFFF - 64  # A count has 16 bits, and some fields are added.


class InstanceFormat(NamedTuple):
    """The values of an instance, in the file's order. None is the added field for the VM's references."""

    declared: Sequence[JavaField | None]
    fields: Sequence[JavaField | None]
    length: int


class DumpedObjects:
    def __init__(self, heap: HeapStages, live: bool) -> None:
        self.vm, self.index, self.references = heap.vm, heap.index(), heap.references()
        self.doubtful = False  # Something is broken, which matters only if its holder is alive.
        index, reach = self.index, heap.reach() if live else None
        self.writers = scratch.zeros(index.count, np.uint8)
        for piece in pieces(index.count):
            self.writers[slice(*piece)] = reach.live(slice(*piece)) if reach else KERNEL
        self.counts = index.counts(self.writers.view(np.bool_))  # objects and bytes by row
        self.formats: dict[JavaClass, InstanceFormat] = {}  # superclasses first
        self._choose_classes()
        by_row = index.layout.by_class(self._writer_of, np.uint8)
        self.classless = int(self.counts[1:, 0][by_row[1:] == NOBODY].sum())
        self.counts[by_row == NOBODY] = 0
        for piece in pieces(index.count):
            self.writers[slice(*piece)] *= by_row.take(index.rows[slice(*piece)], mode="clip")
        large = index.select(lambda part: index.sizes[part] >= (LARGE >> c.SIZE_SHIFT))
        self._take_over(sorted({*large.tolist(), *index.irregular}))
        self.mirrors = {java_class.mirror for java_class in self.formats}
        self.writers[index.nodes_at(list(self.mirrors))] = PYTHON

    def ids(self, targets: Sequence[int] | Array, strong: bool = True) -> Array:
        """Return each target's id, or 0 if the file does not have it."""
        nodes = self.index.nodes_at(targets)
        is_object, ids = nodes >= 0, np.zeros(len(nodes), np.int64)
        if strong and np.count_nonzero(is_object) < np.count_nonzero(targets):
            self.doubtful = True
        known = nodes[is_object]
        ids[is_object] = np.where(self.writers[known] == NOBODY, 0, self.index.addresses[known])
        return ids

    def target(self, slot: Slot) -> int:
        try:
            return self.vm.objects.reference_at(slot)
        except Damaged:
            return c.BROKEN

    def runs(self, address: int) -> list[tuple[int, int]]:
        """Return an array's pieces, each as an address and a count."""
        length = self.vm.objects.length_of(address)
        return list(self.vm.objects.element_runs(address, 0, length)) if length else []

    def _choose_classes(self) -> None:
        vm, objects = self.vm, self.vm.objects
        for java_class in dict.fromkeys([*vm.classes.all(), *self.index.layout.classes.values()]):
            with vm.problems.guard(f"the class {java_class.name}"):
                if java_class.name in SIGNATURES and java_class.superclass is None:
                    continue  # Readers expect int.class and its like as plain instances.
                for owner in reversed(java_class.lineage):
                    if owner not in self.formats:
                        mirror = owner.mirror
                        if not self.ids([mirror], strong=False)[0] or objects.mirrored_class(mirror) is not owner:
                            break
                        self.formats[owner] = self._format(owner)

    def _format(self, java_class: JavaClass) -> InstanceFormat:
        bounded(len(java_class.declared_fields), MAX_MEMBERS, "the number of fields", java_class.address)
        inherited = self.formats[java_class.superclass].fields if java_class.superclass else []
        own = [field for field in java_class.declared_fields if not field.is_static]
        # What the VM adds for its own bookkeeping means nothing to a reader, but its references keep objects alive.
        declared: list[JavaField | None] = [field for field in own if field.is_reference or not field.hidden]
        for field in filter(None, declared):
            room = (java_class.instance_size or 0) - self.vm.objects.slot_size(Slot(0, field.signature))
            bounded(field.offset, room, f"the offset of {field.name} in the class", java_class.address)
        if java_class.name != CLASS and None not in inherited and self.references.asks_vm(java_class):
            declared.append(None)
        fields = [*declared, *inherited]
        return InstanceFormat(declared, fields, sum(value_size(field.signature if field else "L") for field in fields))

    def _writer_of(self, java_class: JavaClass) -> int:
        if (form := self.formats.get(java_class)) is None:
            return NOBODY
        return PYTHON if None in form.fields or form.length > LARGE else KERNEL

    def _take_over(self, nodes: Sequence[int]) -> None:
        """Leave these nodes to Python, or leave them out if the dump lacks some of their bytes."""
        for node in nodes:
            if self.writers[node] != NOBODY:
                self.writers[node] = NOBODY
                with self.vm.problems.guard(f"the object at {self.index.address(node):#x} was left out"):
                    self._require_bytes(self.index.address(node))
                    self.writers[node] = PYTHON
                if self.writers[node] == NOBODY:
                    self.counts[self.index.rows[node]] -= 1, self.index.size(node)

    def _require_bytes(self, address: int) -> None:
        java_class = self.vm.objects.class_of(address)
        if java_class.element_signature is None:
            runs, size = [(address, 1)], java_class.instance_size or 0
        else:
            runs, size = self.runs(address), self.vm.objects.slot_size(Slot(0, java_class.element_signature))
        for start, count in runs:
            list(self.vm.memory.pieces(start, count * size))
