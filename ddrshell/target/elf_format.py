"""ELF's constants, and the little that is read without LIEF.

That is the first page of each library, which every run needs and LIEF's import would delay, and the bounds of the
pieces that LIEF is given.
"""

import struct
from collections.abc import Iterable, Iterator
from functools import cache
from mmap import mmap
from typing import NamedTuple

from ddrshell.arch.byte_order import BIG, LITTLE, ByteOrder

MAGIC = b"\x7fELF"
HEADER_SIZE = 64
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_GNU_EH_FRAME = 1, 2, 4, 0x6474E550
DT_STRTAB, DT_SYMTAB, DT_SONAME, DT_DEBUG = 5, 6, 14, 21
PF_X, PF_W, PF_R = 1, 2, 4
ET_CORE = 4
MAX_NOTE = 1 << 27  # bytes: enough for the list of a million mapped files
MAX_SEGMENTS = 1 << 22
PN_XNUM = 0xFFFF  # in place of a count of program headers that 16 bits cannot hold
SECTION_HEADER_SIZE = 64
NOTE_HEADER = struct.Struct("<III")  # n_namesz, n_descsz, n_type
FILE_ENTRY = struct.Struct("<QQQ")  # in NT_FILE: start, end, and the page in the file
DYNAMIC_ENTRY = struct.Struct("<QQ")  # d_tag, d_val
ARGUMENTS_SIZE = 80  # pr_psargs, which ends the process note
NT_PRSTATUS, NT_FPREGSET, NT_PRPSINFO, NT_AUXV, NT_SIGINFO, NT_FILE = 1, 2, 3, 6, 0x53494749, 0x46494C45
NT_GNU_BUILD_ID = 3
NT_SNAPSHOT = 0x44445253  # Our own note, "DDRS", in a core that --pid took.
NT_READINGS = 0x44445250  # Our own note, "DDRP", with what --pid read in /proc, as JSON.
SNAPSHOT_TIME = struct.Struct("<d")  # It holds when the process was stopped, in seconds since 1970.


class ProgramHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


def first_header(headers: Iterable[ProgramHeader], kind: int) -> ProgramHeader | None:
    return next((header for header in headers if header.type == kind), None)


def machine_of(header: bytes) -> int:
    return order_of(header).number(header[18:20])


def order_of(header: bytes) -> ByteOrder:
    return BIG if header[5:6] == b"\x02" else LITTLE


def is_core(start: bytes) -> bool:
    return start[:4] == MAGIC and start[16:18] == order_of(start).bytes_of(ET_CORE, 2)


@cache
def permissions(flags: int) -> str:
    letters = zip("rwx", (PF_R, PF_W, PF_X), strict=True)
    return "".join(letter if flags & flag else "-" for letter, flag in letters)


def table_offset(image: bytes | mmap) -> int:
    return order_of(image[:6]).number(image[32:40])


def header_count(image: bytes | mmap) -> int:
    order = order_of(image[:6])
    start, sections, count = order.layout("QQ8xH").unpack_from(image, 32)
    if count != PN_XNUM:
        return int(count)
    if 0 < sections <= len(image) - SECTION_HEADER_SIZE:
        return order.number(image[sections + 44 : sections + 48])
    # The real count is at the end of the file. Without it, the table ends where its first entry's data begins.
    # gcore's first entry is its notes, which lie last, so the second one is looked at too.
    data = min((header.offset for header in _headers_at(image, start, 2)), default=0)
    return max(int(data - start) // PROGRAM_HEADER.size, PN_XNUM)


def program_headers(image: bytes | mmap) -> list[ProgramHeader]:
    """Return the program headers that `image` holds whole."""
    if len(image) < HEADER_SIZE or image[:4] != MAGIC:
        return []
    return _headers_at(image, table_offset(image), min(header_count(image), MAX_SEGMENTS))


def _headers_at(image: bytes | mmap, start: int, count: int) -> list[ProgramHeader]:
    table = image[start : start + count * PROGRAM_HEADER.size]
    whole = table[: len(table) - len(table) % PROGRAM_HEADER.size]
    return [ProgramHeader(*entry) for entry in order_of(image[:6]).of(PROGRAM_HEADER).iter_unpack(whole)]


def notes_in(
    notes: bytes | mmap, order: ByteOrder = LITTLE, position: int = 0, length: int | None = None
) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield the type, all the bytes and the descriptor of each note that is whole."""
    header, stop = order.of(NOTE_HEADER), len(notes) if length is None else min(position + length, len(notes))
    while position + NOTE_HEADER.size <= stop:
        name_size, size, kind = header.unpack_from(notes, position)
        start = position + NOTE_HEADER.size + ((name_size + 3) & -4)
        if not name_size or start + size > min(stop, position + MAX_NOTE):
            return
        end = start + ((size + 3) & -4)
        yield kind, notes[position : min(end, stop)], notes[start : start + size]
        position = end
