"""Tells the kernels how to copy each class's objects from the file to the image."""

from collections.abc import Sequence

import numpy as np

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import CLASS_WORD, FILLER, ClassRecord
from ddrshell.backends.hprof.kernels import records as k
from ddrshell.backends.hprof.reading.descriptions import CLASS
from ddrshell.backends.hprof.sizes import Sizes, element_letter, lineage_of
from ddrshell.compiled.arrays import Array
from ddrshell.model.signatures import PRIMITIVE_SIZES
from ddrshell.plumbing.errors import CannotOpen

MAX_STEPS = 1 << 25  # fields of all classes together
MAX_INSTANCE = 1 << 24  # bytes, which no real class reaches
CODES = {letter: code for code, letter in f.SIGNATURES.items()}


class ImageClasses:
    """A class's row is its place among the records, from 1. One whose superclass is missing can have no object."""

    def __init__(self, classes: Sequence[ClassRecord], id_size: int) -> None:
        by_id = {record.id: record for record in classes if record.id}
        self.lineages: list[Sequence[ClassRecord]] = [(), *(lineage_of(record, by_id) or () for record in classes)]
        if sum(len(owner.fields) + 1 for lineage in self.lineages for owner in lineage) > MAX_STEPS:
            raise CannotOpen(f"its classes have more than {MAX_STEPS:,} fields, inherited ones included")
        self.rows = np.zeros((len(classes) + 1, k.STEPS + 1), np.int64)
        self.by_type = np.zeros(f.LAST_PRIMITIVE + 1, np.int64)
        self.class_row = next(row for row, record in enumerate(classes, 1) if record.name == CLASS)
        self.rows[self.class_row, k.SIZE] = CLASS_WORD
        self._classes, slots = classes, [0] * (4 << len(classes).bit_length())
        for row, record in enumerate(classes, 1):
            letter, fields = element_letter(record), [field for owner in self.lineages[row] for field in owner.fields]
            length = sum(PRIMITIVE_SIZES.get(signature, id_size) for _, signature in fields)
            if record.name == FILLER:
                self.filler_row = row
            elif letter in PRIMITIVE_SIZES:
                self.by_type[CODES[letter]] = row
            elif self.lineages[row] and 0 < record.id < 1 << 63 and length < MAX_INSTANCE:
                self.rows[row, : k.SIZE] = record.id, f.OBJECT_ARRAY if letter else f.INSTANCE, length
                slot = ((record.id * k.HASH_FACTOR) >> 32) % len(slots)
                while slots[slot]:
                    slot = (slot + 1) % len(slots)
                slots[slot] = row
        self.slots = np.array(slots, np.int32)
        self._rows_by_id = {record.id: row for row, record in enumerate(classes, 1)}

    def row_of(self, tag: int, class_id: int) -> int:
        """Return the row for a record's tag and class, or 0. A primitive array's class is its type code."""
        if tag == f.PRIMITIVE_ARRAY:
            return int(self.by_type[class_id])
        row = self._rows_by_id.get(class_id, 0)
        return row if self.rows[row, k.KIND] == tag else 0

    def sizes(self, sizes: Sizes) -> Array:
        """Return, by row, the bytes that the VM gave an object: for itself, and for each element."""
        rows = [(0, 0)]
        for record, lineage in zip(self._classes, self.lineages[1:], strict=True):
            letter = element_letter(record)
            rows.append(
                (sizes.layout.array_header, sizes.of_element(letter)) if letter else (sizes.of_instance(lineage), 0)
            )
        return np.array(rows, np.int64)

    def steps(self, reference_size: int) -> Array:
        """Complete the rows, and return each field's step. The file has a class's own fields first, the image last."""
        steps: list[int] = []
        for row, record in enumerate(self._classes, 1):
            if letter := element_letter(record):
                self.rows[row, k.SIZE] = PRIMITIVE_SIZES.get(letter, reference_size)
            elif row != self.class_row and self.rows[row, k.KIND]:  # Few Class objects have their fields in the file.
                offset, own = CLASS_WORD, list[int]()
                for owner in reversed(self.lineages[row]):
                    declared = []
                    for _, signature in owner.fields:
                        declared.append((offset << k.STEP_SHIFT) | PRIMITIVE_SIZES.get(signature, 0))
                        offset += PRIMITIVE_SIZES.get(signature, reference_size)
                    own[:0] = declared
                self.rows[row, k.SIZE :] = offset, len(steps), len(own)
                steps += own
        return np.array(steps, np.int64)
