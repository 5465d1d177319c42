"""Finds out what a sanitiser has erased. None leaves a mark, so values that every JVM has are looked at.

| Tool | Overwrites |
|---|---|
| PayPal's heap-dump-tool | byte[] and char[], with zeros or a given text, but not threads' names; or all primitives |
| hprof-redact | all primitives with zeros, and the names of methods; in a subclass's objects, also references |
| Shark's stripper | byte[] and char[] with "?", and other arrays and boxes with zeros |
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.backends.hprof.catalogue import ARRAY_HEADER, CLASS_WORD
from ddrshell.backends.hprof.classes import HprofClass, HprofClasses
from ddrshell.backends.hprof.file import HprofFile
from ddrshell.backends.hprof.objects import HprofObjects
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue, Slot
from ddrshell.model.signatures import is_reference
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

TEXTS = "a sanitiser has overwritten arrays in this file, so its texts and its arrays' values are not the program's"
DROPPED = "a sanitiser has emptied or removed arrays in this file, so texts are missing and sizes are too small"
NUMBERS = "a sanitiser has overwritten the primitive fields in this file, so its numbers are not the program's"
REFERENCES = "a sanitiser has overwritten fields in this file, and hprof-redact then also breaks some references"
BOXES = "a sanitiser has zeroed the boxed primitives in this file, so their values are not the program's"
BOX_CLASSES = {
    f"java.lang.{name}" for name in ("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double")
}
MAX_INT = (1 << 31) - 1


class Erasures(NamedTuple):
    filler: bytes | None  # what an overwritten text starts with: empty for zeros, and None if texts are whole
    drops_arrays: bool
    numbers: bool
    boxes: bool

    @property
    def texts(self) -> bool:
        return self.filler is not None or self.drops_arrays

    def messages(self) -> list[str]:
        messages = {
            TEXTS: self.filler is not None,
            DROPPED: self.drops_arrays,
            NUMBERS: self.numbers,
            BOXES: self.boxes and not self.numbers,
        }
        return [message for message, applies in messages.items() if applies]


def erasures(objects: HprofObjects, is_whole: bool) -> Erasures:
    """Return what has been erased. In a file that is not whole, an object that is missing proves nothing."""
    filler, drops_arrays, boxes = None, False, False
    with suppress(Damaged):
        separator = _static(objects, "java.io.File", "separator")
        if isinstance(separator, JavaObject) and separator.has_field("value"):
            array = separator.reference("value")
            if array is None or not objects.is_object(array.address):
                drops_arrays = is_whole
            elif not array.array_length:
                drops_arrays = True
            elif not set(array.element_bytes(0, 1 << 10)) & set(b"/\\"):
                filler = _first_character(objects, array.address)
    with suppress(Damaged):
        true = _static(objects, "java.lang.Boolean", "TRUE")
        boxes = isinstance(true, JavaObject) and not true.expect("value")
    numbers = _static(objects, "java.lang.Integer", "MAX_VALUE") not in (None, MAX_INT)
    return Erasures(filler, drops_arrays, numbers, boxes)


def _static(objects: HprofObjects, owner: str, name: str) -> JavaValue:
    """Return a static field's value, or None if it cannot be read."""
    with suppress(Damaged):
        for java_class in objects.classes.by_row:
            if java_class.name == owner and java_class.static_field(name):
                return objects.static(java_class, name)
    return None


def _first_character(objects: HprofObjects, array: int) -> bytes:
    """Return the first byte that is not 0 among an array's first two, so that Latin-1 and UTF-16 compare equal."""
    return objects.memory.read(array + ARRAY_HEADER, 2).strip(b"\0")[:1]


class SanitisedObjects(HprofObjects):
    """Reports a problem whenever something erased is read."""

    def __init__(self, file: HprofFile, classes: HprofClasses, problems: Problems, erased: Erasures) -> None:
        super().__init__(file, classes, problems)
        self.erased = erased

    def report_unreliable(self, java_class: JavaClass, signature: str) -> None:
        if is_reference(signature):
            return
        if java_class.is_array and self.erased.texts:
            self._problems.report(DROPPED if self.erased.drops_arrays else TEXTS)
        elif not java_class.is_array and self.erased.numbers:
            self._problems.report(NUMBERS)
        elif self.erased.boxes and java_class.name in BOX_CLASSES:
            self._problems.report(BOXES)

    def read(self, slot: Slot) -> JavaValue:
        box = slot.address - CLASS_WORD
        if self.erased.numbers and not is_reference(slot.signature):
            self._problems.report(NUMBERS)
        elif self.erased.boxes and self.is_object(box) and self.class_of(box).name in BOX_CLASSES:
            self._problems.report(BOXES)
        return super().read(slot)

    def class_of(self, address: int) -> HprofClass:
        if self.erased.drops_arrays and not self.is_object(address):
            raise Damaged(f"the file has no object with the id {address:#x}; {DROPPED}", address)
        return super().class_of(address)

    def length_of(self, address: int) -> int:
        length = super().length_of(address)
        if self.erased.drops_arrays and not length and not is_reference(self._element(address)):
            self._problems.report(DROPPED)
        return length

    def element_runs(self, address: int, start: int, count: int) -> Iterator[tuple[int, int]]:
        if not is_reference(self._element(address)) and self.is_erased(address):
            self._problems.report(TEXTS)
        return super().element_runs(address, start, count)

    def is_erased(self, array: int) -> bool:
        """Return whether an array of primitives was overwritten, emptied or removed. Some tools spare chosen ones."""
        if not self.is_object(array) or not super().length_of(array):
            return self.erased.drops_arrays
        return self.erased.filler is not None and _first_character(self, array) in (self.erased.filler, b"")

    def _element(self, address: int) -> str:
        return self.class_of(address).element_signature or "L"
