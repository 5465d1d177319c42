"""The characters of many Strings at a time, in the forms that `javalib.strings` reads one by one."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.fields import array_lengths, columns, irregular_among, positions_of
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.contents import STAR, SWAPPED, Texts, locate, match_texts
from ddrshell.analysis.heap.mapped_areas import pointer_to
from ddrshell.arch.byte_order import LITTLE
from ddrshell.compiled.arrays import Array
from ddrshell.javalib.strings import LATIN1, counts_can_be_latin1
from ddrshell.model.classes import JavaClass

STRING = "java.lang.String"
PIECE = 1 << 16  # of Strings: the temporary arrays then stay in the processor's cache


class Pattern(NamedTuple):
    steps: Array
    folded: Array

    @classmethod
    def exactly(cls, text: str) -> "Pattern":
        return cls(_units(text), np.arange(1 << 16, dtype=np.uint16))

    @classmethod
    def like(cls, text: str) -> "Pattern":
        """Return the pattern that matches what `text.matcher` would."""
        units = _units(re.sub(r"\*+", "*", text if "*" in text else f"*{text}*"))
        return cls(np.where(units == ord("*"), STAR, _lower_case()[units].astype(np.int32)), _lower_case())


class StringContents(NamedTuple):
    """The texts of those nodes that are Strings and can be read. Garbage may have outlived its array."""

    positions: Array
    arrays: Array  # nodes
    texts: Texts
    copies: list[bytes]  # of arrays that do not lie in one piece; `texts` points into them

    def matching(self, pattern: Pattern, control: Array) -> Array:
        matches = np.zeros(len(self.positions), np.bool_)
        match_texts(self.texts, *pattern, matches, control)
        return matches


def is_string(java_class: JavaClass) -> bool:
    return java_class.name == STRING


def holds_characters(java_class: JavaClass) -> bool:
    return java_class.element_signature in ("B", "C")


def read_strings(index: ObjectIndex, nodes: Array) -> StringContents:
    positions = positions_of(index, nodes, is_string)
    arrays = _field(index, nodes[positions], "value", c.BROKEN)
    valid = np.flatnonzero(arrays >= 0)
    whole = read_arrays(index, arrays[valid])
    positions = positions[valid[whole.positions]]
    stored = whole.texts.lengths * whole.texts.widths.clip(max=2).astype(np.int64)
    lengths, widths = _extents(index, nodes[positions], stored)
    skipped = 2 * _field(index, nodes[positions], "offset", 0)  # Up to JDK 6, substrings share an array.
    kept = (lengths >= 0) & (skipped >= 0) & (skipped + lengths * widths <= stored)
    in_chars, in_bytes = (_widths_with_byte_order(index, widths, signature) for signature in "CB")
    widths = np.where(whole.texts.widths > 1, in_chars, in_bytes)
    texts = Texts((whole.texts.pointers + skipped)[kept], lengths[kept].astype(np.int32), widths[kept])
    return StringContents(positions[kept], whole.arrays[kept], texts, whole.copies)


def read_arrays(index: ObjectIndex, nodes: Array) -> StringContents:
    """Return the text of each byte[] among the nodes, as Latin-1, and of each char[]."""
    layout, rules = index.layout, index.layout.tables.rules
    positions = positions_of(index, nodes, holds_characters)
    if len(positions):
        with layout.lock:
            layout.vm.objects.report_unreliable(layout.classes[index.rows.item(nodes[positions[0]])], "B")
    arrays = nodes[positions]
    rows, lengths = index.rows[arrays].astype(np.intp), array_lengths(index, arrays)
    widths, pointers = rules[:, c.SCALE][rows], index.addresses[arrays] + rules[:, c.BASE][rows]
    layout.vm.memory.prepare(pointers, lengths * widths)
    locate(layout.tables.areas, pointers, lengths * widths)
    pointers[irregular_among(index, arrays)] = 0
    copies: dict[int, bytes] = {}
    for position in np.flatnonzero((pointers == 0) & (lengths > 0)).tolist():
        array = int(arrays[position])
        with layout.lock, layout.vm.problems.guard(f"the array at {index.address(array):#x}"):
            if array not in copies:
                copies[array] = index.object(array).element_bytes()
            if len(copies[array]) >= lengths[position] * widths[position]:
                pointers[position] = pointer_to(copies[array])
    kept = (pointers != 0) | (lengths == 0)
    texts = Texts(pointers[kept], lengths[kept].astype(np.int32), _widths_with_byte_order(index, widths[kept], "C"))
    return StringContents(positions[kept], arrays[kept], texts, list(copies.values()))


def _widths_with_byte_order(index: ObjectIndex, widths: Array, element_signature: str) -> Array:
    with index.layout.lock:
        is_foreign = index.layout.vm.objects.text_order(element_signature).is_foreign
    return (np.where(widths == 2, SWAPPED, widths) if is_foreign else widths).astype(np.uint8)


def _extents(index: ObjectIndex, strings: Array, stored: Array) -> tuple[Array, Array]:
    """Return each String's number of characters, and its bytes for each."""
    widths = np.full(len(strings), 2)
    if not len(strings):
        return stored, widths
    java_class = index.layout.classes[int(index.rows[strings[0]])]
    if java_class.instance_field("coder"):
        widths -= _field(index, strings, "coder", LATIN1) == LATIN1
    elif java_class.instance_field("count"):
        counts = _field(index, strings, "count", c.BROKEN)
        with index.layout.lock:
            if counts_can_be_latin1(index.layout.vm.objects, java_class):
                widths -= counts >= 0
        return counts & 0x7FFFFFFF, widths
    return stored >> (widths - 1), widths


def _field(index: ObjectIndex, strings: Array, name: str, missing: int) -> Array:
    values = np.full(len(strings), missing, np.int64)
    for column in columns(index, strings, lambda each: each.instance_field(name)):
        values[column.positions] = column.values
    return values


def _units(text: str) -> Array:
    return np.frombuffer(text.encode(LITTLE.utf16, "surrogatepass"), LITTLE.dtype("u2")).astype(np.int32)


@cache
def _lower_case() -> Array:
    table = np.array([ord(chr(unit).lower()[0]) for unit in range(1 << 16)], np.uint16)
    table[ord("\N{GREEK SMALL LETTER FINAL SIGMA}")] = ord("\N{GREEK SMALL LETTER SIGMA}")
    return table
