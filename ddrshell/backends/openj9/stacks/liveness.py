"""Which locals an interpreted method will read again, and as what.

The collector updates only those. Any other slot may hold an object's old address, or a number that looks like one.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.backends.openj9.classes import opcodes as codes
from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.classes.rom import SRP, Rom, aligned
from ddrshell.plumbing.errors import Damaged


class Access(NamedTuple):
    slot: int
    signature: str
    writes: bool

    @property
    def mask(self) -> int:
        return (0b11 if self.signature in "JD" else 0b1) << self.slot


class Handler(NamedTuple):
    start: int
    end: int
    target: int


def live_locals(method: OpenJ9Method, bci: int) -> dict[int, str] | None:
    """Slot to signature, for each local that some path reads before it writes it. None if the code is hidden."""
    rom = method.owner.classes.rom
    code, handlers = rom.memory.read(method.bytecode_start, method.bytecode_size), _handlers(rom, method)
    live: dict[int, str] = {}
    sought_at: dict[int, int] = {}
    pending = [(bci, (1 << (method.argument_slots + method.temp_slots)) - 1)]
    while pending:
        at, sought = pending.pop()
        if not (sought := sought & ~sought_at.get(at, 0)):
            continue
        sought_at[at] = sought_at.get(at, 0) | sought
        if _is_hidden(code, at):
            return None
        access, successors = _decode(code, at, method)
        pending += [(handler.target, sought) for handler in handlers if handler.start <= at < handler.end]
        if access:
            if not access.writes and (sought >> access.slot) & 1:
                live[access.slot] = access.signature
            sought &= ~access.mask
        pending += [(successor, sought) for successor in successors]
    return live


def written_slots(method: OpenJ9Method) -> int | None:
    """A bit for each local that the method stores to anywhere. None if the code is hidden."""
    rom = method.owner.classes.rom
    code = rom.memory.read(method.bytecode_start, method.bytecode_size)
    pending = [0, *(handler.target for handler in _handlers(rom, method))]
    seen, written = set(pending), 0
    for at in pending:
        if _is_hidden(code, at):
            return None
        access, successors = _decode(code, at, method)
        written |= access.mask if access and access.writes else 0
        pending += set(successors) - seen
        seen.update(successors)
    return written


def _is_hidden(code: bytes, at: int) -> bool:
    """By a breakpoint, or because the method was blanked with nops, which no compiler emits alone."""
    if not 0 <= at < len(code):
        return False
    return code[at] == codes.BREAKPOINT or (code[at] == codes.NOP and not any(code[:-1]))


def _decode(code: bytes, at: int, method: OpenJ9Method) -> tuple[Access | None, list[int]]:
    if not (0 <= at < len(code) and code[at] in codes.SIZES and at + codes.SIZES[code[at]] <= len(code)):
        raise Damaged(f"{method.full_name} has no instruction at index {at}", method.bytecode_start + at)
    order = method.owner.classes.rom.memory.order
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


def _handlers(rom: Rom, method: OpenJ9Method) -> list[Handler]:
    def has(section: str) -> bool:
        return bool(method.rom_modifiers & rom.access_flag(f"J9AccMethodHas{section}"))

    if not has("ExceptionInfo"):
        return []
    before = 4 * has("ExtendedModifiers") + SRP * has("GenericSignature")
    info = rom.types.view("J9ExceptionInfo", method.bytecode_start + aligned(method.bytecode_size, 4) + before)
    first, size = info.address + rom.types.size("J9ExceptionInfo"), rom.types.size("J9ExceptionHandler")
    views = (rom.types.view("J9ExceptionHandler", first + index * size) for index in range(info["catchCount"]))
    return [Handler(view["startPC"], view["endPC"], view["handlerPC"]) for view in views]
