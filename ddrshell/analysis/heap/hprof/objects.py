"""Instances and arrays. The kernel writes nearly all of them, and Python those that are huge or irregular."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from ddrshell.analysis.heap.description import is_weak
from ddrshell.analysis.heap.hprof import format as f
from ddrshell.analysis.heap.hprof.classes import HeldByVm
from ddrshell.analysis.heap.hprof.contents import DumpedObjects
from ddrshell.analysis.heap.hprof.sink import Block, Job, ready
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels import encoding as e
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import Slot
from ddrshell.model.signatures import is_reference

WORDS_IN_JOB = 1 << 12  # of the bitmap of objects: 2 MiB of the heap
HEADER = len(f.record_header(f.SEGMENT, 0))


class ObjectRecords:
    def __init__(self, contents: DumpedObjects, held: HeldByVm) -> None:
        self._contents, self._held, self._index = contents, held, contents.index
        self._layout, self._vm = contents.index.layout, contents.vm
        self._vm.memory.prepare_all()
        self._plans, self._fields = self._plan()
        self._instances: list[bytes] = []
        self._arrays: list[tuple[int, JavaClass]] = []
        for node in self._index.select(lambda part: contents.writers[part] == e.PYTHON).tolist():
            address, java_class = self._index.address(node), self._layout.classes[self._index.rows[node]]
            if java_class.is_array:
                self._arrays.append((address, java_class))
            elif address not in contents.mirrors:
                with self._vm.problems.guard(f"the object at {address:#x} was left out"):
                    self._instances.append(self._instance(address, java_class))

    def estimate(self) -> int:
        """Return the bytes of the records, with the padding of arrays taken for elements."""
        total = 0
        for row, java_class in self._layout.classes.items():
            (count, size), length = self._contents.counts[row].tolist(), int(self._plans[row, e.LENGTH])
            if count and java_class.element_signature:
                offset, step = self._layout.tables.rules[row, [c.BASE, c.SCALE]].tolist()
                total += count * len(f.array_header(0, 0, java_class.element_signature, 0))
                total += max(size - count * offset, 0) // max(step, 1) * length
            else:
                total += count * (len(f.instance(0, 0, b"")) + length)
        return total

    def jobs(self) -> Iterator[Job]:
        yield from map(ready, f.segments(self._instances))
        edges = np.unique(np.append(self._index.ranks[::WORDS_IN_JOB], self._index.count)).tolist()
        yield from (partial(self._encoded_blocks, first, stop) for first, stop in pairwise(edges))
        for address, java_class in self._arrays:
            yield from self._array(address, java_class)

    def _plan(self) -> tuple[Array, Array]:
        plans = np.zeros((len(self._layout.classes) + 1, e.REACH + 1), np.int64)
        fields: list[int] = []
        for row, java_class in self._layout.classes.items():
            form, signature = self._contents.formats.get(java_class), java_class.element_signature
            if form is None:
                continue
            if signature is None:
                own = [self._field(one.offset, one.signature, is_weak(one)) for one in form.fields if one]
                reach = max((offset + size for offset, size, _ in own), default=0)
                plans[row] = e.INSTANCE, java_class.mirror, len(fields), len(own), form.length, reach
            else:
                base, count_offset = self._layout.tables.rules[row, [c.BASE, c.COUNT_OFFSET]].tolist()
                own = [self._field(base, signature)]
                kind = e.OBJECT_ARRAY, java_class.mirror
                if not is_reference(signature):
                    kind = e.PRIMITIVE_ARRAY, f.type_code(signature)
                plans[row] = *kind, len(fields), 1, f.value_size(signature), count_offset + 4
            fields += [(offset << e.OFFSET_SHIFT) | (size << e.SIZE_SHIFT) | code for offset, size, code in own]
        return plans, np.array(fields, np.int64)

    def _field(self, offset: int, signature: str, weak: bool = False) -> tuple[int, int, int]:
        if_reference = e.WEAK if weak else e.STRONG
        size = self._vm.objects.slot_size(Slot(0, signature))
        return offset, size, if_reference if is_reference(signature) else e.PRIMITIVE

    def _encoded_blocks(self, first: int, stop: int) -> Iterator[Block]:
        index, tables = self._index, self._layout.tables
        arrays = index.starts, index.ranks, index.addresses, index.rows, self._contents.writers
        while first < stop:
            out = np.empty(f.BLOCK, np.uint8)
            first, size, broken = e.encode(tables, first, stop, *arrays, self._plans, self._fields, out[HEADER:])
            if broken:
                self._contents.doubtful = True
            if size:
                out.data[:HEADER] = f.record_header(f.SEGMENT, size)
                yield out.data[: HEADER + size]
            elif first < stop:
                address, first = index.address(first), first + 1
                self._vm.problems.report(f"the object at {address:#x} was left out: its fields lie outside it", address)

    def _instance(self, address: int, java_class: JavaClass) -> bytes:
        contents, values = self._contents, []
        fields = contents.formats[java_class].fields
        slots = [Slot(address + field.offset, field.signature) for field in fields if field and field.is_reference]
        ids = iter(contents.ids([contents.target(slot) for slot in slots]).tolist())
        for field in fields:
            if field is None or field.is_reference:
                values.append((next(ids) if field else self._held.array_for(address)).to_bytes(f.ID_SIZE, "big"))
            else:
                size = f.value_size(field.signature)
                values.append(self._vm.memory.integer(address + field.offset, size).to_bytes(size, "big"))
        return f.instance(address, java_class.mirror, b"".join(values))

    def _array(self, address: int, java_class: JavaClass) -> Iterator[Job]:
        """Yield the jobs that write a large array as a segment of its own, a block at a time."""
        signature, runs = java_class.element_signature or "", self._contents.runs(address)
        stored, size = self._vm.objects.slot_size(Slot(0, signature)), f.value_size(signature)
        length = sum(count for _, count in runs)
        left = min(length, (f.MAX_RECORD - len(f.array_header(0, 0, signature, 0))) // size)
        if left < length:
            what = f"the {java_class.name} at {address:#x} has {length:,} elements"
            self._vm.problems.report(f"{what}, and was cut to the {left:,} that an HPROF record can hold", address)
        header = f.array_header(address, left, signature, java_class.mirror)
        yield ready(f.record_header(f.SEGMENT, len(header) + left * size) + header)
        for start, count in runs:
            for first, stop in pieces(min(count, left), f.BLOCK // size):
                data = self._vm.memory.read(start + first * stored, (stop - first) * stored)
                yield partial(self._elements, data, signature)
            left -= min(count, left)

    def _elements(self, data: bytes, signature: str) -> Iterator[Block]:
        if is_reference(signature):
            values = self._contents.ids(self._contents.references.decoded(data))
        else:
            values = np.frombuffer(data, self._vm.memory.order.dtype(f"u{f.value_size(signature)}"))
        yield values.astype(values.dtype.newbyteorder(">")).view(np.uint8).data
