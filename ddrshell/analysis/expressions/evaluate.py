"""Evaluates an expression's syntax tree against a dump."""

import operator
from collections.abc import Callable, Mapping

from ddrshell.analysis.expressions import lookup, tree
from ddrshell.analysis.expressions.c_variables import REFERENCES, class_in, expanded, object_in, structure_at
from ddrshell.analysis.expressions.parser import parse
from ddrshell.analysis.expressions.tree import Node
from ddrshell.analysis.expressions.values import Value
from ddrshell.javalib.collections import item_at, items_of
from ddrshell.javalib.lookups import look_up
from ddrshell.javalib.values import simple_value
from ddrshell.layout.variables import Variable
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaValue, Slot
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import NullInPath, ShellError, suggestion

Step = tree.MemberAccess | tree.Index | tree.Binary  # what follows the left end of a path or a sum
MAX_BITS = 128
# As in Java, a quotient is rounded towards zero.
OPERATORS: Mapping[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: abs(left) // abs(right) * (-1 if left * right < 0 else 1),
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
}


def evaluate(expression: str | Node, vm: Callable[[], Vm]) -> Value:
    """Return what an expression stands for. `vm` is called only if that needs a dump."""
    return _Evaluation(vm).value(parse(expression) if isinstance(expression, str) else expression)


def member_names(value: Value, vm: Vm) -> list[str]:
    """Return the names that may follow a dot or an arrow."""
    if variable := _c_variable(value):
        return [name.removesuffix("[0]") for name in variable.target().fields()]
    if isinstance(value.content, JavaClass):
        return _static_names(value.content)
    obj = value.as_object(vm)
    if obj.java_class.is_array:
        return ["length"]
    mirrored = obj.mirrored_class
    return [field.name for field in obj.java_class.instance_fields] + (_static_names(mirrored) if mirrored else [])


def _static_names(java_class: JavaClass) -> list[str]:
    return [field.name for owner in java_class.supertypes() for field in owner.declared_fields if field.is_static]


def _c_variable(value: Value) -> Variable | None:
    """Return the C variable that a value was read from, unless it only refers to a Java object."""
    return value.variable if value.variable and value.variable.shape.kind not in REFERENCES else None


class _Evaluation:
    def __init__(self, vm: Callable[[], Vm]) -> None:
        self._vm = vm

    def value(self, node: Node) -> Value:
        """Evaluate a node. A long path or sum is deep on its left, so that side is a loop."""
        steps: list[Step] = []
        while isinstance(node, Step):
            steps.append(node)
            node = node.left if isinstance(node, tree.Binary) else node.owner
        value = self._primary(node)
        while steps:
            step = steps.pop()
            if isinstance(step, tree.Binary):
                value = self._binary(step, value)
            elif isinstance(step, tree.Index):
                index, array = self.value(step.subscript), _c_variable(value)
                element = array.element(index.as_integer()) if array else self._element(value, index)
                value = self._value_of_step(step.text, value, element)
            elif variable := _c_variable(value):
                value = self._c_member(value.text, variable.target(), step, steps)
            else:
                value = self._value_of_step(step.text, value, self._member(value, step.name))
        return value

    def _primary(
        self, node: tree.Literal | tree.DottedName | tree.Unary | tree.Call | tree.Scoped | tree.Local
    ) -> Value:
        match node:
            case tree.Literal(text, content):
                return Value(text, content)
            case tree.DottedName():
                return self._names(node)
            case tree.Unary():
                return self._unary(node, self.value(node.operand))
            case tree.Call(text, "compressed", argument):
                return Value(text, expanded(self._vm(), self.value(argument).as_address()))
            case tree.Call(text, "class", argument):
                return Value(text, self.value(argument).as_class(self._vm()))
            case tree.Call(text, name, argument):
                return self._c_value(text, structure_at(self._vm(), name, self.value(argument).as_address()))
            case tree.Scoped():
                return self._static_or_constant(node)
        depth = None if node.depth is None else self.value(node.depth).as_integer()
        return Value(node.text, lookup.local_value(self._vm(), node.thread, depth, node.name), is_stored=True)

    def _binary(self, node: tree.Binary, left: Value) -> Value:
        right = self.value(node.right).as_integer()
        if right == 0 and node.operator in "/%":
            raise ShellError(f"{node.text} divides by zero")
        result = OPERATORS[node.operator](left.as_integer(), right)
        if result.bit_length() > MAX_BITS:
            raise ShellError(f"{node.text} has more than {MAX_BITS} bits")
        return Value(node.text, result)

    def _unary(self, node: tree.Unary, operand: Value) -> Value:
        if node.operator == "-":
            return Value(node.text, -(operand.content if isinstance(operand.content, float) else operand.as_integer()))
        if node.operator == "*":
            return Value(node.text, self._vm().target.memory.u64(operand.as_address()))
        place = operand.variable or operand.slot
        if place is None:
            raise ShellError(f"{operand.text} is not a field or an element, so & cannot give its address")
        return Value(node.text, place.address)

    def _value_of_step(self, text: str, holder: Value, step: "Slot | JavaValue | JavaClass | Variable") -> Value:
        if isinstance(step, Slot):
            return Value(text, slot=step, objects=self._vm().objects, holder=holder)
        return self._c_value(text, step) if isinstance(step, Variable) else Value(text, step)

    def _c_value(self, text: str, variable: Variable) -> Value:
        if variable.shape.kind == "class":
            variable = class_in(self._vm(), variable)
        content = object_in(self._vm(), variable) if variable.shape.kind in REFERENCES else variable.value()
        return Value(text, content, variable=variable)

    def _c_member(self, text: str, owner: Variable, step: tree.MemberAccess, later: list[Step]) -> Value:
        """Return a C field. One with a name such as `_metadata._klass`, as in vmStructs, uses up later steps too."""
        name = step.name
        while name not in owner.fields() and any(known.startswith(f"{name}.") for known in owner.fields()):
            if not later or not isinstance(following := later.pop(), tree.MemberAccess):
                raise ShellError(f"{step.text} is only the start of a field's name: expected '.'")
            step, name = following, f"{name}.{following.name}"
        member = owner.member(name)
        if not owner.address and not (member.field and member.field.static):
            raise NullInPath(f"{text} is null, so its {name} cannot be read")
        return self._c_value(step.text, member)

    def _static_or_constant(self, node: tree.Scoped) -> Value:
        owner, name = structure_at(self._vm(), node.owner, 0), node.name
        constants = self._vm().types.constants(owner.shape.name)
        if name in constants:
            return Value(node.text, constants[name])
        statics = [known.removesuffix("[0]") for known, field in owner.fields().items() if field.static]
        if name not in statics:
            hint = suggestion(name, [*statics, *constants])
            raise ShellError(f"{owner.shape.name} has no static field or constant '{name}'{hint}")
        return self._c_value(node.text, owner.member(name))

    def _names(self, node: tree.DottedName) -> Value:
        """Evaluate dotted names: the longest run that names a class is one, and the rest are fields."""
        vm, parts = self._vm(), node.parts
        for length in range(len(parts), 0, -1):
            name = ".".join(parts[:length])
            loosely = lookup.classes_by_simple_name if length == 1 else lookup.classes_by_short_name
            if classes := lookup.classes_named(vm, name) or loosely(vm, name):
                break
        else:
            raise lookup.no_such_class(vm, parts)
        if node.chosen is not None and length < len(parts):
            raise ShellError(f"bad expression '{node.text}': '@' goes right after the class, {name}")
        value = Value(node.text if length == len(parts) else name, lookup.one_class(name, classes, node.chosen))
        for part in parts[length:]:
            field, slash, divisor = part.partition("/")  # What looked like a hidden class's number divides.
            value = self._value_of_step(f"{value.text}.{field}", value, self._member(value, field))
            if slash:
                value = self._binary(tree.Binary(node.text, "/", node, parse(divisor)), value)
        return value

    def _member(self, value: Value, name: str) -> "Slot | JavaValue | JavaClass":
        vm = self._vm()
        if isinstance(value.content, JavaClass):
            if name == "class":
                return value.as_object(vm)
            owner = value.content
        else:
            obj = value.as_object(vm)
            if obj.has_field(name):
                return obj.field_slot(name)
            if name == "length" and obj.java_class.is_array:
                return obj.array_length
            owner = obj.mirrored_class or obj.java_class
        if field := owner.static_field(name):
            return vm.objects.static_slot(field)
        if nested := [inner for inner in vm.classes.named(f"{owner.name}${name}") if inner.loader == owner.loader]:
            return nested[0]
        what = "has no static field" if value.content is owner else f"({owner.name}) has no field"
        raise ShellError(f"{value.text} {what} '{name}'{suggestion(name, member_names(value, vm))}")

    def _element(self, value: Value, index: Value) -> "Slot | JavaValue":
        obj = value.as_object(self._vm())
        if obj.java_class.is_array:
            return obj.element_slot(index.as_integer())
        if (entry := look_up(obj, simple_value(index.content))) is not None:
            if entry.is_found:
                return entry.value
            doubt = " where a String or an integer would be; the rest of this large map was not read"
            raise ShellError(f"{value.text} has no key {index.text}{'' if entry.is_certain else doubt}")
        if items_of(obj) is None:
            raise ShellError(f"{value.text} is a {obj.java_class.name}, not an array or a standard collection")
        position = index.as_integer()
        for item in item_at(obj, position):
            return item
        raise ShellError(f"{value.text} has no element {position}")
