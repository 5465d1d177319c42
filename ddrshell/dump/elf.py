"""The headers and notes of an ELF core, through LIEF."""

import struct
import warnings
from collections.abc import Iterator
from itertools import islice
from mmap import mmap
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from ddrshell.dump.lookalikes import not_a_core
from ddrshell.errors import CannotOpen

if TYPE_CHECKING:
    import lief

MAGIC = b"\x7fELF"
HEADER_SIZE = 64
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD, PT_DYNAMIC, PT_NOTE = 1, 2, 4
EXECUTABLE, WRITABLE, READABLE = 1, 2, 4
ET_CORE = 4
EM_X86_64 = 62
MACHINES = {3: "x86", 20: "PowerPC", 21: "PowerPC 64", 22: "s390x", 40: "ARM", 183: "AArch64", 243: "RISC-V"}
MAX_NOTE_BYTES = 1 << 30
MAX_SEGMENTS = 1 << 22
SEGMENTS_AT_ONCE = 2000  # LIEF reads only so many from one file.
MAX_NOTES = 1 << 22
MAX_NOTE_FOR_LIEF = 1 << 16  # Real ones have less than 1 KiB.
NOTES_AT_ONCE = 64  # LIEF compares each note with all those before it.
PN_XNUM = 0xFFFF  # in place of a count of program headers that 16 bits cannot hold
SECTION_HEADER_SIZE = 64
NOTE_HEADER, FILE_ENTRY, DYNAMIC_ENTRY = struct.Struct("<III"), struct.Struct("<QQQ"), struct.Struct("<QQ")
ARGUMENTS_SIZE = 80  # pr_psargs, which ends the process note
NT_GNU_BUILD_ID, NT_FILE = 3, 0x46494C45
NOTES_FOR_LIEF = (1, 3, 6, 0x53494749)  # registers, the process, the auxiliary vector, the signal


class ProgramHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    memory_size: int
    alignment: int


class CoreIndex(TypedDict):
    """All that LIEF finds in a core, in a form that the disk cache can hold."""

    segments: list[list[int]]  # address, memory size, file offset, file size, flags
    files: list[list[Any]]  # start, end, file offset, path
    threads: list[dict[str, Any]]  # id, signal, registers
    auxiliary: dict[str, int]
    signal_info: str  # siginfo_t, in hex
    pid: int | None
    arguments: str


def is_core(start: bytes) -> bool:
    return start[:4] == MAGIC and start[16:18] == ET_CORE.to_bytes(2, "big" if start[5:6] == b"\x02" else "little")


def header_count(image: bytes | mmap) -> int:
    (start, sections), (count,) = struct.unpack_from("<QQ", image, 32), struct.unpack_from("<H", image, 56)
    if count != PN_XNUM:
        return int(count)
    if 0 < sections <= len(image) - SECTION_HEADER_SIZE:
        return int(struct.unpack_from("<I", image, sections + 44)[0])
    # The real count is at the end of the file. Without it, the table ends where its first entry's data begins.
    first = image[start : start + PROGRAM_HEADER.size]
    data = ProgramHeader(*PROGRAM_HEADER.unpack(first)).offset if len(first) == PROGRAM_HEADER.size else 0
    second = image[start + PROGRAM_HEADER.size : start + 2 * PROGRAM_HEADER.size]
    if len(second) == PROGRAM_HEADER.size:  # gcore's first entry is its notes, which lie last.
        data = min(data, ProgramHeader(*PROGRAM_HEADER.unpack(second)).offset)
    return max(int(data - start) // PROGRAM_HEADER.size, PN_XNUM)


def program_headers(image: bytes | mmap) -> list[ProgramHeader]:
    """The program headers that `image` holds whole. They say which bytes are worth handing to LIEF."""
    if len(image) < HEADER_SIZE or image[:4] != MAGIC:
        return []
    (start,) = struct.unpack_from("<Q", image, 32)
    table = image[start : start + min(header_count(image), MAX_SEGMENTS) * PROGRAM_HEADER.size]
    whole = table[: len(table) - len(table) % PROGRAM_HEADER.size]
    return [ProgramHeader(*entry) for entry in PROGRAM_HEADER.iter_unpack(whole)]


def index_core(image: mmap) -> CoreIndex:
    require_supported_core(image[:HEADER_SIZE])
    if (count := header_count(image)) > MAX_SEGMENTS:
        raise CannotOpen(f"it has {count:,} segments; the limit is {MAX_SEGMENTS:,}")
    headers = _before_data(program_headers(image), struct.unpack_from("<Q", image, 32)[0])
    index = CoreIndex(segments=[], files=[], threads=[], auxiliary={}, signal_info="", pid=None, arguments="")
    loads = [header for header in headers if header.type == PT_LOAD]
    for first in range(0, len(loads), SEGMENTS_AT_ONCE):
        binary = _parsed(image, loads[first : first + SEGMENTS_AT_ONCE], b"")
        for segment in binary.segments:
            place = [segment.virtual_address, segment.virtual_size, segment.file_offset, segment.physical_size]
            index["segments"].append([*place, segment.raw_flags])
    if not index["segments"]:
        raise CannotOpen(f"it is a core with no memory segments, or is cut off after {len(image):,} bytes")
    notes, most = bytearray(), min(MAX_NOTE_BYTES, len(image))
    for header in (header for header in headers if header.type == PT_NOTE):
        notes += image[header.offset : header.offset + min(header.file_size, most - len(notes))]
    wanted = []
    for kind, whole, description in islice(notes_in(bytes(notes)), MAX_NOTES):
        if kind == NT_FILE:
            index["files"] = _files(description)
        elif kind in NOTES_FOR_LIEF and len(whole) <= MAX_NOTE_FOR_LIEF:
            wanted.append(whole)
    for first in range(0, len(wanted), NOTES_AT_ONCE):
        content = b"".join(wanted[first : first + NOTES_AT_ONCE])
        header = ProgramHeader(PT_NOTE, 0, HEADER_SIZE + PROGRAM_HEADER.size, 0, 0, len(content), 0, 4)
        binary = _parsed(image, [header], content)
        for note in binary.notes:
            _index_note(note, index)
    return index


def _before_data(headers: list[ProgramHeader], start: int) -> list[ProgramHeader]:
    """With a count that is too high, the table runs on into the data, where some bytes would pass for segments."""
    for count, header in enumerate(headers):
        if header.type not in (PT_LOAD, PT_NOTE):
            position = start + count * PROGRAM_HEADER.size
            if any(0 <= position - first.offset < first.file_size for first in headers[: min(count, 2)]):
                return headers[:count]
    return headers


def require_supported_core(header: bytes) -> None:
    if header[:4] == MAGIC and len(header) < HEADER_SIZE:
        raise CannotOpen(f"it is cut off inside its ELF header, after {len(header)} bytes")
    if not is_core(header):
        raise CannotOpen(not_a_core(header))
    (machine,) = struct.unpack_from("<H" if header[5] == 1 else ">H", header, 18)
    if machine != EM_X86_64 or header[4:6] != b"\x02\x01":
        cpu = MACHINES.get(machine, f"ELF machine {machine}, class {header[4]}")
        raise CannotOpen(f"it is a core from {cpu}; only x86-64 cores can be read")


def _parsed(image: mmap, headers: list[ProgramHeader], content: bytes) -> "lief.ELF.Binary":
    """A core with only these headers and this content, as LIEF would copy all the memory of the real one."""
    import lief

    lief.logging.disable()
    header = bytearray(image[:HEADER_SIZE])
    struct.pack_into("<QQ", header, 32, HEADER_SIZE, 0)
    struct.pack_into("<HHHHH", header, 54, PROGRAM_HEADER.size, len(headers), 0, 0, 0)
    binary = lief.ELF.parse(b"".join([header, *(PROGRAM_HEADER.pack(*entry) for entry in headers), content]))
    if binary is None:
        raise CannotOpen("its ELF headers cannot be parsed")
    return binary


def notes_in(notes: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The type, all the bytes and the description of each note that is whole."""
    position = 0
    while position + NOTE_HEADER.size <= len(notes):
        name_size, size, kind = NOTE_HEADER.unpack_from(notes, position)
        start = position + NOTE_HEADER.size + (name_size + 3 & -4)
        if not name_size or start + size > len(notes):
            return
        end = start + (size + 3 & -4)
        yield kind, notes[position:end], notes[start : start + size]
        position = end


def _files(description: bytes) -> list[list[Any]]:
    """LIEF cuts a note at 1 MiB, which the list of a process with many mapped files exceeds."""
    count, page_size = struct.unpack_from("<QQ", description.ljust(16, b"\0"))
    names_at = 16 + count * FILE_ENTRY.size
    if names_at > len(description):
        return []
    entries = zip(FILE_ENTRY.iter_unpack(description[16:names_at]), description[names_at:].split(b"\0"), strict=False)
    return [[start, end, page * page_size, _text(name)] for (start, end, page), name in entries if start < end]


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def _index_note(note: "lief.ELF.Note", index: CoreIndex) -> None:
    from lief import ELF

    if isinstance(note, ELF.CorePrStatus):
        names = [register.name.lower() for register in ELF.CorePrStatus.Registers.X86_64]
        registers = dict(zip(names, note.register_values, strict=False))
        if len(registers) == len(names):
            index["threads"].append({"id": note.status.pid, "signal": note.status.cursig, "registers": registers})
    elif isinstance(note, ELF.CorePrPsInfo) and note.info is not None:
        # LIEF's own accessor fails on a command line that is not UTF-8, or is cut inside a character.
        arguments = bytes(note.description)[-ARGUMENTS_SIZE:].partition(b"\0")[0]
        index["pid"], index["arguments"] = note.info.pid, _text(arguments).strip()
    elif isinstance(note, ELF.CoreSigInfo) and not index["signal_info"]:
        index["signal_info"] = bytes(note.description).hex()
    elif isinstance(note, ELF.CoreAuxv):
        with warnings.catch_warnings(action="ignore"):  # LIEF warns of each entry type that it does not know.
            entries = note.values
        index["auxiliary"] = {key.name: value for key, value in entries.items() if hasattr(key, "name")}
