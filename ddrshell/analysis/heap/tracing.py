"""Adds to a census the objects that references lead to, in the parts of the heap that could not be walked."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ddrshell.analysis.heap.census import Census, no_counts
from ddrshell.analysis.heap.description import HeapLayout, signed
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.tracing import ASIDE, BATCH, DEPTH, SPARE, STRAYS, WANTED, trace
from ddrshell.analysis.heap.mapped_areas import range_rows
from ddrshell.analysis.heap.references import References, address_array
from ddrshell.analysis.heap.roots import CONSERVATIVE, RootTable
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import WORKERS
from ddrshell.model.classes import JavaClass
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.progress import progress

ASIDE_AT_ONCE = 1 << 15  # objects that a thread may leave to Python in one round
STEPS_AT_ONCE = 1 << 18  # objects that it scans in one round
TYPICAL_SIZE = 32  # of an object; only for the progress bar
NOTHING = np.zeros(0, np.int64)


def trace_heap(layout: HeapLayout, references: References, roots: RootTable, census: Census) -> None:
    """Add reachable objects to the census. A stray reference is left for the graph, which knows if it is alive."""
    if len(layout.tables.areas):
        with layout.vm.problems.held_back():
            _Tracer(layout, references, census).run(roots)
    else:
        census.strays = len(roots.targets)


class _Worker:
    def __init__(self) -> None:
        self.stack, self.state, self.counts = np.zeros(1 << 16, np.int64), np.zeros(4, np.int64), no_counts()
        self.batch, self.waiting = np.zeros((2, BATCH), np.int64)
        self.aside = np.zeros(ASIDE_AT_ONCE, np.int64)
        self.added = 0

    @property
    def depth(self) -> int:
        return int(self.state[DEPTH])

    def push(self, addresses: Array, is_claimed: bool) -> None:
        """Put addresses on the stack. Those that are not claimed must go last."""
        size = max(int(self.state[WANTED]), self.depth + len(addresses)) + SPARE
        if size > len(self.stack):
            kept, self.stack = self.stack[: self.depth], scratch.zeros(2 * size, np.int64)
            self.stack[: len(kept)] = kept
        self.stack[self.depth : self.depth + len(addresses)] = addresses
        self.added = 0 if is_claimed else len(addresses)
        self.state[DEPTH] += len(addresses) * is_claimed

    def give(self, count: int) -> Array:
        self.state[DEPTH] -= count
        return self.stack[self.depth : self.depth + count]


class _Tracer:
    """Traces in rounds. Between two, Python handles what the kernels set aside, and shares the work out anew."""

    def __init__(self, layout: HeapLayout, references: References, census: Census) -> None:
        self.layout, self.references, self.census = layout, references, census
        layout.tables.rules[: len(layout.classes) + 1, c.DESCRIBED] = 0  # Ctrl-C may have left one half done.
        self.unwalked = range_rows(census.unwalked)
        self.walked = NOTHING if census.unwalked is layout.in_use else census.starts
        self.seen = scratch.zeros(layout.bitmap_words, np.int64)
        self.workers = [_Worker() for _ in range(WORKERS)]
        self.round_is_over = np.zeros(1, np.int64)
        self.added: list[Array] = []
        self.holders: dict[int, JavaClass] = {}  # objects for which the VM has more references
        self.no_objects: list[int] = []

    def run(self, roots: RootTable) -> None:
        is_sure = (roots.flags & CONSERVATIVE) == 0
        possible = np.unique(roots.targets[~is_sure])
        self.added = [roots.targets[is_sure], possible[[*map(self._is_object, possible.tolist())]]]
        estimate, done = sum(space.used or 0 for space in self.layout.shape.spaces()) // TYPICAL_SIZE, 0
        with ThreadPoolExecutor(WORKERS) as pool, progress("Following references", estimate) as show:
            while self._has_work():
                self._share()
                self.round_is_over[0] = 0
                list(pool.map(self._round, [worker for worker in self.workers if worker.depth or worker.added]))
                self._handle_set_aside()
                show(done := done + STEPS_AT_ONCE * sum(worker.depth > 0 for worker in self.workers))
        census, rows = self.census, len(self.layout.classes) + 1
        for bit in (bit for bit in map(self.layout.bit_of, self.no_objects) if bit is not None):
            self.seen[bit >> 6] &= signed(~(1 << (bit & 63)))
        census.starts |= self.seen
        for worker in self.workers:
            census.counts[:rows] += worker.counts[:rows]
            census.strays += int(worker.state[STRAYS])

    def _round(self, worker: _Worker) -> None:
        shared = self.round_is_over, self.unwalked, self.walked, self.seen
        own = worker.counts, worker.stack, worker.batch, worker.waiting, worker.aside, worker.state
        trace(self.layout.tables, worker.added, STEPS_AT_ONCE, *shared, *own)

    def _share(self) -> None:
        for worker in self.workers:
            fullest = max(self.workers, key=lambda other: other.depth)
            # Even two are shared, as they may be the two ends of a long list.
            if worker.depth < min((fullest.depth + 2) // 4, STEPS_AT_ONCE):
                worker.push(fullest.give(min(fullest.depth // 2, STEPS_AT_ONCE)), is_claimed=True)
        parts = np.array_split(np.concatenate([NOTHING, *self.added]), WORKERS)
        self.added.clear()
        for worker, part in zip(self.workers, parts, strict=True):
            worker.push(part, is_claimed=False)

    def _handle_set_aside(self) -> None:
        described_now: set[int] = set()
        for worker in self.workers:
            aside, again, worker.state[ASIDE] = worker.aside[: worker.state[ASIDE]].tolist(), [], 0
            for address in aside:
                try:
                    row = self.layout.learn(abs(address))
                    if address > 0 and self._describe(row, described_now):
                        again.append(address)
                    elif address < 0 or self._add_irregular(address, row):
                        self.holders[abs(address)] = self.layout.classes[row]
                except Damaged:
                    self.census.strays += 1
                    self.no_objects.append(abs(address))
            worker.push(np.array(again, np.int64), is_claimed=True)
        # Many are read faster at once, so they are left until there is nothing else to do.
        if self.holders and not self._has_work():
            _, targets, problems = self.references.unstored_of_many(list(self.holders), list(self.holders.values()))
            self.census.strays += len(problems)
            self.added.append(targets)
            self.holders.clear()

    def _has_work(self) -> bool:
        return bool(self.added) or any(worker.depth for worker in self.workers)

    def _describe(self, row: int, described_now: set[int]) -> bool:
        """Describe a class if need be. Return whether the kernel set its object aside only for the lack of that."""
        layout = self.layout
        if not layout.tables.rules[row, c.DESCRIBED]:
            # First, as an object whose class cannot be described would come back for ever.
            layout.describe(row, self.references.asks_vm(layout.classes[row]))
            described_now.add(row)
            if mirror := self.references.class_kept_by_instances(layout.classes[row]):
                self.added.append(address_array([mirror]))
        return row in described_now

    def _add_irregular(self, address: int, row: int) -> bool:
        """Count and scan an object that the kernel cannot. Return whether the VM has more references for it."""
        self.census.add(self.layout, address, row, self.layout.irregular_size(address))
        self.added.extend(part.targets[part.targets != 0] for part in self.references.stored(address))
        return bool(self.layout.tables.rules[row, c.ASK_VM])

    def _is_object(self, address: int) -> bool:
        try:
            return self.layout.vm.objects.size_of(address) > 0
        except Damaged:
            return False
