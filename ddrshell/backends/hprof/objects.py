"""Objects in the image of an HPROF file."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ddrshell.arch.byte_order import BIG, LITTLE, ByteOrder
from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, CLASS_WORD, ELSEWHERE, MARKS
from ddrshell.backends.hprof.classes import HprofClass, HprofClasses
from ddrshell.backends.hprof.file import HprofFile
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import Objects, Slot
from ddrshell.plumbing.errors import Damaged, ShellError, Unsupported
from ddrshell.plumbing.problems import Problems


class HprofObjects(Objects):
    def __init__(self, file: HprofFile, classes: HprofClasses, problems: Problems) -> None:
        self._file, self._classes, self._problems, self.memory = file, classes, problems, file.memory
        self.reference_size, self.base, self.shift = file.catalogue.reference
        self.extents = file.catalogue.heap_extents
        self._starts = [start for start, _, _ in self.extents]
        self._moved = {key: (address, count) for key, address, count in file.catalogue.moved}

    @property
    def classes(self) -> HprofClasses:
        return self._classes

    def is_object(self, address: int) -> bool:
        start, end, offset = self.extents[bisect_right(self._starts, address) - 1]
        bit = (offset + address - start) >> 3
        is_inside = start <= address < end and not address % 8
        return is_inside and bool(self.memory.u8(MARKS + (bit >> 3)) & (1 << (bit & 7)))

    def class_of(self, address: int) -> HprofClass:
        row = self.memory.u32(address) if self.is_object(address) else 0
        if not 0 < row <= len(self._classes.by_row):
            lost = f"; {self._file.catalogue.losses[0]}" if self._file.catalogue.losses else ""
            raise Damaged(f"the file has no object with the id {address:#x}{lost}", address)
        return self._classes.by_row[row - 1]

    def size_of(self, address: int) -> int:
        java_class = self.class_of(address)
        if java_class.element_signature is None:
            return java_class.instance_size or 0
        return self._file.sizes.of_array(java_class.element_signature, self.length_of(address))

    def length_of(self, address: int) -> int:
        if address in self._file.catalogue.cut_arrays:
            self.report_cut(address)
        return self._stored_length(address)

    def report_cut(self, array: int) -> None:
        """Report that the writer cut this array, whose true length it does not record."""
        self._problems.report(
            f"the {self.class_of(array).name} at {array:#x} was cut to the {self._stored_length(array):,} elements "
            "that an HPROF record holds, so its length and all sizes that include it are too small",
            array,
        )

    def _stored_length(self, address: int) -> int:
        return self._moved[address][1] if address in self._moved else self.memory.u32(address + CLASS_WORD)

    def element_runs(self, address: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        first = self._moved[address][0] if address in self._moved else address + ARRAY_HEADER
        yield first + start * self.slot_size(Slot(0, self.class_of(address).element_signature or "B")), count

    def reference_at(self, slot: Slot) -> int:
        word = self.memory.integer(slot.address, self.reference_size)
        if word == ELSEWHERE and self.reference_size == 4:
            raise Damaged("the reference is to an id far from all that the file has", slot.address)
        return word and self.base + (word << self.shift)

    def stored_form(self, slot: Slot, address: int) -> int:
        word = address and (address - self.base) >> self.shift
        if not 0 <= word < 1 << (8 * self.reference_size):
            raise ShellError(f"{address:#x} is too far from the other objects to be referred to")
        return word

    def interpretations(self, word: int) -> Iterator[int]:
        yield word

    def text_order(self, element_signature: str | None) -> ByteOrder:
        return self._order_in_bytes if element_signature == "B" else self.memory.order

    @cached_property
    def _order_in_bytes(self) -> ByteOrder:
        """Return the JVM's byte order, which a byte[] keeps. java/lang/StringUTF16.java notes it, JDK 9 to 25."""
        for owner in self._classes.named("java.lang.StringUTF16"):
            with suppress(Damaged):
                if owner.static_field("HI_BYTE_SHIFT") and self.static(owner, "HI_BYTE_SHIFT"):
                    return BIG
        return LITTLE

    def identity_hash(self, address: int) -> int | None:
        raise Unsupported("an HPROF file has no record of identity hashes")

    def mirrored_class(self, address: int) -> JavaClass | None:
        return self._classes.by_id.get(address)
