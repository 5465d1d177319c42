"""Evaluates an expression against a dump, as it is parsed.

sum     = product { ("+" | "-") product }
product = unary { ("*" | "/" | "%") unary }
unary   = ("-" | "*" | "&") unary | primary { ("." | "->") name | "[" sum "]" }
primary = number | text | null | true | false | "(" sum ")" | class [ "@" number ]
        | ctype "(" sum ")" | ctype "::" name | "compressed" "(" sum ")"
"""

import operator
from collections.abc import Callable, Mapping

from ddrshell.analysis.expressions.c_variables import REFERENCES, class_in, expanded, object_in, structure_at
from ddrshell.analysis.expressions.lookup import classes_by_simple_name, classes_named, no_such_class, one_class
from ddrshell.analysis.expressions.syntax import Token, read_number, tokens
from ddrshell.analysis.expressions.values import Value
from ddrshell.errors import ShellError, suggestion
from ddrshell.javalib.collections import item_at, items_of
from ddrshell.javalib.lookups import look_up
from ddrshell.javalib.values import simple_value
from ddrshell.layout.variables import Variable
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaValue, Slot
from ddrshell.model.vm import Vm

MAX_NESTING = 64
MAX_BITS = 128
MAX_NAME_PARTS = 64
KEYWORDS: dict[str, JavaValue] = {"null": None, "true": True, "false": False}
Operators = Mapping[str, Callable[[int, int], int]]
SUMS: Operators = {"+": operator.add, "-": operator.sub}
# As in Java, a quotient is rounded towards zero.
PRODUCTS: Operators = {
    "*": operator.mul,
    "/": lambda left, right: abs(left) // abs(right) * (-1 if left * right < 0 else 1),
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
}


def evaluate(text: str, vm: Callable[[], Vm]) -> Value:
    """`vm` is called only if the expression needs a dump."""
    return _Evaluation(text, vm).whole()


def member_names(value: Value, vm: Vm) -> list[str]:
    """What may follow a dot or an arrow."""
    if value.variable and value.variable.shape.kind not in REFERENCES:
        return [name.removesuffix("[0]") for name in value.variable.target().fields()]
    if isinstance(value.content, JavaClass):
        return _static_names(value.content)
    found = value.as_object(vm)
    if found.java_class.is_array:
        return ["length"]
    mirrored = found.mirrored_class
    return [field.name for field in found.java_class.instance_fields] + (_static_names(mirrored) if mirrored else [])


def _static_names(java_class: JavaClass) -> list[str]:
    return [field.name for owner in java_class.supertypes() for field in owner.declared_fields if field.is_static]


class _Evaluation:
    def __init__(self, text: str, vm: Callable[[], Vm]) -> None:
        self._text, self._vm = text, vm
        self._tokens = tokens(text)
        self._position = 0
        self._depth = 0

    def whole(self) -> Value:
        value = self._sum()
        if self._next.kind != "end":
            raise self._unexpected("the end")
        return value

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _accept(self, symbol: str) -> bool:
        found = self._next.kind == "symbol" and self._next.text == symbol
        self._position += found
        return found

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._unexpected(f"'{symbol}'")

    def _unexpected(self, wanted: str) -> ShellError:
        found = f"'{self._next.text}' at column {self._next.start + 1}" if self._next.text else "the end"
        return ShellError(f"bad expression '{self._text}': expected {wanted}, found {found}")

    def _since(self, start: int) -> str:
        return self._text[start : self._tokens[self._position - 1].end]

    def _sum(self) -> Value:
        return self._binary(SUMS, lambda: self._binary(PRODUCTS, self._unary))

    def _binary(self, operators: Operators, operand: Callable[[], Value]) -> Value:
        start, value = self._next.start, operand()
        while self._next.text in operators:
            symbol, right = self._take().text, operand().as_integer()
            if right == 0 and symbol in "/%":
                raise ShellError(f"{self._since(start)} divides by zero")
            result = operators[symbol](value.as_integer(), right)
            if result.bit_length() > MAX_BITS:
                raise ShellError(f"{self._since(start)} has more than {MAX_BITS} bits")
            value = Value(self._since(start), result)
        return value

    def _unary(self) -> Value:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ShellError(f"the expression '{self._text[:40]}...' is nested more than {MAX_NESTING} deep")
        start = self._next.start
        if self._accept("-"):
            operand = self._unary()
            number = operand.content if isinstance(operand.content, float) else operand.as_integer()
            value = Value(self._since(start), -number)
        elif self._accept("*"):
            word = self._vm().process.memory.u64(self._unary().as_address())
            value = Value(self._since(start), word)
        elif self._accept("&"):
            operand = self._unary()
            place = operand.variable or operand.slot
            if place is None:
                raise ShellError(f"{operand.text} is not a field or an element, so & cannot give its address")
            value = Value(self._since(start), place.address)
        else:
            value = self._path(start, self._primary())
        self._depth -= 1
        return value

    def _path(self, start: int, value: Value) -> Value:
        while True:
            is_c = value.variable is not None and value.variable.shape.kind not in REFERENCES
            step: Slot | JavaValue | JavaClass | Variable
            if self._accept(".") or self._accept("->"):
                step = self._c_member(value) if is_c else self._member(value, self._field_name())
            elif self._accept("["):
                index = self._sum()
                self._expect("]")
                in_c = value.variable if is_c else None
                step = in_c.element(index.as_integer()) if in_c else self._element(value, index)
            else:
                return value
            text = self._since(start)
            if isinstance(step, Slot):
                value = Value(text, slot=step, objects=self._vm().objects, holder=value)
            else:
                value = self._c_value(text, step) if isinstance(step, Variable) else Value(text, step)

    def _c_value(self, text: str, variable: Variable) -> Value:
        if variable.shape.kind == "class":
            variable = class_in(self._vm(), variable)
        content = object_in(self._vm(), variable) if variable.shape.kind in REFERENCES else variable.value()
        return Value(text, content, variable=variable)

    def _c_member(self, value: Value) -> Variable:
        assert value.variable is not None
        owner, name = value.variable.target(), self._field_name()
        # vmStructs has fields with names such as `_metadata._klass`.
        while any(known.startswith(f"{name}.") for known in owner.fields()) and name not in owner.fields():
            self._expect(".")
            name += f".{self._field_name()}"
        member = owner.member(name)
        if not owner.address and not (member.field and member.field.static):
            raise ShellError(f"{value.text} is null, so its {name} cannot be read")
        return member

    def _c_primary(self) -> Value:
        """A structure at an address, or a static field or a constant of a C type."""
        start, word = self._next.start, self._take().text
        if self._accept("("):
            address = self._sum().as_address()
            self._expect(")")
            if word == "compressed":
                return Value(self._since(start), expanded(self._vm(), address))
            return self._c_value(self._since(start), structure_at(self._vm(), word, address))
        self._expect("::")
        owner, name = structure_at(self._vm(), word, 0), self._field_name()
        constants = self._vm().types.constants(owner.shape.name)
        if name in constants:
            return Value(self._since(start), constants[name])
        statics = [known.removesuffix("[0]") for known, field in owner.fields().items() if field.static]
        if name not in statics:
            hint = suggestion(name, [*statics, *constants])
            raise ShellError(f"{owner.shape.name} has no static field or constant '{name}'{hint}")
        return self._c_value(self._since(start), owner.member(name))

    def _field_name(self) -> str:
        """A slash is part of a class's name, but after a field it divides."""
        if self._next.kind != "name":
            raise self._unexpected("a field's name")
        name, slash, _ = self._next.text.partition("/")
        if slash:
            start, end = self._next.start, self._next.start + len(name)
            self._tokens[self._position :] = [Token("name", name, start, end), *tokens(self._text, end)]
        return self._take().text

    def _primary(self) -> Value:
        token = self._next
        if self._accept("("):
            value = self._sum()
            self._expect(")")
            return value
        if token.kind in ("symbol", "end"):
            raise self._unexpected("a number, a class or '('")
        if token.kind == "name" and token.text not in KEYWORDS and read_number(token.text) is None:
            if self._tokens[self._position + 1].text in ("(", "::"):
                return self._c_primary()
            java_class = self._class()
            return Value(self._since(token.start), java_class)
        self._take()
        if token.kind == "text":
            return Value(token.text, token.text[1:-1])
        if token.kind == "fraction":
            return Value(token.text, float(token.text))
        return Value(token.text, KEYWORDS[token.text] if token.text in KEYWORDS else _number(token))

    def _class(self) -> JavaClass:
        """The longest run of dotted names that names a class; the rest are fields."""
        vm, first = self._vm(), self._position
        parts = [self._take().text]
        while (
            self._next.text == "." and self._tokens[self._position + 1].kind == "name" and len(parts) < MAX_NAME_PARTS
        ):
            self._position += 1
            parts.append(self._take().text)
        while self._accept("[]"):
            parts[-1] += "[]"
        for length in range(len(parts), 0, -1):
            name = ".".join(parts[:length])
            if found := classes_named(vm, name) or (classes_by_simple_name(vm, name) if length == 1 else []):
                if length < len(parts):
                    self._position = first + 2 * length - 1
                picks = self._accept("@")
                if picks and self._next.kind != "number":
                    raise self._unexpected("the address of a class or a loader")
                return one_class(name, found, _number(self._take()) if picks else None)
        raise no_such_class(vm, parts)

    def _member(self, value: Value, name: str) -> "Slot | JavaValue | JavaClass":
        vm = self._vm()
        if isinstance(value.content, JavaClass):
            if name == "class":
                return value.as_object(vm)
            owner = value.content
        else:
            found = value.as_object(vm)
            if found.has_field(name):
                return found.field_slot(name)
            if name == "length" and found.java_class.is_array:
                return found.array_length
            owner = found.mirrored_class or found.java_class
        if field := owner.static_field(name):
            return vm.objects.static_slot(field)
        if nested := [inner for inner in vm.classes.named(f"{owner.name}${name}") if inner.loader == owner.loader]:
            return nested[0]
        what = "has no static field" if value.content is owner else f"({owner.name}) has no field"
        raise ShellError(f"{value.text} {what} '{name}'{suggestion(name, member_names(value, vm))}")

    def _element(self, value: Value, index: Value) -> "Slot | JavaValue":
        found = value.as_object(self._vm())
        if found.java_class.is_array:
            return found.element_slot(index.as_integer())
        if (lookup := look_up(found, simple_value(index.content))) is not None:
            if lookup.is_found:
                return lookup.value
            doubt = (
                ""
                if lookup.is_certain
                else " where a String or an integer would be; the rest of this large map was not read"
            )
            raise ShellError(f"{value.text} has no key {index.text}{doubt}")
        if items_of(found) is None:
            raise ShellError(f"{value.text} is a {found.java_class.name}, not an array or a standard collection")
        position = index.as_integer()
        for item in item_at(found, position) if 0 <= position < 1 << 31 else ():
            return item
        raise ShellError(f"{value.text} has no element {position}")


def _number(token: Token) -> int:
    number = read_number(token.text)
    if number is None:
        raise ShellError(f"'{token.text}' is not a number; write decimal digits, or 0x and up to 16 hex digits")
    return number
