"""Which locals an interpreted method will read again, and as what.

The collector updates only those. Any other slot may hold an object's old address, or a number that looks like one.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.backends.openj9.classes import opcodes as codes
from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.numbers import aligned
from ddrshell.plumbing.errors import Damaged


class Access(NamedTuple):
    slot: int
    signature: str
    writes: bool

    @property
    def mask(self) -> int:
        return (0b11 if self.signature in "JD" else 0b1) << self.slot


def live_locals(method: OpenJ9Method, bci: int) -> dict[int, str] | None:
    """Return the signature of each local that some path reads before writing it; None if the code is overwritten."""
    code, handlers = _code_and_handlers(method)
    live: dict[int, str] = {}
    sought_at: dict[int, int] = {}
    pending = [(bci, (1 << method.local_slots) - 1)]
    while pending:
        at, sought = pending.pop()
        if not (sought := sought & ~sought_at.get(at, 0)):
            continue
        sought_at[at] = sought_at.get(at, 0) | sought
        if _is_overwritten(code, at):
            return None
        access, successors = _decode(code, at, method)
        pending += [(target, sought) for covered, target in handlers if at in covered]
        if access:
            if not access.writes and (sought >> access.slot) & 1:
                live[access.slot] = access.signature
            sought &= ~access.mask
        pending += [(successor, sought) for successor in successors]
    return live


def written_slots(method: OpenJ9Method) -> int | None:
    """Return a bit for each local that the method stores to anywhere, or None if the code is overwritten."""
    code, handlers = _code_and_handlers(method)
    pending = [0, *(target for _, target in handlers)]
    seen, written = set(pending), 0
    for at in pending:
        if _is_overwritten(code, at):
            return None
        access, successors = _decode(code, at, method)
        if access and access.writes:
            written |= access.mask
        pending += set(successors) - seen
        seen.update(successors)
    return written


def _is_overwritten(code: bytes, at: int) -> bool:
    """Return whether a breakpoint is here, or the method is all nops, which no compiler emits."""
    if not 0 <= at < len(code):
        return False
    return code[at] == codes.BREAKPOINT or (code[at] == codes.NOP and not any(code[:-1]))


def _decode(code: bytes, at: int, method: OpenJ9Method) -> tuple[Access | None, list[int]]:
    if not (0 <= at < len(code) and code[at] in codes.SIZES and at + codes.SIZES[code[at]] <= len(code)):
        raise Damaged(f"{method.full_name} has no instruction at index {at}", method.bytecode_start + at)
    order = method.owner.classes.memory.order
    try:
        return _access(order, code, at), list(_successors(order, code, at))
    except struct.error as error:
        raise Damaged(f"the switch at index {at} overruns {method.full_name}", method.bytecode_start + at) from error


def _access(order: ByteOrder, code: bytes, at: int) -> Access | None:
    opcode, types = code[at], codes.OPERAND_TYPES
    narrow, wide = order.number(code[at + 1 : at + 2]), order.number(code[at + 1 : at + 3])
    if opcode in (codes.IINC, codes.IINC_WIDE):
        return Access(narrow if opcode == codes.IINC else wide, "I", writes=False)
    if opcode == codes.ALOAD_0_BEFORE_GETFIELD:
        return Access(0, codes.REFERENCE, writes=False)
    families = (codes.LOAD, codes.LOAD_0, codes.LOAD_WIDE, False), (codes.STORE, codes.STORE_0, codes.STORE_WIDE, True)
    for first, first_short, first_wide, writes in families:
        if 0 <= opcode - first < len(types):
            return Access(narrow, types[opcode - first], writes)
        if 0 <= opcode - first_wide < len(types):
            return Access(wide, types[opcode - first_wide], writes)
        if 0 <= opcode - first_short < len(types) * codes.SHORT_FORMS:
            kind, slot = divmod(opcode - first_short, codes.SHORT_FORMS)
            return Access(slot, types[kind], writes)
    return None


def _successors(order: ByteOrder, code: bytes, at: int) -> Iterator[int]:
    opcode = code[at]
    if opcode in (codes.TABLESWITCH, codes.LOOKUPSWITCH):
        yield from (at + distance for distance in _switch_distances(order, code, at))
    elif opcode == codes.GOTO_WIDE:
        yield at + order.layout("i").unpack_from(code, at + 1)[0]
    elif opcode == codes.GOTO or opcode in codes.BRANCHES:
        yield at + order.layout("h").unpack_from(code, at + 1)[0]
    if opcode not in (codes.TABLESWITCH, codes.LOOKUPSWITCH, codes.GOTO, codes.GOTO_WIDE) and opcode not in codes.EXITS:
        yield at + codes.SIZES[opcode]


def _switch_distances(order: ByteOrder, code: bytes, at: int) -> list[int]:
    table = aligned(at + 1, 4)
    if code[at] == codes.TABLESWITCH:
        default, low, high = order.layout("3i").unpack_from(code, table)
        return [default, *struct.unpack_from(f"{order.prefix}{high - low + 1}i", code, table + 12)]
    default, pairs = order.layout("2i").unpack_from(code, table)
    return [default, *struct.unpack_from(f"{order.prefix}{2 * pairs}i", code, table + 8)[1::2]]


def _code_and_handlers(method: OpenJ9Method) -> tuple[bytes, list[tuple[range, int]]]:
    rom = method.owner.classes.rom
    code = rom.memory.read(method.bytecode_start, method.bytecode_size)
    return code, [(range(h["startPC"], h["endPC"]), h["handlerPC"]) for h in rom.exception_handlers(method.rom_method)]
