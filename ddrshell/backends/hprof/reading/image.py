"""The second and third passes, which write the image."""

import mmap
import shutil
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np

from ddrshell.backends.hprof.catalogue import ELSEWHERE, MARKS, MOVED, STATICS
from ddrshell.backends.hprof.reading import format as f
from ddrshell.backends.hprof.reading import kernels as k
from ddrshell.backends.hprof.reading.class_table import CODES, ImageClasses
from ddrshell.backends.hprof.reading.inference import Sample
from ddrshell.backends.hprof.reading.numbering import Numbering
from ddrshell.backends.hprof.reading.outline import Outline
from ddrshell.backends.hprof.sizes import Sizes, element_letter
from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.compiled.workers import in_parallel
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.text import counted, size_text

SAMPLES = 2048  # objects from which the layout is inferred; a power of 2
OVERLAPPING_AT_ONCE = 1024
CUT_EVERY = 64 << 20  # bytes of the heap in one job of its walk
SPARE_SPACE = 128 << 20  # to leave free on the disk
PAGE_WORDS = 8  # of the bitmap, for one page of the image
SMALLEST_REGION = 1 << 20  # of G1
FAULTS = {
    k.NO_CLASS: "whose class is missing or does not match",
    k.NO_ADDRESS: "whose id is no address",
    k.REPEATED: "with the id of another, so that both may be wrong",
}


class Image:
    def __init__(self, outline: Outline, table: ImageClasses, numbering: Numbering) -> None:
        self._outline, self._table, self._numbering = outline, table, numbering
        self.extents: list[list[int]] = []
        self.moved: list[list[int]] = []
        self.size, self.tallies = 0, np.zeros(len(table.rows), np.int64)
        for granule in numbering.granules:
            start, length = granule << k.GRANULE_SHIFT, 1 << k.GRANULE_SHIFT
            if self.extents and self.extents[-1][1] == start:
                self.extents[-1][1] += length
            else:
                self.extents.append([start, start + length, self.size])
            self.size += length
        self._area_starts = [start for start, _, _ in self.extents]
        areas = np.array([(start, end, offset - start) for start, end, offset in self.extents], np.int64)
        self._starts = np.zeros(self.size >> 9, np.int64)
        tables = table.rows, table.slots, table.by_type, table.class_row, numbering.ids, numbering.addresses
        self._plan = k.ReadPlan(outline.id_size, areas, self._starts, *tables, np.zeros(0, np.int64), 8, 0, 0)

    def mark(self) -> list[Sample]:
        """Find where objects start. Return a sample of them, with the room that each has."""
        outline, positions, adding = self._outline, np.zeros(SAMPLES, np.int64), Lock()

        def run(piece: tuple[int, int], control: Array) -> Array:
            faults, tallies = np.zeros((len(FAULTS), 2), np.int64), np.zeros_like(self.tallies)
            k.mark(outline.bytes, *piece, self._plan, tallies, positions, faults)
            with adding:
                self.tallies += tallies
            control[DONE] += piece[1] - piece[0]
            return faults

        faults = np.array(in_parallel("Finding objects", len(outline.file), run, outline.slices))
        for fault, words in FAULTS.items():
            if count := int(faults[:, fault, 0].sum()):
                first = next(filter(None, faults[:, fault, 1].tolist()))
                outline.losses.append(f"it has {counted(count, 'object')} {words}; the first is at offset {first:#x}")
        return list(self._samples(sorted(positions[positions != 0].tolist())))

    def choose_references(self, sizes: Sizes) -> list[int]:
        """Choose and return the size, base and shift of references in the image.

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
        base = max(base, 0) & -sizes.alignment
        self._plan = self._plan._replace(
            steps=self._table.steps(size), reference_size=size, reference_base=base, reference_shift=shift
        )
        return [size, base, shift]

    def write(self, out: BinaryIO, folder: Path, statics: list[tuple[str, int]], sizes: Sizes) -> None:
        self._require_room(folder)
        out.truncate(self.size)
        image = np.frombuffer(mmap.mmap(out.fileno(), self.size), np.uint8)
        overlapping = self._fill(image)
        if not len(self._numbering.ids):
            self._label_fillers(image.view(np.uint32), sizes)
        out.seek(self.size)
        self._append(out, MOVED, self._discontiguous_elements(overlapping))
        words = [self._encode_reference(bits) if letter == "L" else bits for letter, bits in statics]
        self._append(out, STATICS, iter([np.array([*words, 0], np.uint64)]))
        self._append(out, MARKS, iter([self._starts]))

    def cuts(self) -> list[int]:
        """Return the addresses of objects at which the heap's walk can be divided among threads."""
        starts = (
            self._next_start(start, min(start + (1 << k.GRANULE_SHIFT), end))
            for low, end, _ in self.extents[: len(self._area_starts)]
            for start in range(low + CUT_EVERY, end, CUT_EVERY)
        )
        return list(filter(None, starts))

    def address_at(self, position: int) -> int:
        """Return the address of the object whose record is at this position in the file."""
        return self._object_at(position)[0]

    def _label_fillers(self, words: Array, sizes: Sizes) -> None:
        """Give a class of their own to the int[] that fill a G1 region behind a humongous object.

        Such an object starts a region and takes at least half of one, and nothing else is ever put in the rest
        (gc/g1/g1CollectedHeap.cpp, JDK 9 to 28). Regions are whole MiB.
        """
        int_row = self._table.by_type[CODES["I"]]

        def end_of_array(address: int) -> int:
            row, count = words[self._offset(address) >> 2 :][:2].tolist()
            letter = element_letter(self._table.lineages[row][0]) if self._table.lineages[row] else None
            return address + sizes.of_array(letter, count) if letter and count != ELSEWHERE else address

        for start, end, _ in self.extents:
            for region in range(start, end, SMALLEST_REGION):
                tail = end_of_array(region) if self._is_start(region) else region
                is_humongous = region + SMALLEST_REGION // 2 <= tail < end
                if not (is_humongous and tail % SMALLEST_REGION and self._is_start(tail)):
                    continue
                if words[self._offset(tail) >> 2] == int_row and not end_of_array(tail) % SMALLEST_REGION:
                    words[self._offset(tail) >> 2] = self._table.filler_row
                    self.tallies[[int_row, self._table.filler_row]] += -1, 1

    def _is_start(self, address: int) -> bool:
        bit = self._offset(address) >> 3
        return bool((self._starts.item(bit >> 6) >> (bit & 63)) & 1)

    def _offset(self, key: int) -> int:
        start, _, offset = self.extents[bisect_right(self._area_starts, key) - 1]
        return offset + key - start

    def _next_start(self, address: int, stop: int) -> int | None:
        """Return the first object at or after the address, if one is before about `stop`."""
        first = self._offset(address) >> 3
        words = self._starts[first >> 6 : ((first + ((stop - address) >> 3)) >> 6) + 1]
        bits = int.from_bytes(words.tobytes(), "little") >> (first & 63)
        return address + 8 * ((bits & -bits).bit_length() - 1) if bits else None

    def _object_at(self, position: int) -> tuple[int, int, int]:
        """Return the address, the row and the number of elements of the object whose record is there."""
        outline, tag = self._outline, self._outline.file[position]
        if tag == f.PRIMITIVE_ARRAY:
            key, _, count, code = outline.unpack("#IIB", position + 1)
            return self._numbering.address_of(key), int(self._table.by_type[code]), count
        key, _, count, class_id = outline.unpack("#I0s#" if tag == f.INSTANCE else "#II#", position + 1)
        return self._numbering.address_of(key), self._table.row_of(class_id), count or 0

    def _samples(self, positions: list[int]) -> Iterator[Sample]:
        for key, row, count in map(self._object_at, positions):
            following = self._next_start(key + 8, key + 1024)
            if following and self._table.lineages[row] and row != self._table.class_row:
                yield Sample(row, count, following - key)

    def _require_room(self, folder: Path) -> None:
        """Refuse an image that would fill the disk, which would be a SIGBUS. Only pages with objects take room."""
        pages = np.count_nonzero(np.bitwise_or.reduce(self._starts.reshape(-1, PAGE_WORDS), axis=1))
        needed = min(int(pages) * PAGE_WORDS * 512 + len(self._outline.file), self.size) + self._starts.nbytes
        if (free := shutil.disk_usage(folder).free) < needed + SPARE_SPACE:
            raise CannotOpen(
                f"its index needs up to {size_text(needed)}, and {size_text(free)} is left in {folder.parent}; "
                "set DDRSHELL_CACHE to a folder with more"
            )

    def _fill(self, image: Array) -> list[int]:
        def run(piece: tuple[int, int], control: Array) -> list[int]:
            (position, stop), positions, listed = piece, list[int](), np.zeros(OVERLAPPING_AT_ONCE, np.int64)
            while position < stop and not control[STOP]:
                position, count = k.fill(self._outline.bytes, position, stop, self._plan, image, listed)
                positions += listed[:count].tolist()
            control[DONE] += stop - piece[0]
            return positions

        parts = in_parallel("Copying objects", len(self._outline.file), run, self._outline.slices)
        return [position for part in parts for position in part]

    def _discontiguous_elements(self, overlapping: list[int]) -> Iterator[Array]:
        """Yield the elements of arrays that overlap the next object, as arraylets do. Drop instances that do."""
        outline, address, lost = self._outline, MOVED, []
        for position in overlapping:
            tag, (key, row, count) = outline.file[position], self._object_at(position)
            if tag == f.INSTANCE:
                bit = self._offset(key) >> 3
                self._starts.view(np.uint64)[bit >> 6] &= ~np.uint64(1 << (bit & 63))
                lost.append(key)
                continue
            size, is_primitive = int(self._table.rows[row, k.SIZE]), tag == f.PRIMITIVE_ARRAY
            elements = np.zeros(count * size, np.uint8)
            start = position + (10 + outline.id_size if is_primitive else 9 + 2 * outline.id_size)
            k.copy_elements(outline.bytes, start, count, size * is_primitive, self._plan, elements)
            self.moved.append([key, address, count])
            address += len(elements)
            yield elements
        if lost:
            outline.losses.append(f"it has {counted(len(lost), 'object')} that overlap others, such as {lost[0]:#x}")

    def _append(self, out: BinaryIO, address: int, parts: Iterator[Array]) -> None:
        offset = out.tell()
        if size := sum(out.write(part.data) for part in parts):
            self.extents.append([address, address + size, offset])

    def _encode_reference(self, key: int) -> int:
        plan = self._plan
        if plan.reference_size == 8 or not key:
            return key
        word, rest = divmod(key - plan.reference_base, 1 << plan.reference_shift)
        return word if 0 < word < ELSEWHERE and not rest else ELSEWHERE
