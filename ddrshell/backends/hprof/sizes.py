"""The sizes that the VM gave its objects, which the file does not record.

Source: classfile/classFileParser.cpp up to JDK 14, and fieldLayoutBuilder.cpp from 15 to 25. Fields that the VM adds
to a few of its own classes, and padding against false sharing, leave no trace in the file and are not counted.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ddrshell.backends.hprof.catalogue import FILLER, ClassRecord
from ddrshell.model.classes import MAX_SUPERCLASSES
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES
from ddrshell.target.object_layout import ObjectLayout

LETTERS = {f"{name}[]": letter for letter, name in PRIMITIVES.items() if letter in PRIMITIVE_SIZES} | {FILLER: "I"}


class Sizes(NamedTuple):
    layout: ObjectLayout
    alignment: int
    fills_gaps: bool  # From JDK 15 on, a field may lie in a superclass's padding.

    def of_instance(self, lineage: Sequence[ClassRecord]) -> int:
        size, reference = self.layout.header, self.layout.reference
        for record in reversed(lineage):
            widths = [PRIMITIVE_SIZES.get(signature, reference) for _, signature in record.fields]
            if not self.fills_gaps:
                size += -size % reference
                size += -size % 8 if set(widths) == {8} else 0
            size += sum(widths)
        return size + -size % self.alignment

    def of_element(self, letter: str) -> int:
        return PRIMITIVE_SIZES.get(letter, self.layout.reference)

    def of_array(self, letter: str, count: int) -> int:
        size = self.layout.array_header + count * self.of_element(letter)
        return size + -size % self.alignment


def element_letter(record: ClassRecord) -> str | None:
    """Return the first letter of the signature of an array class's elements, or None for another class."""
    return LETTERS.get(record.name, "L") if record.name.endswith("[]") else None


def lineage_of(record: ClassRecord, by_id: Mapping[int, ClassRecord]) -> list[ClassRecord] | None:
    """Return the class and then its superclasses, or None if one is missing, or if they never end."""
    lineage = [record]
    while lineage[-1].superclass:
        if lineage[-1].superclass not in by_id or len(lineage) > MAX_SUPERCLASSES:
            return None
        lineage.append(by_id[lineage[-1].superclass])
    return lineage
