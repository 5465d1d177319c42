"""The second pass, which checks each object against its class and its neighbour, and writes the index."""

import shutil
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, ELSEWHERE, MOVED, PAGE
from ddrshell.backends.hprof.index_files import IndexFiles, areas_of, fields_of, record_places
from ddrshell.backends.hprof.kernels import listing as k
from ddrshell.backends.hprof.kernels import records as r
from ddrshell.backends.hprof.reading.class_table import CODES, ImageClasses
from ddrshell.backends.hprof.reading.inference import Sample
from ddrshell.backends.hprof.reading.marking import Marking, fault_text
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.backends.hprof.sizes import Sizes
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.model.heap_shape import MAX_OBJECTS, SIZE_SHIFT
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.text import size_text

NOTED_AT_ONCE = 256
CUT_EVERY = 64 << 20  # bytes of the heap in one job of its walk
SPARE_SPACE = 128 << 20  # to leave free on the disk
INDEX_BYTES = 9  # for each object
SMALLEST_REGION = 1 << 20  # of G1
FAULTS = {k.NO_CLASS: "whose class is missing or does not match", k.OVERLAPPING: "that overlap others"}


class Listing:
    def __init__(self, outline: Outline, table: ImageClasses, marking: Marking, files: IndexFiles) -> None:
        self._outline, self._table, self._marking, self._files = outline, table, marking, files
        self._placement = marking.placement()
        self.extents, self._starts = self._placement.extents, self._placement.starts
        self._area_starts = [start for start, _, _ in self.extents]
        self.size = len(self._starts) << 9  # of the image
        self.moved: list[list[int]] = []
        self.fillers: list[int] = []
        self.totals = np.zeros((len(table.rows), 2), np.int64)
        self._ranks = scratch.zeros(len(self._starts) + 1, np.int64)
        if not self.extents:
            raise CannotOpen("it is an HPROF file in which no object has a usable id")

    def samples(self) -> Iterator[Sample]:
        """Yield a sample of the objects, with the room that each has."""
        for address, tag, class_id, count in self._marking.samples():
            row, following = self._table.row_of(tag, class_id), self._next_start(address + 8, address + 1024)
            if following and self._table.lineages[row] and row != self._table.class_row:
                yield Sample(row, count, following - address)

    def references(self, sizes: Sizes) -> list[int]:
        """Choose the size, base and shift of references in the image.

        They are narrow wherever that reaches every object, as then nothing takes more room than it did in the VM.
        """
        shift, low, high = sizes.alignment.bit_length() - 1, self.extents[0][0], self.extents[-1][1]
        reach = (ELSEWHERE - 1) << shift
        if high - low < reach:
            size, base = 4, low - (reach - (high - low)) // 2 - sizes.alignment
        elif sizes.layout.reference == 4:  # So the outermost ids are damaged.
            start, end, _ = max(self.extents, key=lambda extent: extent[1] - extent[0])
            size, base = 4, (start + end - reach) // 2
        else:
            size, base, shift = 8, 0, 0
        return [size, max(base, 0) & -sizes.alignment, shift]

    def write(self, reference: list[int], sizes: Sizes) -> None:
        table, files, numbers = self._table, self._files, self._marking.numbers
        steps, slices = table.steps(reference[0]), np.array(self._outline.slices, np.int64)
        tables = table.rows, table.slots, table.by_type, steps, table.class_row
        plan = r.ReadPlan(numbers, areas_of(self.extents), self._starts, self._ranks, *tables, *reference)
        noted = None
        while noted is None:  # A second round has nothing left to drop.
            columns = self._new_columns()
            noted = self._list(plan, slices, sizes, columns)
        if not len(numbers.ids):
            self._label_fillers(columns)
        self._count(columns)
        arrays = {"starts": self._starts, "ranks": self._ranks, "slices": slices, "steps": steps}
        arrays |= {"classes": table.rows, "slots": table.slots, "by_type": table.by_type}
        arrays |= {"ids": numbers.ids, "addresses": numbers.addresses}
        arrays |= {"visits": self._placement.visits, "first_visits": self._placement.first_visits}
        arrays["wide"] = noted[noted[:, k.KIND] == k.WIDE][:, [k.NODE, k.COUNT]]
        arrays["apart"] = self._apart(noted[noted[:, k.KIND] != k.WIDE])
        for name, array in arrays.items():
            files.write(name, array)

    def cuts(self) -> list[int]:
        """Return the addresses of objects at which the heap's walk can be divided among threads."""
        starts = (
            self._next_start(start, min(start + SMALLEST_REGION, end))
            for low, end, _ in self.extents[: len(self._area_starts)]
            for start in range(low + CUT_EVERY, end, CUT_EVERY)
        )
        return list(filter(None, starts))

    def _new_columns(self) -> k.Columns:
        np.bitwise_count(self._starts.view(np.uint64), out=self._ranks[1:])
        count, folder = int(np.cumsum(self._ranks, out=self._ranks)[-1]), self._files.folder
        if count > MAX_OBJECTS:
            raise CannotOpen(f"it has {count:,} objects; the limit is {MAX_OBJECTS:,}")
        needed = count * INDEX_BYTES + 2 * self._starts.nbytes + self._placement.visits.nbytes
        if (free := shutil.disk_usage(folder).free) < needed + SPARE_SPACE:  # A full disk would be a SIGBUS.
            raise CannotOpen(
                f"its index needs {size_text(needed)}, and {size_text(free)} is left in {folder.parent}; "
                "set DDRSHELL_CACHE to a folder with more"
            )
        return k.Columns(*(self._files.new(name, count) for name in k.Columns._fields))

    def _list(self, plan: r.ReadPlan, slices: Array, sizes: Sizes, columns: k.Columns) -> Array | None:
        """Fill the columns and return the kernel's notes; or drop the objects that are unsound, and return None."""
        places = [list(record_places(plan, row).values()) for row in range(len(plan.rows))]
        rules = fields_of(places, [0] * len(places)), self._table.sizes(sizes), sizes.alignment
        dropped = scratch.sparse_zeros(self._starts.shape, np.int64)

        def run(window: Array, base: int) -> tuple[Array, list[Array]]:
            notes = k.Notes(np.empty((NOTED_AT_ONCE, k.POSITION + 1), np.int64), dropped, np.zeros((2, 2), np.int64))
            position, parts = base, []
            while position < base + len(window):
                position, count = k.list_objects(window, base, position, plan, *rules, columns, notes)
                parts.append(notes.objects[:count].copy())
            return notes.faults, parts

        results = self._outline.windows.each("Listing objects", slices, run)
        faults = np.array([each for each, _ in results])
        for fault, words in FAULTS.items():
            if count := int(faults[:, fault, 0].sum()):
                self._outline.losses.append(fault_text(count, words, next(filter(None, faults[:, fault, 1].tolist()))))
        if faults.any():
            self._starts &= ~dropped
            return None
        return np.concatenate([part for _, parts in results for part in parts])

    def _count(self, columns: k.Columns) -> None:
        """Add up the objects of each class. Then number only the classes that have some."""

        def tally(piece: tuple[int, int], _: Array) -> Array:
            totals = np.zeros_like(self.totals)
            k.tally(columns.rows[slice(*piece)], columns.sizes[slice(*piece)], totals)
            return totals

        parts = pieces(len(columns.rows), 1 << 22)
        self.totals = sum(in_parallel("Counting objects", len(parts), tally, parts), self.totals)
        rows = np.cumsum(self.totals[:, 0] > 0, dtype=np.int32)
        in_parallel("Counting objects", len(parts), lambda at, _: k.renumber(columns.rows[slice(*at)], rows), parts)

    def _apart(self, noted: Array) -> Array:
        """Return where the arrays go that are copied in parts. One that overlaps the next object is moved."""
        rows, first = [], self.size
        for kind, address, _, row, count, position in noted.tolist():
            width, offset = int(self._table.rows[row, r.SIZE]), self._offset(address) + ARRAY_HEADER
            if kind == k.MOVED_ARRAY:
                offset, self.size = self.size, self.size + count * width
                self.moved.append([address, MOVED + offset - first, count])
            rows.append(
                (offset, position, count, width, 0 if self._table.rows[row, r.KIND] == f.OBJECT_ARRAY else width)
            )
        if self.size > first:
            self.extents.append([MOVED, MOVED + self.size - first, first])
            self.size += -self.size % PAGE
        return np.array(sorted(rows), np.int64)

    def _label_fillers(self, columns: k.Columns) -> None:
        """Give a class of their own to the int[] that fill a G1 region behind a humongous object.

        Such an object starts a region and takes at least half of one, and nothing else is ever put in the rest
        (gc/g1/g1CollectedHeap.cpp, JDK 9 to 28). Regions are whole MiB.
        """

        def end_of(address: int) -> int:
            node = self._node_at(address)
            return address if node is None else address + (columns.sizes.item(node) << SIZE_SHIFT)

        for start, end, _ in self.extents:
            for region in range(start, end, SMALLEST_REGION):
                tail = end_of(region)
                is_humongous = region + SMALLEST_REGION // 2 <= tail < end
                node = self._node_at(tail) if is_humongous and tail % SMALLEST_REGION else None
                is_filler = node is not None and columns.rows[node] == self._table.by_type[CODES["I"]]
                if is_filler and not end_of(tail) % SMALLEST_REGION:
                    columns.rows[node] = self._table.filler_row
                    self.fillers.append(self._offset(tail))

    def _node_at(self, address: int) -> int | None:
        word, bit = divmod(self._offset(address) >> 3, 64)
        bits = self._starts.item(word)
        return self._ranks.item(word) + (bits & ((1 << bit) - 1)).bit_count() if (bits >> bit) & 1 else None

    def _offset(self, key: int) -> int:
        start, _, offset = self.extents[bisect_right(self._area_starts, key) - 1]
        return offset + key - start

    def _next_start(self, address: int, stop: int) -> int | None:
        """Return the first object at or after the address, if one is before about `stop`."""
        first = self._offset(address) >> 3
        words = self._starts[first >> 6 : ((first + ((stop - address) >> 3)) >> 6) + 1]
        bits = int.from_bytes(words.tobytes(), "little") >> (first & 63)
        return address + 8 * ((bits & -bits).bit_length() - 1) if bits else None
