"""DWARF's encodings, and the part of its expressions that unwind tables use."""

import operator
from collections.abc import Callable

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory

MASK = (1 << 64) - 1
MAX_STEPS = 1000
PC_RELATIVE, DATA_RELATIVE, OMITTED = 0x10, 0x30, 0xFF
FIXED_FORMATS = {
    0: (8, False),
    2: (2, False),
    3: (4, False),
    4: (8, False),
    10: (2, True),
    11: (4, True),
    12: (8, True),
}
ULEB, SLEB = 1, 9


class UnknownRegister(Damaged):
    """A rule needs a register that no callee saved."""


class Reader:
    """Reads on through bytes that were at `address`."""

    def __init__(self, data: bytes, address: int, order: ByteOrder) -> None:
        self.data, self.address, self.order, self.position = data, address, order, 0

    def __bool__(self) -> bool:
        return 0 <= self.position < len(self.data)

    def take(self, size: int) -> bytes:
        if self.position + size > len(self.data):
            raise Damaged(f"the unwind information at {self.address:#x} ends too soon", self.address)
        self.position += size
        return self.data[self.position - size : self.position]

    def fixed(self, size: int, signed: bool = False) -> int:
        return self.order.number(self.take(size), signed)

    def leb(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.fixed(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (1 << (shift + 7)) if signed and byte & 0x40 else value
        raise Damaged(f"a number in the unwind information at {self.address:#x} never ends", self.address)

    def part(self, size: int) -> "Reader":
        address = self.address + self.position
        return Reader(self.take(size), address, self.order)

    def rest(self) -> "Reader":
        return self.part(len(self.data) - self.position)

    def pointer(self, encoding: int) -> int:
        """Data-relative ones count from the first byte."""
        bases = {0: 0, PC_RELATIVE: self.address + self.position, DATA_RELATIVE: self.address}
        form = encoding & 0x0F
        if (encoding & 0x70) not in bases or form not in (*FIXED_FORMATS, ULEB, SLEB):
            raise Damaged(f"the unwind information at {self.address:#x} has the encoding {encoding:#x}", self.address)
        value = self.fixed(*FIXED_FORMATS[form]) if form in FIXED_FORMATS else self.leb(form == SLEB)
        return (bases[encoding & 0x70] + value) & MASK


def register(registers: Registers, number: int) -> int:
    name = registers.arch.dwarf_registers.get(number, f"register {number}")
    if name not in registers:
        raise UnknownRegister(f"its caller is found through {name}, whose value is lost")
    return registers[name]


def _signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 else value


BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    0x1C: operator.sub,
    0x1E: operator.mul,
    0x21: operator.or_,
    0x22: operator.add,
    0x24: lambda value, count: value << min(count & MASK, 64),
    0x25: lambda value, count: (value & MASK) >> (count & MASK),
    0x26: lambda value, count: value >> (count & MASK),
    0x27: operator.xor,
    0x29: operator.eq,
    0x2A: operator.ge,
    0x2B: operator.gt,
    0x2C: operator.le,
    0x2D: operator.lt,
    0x2E: operator.ne,
}
UNARY: dict[int, Callable[[int], int]] = {0x19: abs, 0x1F: operator.neg, 0x20: operator.invert}
DEREF, CONST_1U, CONST_U, CONST_S, DUP, DROP, OVER, PICK, SWAP = 0x06, 0x08, 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x16
PLUS_CONSTANT, BRANCH, SKIP, LITERAL_0, BASE_0, BASE_X, DEREF_SIZE, NOP = 0x23, 0x28, 0x2F, 0x30, 0x70, 0x92, 0x94, 0x96


def evaluate(expression: Reader, memory: Memory, registers: Registers, *pushed: int) -> int:
    code, stack = Reader(expression.data, expression.address, expression.order), list(pushed)
    try:
        for _ in range(MAX_STEPS):
            if not code:
                return stack[-1]
            if (value := _operate(code, stack, memory, registers)) is not None:
                stack.append(value & MASK)
    except IndexError:
        raise Damaged(f"the unwind expression at {code.address:#x} runs out of operands", code.address) from None
    raise Damaged(f"the unwind expression at {code.address:#x} never ends", code.address)


def _operate(code: Reader, stack: list[int], memory: Memory, registers: Registers) -> int | None:
    """Does one operation, and gives what it pushes."""
    operation = code.fixed(1)
    if LITERAL_0 <= operation < LITERAL_0 + 32:
        return operation - LITERAL_0
    if BASE_0 <= operation < BASE_0 + 32 or operation == BASE_X:
        return register(registers, code.leb() if operation == BASE_X else operation - BASE_0) + code.leb(signed=True)
    if CONST_1U <= operation < CONST_U:
        return code.fixed(1 << ((operation - CONST_1U) // 2), signed=bool(operation & 1))
    if operation in (CONST_U, CONST_S):
        return code.leb(signed=operation == CONST_S)
    if operation in BINARY:
        return BINARY[operation](_signed(stack.pop(-2)), _signed(stack.pop()))
    if operation in UNARY:
        return UNARY[operation](_signed(stack.pop()))
    if operation in (DEREF, DEREF_SIZE):
        return memory.integer(stack.pop(), 8 if operation == DEREF else code.fixed(1))
    if operation in (DUP, OVER, PICK):
        return stack[-1 - (code.fixed(1) if operation == PICK else operation == OVER)]
    if operation == SWAP:
        return stack.pop(-2)
    if operation == PLUS_CONSTANT:
        return stack.pop() + code.leb()
    if operation in (SKIP, BRANCH):
        distance = code.fixed(2, signed=True)
        code.position += distance if operation == SKIP or stack.pop() else 0
    elif operation == DROP:
        stack.pop()
    elif operation != NOP:
        raise Damaged(f"the unwind expression at {code.address:#x} has the operation {operation:#x}", code.address)
    return None
