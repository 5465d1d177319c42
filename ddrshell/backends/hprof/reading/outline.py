"""The first pass: the file's own records, and where the heap's are."""

import re
import struct
from collections.abc import Callable
from mmap import mmap

import numpy as np

from ddrshell.backends.hprof.reading import format as f
from ddrshell.backends.hprof.reading import kernels as k
from ddrshell.backends.hprof.reading.format import HEADER, LENGTH, records
from ddrshell.model.signatures import PRIMITIVE_SIZES, modified_utf8
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.text import size_text

SLICE = 16 << 20  # surveyed between two looks at Ctrl-C, and one job of the later passes
MAX_GRANULES = 1 << 20  # 1 TiB of objects
MAX_TEXT = 0xFFFF  # bytes of a name, as in a class file
MAX_SKIPS = 20  # damaged records, after which the rest of the file is skipped
MAX_SEARCHED = 64 << 20  # for a valid record after a damaged one
LISTED_AT_ONCE = 1 << 16
WRAP = 1 << 32  # of a record's length
# Where to go on after damage: a heap that starts with an object, or before it a name or a class. Times are 0.
HEAP_START = re.compile(rb"[\x0c\x1c]\0{4}(?!\0{4}).{4}[\x20-\x23]", re.DOTALL)
RECORD_START = re.compile(rb"[\x01\x02]\0{7}[\x08-\xff]|" + HEAP_START.pattern, re.DOTALL)


class Outline:
    def __init__(self, file: mmap) -> None:
        self.file, self.bytes = file, np.frombuffer(file, np.uint8)
        self.version, self.id_size, self.milliseconds = _header(file)
        self.id_code = "Q" if self.id_size == 8 else "I"
        self.records: dict[int, list[range]] = {tag: [] for tag in (f.LOAD_CLASS, f.FRAME, f.TRACE)}
        self.listed: list[int] = []  # the positions of classes and roots
        self.slices: list[tuple[int, int]] = []  # of whole records of the heap
        self.counts = np.zeros(k.LAST_OBJECT + 1, np.int64)
        self.losses: list[str] = []
        self.is_cut_off = False
        self.cut_arrays: list[int] = []  # the positions of those that were cut to fit a record
        self.later_dumps = 0
        self._strings: dict[bytes, int] = {}
        self._granules, self._listed = np.zeros(2 * MAX_GRANULES, np.int64), np.zeros(LISTED_AT_ONCE, np.int64)

    @property
    def first_tag(self) -> int | None:
        return self.file[HEADER.size] if len(self.file) > HEADER.size else None

    def read(self, show: Callable[[int], None]) -> None:
        size, position = len(self.file), HEADER.size
        while (stuck := self._records(position, show)) is not None:
            pattern = HEAP_START if self.slices else RECORD_START
            following = pattern.search(self.file, stuck + 1, stuck + MAX_SEARCHED)
            is_cut = stuck + f.RECORD_HEADER > size or self.file[stuck] in (f.STRING, *self.records)
            if self.is_cut_off or (is_cut and not following):
                self.is_cut_off = True
                self.losses.append(f"the file is cut off after {size_text(size)}, so objects are missing")
                return
            position = following.start() if following and len(self.losses) < MAX_SKIPS else size
            self._note_skipped(stuck, position)
            if position == size:
                return

    def _records(self, position: int, show: Callable[[int], None]) -> int | None:
        """Read records. Return the position at which none could be read, or None at the end of the dump."""
        file, size = self.file, len(self.file)
        while position + f.RECORD_HEADER <= size and len(self.losses) <= MAX_SKIPS:
            tag, start = file[position], position + f.RECORD_HEADER
            end = start + LENGTH.unpack_from(file, start - 4)[0]
            if tag in (f.HEAP, f.SEGMENT):
                end = self._heap(start, end, show)
            elif end > size or (tag == f.STRING and not self.id_size <= end - start <= self.id_size + MAX_TEXT):
                break
            elif tag == f.STRING:
                self._strings[file[start : start + self.id_size]] = start
            elif tag in self.records:
                self.records[tag].append(range(start, end))
            elif tag not in f.OF_THE_AGENT and (tag, end) != (f.END, start):
                break
            if tag in (f.HEAP, f.END) and not self.is_cut_off:
                self.later_dumps = sum(later in (f.HEAP, f.END) for later, _, _ in records(file, end))
                return None
            position = end
        return position

    def _note_skipped(self, start: int, end: int) -> None:
        self.losses.append(f"the record at offset {start:#x} is damaged, so {size_text(end - start)} were skipped")

    def granules(self) -> list[int]:
        return sorted((self._granules[self._granules != 0] - 1).tolist())

    def text(self, key: int) -> str | None:
        start = self._strings.get(key.to_bytes(self.id_size, "big"))
        if start is None:
            return None
        length = min(LENGTH.unpack_from(self.file, start - 4)[0], MAX_TEXT)
        return modified_utf8(self.file[start + self.id_size : start + length])

    def unpack(self, codes: str, position: int) -> tuple[int, ...]:
        """Unpack as `struct` does, with `#` for an id."""
        return struct.unpack_from(f">{codes.replace('#', self.id_code)}", self.file, position)

    def _heap(self, position: int, end: int, show: Callable[[int], None]) -> int:
        """Survey a heap record, and return its true end. Older VMs let a length wrap at 4 GiB, or leave it 0 if cut."""
        size, arrays = len(self.file), (self._granules, self._listed, self.counts)
        while position < size:
            if position == end:
                if not f.CLASS_DUMP <= self.file[position] <= f.PRIMITIVE_ARRAY:
                    return end
                end += WRAP
            reached, end, reason = k.survey(self.bytes, position, position + SLICE, end, self.id_size, *arrays)
            self.listed += self._listed[: self.counts[k.LISTED]].tolist()
            self.counts[k.LISTED] = 0
            if reached > position:
                self.slices.append((position, reached))
            if reached - position > f.MAX_LENGTH - 8:
                self._note_cut_array(int(self.counts[k.LAST_OBJECT]))
            show(position := reached)
            if reason == k.TOO_WIDE:
                raise CannotOpen(f"its objects take more than {size_text(MAX_GRANULES << k.GRANULE_SHIFT)}, the limit")
            if reason == k.OVERRUN and end + WRAP <= size:
                end += WRAP
            elif reason == k.OVERRUN and end >= size:
                self.is_cut_off = True
                return size
            elif reason in (k.OVERRUN, k.UNKNOWN):
                self._note_skipped(position, min(end, size))
                return min(end, size)
        self.is_cut_off = end > size
        return size

    def _note_cut_array(self, position: int) -> None:
        """Note the record if it is an array with just as many elements as fit, as nothing else marks a cut one."""
        if self.file[position] == f.PRIMITIVE_ARRAY:
            code = self.file[position + 9 + self.id_size]
            header, size = 10 + self.id_size, PRIMITIVE_SIZES[f.SIGNATURES[code]]
        elif self.file[position] == f.OBJECT_ARRAY:
            header, size = 9 + 2 * self.id_size, self.id_size
        else:
            return
        if self.unpack("#II", position + 1)[2] == (f.MAX_LENGTH - header) // size:
            self.cut_arrays.append(position)


def _header(file: mmap) -> tuple[str, int, int]:
    if len(file) < HEADER.size:
        raise CannotOpen("it is an HPROF file that is cut off in its header")
    version, id_size, milliseconds = HEADER.unpack_from(file)
    if file[len(version) : len(version) + 1] == b",":
        raise CannotOpen("it is a text report of -agentlib:hprof; add format=b to the agent's options for a heap dump")
    if version == f.ANDROID:
        raise CannotOpen("it is an HPROF file in Android's dialect; open it in Android Studio")
    if version not in f.VERSIONS:
        raise CannotOpen(f"it is an HPROF file of an unknown version: {version!r}")
    if id_size not in (4, 8):
        raise CannotOpen(f"it is an HPROF file whose ids have {id_size:,} bytes, not 4 or 8")
    return version.decode().rpartition(" ")[2], id_size, milliseconds
