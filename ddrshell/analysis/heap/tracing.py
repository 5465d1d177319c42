"""Adds to a census the objects that references lead to, in the parts of the heap that could not be walked."""

from collections.abc import Sequence

import numpy as np

from ddrshell.analysis.heap import scratch
from ddrshell.analysis.heap.census import Census
from ddrshell.analysis.heap.description import HeapLayout
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.tracing import ASIDE, DEPTH, STRAYS, WANTED, trace
from ddrshell.analysis.heap.mapped_areas import range_rows
from ddrshell.analysis.heap.references import References, address_array
from ddrshell.compiled.arrays import STOP, Array
from ddrshell.compiled.workers import watched
from ddrshell.errors import Damaged
from ddrshell.model.roots import RootGroup

BATCH = 4096
TYPICAL_SIZE = 32  # of an object; only for the progress bar


def trace_heap(layout: HeapLayout, references: References, roots: Sequence[RootGroup], census: Census) -> None:
    """It reports nothing: a stray reference matters only if its holder is alive, which the graph tells."""
    tracer = _Tracer(layout, references, census)
    estimate = sum(space.used or 0 for space in layout.shape.spaces()) // TYPICAL_SIZE
    with layout.vm.problems.held_back():
        watched("Following references", estimate, lambda control: tracer.run(roots, control))


class _Tracer:
    def __init__(self, layout: HeapLayout, references: References, census: Census) -> None:
        self.layout, self.references, self.census = layout, references, census
        self.unwalked = range_rows(census.unwalked)
        self.seen = scratch.zeros(layout.bitmap_words, np.int64)
        self.stack, self.aside = np.zeros(1 << 16, np.int64), np.zeros(BATCH, np.int64)
        self.state = np.zeros(4, np.int64)
        self.added: list[Array] = []

    def run(self, roots: Sequence[RootGroup], control: Array) -> None:
        layout, census, state = self.layout, self.census, self.state
        for group in roots:
            targets = address_array(group.objects)
            self.added.append(targets if group.exact else targets[[*map(self._is_object, group.objects)]])
        while (self.added or state[DEPTH]) and not control[STOP]:
            added = np.concatenate([np.zeros(0, np.int64), *self.added])
            self.added.clear()
            self._reserve(max(state[WANTED], state[DEPTH]) + len(added) + BATCH)
            arrays = census.starts, self.seen, census.counts, self.stack, self.aside
            trace(layout.tables, added, self.unwalked, *arrays, state, control)
            described_now: set[int] = set()
            for address in self.aside[: state[ASIDE]].tolist():
                try:
                    self._attend(address, described_now)
                except Damaged:
                    state[STRAYS] += 1
            state[ASIDE] = 0
        census.strays = int(state[STRAYS])

    def _is_object(self, address: int) -> bool:
        try:
            return self.layout.vm.objects.size_of(address) > 0
        except Damaged:
            return False

    def _reserve(self, size: int) -> None:
        if size > len(self.stack):
            kept, self.stack = self.stack[: self.state[DEPTH]], scratch.zeros(2 * int(size), np.int64)
            self.stack[: len(kept)] = kept

    def _attend(self, address: int, described_now: set[int]) -> None:
        if address < 0:
            self._add_unstored(-address)
            return
        layout = self.layout
        row = layout.learn(address)
        java_class, rule = layout.classes[row], layout.tables.rules[row]
        is_new = not rule[c.DESCRIBED]
        if is_new or row in described_now:
            if is_new:  # First, as an object whose class cannot be described would come back for ever.
                layout.describe(row, self.references.asks_vm(java_class))
            described_now.add(row)
            self._reserve(self.state[DEPTH] + 1)
            self.stack[self.state[DEPTH]] = address
            self.state[DEPTH] += 1
            if is_new:
                self.added.append(address_array([*filter(None, [self.references.class_kept_by_instances(java_class)])]))
            return
        self.census.add(layout, address, row, layout.irregular_size(address))
        if rule[c.ASK_VM]:
            self._add_unstored(address)
        self.added.extend(part.targets[part.targets != 0] for part in self.references.stored(address))

    def _add_unstored(self, address: int) -> None:
        references, problems = self.references.unstored(address)
        self.state[STRAYS] += len(problems)
        self.added.append(address_array([reference.object for reference in references]))
