"""The first pass: the file's own records, and where the heap's are."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.format import HEADER, RECORD, records
from ddrshell.backends.hprof.kernels import surveying as k
from ddrshell.backends.hprof.kernels.records import Numbers
from ddrshell.backends.hprof.reading.marking import Marking
from ddrshell.backends.hprof.windows import Windows
from ddrshell.model.signatures import PRIMITIVE_SIZES, modified_utf8
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.text import size_text
from ddrshell.target.containers.contents import Content

MAX_TEXT = 0xFFFF  # bytes of a name, as in a class file
MAX_SKIPS = 20  # damaged records, after which the rest of the file is skipped
MAX_SEARCHED = 64 << 20  # for a valid record after a damaged one
LISTED_AT_ONCE = 1 << 16
SPARE = 1 << 16  # bytes more in a window, as the length of a class shows only while it is read
WRAP = 1 << 32  # of a record's length
# Where to go on after damage: a heap that starts with an object, or before it a name or a class. Times are 0.
HEAP_START = re.compile(rb"[\x0c\x1c]\0{4}(?!\0{4}).{4}[\x20-\x23]", re.DOTALL)
RECORD_START = re.compile(rb"[\x01\x02]\0{7}[\x08-\xff]|" + HEAP_START.pattern, re.DOTALL)
FILE_START = re.compile(rb"JAVA PROFILE 1\.0\.[12]\0{4}[\x04\x08]")


def outline_of(file: Content, show: Callable[[int], None]) -> "Outline":
    """Read the first dump; but if that breaks off where a whole one follows, as after a second download, read that.

    The record at the break would take the other's first bytes for its own.
    """
    first = Outline(file)
    first.read(show)
    if first.first_break is None:
        return first
    low = max(first.first_break - MAX_SEARCHED, HEADER.size)
    match = FILE_START.search(file[low : first.first_break + SPARE])
    if match is None or (start := low + match.start()) + HEADER.size > len(file):
        return first
    second = Outline(file, start)
    second.read(show)
    if second.losses or second.end != len(file):  # An array in the heap may hold an HPROF file.
        return first
    second.remarks.append(f"the file starts with a dump that is cut off, so the one at offset {start:#x} is read")
    return second


class Outline:
    def __init__(self, file: Content, start: int = 0) -> None:
        self.file, self.windows, self._first_record = file, Windows(file), start + HEADER.size
        self.version, self.id_size, self.milliseconds = _header(file[start : self._first_record])
        self.id_code = "Q" if self.id_size == 8 else "I"
        self.records: dict[int, list[bytes]] = {tag: [] for tag in (f.LOAD_CLASS, f.FRAME, f.TRACE)}
        self.listed: list[int] = []  # the positions of classes and roots
        self.slices: list[tuple[int, int]] = []  # of whole records of the heap; a large array may end beyond
        self.counts = np.zeros(k.NEEDED + 1, np.int64)
        self.losses: list[str] = []
        self.is_cut_off = False
        self.cut_arrays: list[int] = []  # the positions of those that were cut to fit a record
        self.first_break: int | None = None  # the first position at which no record could be read
        self.end: int | None = None  # of the dump's last record
        self.remarks: list[str] = []
        self.first_tag = file[self._first_record] if len(file) > self._first_record else None
        self.marking = Marking(Numbers(self.id_size, *np.zeros((2, 0), np.int64)))
        self._strings: dict[bytes, bytes] = {}
        self._listed = np.zeros(LISTED_AT_ONCE, np.int64)

    def read(self, show: Callable[[int], None]) -> None:
        with self.windows.in_order():
            self._read_past_damage(show)

    def _read_past_damage(self, show: Callable[[int], None]) -> None:
        size, position = len(self.file), self._first_record
        while (stuck := self._records(position, show)) is not None:
            self.first_break = self.first_break or stuck
            pattern = HEAP_START if self.slices else RECORD_START
            following = pattern.search(self.file[stuck + 1 : stuck + MAX_SEARCHED])
            is_cut = stuck + f.RECORD_HEADER > size or self.file[stuck] in (f.STRING, *self.records)
            if self.is_cut_off or (is_cut and not following):
                self.is_cut_off = True
                self.losses.append(f"the file is cut off after {size_text(size)}, so objects are missing")
                return
            position = stuck + 1 + following.start() if following and len(self.losses) < MAX_SKIPS else size
            self._note_skipped(stuck, position)
            if position == size:
                return

    def _records(self, position: int, show: Callable[[int], None]) -> int | None:
        """Read records. Return the position at which none could be read, or None at the end of the dump."""
        file, size = self.file, len(self.file)
        while position + f.RECORD_HEADER <= size and len(self.losses) <= MAX_SKIPS:
            start = position + f.RECORD_HEADER
            tag, length = RECORD.unpack(file[position:start])
            end = start + length
            if tag in (f.HEAP, f.SEGMENT):
                end = self._heap(start, end, show)
            elif end > size or (tag == f.STRING and not self.id_size <= end - start <= self.id_size + MAX_TEXT):
                break
            elif tag == f.STRING:
                self._strings[file[start : start + self.id_size]] = file[start + self.id_size : end]
            elif tag in self.records:
                self.records[tag].append(file[start : min(end, start + MAX_SEARCHED)])
            elif tag not in f.OF_THE_AGENT and (tag, end) != (f.END, start):
                break
            if tag in (f.HEAP, f.END) and not self.is_cut_off:
                self._note_end(end)
                return None
            position = end
        return position

    def _note_end(self, end: int) -> None:
        self.end = end
        if FILE_START.match(self.file[end : end + HEADER.size]):
            self.remarks.append(
                f"another HPROF file was appended to this one, and is not read; 'tail -c +{end + 1}' cuts it out of "
                "the uncompressed file"
            )
        elif later := sum(tag in (f.HEAP, f.END) for tag, _, _ in records(self.file, end)):
            self.remarks.append(f"the file has {later + 1:,} heap dumps, and only the first is read")

    def _note_skipped(self, start: int, end: int) -> None:
        self.losses.append(f"the record at offset {start:#x} is damaged, so {size_text(end - start)} were skipped")

    def text(self, key: int) -> str | None:
        data = self._strings.get(key.to_bytes(self.id_size, "big"))
        return None if data is None else modified_utf8(data)

    def layout(self, codes: str) -> struct.Struct:
        """Return the layout that `struct` would, with `#` for an id."""
        return _layout(codes, self.id_code)

    def unpack(self, codes: str, position: int) -> tuple[int, ...]:
        layout = _layout(codes, self.id_code)
        return layout.unpack(self.file[position : position + layout.size])

    def _heap(self, position: int, end: int, show: Callable[[int], None]) -> int:
        """Survey a heap record, and return its true end. Older VMs let a length wrap at 4 GiB, or leave it 0 if cut."""
        size, least = len(self.file), 1
        while position < size:
            if position == end:
                if not f.CLASS_DUMP <= self.file[position] <= f.PRIMITIVE_ARRAY:
                    return end
                end += WRAP
            window = self.windows.at(position, least)
            reached, end, reason = k.survey(window, position, end, size, self.id_size, self._listed, self.counts)
            self.listed += self._listed[: self.counts[k.LISTED]].tolist()
            self.counts[k.LISTED], stop = 0, reached
            least = int(self.counts[k.NEEDED]) + SPARE if reason == k.SHORT else 1
            if reason == k.AFTER_LARGE:
                stop = int(self.counts[k.LAST_OBJECT]) + 10 + self.id_size
            if reached > position:
                self.slices.append((position, stop))
                self.marking.add(window[: stop - position], position)
            if reached - position > f.MAX_LENGTH - 8:
                self._note_cut_array(int(self.counts[k.LAST_OBJECT]))
            show(position := reached)
            if reason == k.OVERRUN and end + WRAP <= size:
                end += WRAP
            elif reason in (k.OVERRUN, k.UNKNOWN):
                self.first_break = self.first_break or position
                if reason == k.OVERRUN and end >= size:
                    self.is_cut_off = True
                else:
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


@lru_cache(256)
def _layout(codes: str, id_code: str) -> struct.Struct:
    return struct.Struct(f">{codes.replace('#', id_code)}")


def _header(data: bytes) -> tuple[str, int, int]:
    if len(data) < HEADER.size:
        raise CannotOpen("it is an HPROF file that is cut off in its header")
    version, id_size, milliseconds = HEADER.unpack(data)
    if data[len(version) : len(version) + 1] == b",":
        raise CannotOpen("it is a text report of -agentlib:hprof; add format=b to the agent's options for a heap dump")
    if version == f.ANDROID:
        raise CannotOpen("it is an HPROF file in Android's dialect; open it in Android Studio")
    if version not in f.VERSIONS:
        raise CannotOpen(f"it is an HPROF file of an unknown version: {version!r}")
    if id_size not in (4, 8):
        raise CannotOpen(f"it is an HPROF file whose ids have {id_size:,} bytes, not 4 or 8")
    return version.decode().rpartition(" ")[2], id_size, milliseconds
