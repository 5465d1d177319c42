"""Reads a condition such as `payload.length>32`, and refuses one that no object of the class could meet."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from ddrshell.analysis.expressions.evaluate import evaluate
from ddrshell.analysis.expressions.syntax import read_number
from ddrshell.analysis.heap.strings import is_string
from ddrshell.errors import Damaged, ShellError, suggestion
from ddrshell.javalib.values import BOXES
from ddrshell.model.classes import ENUM, JavaClass, JavaField
from ddrshell.model.objects import JavaObject
from ddrshell.model.signatures import is_reference, type_name
from ddrshell.model.vm import Vm

MAX_PATH = 32
ENUM_CLASS = "java.lang.Enum"
NAME = r"(?:[^\W\d]|\$)[\w$]*"
CONDITION = re.compile(rf"\s*({NAME}(?:\.{NAME})*)\s*(==|!=|<=|>=|=|<|>|~)\s*([^\s=<>~].*?)\s*", re.DOTALL)
FRACTION = re.compile(r"-?(\d+(\.\d+)?([eE][-+]?\d+)?|Infinity)")
NUMERIC = frozenset("BCSIJFD")


class Operand(NamedTuple):
    """All that a typed value may mean: `0x10` is a number, and perhaps an object."""

    number: int | float | None = None
    truth: bool | None = None
    text: str | None = None
    address: int | None = None  # 0 for null

    @property
    def character(self) -> int | None:
        return ord(self.text) if self.text is not None and len(self.text) == 1 else None


class Condition(NamedTuple):
    source: str
    path: Sequence[str]  # empty for the object itself
    operator: str
    operand: Operand

    def compared_with(self, signature: str) -> int | float | None:
        """What a primitive of this type is compared with; None if it cannot be."""
        if self.operator == "~":
            return None
        if signature == "Z":
            return self.operand.truth
        if signature == "C" and self.operand.character is not None:
            return self.operand.character
        return self.operand.number if signature in NUMERIC else None


def parse_condition(source: str, vm: Vm) -> Condition:
    match = CONDITION.fullmatch(source)
    if not match:
        raise ShellError(
            f"'{source}' is not a condition: write a field, one of == != < <= > >= ~, and a value, "
            "either without spaces (id>=5) or in quotes ('id >= 5')"
        )
    names, operator, word = match.groups()
    path = names.split(".")
    if len(path) > MAX_PATH:
        raise ShellError(f"the path has {len(path):,} fields; the limit is {MAX_PATH}")
    operand = _operand(word, vm, only_text=operator == "~")
    if operator[0] in "<>" and operand.number is None and operand.character is None:
        raise ShellError(f"{operator} compares numbers, and {word} is not one")
    return Condition(source, path[path[0] == "this" :], "==" if operator == "=" else operator, operand)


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
    if re.fullmatch(r"[\w$-]+", word):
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


def field_finder(name: str, seen_from: JavaClass | None) -> Callable[[JavaClass], JavaField | None]:
    """As in Java, a subclass's field does not hide the one of the class that was asked about."""
    field = seen_from.instance_field(name) if seen_from else None
    return lambda found: field or found.instance_field(name)


def _has_length(java_class: JavaClass) -> bool:
    return java_class.is_array or is_string(java_class)


def check_condition(
    condition: Condition, vm: Vm, asked: JavaClass, chosen: Collection[JavaClass], present: Collection[JavaClass]
) -> None:
    """By declared types. `chosen` are the classes that are listed, and `present` all that have objects."""
    classes, signatures, subject = {asked, *chosen}, {"Ljava/lang/Object;"}, asked.name
    for step, name in enumerate(condition.path):
        fields = list(filter(None, map(field_finder(name, None if step else asked), classes)))
        signatures = {field.signature for field in fields}
        if name == "length" and any(map(_has_length, classes)):
            signatures.add("I")
        if not signatures:
            known = {field.name for found in classes for field in found.instance_fields}
            known |= {"length" for found in classes if _has_length(found)}
            listed = f"; it has {', '.join(sorted(known))}" if 0 < len(known) <= 12 else ""
            raise ShellError(f"{subject} has no instance field {name}{suggestion(name, known) or listed}")
        types = {type_name(signature) for signature in signatures}
        subject = f"{'.'.join(condition.path[: step + 1])} ({' or '.join(sorted(types)[:3])})"
        classes = {found for name in types for found in vm.classes.named(name)}
        classes |= {found for found in present if any(parent.name in types for parent in found.supertypes())}
    if reason := _mismatch(condition, signatures, classes):
        raise ShellError(f"in '{condition.source}', {subject} {reason}")


def _mismatch(condition: Condition, signatures: set[str], classes: set[JavaClass]) -> str | None:
    operand, ordered = condition.operand, condition.operator[0] in "<>"
    boxed = {field.signature for found in classes if found.name in BOXES for field in found.instance_fields}
    if any(condition.compared_with(signature) is not None for signature in signatures | boxed):
        return None
    # A field that may hold anything can be asked about a type of which the heap has no object.
    if any(found.name == "java.lang.Object" for found in classes):
        return None
    if operand.address is not None and not ordered and any(map(is_reference, signatures)):
        return None
    if operand.text is not None and not ordered:
        enums = [found for found in classes if found.extends(ENUM_CLASS)]
        names = {f.name for found in enums for one in found.lineage for f in one.declared_fields if f.modifiers & ENUM}
        if any(map(is_string, classes)) or operand.text in names:
            return None
        if enums:
            hint = suggestion(operand.text, names) or f"; it has {', '.join(sorted(names)[:12])}"
            return None if condition.operator == "~" else f"has no constant {operand.text}{hint}"
    if operand.number is not None:
        quote = "; text goes in quotes" if any(map(is_string, classes)) else ""
        return f"cannot be compared with a number{quote or (', and no object is at that address' if classes else '')}"
    kind = "text" if operand.text is not None else "a boolean" if operand.truth is not None else "a reference"
    return f"cannot be compared with {kind}"
