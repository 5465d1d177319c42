"""Selects objects by their class and by conditions on their fields, over arrays."""

from collections.abc import Mapping, Sequence
from itertools import starmap

import numpy as np

from ddrshell.analysis.expressions.parser import Comparison
from ddrshell.analysis.heap.conditions import Condition, ConditionReader
from ddrshell.analysis.heap.field_paths import ENUM_CLASS, Gaps, boxed_value, enum_name, follow
from ddrshell.analysis.heap.fields import NULL, REFERENCE, columns, positions_of
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.relations import COMPARISONS, RelationTest
from ddrshell.analysis.heap.strings import PIECE, Pattern, is_string, read_strings
from ddrshell.compiled.arrays import DONE, Array
from ddrshell.compiled.workers import in_parallel, pieces
from ddrshell.model.classes import JavaClass
from ddrshell.model.subtypes import is_subtype
from ddrshell.plumbing.text import counted


class Selection:
    """The instances of some classes that meet conditions. Bad conditions are refused before any long work."""

    def __init__(
        self, index: ObjectIndex, classes: Sequence[JavaClass], exact: bool, conditions: Mapping[str, Comparison]
    ) -> None:
        """Take classes that have one name. The first stands for them all in conditions."""
        layout, self._index, asked, wanted = index.layout, index, classes[0], set(classes)

        def is_wanted(java_class: JavaClass) -> bool:
            if exact or java_class in wanted:
                return java_class in wanted
            if len(classes) == 1 or asked.is_array:
                return any(is_subtype(java_class, each) for each in classes)
            return not wanted.isdisjoint(java_class.supertypes())

        self._chosen = layout.by_class(is_wanted, np.bool_)
        chosen = [each for row, each in layout.classes.items() if self._chosen[row]]
        reader = ConditionReader(layout.vm, asked, chosen, layout.classes.values())
        self._sources = list(conditions)
        self._undecided: list[tuple[str, int, str]] = []  # a condition, for how many objects, and why
        self._tests = [
            _ConstantTest(index, asked, each) if isinstance(each, Condition) else RelationTest(index, asked, each)
            for each in starmap(reader.read, conditions.items())
        ]

    def of_class(self) -> Array:
        return self._index.of_rows(self._chosen)

    def passing(self, nodes: Array) -> Array:
        def narrow(piece: tuple[int, int], control: Array) -> Array:
            left = nodes[slice(*piece)].astype(np.intp)
            for source, test in zip(self._sources, self._tests, strict=True):
                gaps = Gaps()
                left = left[test.passes(left, control, gaps)]
                if count := len(np.unique(np.concatenate([left[:0], *gaps.unanswered, *gaps.unreadable]))):
                    self._undecided.append((source, count, [*gaps.reasons, "a part of the path cannot be read"][0]))
            control[DONE] += piece[1] - piece[0]
            return left

        if not self._tests or not len(nodes):
            return nodes
        return np.concatenate(in_parallel("Testing fields", len(nodes), narrow, pieces(len(nodes), PIECE)))

    def remarks(self) -> list[str]:
        """Return a sentence for each condition that `passing` could not decide for some objects."""
        remarks = []
        for source in self._sources:
            if parts := [(count, reason) for each, count, reason in self._undecided if each == source]:
                objects = counted(sum(count for count, _ in parts), "object")
                remarks.append(f"'{source}' is unknown for {objects}, and such are left out: {parts[0][1]}.")
        return remarks


class _ConstantTest:
    """Tests a Condition. An object fails, even `!=`, if its path ends early or leads to no object."""

    def __init__(self, index: ObjectIndex, asked: JavaClass, condition: Condition) -> None:
        self._index, self._asked, self._condition = index, asked, condition
        self._negated = condition.operator == "!="
        self._pattern = None
        if (text := condition.operand.text) is not None and condition.operator[0] not in "<>":
            self._pattern = Pattern.like(text) if condition.operator == "~" else Pattern.exactly(text)

    def passes(self, nodes: Array, control: Array, gaps: Gaps) -> Array:
        result = np.zeros(len(nodes), np.bool_)
        for signature, positions, values in follow(self._index, nodes, self._condition.path, self._asked, gaps):
            if signature == REFERENCE:
                valid = values >= 0
                result[positions[valid]] = self._objects(values[valid].astype(np.intp), control)
                if self._condition.operator in ("==", "!="):
                    result[positions[values == NULL]] = (self._condition.operand.address == 0) != self._negated
            else:
                result[positions] = self._primitives(signature, values)
        return result

    def _primitives(self, signature: str, values: Array) -> Array | bool:
        other = self._condition.compared_with(signature)
        if other is None:
            return self._negated
        with np.errstate(all="ignore"):  # numpy rounds the number to a float field's precision, as is wanted.
            result: Array = COMPARISONS[self._condition.operator](values, other)
        return result

    def _objects(self, nodes: Array, control: Array) -> Array:
        index, operand = self._index, self._condition.operand
        if operand.address is not None and self._condition.operator in ("==", "!="):
            same: Array = (index.addresses[nodes] == operand.address) != self._negated
            return same
        result = np.full(len(nodes), self._negated)
        for signature, positions, values in columns(index, nodes, boxed_value):
            result[positions] = self._primitives(signature, values)
        if self._pattern is not None:
            if self._negated:  # A text that cannot be read is not known to differ.
                result[positions_of(index, nodes, lambda each: is_string(each) or each.extends(ENUM_CLASS))] = False
            named = [(np.arange(len(nodes)), nodes)]
            named += [(at[names >= 0], names[names >= 0]) for _, at, names in columns(index, nodes, enum_name)]
            for positions, candidates in named:
                strings = read_strings(index, candidates)
                result[positions[strings.positions]] = strings.matching(self._pattern, control) != self._negated
        return result
