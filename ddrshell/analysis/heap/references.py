"""One object's references with their names, for what the kernels leave out and for explaining an edge."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.description import HeapLayout, is_weak, reference_fields, signed
from ddrshell.analysis.heap.kernels.decoding import decode_words
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import VmReference
from ddrshell.model.signatures import is_reference
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problem
from ddrshell.plumbing.progress import progress

CLASS = "java.lang.Class"
LOADER = "java.lang.ClassLoader"


class StoredReferences(NamedTuple):
    """Some of an object's fields or elements. A target is 0 for null, and BROKEN if it cannot be decoded."""

    slots: Sequence[int]
    targets: Array
    names: Sequence[str] = ()  # of fields
    first_index: int = 0  # of elements
    weak: int = 0  # how many of the first ones are

    def label(self, position: int) -> str:
        return f".{self.names[position]}" if self.names else f"[{self.first_index + position}]"


class VmReferences(NamedTuple):
    """What an object keeps alive through no field of its own. Its problems matter only if it is alive."""

    references: Sequence[VmReference]
    problems: Sequence[Problem]


class References:
    def __init__(self, layout: HeapLayout) -> None:
        self._layout, self._vm = layout, layout.vm
        self._unstored: dict[int, VmReferences] = {}
        self._makes_loaders = cache(lambda parent: parent is not None and parent.extends(LOADER))

    def asks_vm(self, java_class: JavaClass) -> bool:
        """Return whether the class's objects keep others alive through no field of their own."""
        if java_class.name in (CLASS, LOADER) or self._makes_loaders(java_class.superclass):
            return True
        return self._vm.roots.holds_vm_references(java_class)

    def class_kept_by_instances(self, java_class: JavaClass) -> int:
        """Return the Class object, or 0 where an edge to it from every instance would tell nothing."""
        return 0 if not java_class.mirror or self._vm.roots.is_permanent(java_class) else java_class.mirror

    def stored(self, address: int) -> Iterator[StoredReferences]:
        objects, size = self._vm.objects, self._layout.tables.reference_size
        java_class = objects.class_of(address)
        if java_class.element_signature is None:
            fields = reference_fields(java_class)
            slots = [address + field.offset for field in fields]
            targets = self.decoded(b"".join(objects.memory.read(slot, size) for slot in slots))
            yield StoredReferences(slots, targets, [field.name for field in fields], weak=sum(map(is_weak, fields)))
        elif is_reference(java_class.element_signature):
            index = 0
            for start, count in objects.element_runs(address, 0, objects.length_of(address)):
                for first, stop in pieces(count):
                    elements = range(start + first * size, start + stop * size, size)
                    data = objects.memory.read(elements.start, len(elements) * size)
                    yield StoredReferences(elements, self.decoded(data), first_index=index + first)
                index += count

    def unstored_of_many(
        self, addresses: Sequence[int], classes: Sequence[JavaClass]
    ) -> tuple[Array, Array, dict[int, Sequence[Problem]]]:
        """Return the holder, as a position, and the target of each reference that is in no field; then any problems."""
        is_special = {each: self._vm.roots.holds_vm_references(each) for each in set(classes)}
        is_left, holders, targets = np.ones(len(addresses), np.bool_), list[Array](), list[Array]()
        for chosen, fast_path in (
            (np.flatnonzero([is_special[each] for each in classes]), self._vm.roots.vm_references_of_many),
            (np.flatnonzero([each.name == CLASS for each in classes]), self._vm.roots.of_many_classes),
        ):
            if held := fast_path([addresses[position] for position in chosen.tolist()]):
                is_left[chosen[held.is_done]] = False
                holders.append(chosen[held.holders])
                targets.append(held.objects)
        left, singly, lengths, problems = np.flatnonzero(is_left), list[int](), [], {}
        with progress("Reading classes", len(left)) as show:
            for done, position in enumerate(left.tolist()):
                references, troubles = self.unstored(addresses[position], classes[position])
                singly += [reference.object for reference in references]
                lengths.append(len(references))
                if troubles:
                    problems[position] = troubles
                show(done)
        holders.append(np.repeat(left, np.array(lengths, np.int64)))
        return np.concatenate(holders), np.concatenate([*targets, address_array(singly)]), problems

    def unstored(self, address: int, java_class: JavaClass | None = None) -> VmReferences:
        if address not in self._unstored:
            references: list[VmReference] = []
            with self._vm.problems.held_back() as problems, self._vm.problems.guard(f"the object at {address:#x}"):
                holder = JavaObject(self._vm.objects, address)
                holder.java_class = java_class or holder.java_class
                references.extend(self._of_model(holder))
                references.extend(self._vm.roots.vm_references(holder))
            self._unstored[address] = VmReferences([one for one in references if one.object], problems)
        return self._unstored[address]

    def labels(self, holder: int, target: int) -> Iterator[tuple[str, bool]]:
        """Yield each way that one object refers to another, and whether it is weak."""
        for part in self.stored(holder):
            for position in np.flatnonzero(part.targets == target).tolist():
                yield part.label(position), position < part.weak
        java_class = self._vm.objects.class_of(holder)
        if self.asks_vm(java_class):
            yield from ((label, False) for label, held in self.unstored(holder).references if held == target)
        if target == self.class_kept_by_instances(java_class):
            yield "its class", False

    def decoded(self, data: bytes) -> Array:
        tables = self._layout.tables
        words = np.frombuffer(data, self._vm.memory.order.dtype(f"u{tables.reference_size}")).astype(np.int64)
        decode_words(tables, words)
        return words

    def _of_model(self, holder: JavaObject) -> Iterator[VmReference]:
        yield from self._defined.get(holder.address, ())
        mirrored = holder.mirrored_class
        # A class archive also has Class objects for classes that were never loaded.
        if mirrored is None or mirrored.mirror != holder.address:
            return
        objects = self._vm.objects
        for field in mirrored.static_fields:
            if field.is_reference:
                with self._vm.problems.guard(f"{mirrored.name}.{field.name}"):
                    yield VmReference(f"static {field.name}", objects.reference_at(objects.static_slot(field)))
        if not self._vm.roots.is_permanent(mirrored):
            yield VmReference("its loader", mirrored.loader)
            for relative in (mirrored.superclass, mirrored.component, *mirrored.interfaces):
                if relative:
                    yield VmReference("its supertype or element type", relative.mirror)

    @cached_property
    def _defined(self) -> dict[int, list[VmReference]]:
        by_loader: dict[int, list[VmReference]] = {}
        with self._vm.problems.held_back():  # The roots report the same ones.
            for java_class in self._vm.classes.all():
                try:
                    if java_class.loader and self._vm.roots.kept_by_loader(java_class):
                        defined = VmReference("a class that it defined", java_class.mirror)
                        by_loader.setdefault(java_class.loader, []).append(defined)
                except Damaged:
                    continue
        return by_loader


def address_array(addresses: Sequence[int] | Array) -> Array:
    try:
        return np.array(addresses, np.int64)
    except OverflowError:
        return np.array([signed(address) for address in addresses], np.int64)
