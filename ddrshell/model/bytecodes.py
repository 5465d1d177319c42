"""Decodes a method's bytecodes as a class file has them. A backend undoes what its VM rewrote."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.model.floats import shortest
from ddrshell.plumbing.errors import Damaged


def _each(kinds: str, *names: str) -> list[str]:
    """Return each name with each of the type letters before it: "il" and "add" give iadd and ladd."""
    return [kind + name for name in names for kind in kinds]


def _words(text: str, prefix: str = "") -> list[str]:
    return [prefix + word for word in text.split()]


def _variables(action: str) -> list[str]:
    short = [f"{kind}{action}_{slot}" for kind in "ilfda" for slot in range(4)]
    return [*_each("ilfda", action), *short, *_each("ilfdabcs", f"a{action}")]


NAMES = (
    *_words("nop aconst_null"),
    *_words("m1 0 1 2 3 4 5", "iconst_"),
    *_words("lconst_0 lconst_1 fconst_0 fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w"),
    *_variables("load"),
    *_variables("store"),
    *_words("pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap"),
    *_each("ilfd", "add", "sub", "mul", "div", "rem", "neg"),
    *_each("il", "shl", "shr", "ushr", "and", "or", "xor"),
    *_words("iinc i2l i2f i2d l2i l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s lcmp fcmpl fcmpg dcmpl dcmpg"),
    *_words("eq ne lt ge gt le", "if"),
    *_words("eq ne lt ge gt le", "if_icmp"),
    *_words("if_acmpeq if_acmpne goto jsr ret tableswitch lookupswitch"),
    *_each("ilfda", "return"),
    *_words("return getstatic putstatic getfield putfield"),
    *_words("virtual special static interface dynamic", "invoke"),
    *_words("new newarray anewarray arraylength athrow checkcast instanceof monitorenter monitorexit"),
    *_words("wide multianewarray ifnull ifnonnull goto_w jsr_w"),
)
ARRAY_TYPES = dict(enumerate(_words("boolean char float double byte short int long"), 4))
# Operands, as `struct` codes.
NUMBERS = {"bipush": "b", "sipush": "h", "iinc": "Bb", **dict.fromkeys([*_each("ilfda", "load", "store"), "ret"], "B")}
JUMPS = {name: "i" if name.endswith("_w") else "h" for name in NAMES if name.startswith(("if", "goto", "jsr"))}
# The size of each bytecode that refers to the constant pool.
WITH_CONSTANT = {
    **{name: 3 for name in NAMES if name.startswith(("ldc", "get", "put", "invoke"))},
    **dict.fromkeys(_words("new anewarray checkcast instanceof"), 3),
    "ldc": 2,
    "multianewarray": 4,
    "invokeinterface": 5,
    "invokedynamic": 5,
}
HANDLE_KINDS = _words(
    "none getField getStatic putField putStatic invokeVirtual invokeStatic invokeSpecial newInvokeSpecial "
    "invokeInterface",
    "REF_",
)


class Constant(NamedTuple):
    kind: str  # "class", "field", "method", "String", "int", "long", "float", "double", "MethodType", ...
    value: str | int | float  # a member is `Class.name:TYPE` or `Class.name(PARAMETERS)RESULT`


class Bytecode(NamedTuple):
    bci: int
    name: str  # a wide one ends in `_w`, as in javap
    operands: Sequence[int | str] = ()  # A jump has its target, and a switch its default target.
    constant: Constant | None = None
    cases: Sequence[tuple[int, int]] = ()  # of a switch: key and target


class Form(NamedTuple):
    name: str
    wide: bool = False
    operands: int = 1  # how far from the opcode they start


def member(owner: str | None, name: str, signature: str) -> str:
    """Return a field or a method as `Constant.value` spells it."""
    return (f"{owner}." if owner else "") + name + ("" if signature.startswith("(") else ":") + signature


def handle(kind: int, target: Constant) -> Constant:
    return Constant("MethodHandle", f"{HANDLE_KINDS[kind] if kind < len(HANDLE_KINDS) else kind} {target.value}")


def number(order: ByteOrder, kind: str, data: bytes) -> Constant:
    code = {"int": "i", "float": "f", "long": "q", "double": "d"}[kind]
    (value,) = order.layout(code).unpack_from(data)
    return Constant(kind, shortest(value) if kind == "float" else value)


class Bytecodes(ABC):
    order: str  # for `struct`, of operands that the VM did not rewrite

    def __init__(self, address: int, data: bytes) -> None:
        self.address, self.data = address, data

    @abstractmethod
    def form(self, bci: int) -> Form: ...

    @abstractmethod
    def constant(self, bci: int, form: Form) -> Constant: ...

    def read(self, codes: str, position: int, order: str | None = None) -> tuple[int, ...]:
        try:
            return struct.unpack_from((order or self.order) + codes, self.data, position)
        except struct.error:
            raise Damaged(f"the operands at index {position} run past the end", self.address + position) from None

    def standard(self, opcode: int, bci: int) -> str:
        if not 0 <= opcode < len(NAMES):
            raise Damaged(f"{opcode:#x} at index {bci} is not a bytecode", self.address + bci)
        return NAMES[opcode]

    def __iter__(self) -> Iterator[Bytecode]:
        bci = 0
        while bci < len(self.data):
            bytecode, size = self._decode(bci, self.form(bci))
            yield bytecode
            bci += size

    def _decode(self, bci: int, form: Form) -> tuple[Bytecode, int]:
        name, start = form.name, bci + form.operands
        if name in WITH_CONSTANT:
            dimensions = self.read("B", start + 2) if name == "multianewarray" else ()
            return Bytecode(bci, name, dimensions, self.constant(bci, form)), WITH_CONSTANT[name]
        if form.wide:
            codes = "Hh" if name == "iinc" else "H"
            return Bytecode(bci, f"{name}_w", self.read(codes, start)), 2 + 2 * len(codes)
        if codes := NUMBERS.get(name, "") or JUMPS.get(name, ""):
            values = self.read(codes, start)
            return Bytecode(bci, name, [bci + values[0]] if name in JUMPS else values), 1 + struct.calcsize(codes)
        if name == "newarray":
            (code,) = self.read("B", start)
            return Bytecode(bci, name, [ARRAY_TYPES.get(code, code)]), 2
        return self._switch(bci, name) if name.endswith("switch") else (Bytecode(bci, name), 1)

    def _switch(self, bci: int, name: str) -> tuple[Bytecode, int]:
        start = bci + 4 - bci % 4
        keys: Sequence[int]
        if name == "tableswitch":
            default, low, high = self.read("iii", start)
            keys, jumps = range(low, high + 1), self.read(f"{high - low + 1}i", start + 12)
            end = start + 12 + 4 * len(jumps)
        else:
            default, count = self.read("ii", start)
            pairs = self.read(f"{2 * count}i", start + 8)
            keys, jumps, end = pairs[::2], pairs[1::2], start + 8 + 8 * count
        cases = [(key, bci + jump) for key, jump in zip(keys, jumps, strict=True)]
        return Bytecode(bci, name, [bci + default], cases=cases), end - bci
