"""The compressed line and local variable tables of a method. The DDR blob does not describe their encodings.

Each entry holds differences from the one before, in the shortest form that fits; its leading bits name the form.
The check: a line table must end exactly at its stated size, and a variable must lie inside its method.

Source: util/optinfo.c, OpenJ9 0.46 to 0.59.
"""

from collections.abc import Iterator

from ddrshell.backends.openj9.classes.rom import INLINE_DEBUG_INFO, SRP, relative, relative_text
from ddrshell.backends.openj9.numbers import signed
from ddrshell.layout.types import Struct
from ddrshell.model.classes import LocalVariable
from ddrshell.model.signatures import checked_signature
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import Memory

MAX_ENTRIES = 1 << 20
WIDE_COUNT = 1  # The count has the whole word, and the table's size follows in a word of its own.


def _line_table(info: Struct) -> tuple[int, int, int]:
    """Return the line table's address, entry count and size."""
    word, start = info["lineNumberCount"], info.address + info.types.size(info.type)
    if word & WIDE_COUNT:
        return start + 4, word >> 1, info.types.memory.u32(start)
    return start, (word >> 1) & 0x7FFF, word >> 16


def _line_step(memory: Memory, address: int) -> tuple[int, int, int]:
    """Return an entry's size, and its differences in bytecode index and line."""
    first = memory.u8(address)
    if first < 0x80:
        return 1, first >> 2, first & 3
    if first < 0xC0:
        bits = (first << 8) | memory.u8(address + 1)
        return 2, (bits >> 9) & 0x1F, signed(bits, 9)
    if first < 0xE0:
        bits = (first << 16) | memory.u16(address + 1)
        return 3, (bits >> 14) & 0x7F, signed(bits, 14)
    if first < 0xF0:
        return 5, memory.u16(address + 1), memory.u16(address + 3)  # Lines wrap at 16 bits, so no sign is needed.
    raise Damaged(f"the line table entry at {address:#x} starts with {first:#x}", address)


def line_numbers(info: Struct) -> list[tuple[int, int]]:
    """Return (bytecode index, line) pairs, by rising index."""
    start, count, size = _line_table(info)
    address, bci, line, entries = start, 0, 0, []
    for _ in range(bounded(count, MAX_ENTRIES, "the line count", info.address)):
        length, bci_step, line_step = _line_step(info.types.memory, address)
        address, bci, line = address + length, bci + bci_step, (line + line_step) & 0xFFFF
        entries.append((bci, line))
    if address - start != size:
        raise Damaged(f"the line table at {start:#x} takes {address - start:,} bytes, not its stated {size:,}", start)
    return entries


def _variable_step(memory: Memory, address: int) -> tuple[int, int, int, int]:
    """Return an entry's size, and its differences in slot, start and length."""
    first = memory.u8(address)
    if first < 0x80:
        return 1, first >> 6, 0, signed(first, 6)
    if first < 0xC0:
        return 2, (first >> 5) & 1, signed(first, 5), memory.i8(address + 1)
    if first < 0xE0:
        bits = (first << 16) | memory.u16(address + 1)
        return 3, (first >> 4) & 1, signed(bits >> 11, 9), signed(bits, 11)
    if first < 0xF0:
        return 5, (first >> 2) & 3, memory.i16(address + 3), signed((first << 16) | memory.u16(address + 1), 18)
    if first == 0xF0:
        slot, start, length = memory.array("i", address + 1, 3)
        return 13, slot, start, length
    raise Damaged(f"the variable table entry at {address:#x} starts with {first:#x}", address)


def local_variables(info: Struct, bytecode_size: int) -> Iterator[LocalVariable]:
    memory = info.types.memory
    has_generic = info.types.constant("J9NonbuilderConstants", "J9_ROMCLASS_OPTINFO_VARIABLE_TABLE_HAS_GENERIC")
    if info["srpToVarInfo"] & INLINE_DEBUG_INFO:
        lines, _, size = _line_table(info)
        address = lines + size
    else:
        address = relative(memory, info.address_of("srpToVarInfo"))
    slot = start = length = 0
    for _ in range(bounded(info["varInfoCount"], MAX_ENTRIES, "the variable count", info.address)):
        size, slot_step, start_step, length_step = _variable_step(memory, address)
        slot, start, length = slot + slot_step, start + start_step, length + length_step
        names = address + size
        pointers = 3 if length & has_generic else 2
        length &= ~has_generic
        if min(slot, start, length) < 0 or start > bytecode_size:
            raise Damaged(f"the variable at {address:#x} (slot {slot}, from {start}) is outside its method", address)
        name, signature = relative_text(memory, names), relative_text(memory, names + SRP)
        yield LocalVariable(name, checked_signature(signature, address), slot, start, start + length)
        address = names + pointers * SRP
