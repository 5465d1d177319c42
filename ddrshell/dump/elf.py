"""The headers and notes of an ELF core, through LIEF."""

import struct
import warnings
from mmap import mmap
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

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


def parse_with_lief(image: bytes | str, **options: bool) -> "lief.ELF.Binary | None":
    import lief

    lief.logging.disable()
    config = lief.ELF.ParserConfig()
    config.parse_relocations = config.parse_overlay = config.parse_symbol_versions = False
    for name, value in options.items():
        setattr(config, name, value)
    return lief.ELF.parse(image, config)


def program_headers(image: bytes | mmap) -> list[ProgramHeader]:
    """The program headers that `image` holds whole. They say which bytes are worth handing to LIEF."""
    if len(image) < HEADER_SIZE or image[:4] != MAGIC:
        return []
    (start,) = struct.unpack_from("<Q", image, 32)
    (count,) = struct.unpack_from("<H", image, 56)
    table = image[start : start + count * PROGRAM_HEADER.size]
    whole = table[: len(table) - len(table) % PROGRAM_HEADER.size]
    return [ProgramHeader(*entry) for entry in PROGRAM_HEADER.iter_unpack(whole)]


def index_core(image: mmap) -> CoreIndex:
    _require_supported_core(image[:HEADER_SIZE])
    binary = parse_with_lief(_headers_and_notes(image))
    if binary is None:
        raise CannotOpen("its ELF headers cannot be parsed")
    index = CoreIndex(segments=[], files=[], threads=[], auxiliary={}, signal_info="", pid=None, arguments="")
    for segment in binary.segments:
        if segment.type == segment.TYPE.LOAD:
            place = [segment.virtual_address, segment.virtual_size, segment.file_offset, segment.physical_size]
            index["segments"].append([*place, segment.raw_flags])
    if not index["segments"]:
        raise CannotOpen("it is a core with no memory segments")
    for note in binary.notes:
        _index_note(note, index)
    return index


def _require_supported_core(header: bytes) -> None:
    if header[:4] != MAGIC:
        raise CannotOpen(f"it is not an ELF core file: it starts with {header[:12]!r}")
    if len(header) < HEADER_SIZE:
        raise CannotOpen(f"it is cut off inside its ELF header, after {len(header)} bytes")
    kind, machine = struct.unpack_from("<HH" if header[5] == 1 else ">HH", header, 16)
    if kind != ET_CORE:
        raise CannotOpen("it is an ELF program or library, not a core file")
    if machine != EM_X86_64 or header[4:6] != b"\x02\x01":
        cpu = MACHINES.get(machine, f"ELF machine {machine}, class {header[4]}")
        raise CannotOpen(f"it is a core from {cpu}; only x86-64 cores can be read")


def _headers_and_notes(image: mmap) -> bytes:
    """The core without its memory, which LIEF would copy. Notes move up, as gcore writes them last."""
    headers = program_headers(image)
    header = bytearray(image[:HEADER_SIZE])
    struct.pack_into("<QQ", header, 32, HEADER_SIZE, 0)
    struct.pack_into("<HHHH", header, 56, len(headers), 0, 0, 0)
    notes_start = HEADER_SIZE + len(headers) * PROGRAM_HEADER.size
    table, notes = bytearray(), bytearray()
    for entry in headers:
        if entry.type == PT_NOTE:
            content = image[entry.offset : entry.offset + min(entry.file_size, MAX_NOTE_BYTES - len(notes))]
            entry = entry._replace(offset=notes_start + len(notes), file_size=len(content))
            notes += content
        table += PROGRAM_HEADER.pack(*entry)
    return bytes(header + table + notes)


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode(errors="surrogateescape")


def _index_note(note: "lief.ELF.Note", index: CoreIndex) -> None:
    from lief import ELF

    if isinstance(note, ELF.CorePrStatus):
        names = [register.name.lower() for register in ELF.CorePrStatus.Registers.X86_64]
        registers = dict(zip(names, note.register_values, strict=False))
        index["threads"].append({"id": note.status.pid, "signal": note.status.cursig, "registers": registers})
    elif isinstance(note, ELF.CoreFile):
        page_size = int.from_bytes(note.description[8:16], "little")
        index["files"] = [[file.start, file.end, file.file_ofs * page_size, _text(file.path)] for file in note.files]
    elif isinstance(note, ELF.CorePrPsInfo) and note.info is not None:
        index["pid"], index["arguments"] = note.info.pid, _text(note.info.args_stripped).strip()
    elif isinstance(note, ELF.CoreSigInfo) and not index["signal_info"]:
        index["signal_info"] = bytes(note.description).hex()
    elif isinstance(note, ELF.CoreAuxv):
        with warnings.catch_warnings(action="ignore"):  # LIEF warns of each entry type that it does not know.
            entries = note.values
        index["auxiliary"] = {key.name: value for key, value in entries.items() if hasattr(key, "name")}
