"""DWARF's encodings, and the part of its expressions that unwind tables use."""

import operator
from collections.abc import Callable

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.arch.cpu import Registers
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import Memory

MASK = (1 << 64) - 1
MAX_STEPS = 1000
# How .eh_frame encodes a pointer (Linux Standard Base, "DWARF Extensions"): what it counts from, and its format.
DW_EH_PE_absptr, DW_EH_PE_pcrel, DW_EH_PE_datarel, DW_EH_PE_omit = 0, 0x10, 0x30, 0xFF
DW_EH_PE_uleb128, DW_EH_PE_sleb128, DW_EH_PE_signed = 1, 9, 8
FIXED_SIZES = {0: 8, 2: 2, 3: 4, 4: 8, 10: 2, 11: 4, 12: 8}  # absptr, udata2 to udata8, and sdata2 to sdata8


class UnknownRegister(Damaged):
    """A rule needs a register that no callee saved."""


class Reader:
    """A cursor over bytes that were at `address`. It is true until it reaches their end."""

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

    def rewound(self) -> "Reader":
        return Reader(self.data, self.address, self.order)

    def pointer(self, encoding: int) -> int:
        """Read a pointer in a DW_EH_PE encoding. A data-relative one counts from this reader's first byte."""
        bases = {DW_EH_PE_absptr: 0, DW_EH_PE_pcrel: self.address + self.position, DW_EH_PE_datarel: self.address}
        form, signed = encoding & 0x0F, bool(encoding & DW_EH_PE_signed)
        if (encoding & 0x70) not in bases or form not in (*FIXED_SIZES, DW_EH_PE_uleb128, DW_EH_PE_sleb128):
            raise Damaged(f"the unwind information at {self.address:#x} has the encoding {encoding:#x}", self.address)
        value = self.fixed(FIXED_SIZES[form], signed) if form in FIXED_SIZES else self.leb(signed)
        return (bases[encoding & 0x70] + value) & MASK


def register(registers: Registers, number: int) -> int:
    name = registers.arch.dwarf_registers.get(number, f"register {number}")
    if name not in registers:
        raise UnknownRegister(f"its caller is found through {name}, whose value is lost")
    return registers[name]


def _signed(value: int) -> int:
    return value - (1 << 64) if value >> 63 else value


# The operations of an expression (DWARF 5, section 7.7.1).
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
DW_OP_deref, DW_OP_const1u, DW_OP_constu, DW_OP_consts = 0x06, 0x08, 0x10, 0x11
DW_OP_dup, DW_OP_drop, DW_OP_over, DW_OP_pick, DW_OP_swap = range(0x12, 0x17)
DW_OP_plus_uconst, DW_OP_bra, DW_OP_skip, DW_OP_lit0, DW_OP_breg0 = 0x23, 0x28, 0x2F, 0x30, 0x70
DW_OP_bregx, DW_OP_deref_size, DW_OP_nop = 0x92, 0x94, 0x96


def evaluate(expression: Reader, memory: Memory, registers: Registers, *pushed: int) -> int:
    code, stack = expression.rewound(), list(pushed)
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
    """Do one operation, and return what it pushes, if anything."""
    opcode = code.fixed(1)
    if DW_OP_lit0 <= opcode < DW_OP_lit0 + 32:
        return opcode - DW_OP_lit0
    if DW_OP_breg0 <= opcode < DW_OP_breg0 + 32 or opcode == DW_OP_bregx:
        number = code.leb() if opcode == DW_OP_bregx else opcode - DW_OP_breg0
        return register(registers, number) + code.leb(signed=True)
    if DW_OP_const1u <= opcode < DW_OP_constu:
        return code.fixed(1 << ((opcode - DW_OP_const1u) // 2), signed=bool(opcode & 1))
    if opcode in (DW_OP_constu, DW_OP_consts):
        return code.leb(signed=opcode == DW_OP_consts)
    if opcode in BINARY:
        return BINARY[opcode](_signed(stack.pop(-2)), _signed(stack.pop()))
    if opcode in UNARY:
        return UNARY[opcode](_signed(stack.pop()))
    if opcode in (DW_OP_deref, DW_OP_deref_size):
        return memory.integer(stack.pop(), 8 if opcode == DW_OP_deref else code.fixed(1))
    if opcode in (DW_OP_dup, DW_OP_over, DW_OP_pick):
        return stack[-1 - (code.fixed(1) if opcode == DW_OP_pick else opcode == DW_OP_over)]
    if opcode == DW_OP_swap:
        return stack.pop(-2)
    if opcode == DW_OP_plus_uconst:
        return stack.pop() + code.leb()
    if opcode in (DW_OP_skip, DW_OP_bra):
        distance = code.fixed(2, signed=True)
        if opcode == DW_OP_skip or stack.pop():
            code.position += distance
    elif opcode == DW_OP_drop:
        stack.pop()
    elif opcode != DW_OP_nop:
        raise Damaged(f"the unwind expression at {code.address:#x} has the operation {opcode:#x}", code.address)
    return None
