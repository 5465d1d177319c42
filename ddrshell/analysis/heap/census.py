"""Walks the heap's spans: which objects there are, and how many of each class."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ddrshell.analysis.heap.description import HeapLayout, signed
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.walking import resynchronise, walk
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.compiled.workers import WORKERS, in_parallel
from ddrshell.model.heap_shape import Span
from ddrshell.plumbing.errors import Damaged

SLICE = 32 << 20  # walked between two looks at Ctrl-C
MAX_SKIPS = 1000  # in one span, after which its rest is skipped
LEARNING_DISTANCE = 4096  # bytes after damage in which any word is tried as a header
MAX_TRIED_KEYS = 1 << 18


@dataclass
class Census:
    starts: Array  # a bit for each object
    counts: Array  # by row: objects and bytes
    unwalked: list[range] = field(default_factory=list)
    strays: int = 0  # references that a trace met and that lead to no object

    def add(self, layout: HeapLayout, address: int, row: int, size: int) -> None:
        """Count an object that the kernels left to Python."""
        bit = layout.bit_of(address)
        if bit is None or address % layout.tables.alignment:
            raise Damaged(f"no object can start at {address:#x}", address)
        if not (self.starts[bit >> 6] >> (bit & 63)) & 1:
            self.starts[bit >> 6] |= signed(1 << (bit & 63))
            self.counts[row] += 1, size


def no_counts() -> Array:
    return scratch.sparse_zeros((c.MAX_CLASSES, 2), np.int64)


def empty_census(layout: HeapLayout) -> Census:
    return Census(scratch.zeros(layout.bitmap_words, np.int64), no_counts())


def walk_heap(layout: HeapLayout) -> Census:
    walker = _Walker(layout)
    spans = [span for span in layout.shape.spans() if 0 <= span.start < span.end < 1 << 62]
    queue = iter(sorted(spans, key=lambda span: span.start - span.end))
    total = sum(span.end - span.start for span in spans)
    results = in_parallel("Walking the heap", total, walker.work, [queue] * WORKERS)
    census, rows = walker.census, len(layout.classes) + 1
    for counts in results:
        census.counts[:rows] += counts[:rows]
    for address, row, size in walker.irregular:
        with layout.vm.problems.guard("the heap walk"):
            census.add(layout, address, row, size)
    for start, end, reason in sorted(walker.skips):
        census.unwalked.append(range(start, end))
        layout.vm.problems.report(f"{end - start:,} bytes of the heap at {start:#x} were skipped: {reason}", start)
    return census


class _Walker:
    def __init__(self, layout: HeapLayout) -> None:
        self.layout, self.census = layout, empty_census(layout)
        self.irregular: list[tuple[int, int, int]] = []
        self.skips: list[tuple[int, int, str]] = []
        self._tried_keys: set[int] = set()  # A damaged class stops the walk at each of its objects.

    def work(self, queue: Iterator[Span], control: Array) -> Array:
        counts = no_counts()
        for span in queue:
            if not control[STOP]:
                self._walk(span, counts, control)
        return counts

    def _walk(self, span: Span, counts: Array, control: Array) -> None:
        free = np.array([[signed(value) for value in rule] for rule in span.free], np.int64).reshape(-1, 7)
        try:
            marks = self._marks(span)
        except Damaged as damage:
            self.skips.append((span.start, span.end, f"its mark map: {damage}"))
            return
        position, skips = span.start, 0
        while position < span.end and not control[STOP]:
            before, stop, known = position, min(position + SLICE, span.end), len(self.layout.classes)
            bounds = position, stop, span.end, span.min_extent
            position, stuck = walk(self.layout.tables, *bounds, free, *marks, counts, self.census.starts)
            try:
                position = self._step(span, position, known) if stuck else position
            except Damaged as damage:
                skips += 1
                resumed = span.end if skips > MAX_SKIPS else self._resynchronise(span, position, free, control)
                self.skips.append((position, resumed, str(damage)))
                position = resumed
            control[DONE] += position - before

    def _marks(self, span: Span) -> tuple[Array, int, int]:
        if span.marks is None:
            return np.zeros(0, np.int64), 0, 0
        address, origin, shift = span.marks
        if origin > span.start:
            raise Damaged(f"it starts at {origin:#x}, after the objects that it should mark", address)
        words = span.marks.words_for(span.start, span.end)
        with self.layout.lock:
            data = self.layout.vm.memory.read(address + words.start * 8, len(words) * 8)
        bits = np.frombuffer(data, self.layout.vm.memory.order.dtype("i8")).astype(np.int64)
        return bits, origin + (words.start << 6 << shift), shift

    def _step(self, span: Span, address: int, known: int) -> int:
        """Return where to go on from an object that the kernel could not pass, when it knew `known` classes."""
        layout = self.layout
        with layout.lock:
            row = layout.learn(address)
            if row > known:
                return address
            size, extent = layout.irregular_size(address), layout.shape.extent_of(address)
        if not 0 < extent <= span.end - address:
            what = f"the {layout.classes[row].name} there has {extent:,} bytes"
            raise Damaged(f"{what}, and its part of the heap ends at {span.end:#x}", address)
        self.irregular.append((address, row, size))
        return address + max(extent, span.min_extent)

    def _resynchronise(self, span: Span, damaged: int, free: Array, control: Array) -> int:
        """Return where objects begin again after damage."""
        t = self.layout.tables
        position = (damaged + t.alignment) & -t.alignment
        for start, end in t.areas[t.areas[:, c.END] > position][:, : c.END + 1].tolist():
            position = max(position, start)
            if span.marks and position < span.end:
                return position
            self._learn_classes(position, min(position + LEARNING_DISTANCE, end, span.end))
            while position < min(end, span.end) and not control[STOP]:
                stop = min(position + SLICE, end, span.end)
                position = resynchronise(t, position, stop, span.end, span.min_extent, free)
                if position < stop:
                    return position
            if position >= span.end:
                break
        return span.end

    def _learn_classes(self, start: int, end: int) -> None:
        """Learn any class that a word here may name. The kernel knows only those met so far."""
        with self.layout.lock, self.layout.vm.problems.held_back():
            if len(self._tried_keys) > MAX_TRIED_KEYS:
                self._tried_keys.clear()
            for address in range(start, end, self.layout.tables.alignment):
                with suppress(Damaged):
                    if (key := self.layout.key_at(address)) not in self._tried_keys:
                        self._tried_keys.add(key)
                        self.layout.learn(address)
