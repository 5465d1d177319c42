"""Finds the entry of .eh_frame that describes a pc, by the sorted table in .eh_frame_hdr."""

from bisect import bisect_right
from typing import NamedTuple

from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import Memory
from ddrshell.target.modules import Module
from ddrshell.target.unwinding.dwarf import OMITTED, Reader

PT_GNU_EH_FRAME = 0x6474E550
HEADER_SIZE = 20  # at most
TABLE_ENCODING = 0x3B  # What every linker writes: pairs of signed 4-byte distances from the header.
ROW = 8
MAX_ENTRY = 1 << 20


class Description(NamedTuple):
    """An FDE, with what it needs of its CIE."""

    code: range
    code_factor: int
    data_factor: int
    encoding: int
    is_signal: bool
    initial: Reader
    instructions: Reader


def description_at(memory: Memory, module: Module, pc: int) -> Description | None:
    """None if the module describes no code there. Raises Fault if its tables cannot be read."""
    segment = next((header for header in module.headers if header.type == PT_GNU_EH_FRAME), None)
    if segment is None:
        return None
    base = module.bias + segment.address
    header = Reader(memory.read(base, min(HEADER_SIZE, segment.memory_size)), base, memory.order)
    version, pointer_encoding, count_encoding, table_encoding = header.take(4)
    if not version:  # A tool that strips code from a dump leaves zeros.
        raise Fault(base, "blank in the core")
    if version != 1 or count_encoding == OMITTED or table_encoding != TABLE_ENCODING:
        return None
    header.pointer(pointer_encoding)
    most = min(segment.memory_size // ROW, 1 << 32)
    count = bounded(header.pointer(count_encoding), most, "the size of the unwind table", base)
    table = base + header.position
    rows = range(table, table + count * ROW, ROW)
    position = bisect_right(rows, pc - base, key=memory.i32)
    found = _description(memory, base + memory.i32(rows[position - 1] + 4)) if position else None
    return found if found and pc in found.code else None


def _entry(memory: Memory, address: int) -> Reader:
    size = bounded(memory.u32(address), MAX_ENTRY, "the size of the unwind entry", address)
    return Reader(memory.read(address + 4, size), address + 4, memory.order)


def _description(memory: Memory, address: int) -> Description:
    own = _entry(memory, address)
    common = _entry(memory, own.address - own.fixed(4))
    mark, version = common.fixed(4), common.fixed(1)
    letters = common.take(len(common.data[common.position :].partition(b"\0")[0]) + 1)[:-1].decode("latin-1")
    if mark or version not in (1, 3) or letters[:1] not in "z":
        raise Damaged(f"the unwind entry at {address:#x} does not lead to a CIE", address)
    code_factor, data_factor, _ = common.leb(), common.leb(signed=True), common.leb()
    encoding = 0
    extras = common.part(common.leb() if letters else 0)
    for letter in letters:
        if letter == "R":
            encoding = extras.fixed(1)
        elif letter == "P":
            extras.pointer(extras.fixed(1))
        elif letter == "L":
            extras.fixed(1)
    start = own.pointer(encoding)
    code = range(start, start + own.pointer(encoding & 0x0F))
    own.take(own.leb() if letters else 0)
    return Description(code, code_factor, data_factor, encoding, "S" in letters, common.rest(), own.rest())
