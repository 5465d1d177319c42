"""Reads a condition such as `payload.length>32`, and refuses one that no object of the class could meet."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from ddrshell.analysis.expressions.evaluate import evaluate
from ddrshell.analysis.expressions.parser import Comparison
from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.expressions.tree import Binary, DottedName, Index, MemberAccess, Node, Unary
from ddrshell.analysis.heap.field_paths import ANYTHING, ENUM_CLASS, Declared, MemberKey, Step, declared
from ddrshell.analysis.heap.strings import is_string
from ddrshell.javalib.values import BOXES, simple_value
from ddrshell.model.classes import ENUM, JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.signatures import is_reference
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Damaged, ShellError, suggestion

MAX_OPERATORS = 32
FRACTION = re.compile(r"-?(\d+(\.\d+)?([eE][-+]?\d+)?|Infinity)")
BARE_WORD = re.compile(r"[\w$-]+")
NUMERIC = frozenset("BCSIJFD")
UNBOXED = {"Ljava/lang/Boolean;": "Z", "Ljava/lang/Character;": "C"}


class Operand(NamedTuple):
    """All that a value in a condition may mean: `0x10` is a number, and perhaps an object."""

    number: int | float | None = None
    truth: bool | None = None
    text: str | None = None
    address: int | None = None  # 0 for null

    @property
    def character(self) -> int | None:
        return ord(self.text) if self.text is not None and len(self.text) == 1 else None


class FieldPath(NamedTuple):
    steps: tuple[Step, ...]  # empty for the object itself


class Arithmetic(NamedTuple):
    operator: str
    left: "Term"
    right: "Term"


Term = FieldPath | Arithmetic | int | float


class Relation(NamedTuple):
    """A comparison that has fields on both sides, or arithmetic."""

    left: Term
    operator: str
    right: Term


class Condition(NamedTuple):
    """A comparison of a path with a constant."""

    path: tuple[Step, ...]
    operator: str
    operand: Operand

    def compared_with(self, signature: str) -> int | float | None:
        """Return what a primitive of this type is compared with; None if it cannot be."""
        if self.operator == "~":
            return None
        if signature == "Z":
            return self.operand.truth
        if signature == "C" and self.operand.character is not None:
            return self.operand.character
        return self.operand.number if signature in NUMERIC else None


ANY_NUMBER = Condition((), "<", Operand(0))  # Only a number can be tested against it.


class ConditionReader:
    """Checks conditions against the `chosen` classes, which are listed. `present` are all that have objects."""

    def __init__(self, vm: Vm, asked: JavaClass, chosen: Collection[JavaClass], present: Collection[JavaClass]) -> None:
        self._vm, self._asked, self._classes, self._present = vm, asked, {asked, *chosen}, present

    def read(self, source: str, comparison: Comparison) -> Condition | Relation:
        left, (_, operator, right, word) = self._term(comparison.left, is_field=True), comparison
        types = self._path_declaration(left) if isinstance(left, FieldPath) else None
        if right and operator != "~" and self._has_fields(right, operator, types):
            return self._relation(source, left, operator, self._term(right))
        operand = _operand(word, self._vm, only_text=operator == "~")
        if operator[0] in "<>" and operand.number is None and operand.character is None:
            raise ShellError(f"{operator} compares numbers, and {word} is not one")
        if not isinstance(left, FieldPath) or types is None:
            if operand.number is None:
                raise ShellError(f"in '{source}', a number cannot be compared with {word}")
            return self._relation(source, left, operator, operand.number)
        condition = Condition(left.steps, operator, operand)
        if reason := _mismatch(condition, types.signatures, types.classes):
            raise ShellError(f"in '{source}', {types.subject} {reason}")
        return condition

    def _has_fields(self, right: Node, operator: str, left: Declared | None) -> bool:
        """Return whether the right side names a field. Beside a String or an enum, one bare word is text even so."""
        if left and operator[0] not in "<>" and BARE_WORD.fullmatch(right.text) and right.text != "this":
            is_text = any(is_string(each) or each.extends(ENUM_CLASS) for each in left.classes)
            if is_text and (left.signatures != {ANYTHING} or "-" in right.text):
                return False
        return any(self._is_field(leaf) for leaf in _leaves(right))

    def _is_field(self, node: Node) -> bool:
        while isinstance(node, MemberAccess | Index):
            node = node.owner
        first = node.parts[0] if isinstance(node, DottedName) else ""
        has_length = first == "length" and any(each.is_array or is_string(each) for each in self._classes)
        return first == "this" or has_length or any(each.instance_field(first) for each in self._classes)

    def _term(self, node: Node, is_field: bool = False) -> Term:
        if sum(1 for _ in _leaves(node)) > MAX_OPERATORS:
            raise ShellError(f"the condition has more than {MAX_OPERATORS} operators")
        if isinstance(node, Binary):
            return Arithmetic(node.operator, self._term(node.left, is_field), self._term(node.right))
        if isinstance(node, Unary) and node.operator == "-":
            return Arithmetic("-", 0, self._term(node.operand, is_field))
        if (is_field or self._is_field(node)) and (path := self._path(node)):
            return path
        number = simple_value(evaluate(node, lambda: self._vm).content)
        if type(number) is bool or not isinstance(number, int | float) or abs(number) >= 1 << 63:
            raise ShellError(f"{node.text} is neither a field nor a number that a long can hold")
        return number

    def _path(self, node: Node) -> FieldPath | None:
        steps: list[Step] = []
        while isinstance(node, MemberAccess | Index):
            steps.append(node.name if isinstance(node, MemberAccess) else MemberKey(self._key(node.subscript)))
            node = node.owner
        return (
            FieldPath((*node.parts[node.parts[0] == "this" :], *steps[::-1])) if isinstance(node, DottedName) else None
        )

    def _key(self, node: Node) -> object:
        """Return the value between brackets. One word is text, as a system shell may have taken its quotes off."""
        is_word = isinstance(node, DottedName) and len(node.parts) == 1
        return node.text if is_word else simple_value(evaluate(node, lambda: self._vm).content)

    def _path_declaration(self, path: FieldPath) -> Declared:
        return declared(path.steps, self._vm, self._asked, self._classes, self._present)

    def _relation(self, source: str, left: Term, operator: str, right: Term) -> Relation:
        is_numeric = operator[0] in "<>" or not (isinstance(left, FieldPath) and isinstance(right, FieldPath))
        if isinstance(left, FieldPath) and isinstance(right, FieldPath):
            self._require_comparable(source, left, right)
        terms = [left, right]
        for term in terms:
            if isinstance(term, Arithmetic):
                terms += term.left, term.right
            elif isinstance(term, FieldPath):
                signatures, classes, subject = self._path_declaration(term)
                if is_numeric and _mismatch(ANY_NUMBER, signatures, classes):
                    raise ShellError(f"in '{source}', {subject} is not a number")
        if operator == "~":
            raise ShellError(f"in '{source}', ~ needs a text")
        return Relation(left, operator, right)

    def _require_comparable(self, source: str, *paths: FieldPath) -> None:
        left, right = map(self._path_declaration, paths)
        kinds = [{UNBOXED.get(signature, signature) for signature in side.signatures} for side in (left, right)]
        can_be_numbers = all(not _mismatch(ANY_NUMBER, *side[:2]) for side in (left, right))
        if not (can_be_numbers or left.classes & right.classes or kinds[0] & kinds[1]):
            raise ShellError(f"in '{source}', {left.subject} and {right.subject} can never be equal")


def _leaves(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, Binary):
            pending += node.left, node.right
        elif isinstance(node, Unary):
            pending.append(node.operand)
        else:
            yield node


def _operand(word: str, vm: Vm, only_text: bool) -> Operand:
    if word[0] in "\"'":
        if not re.fullmatch(r""""[^"]*"|'[^']*'""", word):
            raise ShellError(f"{word} is not one quoted text; with spaces in it, quote the whole condition too")
        return Operand(text=word[1:-1])
    if only_text:
        return Operand(text=word)
    if word in ("null", "true", "false"):
        return Operand(address=0) if word == "null" else Operand(truth=word == "true")
    if (number := read_number(word.removeprefix("-"))) is not None:
        if word[0] != "-" and word != str(number):
            with suppress(Damaged):
                return Operand(number, address=vm.objects.identify(number).address)
        return Operand(-number if word[0] == "-" else number)
    if FRACTION.fullmatch(word):
        return Operand(float(word))
    if BARE_WORD.fullmatch(word):
        return Operand(text=word)
    try:
        value = evaluate(word, lambda: vm)
        content = value.content
    except ShellError as error:
        raise ShellError(f"{word} is not in quotes, so it is read as an expression: {error}") from error
    if content is None or isinstance(content, JavaObject | JavaClass):
        return Operand(address=0 if content is None else value.as_object(vm).address)
    if isinstance(content, str):
        return Operand(text=content)
    return Operand(truth=content) if isinstance(content, bool) else Operand(content)


def _mismatch(condition: Condition, signatures: set[str], classes: set[JavaClass]) -> str | None:
    """Return why no value of these types could meet the condition, as the end of a sentence; or None."""
    operand, ordered = condition.operand, condition.operator[0] in "<>"
    boxed = {field.signature for each in classes if each.name in BOXES for field in each.instance_fields}
    if any(condition.compared_with(signature) is not None for signature in signatures | boxed):
        return None
    # A field that may hold anything can be asked about a type of which the heap has no object.
    if any(each.name == "java.lang.Object" for each in classes):
        return None
    if operand.address is not None and not ordered and any(map(is_reference, signatures)):
        return None
    if operand.text is not None and not ordered:
        enums = [each for each in classes if each.extends(ENUM_CLASS)]
        names = {f.name for each in enums for one in each.lineage for f in one.declared_fields if f.modifiers & ENUM}
        if any(map(is_string, classes)) or operand.text in names:
            return None
        if enums:
            hint = suggestion(operand.text, names) or f"; it has {', '.join(sorted(names)[:12])}"
            return None if condition.operator == "~" else f"has no constant {operand.text}{hint}"
    if operand.number is not None:
        quote = "; text goes in quotes" if any(map(is_string, classes)) else ""
        return f"cannot be compared with a number{quote or (', and no object is at that address' if classes else '')}"
    if operand.text is not None:
        return "cannot be compared with text"
    return f"cannot be compared with {'a reference' if operand.truth is None else 'a boolean'}"
