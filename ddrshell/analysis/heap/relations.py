"""Compares two fields of each object, or sums of its fields."""

from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.conditions import Arithmetic, FieldPath, Relation, Term
from ddrshell.analysis.heap.field_paths import Gaps, boxed_value, follow
from ddrshell.analysis.heap.fields import NULL, REFERENCE, columns
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.contents import Texts, equal_texts
from ddrshell.analysis.heap.strings import read_strings
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass

COMPARISONS = {"==": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge}


class Side(NamedTuple):
    numbers: Array  # of longs, unless one is a fraction
    is_number: Array
    nodes: Array  # NULL for null, and BROKEN where it is no reference


class RelationTest:
    """Tests a Relation. Even `!=` fails if a path ends early or a divisor is 0. Boxes and Strings go by content."""

    def __init__(self, index: ObjectIndex, asked: JavaClass, relation: Relation) -> None:
        self._index, self._asked, self._relation = index, asked, relation

    def passes(self, nodes: Array, _: Array, gaps: Gaps) -> Array:
        symbol = self._relation.operator
        left, right = self._side(self._relation.left, nodes, gaps), self._side(self._relation.right, nodes, gaps)
        numeric = left.is_number & right.is_number
        result: Array = numeric & COMPARISONS[symbol](left.numbers, right.numbers)
        if symbol in ("==", "!="):
            objects = np.flatnonzero(~numeric & (left.nodes != c.BROKEN) & (right.nodes != c.BROKEN))
            result[objects] = self._same(left.nodes[objects], right.nodes[objects]) == (symbol == "==")
        return result

    def _side(self, term: Term, nodes: Array, gaps: Gaps) -> Side:
        no_nodes = np.full(len(nodes), c.BROKEN, np.intp)
        if isinstance(term, Arithmetic):
            left, right = self._side(term.left, nodes, gaps), self._side(term.right, nodes, gaps)
            is_number = left.is_number & right.is_number & ((right.numbers != 0) | (term.operator not in "/%"))
            return Side(_calculated(term.operator, left.numbers, right.numbers), is_number, no_nodes)
        if not isinstance(term, FieldPath):
            return Side(np.full(len(nodes), term), np.ones(len(nodes), np.bool_), no_nodes)
        parts = []
        for signature, positions, values in follow(self._index, nodes, term.steps, self._asked, gaps):
            if signature == REFERENCE:
                no_nodes[positions], valid = values, values >= 0
                boxes = columns(self._index, values[valid].astype(np.intp), boxed_value)
                parts += [(positions[valid][box.positions], box.values) for box in boxes]
            else:
                parts.append((positions, values))
        numbers = np.zeros(len(nodes), np.result_type(np.int64, *(values for _, values in parts)))
        is_number = np.zeros(len(nodes), np.bool_)
        for positions, values in parts:
            numbers[positions], is_number[positions] = values, True
        return Side(numbers, is_number, no_nodes)

    def _same(self, left: Array, right: Array) -> Array:
        same: Array = left == right
        others = np.flatnonzero(~same & (left != NULL) & (right != NULL))
        first, second = (read_strings(self._index, nodes[others]) for nodes in (left, right))
        both, *places = np.intersect1d(first.positions, second.positions, return_indices=True)
        texts = [Texts(*(part[at] for part in side.texts)) for side, at in zip((first, second), places, strict=True)]
        equal_texts(texts[0], texts[1], equal := np.zeros(len(both), np.bool_))
        same[others[both]] = equal
        return same


def _calculated(symbol: str, left: Array, right: Array) -> Array:
    """Return the result of an operator. As in Java, a quotient of integers is rounded towards zero."""
    with np.errstate(all="ignore"):
        if symbol in "+-*":
            result: Array = {"+": np.add, "-": np.subtract, "*": np.multiply}[symbol](left, right)
        elif symbol == "%":
            result = np.fmod(left, right)
        elif "f" in (left.dtype.kind, right.dtype.kind):
            result = left / right
        else:
            result = (left - np.fmod(left, right)) // right
    return result
