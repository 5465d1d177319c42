"""Many objects or primitives as one column of text."""

from codecs import BOM_UTF16
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ddrshell.analysis.heap.field_paths import ENUM_CLASS, boxed_value, enum_name
from ddrshell.analysis.heap.fields import columns, positions_of
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels.contents import Texts, encode_texts
from ddrshell.analysis.heap.strings import PIECE, holds_characters, is_string, read_arrays, read_strings
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.javalib.readable.forms import has_form, readable
from ddrshell.javalib.readable.numbers import floating
from ddrshell.model.classes import JavaClass
from ddrshell.plumbing.errors import Damaged

LONGEST_NUMBER = 20


class TextColumn:
    """Builds a column of text. It first notes where each text lies, so that all are measured before they are copied."""

    def __init__(self, index: ObjectIndex, count: int) -> None:
        self._index, self._count = index, count
        self._texts = Texts(*(scratch.zeros(count, kind) for kind in (np.int64, np.int32, np.uint8)))
        self._present = scratch.zeros(count, np.bool_)
        self._held: list[object] = []  # what the pointers lead into

    def add_objects(self, rows: Array, nodes: Array) -> Array:
        """Add the texts of objects. Return the rows whose objects have a text that cannot be read."""
        index, texts = self._index, nodes.astype(np.intp)
        wanted = positions_of(index, texts, has_text)
        for signature, positions, values in columns(index, texts, boxed_value):
            self.add_primitives(rows[positions], signature, values)
        formed = positions_of(index, texts, has_form)
        distinct, places = np.unique(texts[formed], return_inverse=True)
        self._add_words(rows[formed], [self._form(node) for node in distinct.tolist()], places)
        for _, positions, names in list(columns(index, texts, enum_name)):
            texts[positions[names >= 0]] = names[names >= 0]
        for read in (read_strings(index, texts), read_arrays(index, texts)):
            self._add(rows[read.positions], read.texts, read.copies)
        lost: Array = rows[wanted][~self._present[rows[wanted]]]
        return lost

    def add_primitives(self, rows: Array, signature: str, values: Array) -> None:
        if signature in "BSIJ":
            digits = values.astype(f"S{LONGEST_NUMBER}")
            pointers = digits.ctypes.data + LONGEST_NUMBER * np.arange(len(rows))
            self._add(rows, Texts(pointers, np.strings.str_len(digits), np.ones(len(rows), np.uint8)), digits)
        else:
            distinct, places = np.unique(values, return_inverse=True)
            self._add_words(rows, [_primitive_text(signature, value) for value in distinct], places)

    def vector(self) -> Vector:
        characters = int(self._texts.lengths.sum(dtype=np.int64))
        scratch.require_room(characters, f"a column of {characters:,} characters")
        ends, parts = scratch.zeros(self._count + 1, np.int64), pieces(self._count, PIECE)

        def encode(task: tuple[tuple[int, int], Array], control: Array) -> int:
            (first, stop), out = task
            control[DONE] += stop - first
            return encode_texts(Texts(*(part[first:stop] for part in self._texts)), ends[first + 1 : stop + 1], out)

        sizes = in_parallel("Measuring texts", self._count, encode, [(part, np.zeros(0, np.uint8)) for part in parts])
        starts = np.cumsum([0, *sizes]).tolist()
        text = scratch.zeros(starts[-1], np.uint8)
        outs = [text[start : start + size] for start, size in zip(starts, sizes, strict=False)]
        in_parallel("Copying texts", self._count, encode, zip(parts, outs, strict=True))
        for (first, stop), start in zip(parts, starts, strict=False):
            ends[first + 1 : stop + 1] += start
        return Vector(ends, self._present, text)

    def _form(self, node: int) -> str | None:
        with self._index.layout.lock, suppress(Damaged):
            return readable(self._index.object(node), 1 << 30)
        return None

    def _add_words(self, rows: Array, words: Sequence[str | None], places: Array) -> None:
        encoded = [(word or "").encode("utf-16", "surrogatepass").removeprefix(BOM_UTF16) for word in words]
        data, sizes = np.frombuffer(b"".join(encoded), np.uint8), np.array(list(map(len, encoded)), np.int64)
        known = np.array([word is not None for word in words], np.bool_)[places]
        pointers, places = data.ctypes.data + np.cumsum(sizes) - sizes, places[known]
        self._add(rows[known], Texts(pointers[places], sizes[places] // 2, np.full(len(places), 2)), data)

    def _add(self, rows: Array, texts: Texts, held: object) -> None:
        self._held.append(held)
        self._present[rows] = True
        for ours, theirs in zip(self._texts, texts, strict=True):
            ours[rows] = theirs


def has_text(java_class: JavaClass) -> bool:
    return (
        is_string(java_class) or holds_characters(java_class) or java_class.extends(ENUM_CLASS) or has_form(java_class)
    )


def _primitive_text(signature: str, value: np.generic) -> str:
    if signature == "C":
        return chr(value.item())
    return str(value).lower() if signature == "Z" else floating(float(str(value)))
