"""Finds the entry of .eh_frame that describes a pc, by the sorted table in .eh_frame_hdr."""

from bisect import bisect_right
from typing import NamedTuple

from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.plumbing.problems import bounded
from ddrshell.target.elf_format import PT_GNU_EH_FRAME, first_header
from ddrshell.target.memory import Memory
from ddrshell.target.modules import Module
from ddrshell.target.unwinding.dwarf import DW_EH_PE_omit, Reader

HEADER_SIZE = 20  # at most
TABLE_ENCODING = 0x3B  # What every linker writes: pairs of signed 4-byte distances from the header.
ROW = 8
MAX_ENTRY = 1 << 20


class FDE(NamedTuple):
    """A frame description entry, with what it needs of its common information entry (CIE)."""

    code: range
    code_alignment: int
    data_alignment: int
    encoding: int
    is_signal: bool
    initial_instructions: Reader
    instructions: Reader


def fde_at(memory: Memory, module: Module, pc: int) -> FDE | None:
    """Return the FDE that covers a pc, or None. Raise Fault if the module's tables cannot be read."""
    segment = first_header(module.headers, PT_GNU_EH_FRAME)
    if segment is None:
        return None
    base = module.bias + segment.address
    header = Reader(memory.read(base, min(HEADER_SIZE, segment.memory_size)), base, memory.order)
    version, pointer_encoding, count_encoding, table_encoding = header.take(4)
    if not version:  # A tool that strips code from a dump leaves zeros.
        raise Fault(base, "blank in the core")
    if version != 1 or count_encoding == DW_EH_PE_omit or table_encoding != TABLE_ENCODING:
        return None
    header.pointer(pointer_encoding)
    most = min(segment.memory_size // ROW, 1 << 32)
    count = bounded(header.pointer(count_encoding), most, "the size of the unwind table", base)
    table = base + header.position
    rows = range(table, table + count * ROW, ROW)
    position = bisect_right(rows, pc - base, key=memory.i32)
    fde = _read_fde(memory, base + memory.i32(rows[position - 1] + 4)) if position else None
    return fde if fde and pc in fde.code else None


def _entry(memory: Memory, address: int) -> Reader:
    size = bounded(memory.u32(address), MAX_ENTRY, "the size of the unwind entry", address)
    return Reader(memory.read(address + 4, size), address + 4, memory.order)


def _read_fde(memory: Memory, address: int) -> FDE:
    fde = _entry(memory, address)
    cie = _entry(memory, fde.address - fde.fixed(4))
    cie_id, version = cie.fixed(4), cie.fixed(1)
    augmentation = cie.take(len(cie.data[cie.position :].partition(b"\0")[0]) + 1)[:-1].decode("latin-1")
    if cie_id or version not in (1, 3) or augmentation[:1] not in "z":
        raise Damaged(f"the unwind entry at {address:#x} does not lead to a CIE", address)
    code_alignment, data_alignment, _ = cie.leb(), cie.leb(signed=True), cie.leb()
    encoding = 0
    data = cie.part(cie.leb() if augmentation else 0)
    for letter in augmentation:
        if letter == "R":
            encoding = data.fixed(1)
        elif letter == "P":
            data.pointer(data.fixed(1))
        elif letter == "L":
            data.fixed(1)
    start = fde.pointer(encoding)
    code = range(start, start + fde.pointer(encoding & 0x0F))
    fde.take(fde.leb() if augmentation else 0)
    return FDE(code, code_alignment, data_alignment, encoding, "S" in augmentation, cie.rest(), fde.rest())
