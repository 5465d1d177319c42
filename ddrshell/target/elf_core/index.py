"""The segments and notes of an ELF core, as LIEF reads them.

Given the whole file, LIEF would copy all its memory, stop at a few thousand segments, and take time that is quadratic
in threads. So it gets the file's own program headers and notes in pieces, each behind a copy of the ELF header.
"""

import warnings
from collections.abc import Iterator
from itertools import islice
from mmap import mmap
from typing import TYPE_CHECKING, Any, TypedDict

from ddrshell.arch import NAMES, SUPPORTED
from ddrshell.arch.byte_order import BIG, ByteOrder
from ddrshell.arch.cpu import Arch
from ddrshell.plumbing.errors import CannotOpen, needing
from ddrshell.plumbing.interrupts import interrupts_put_off
from ddrshell.target import elf_format as elf
from ddrshell.target.elf_core.other_files import not_a_core
from ddrshell.target.elf_format import HEADER_SIZE, PROGRAM_HEADER, PT_LOAD, PT_NOTE, ProgramHeader
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    import lief

MACHINES = {3: "x86", 20: "PowerPC", 21: "big-endian PowerPC 64", 22: "31-bit s390", 40: "ARM", 243: "RISC-V"}
ELFCLASS64 = 2
SEGMENTS_AT_ONCE = 2000
NOTES_AT_ONCE = 16
MAX_NOTE_BYTES = 1 << 30
MAX_NOTES = 1 << 22
PRSTATUS = "12xh18xi76x"  # pr_cursig and pr_pid; pr_reg follows
THREAD_TIMES = "32xi12x4q"  # pr_pid; pr_utime and pr_stime, each as seconds and microseconds
NOTES_FOR_LIEF = (elf.NT_PRPSINFO, elf.NT_AUXV, elf.NT_SIGINFO, elf.NT_FILE)
AUXILIARY = {6: "PAGESZ", 9: "ENTRY", 25: "RANDOM", 31: "EXECFN", 33: "SYSINFO_EHDR"}
PROCESS_ID = slice(24, 28)
MAX_CPU_NOTE = 64
MAX_NOTE_FOR_LIEF = 1 << 16  # Only a list of files is ever longer. LIEF cuts a note at 1 MiB.


class CoreIndex(TypedDict):
    """What a core's headers and notes say, in a form that the disk cache can hold."""

    segments: list[list[int]]  # address, memory size, file offset, file size, flags
    files: list[list[Any]]  # start, end, file offset, path
    threads: list[list[int]]  # id, signal, the status registers, and any floating-point ones
    auxiliary: dict[str, int]
    cpu_notes: dict[str, str]  # small ones, by their types, in hex
    signal_info: str  # siginfo_t, in hex
    pid: int | None
    arguments: str
    by_debugger: bool
    cpu_seconds: dict[str, float]  # by thread id
    readings: str  # the note of --pid


def arch_of(header: bytes) -> Arch:
    """Return the CPU that an ELF header names. Raise CannotOpen unless it is that of a core which can be read."""
    if header[:4] == elf.MAGIC and len(header) < HEADER_SIZE:
        raise CannotOpen(f"it is cut off inside its ELF header, after {len(header)} bytes")
    if not elf.is_core(header):
        raise CannotOpen(not_a_core(header))
    order, machine = elf.order_of(header), elf.machine_of(header)
    for arch in SUPPORTED:
        if (arch.elf_machine, arch.order, ELFCLASS64) == (machine, order, header[4]) and header[5] in (1, 2):
            return arch
    cpu = MACHINES.get(machine, f"ELF machine {machine}, class {header[4]}")
    raise CannotOpen(f"it is a core from {cpu}; only {NAMES} cores can be read")


def index_core(image: mmap) -> CoreIndex:
    arch, headers = arch_of(image[:HEADER_SIZE]), list(_segments(image))
    loads = [[h.address, h.memory_size, h.offset, h.file_size, h.flags] for h in headers if h.type == PT_LOAD]
    if not loads:
        raise CannotOpen(f"it is a core with no memory segments, or is cut off after {len(image):,} bytes")
    index = CoreIndex(
        segments=loads,
        files=[],
        threads=[],
        auxiliary={},
        cpu_notes={},
        signal_info="",
        cpu_seconds={},
        readings="",
        pid=None,
        arguments="",
        by_debugger=arch.order.number(image[60:62]) > 1,  # e_shnum: the kernel writes at most one section, for PN_XNUM
    )
    wanted = []
    for kind, whole, description in islice(_notes(image, headers, arch), MAX_NOTES):
        if kind == elf.NT_PRSTATUS:
            index["threads"] += _thread(description, arch)
            index["cpu_seconds"] |= _cpu_seconds(description, arch)
        elif kind == elf.NT_READINGS:
            index["readings"] = description.decode(errors="replace")
        elif kind == elf.NT_FPREGSET and index["threads"]:
            values = arch.order.words(description[: WORD * len(arch.float_registers)])
            index["threads"][-1][2 + len(arch.status_registers) :] = values
        elif kind in NOTES_FOR_LIEF and arch.order is BIG:
            _index_big_endian(kind, description, index)
        elif kind in NOTES_FOR_LIEF and len(whole) <= MAX_NOTE_FOR_LIEF:
            wanted.append(whole)
        elif kind == elf.NT_FILE:
            index["files"] = _long_file_list(description, arch.order)
        elif len(description) <= MAX_CPU_NOTE and len(index["cpu_notes"]) < MAX_CPU_NOTE:
            index["cpu_notes"].setdefault(str(kind), description.hex())
    for first in range(0, len(wanted), NOTES_AT_ONCE):
        content = b"".join(wanted[first : first + NOTES_AT_ONCE])
        header = ProgramHeader(PT_NOTE, 0, HEADER_SIZE + PROGRAM_HEADER.size, 0, 0, len(content), 0, 4)
        binary = _parsed(image, arch.order.of(PROGRAM_HEADER).pack(*header), content)
        for note in binary.notes:
            _index_note(note, arch, index)
    return index


def _notes(image: mmap, headers: list[ProgramHeader], arch: Arch) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield the notes, which are read in place, as a damaged header may claim gigabytes."""
    left = min(MAX_NOTE_BYTES, len(image))
    for header in (header for header in headers if header.type == PT_NOTE):
        length = min(header.file_size, left, max(len(image) - header.offset, 0))
        yield from elf.notes_in(image, arch.order, header.offset, length)
        left -= length


def _segments(image: mmap) -> Iterator[ProgramHeader]:
    """Yield the program headers. Stop where a count that is too high lets the table run on into the data."""
    if (count := elf.header_count(image)) > elf.MAX_SEGMENTS:
        raise CannotOpen(f"it has {count:,} segments; the limit is {elf.MAX_SEGMENTS:,}")
    position, step = elf.table_offset(image), SEGMENTS_AT_ONCE * PROGRAM_HEADER.size
    end, first_two = position + count * PROGRAM_HEADER.size, list[ProgramHeader]()
    for start in range(position, min(end, len(image)), step):
        table = image[start : min(start + step, end)]
        binary = _parsed(image, table[: len(table) - len(table) % PROGRAM_HEADER.size], b"")
        with warnings.catch_warnings(action="ignore"):  # LIEF warns of each type that it does not know.
            headers = [_header_of(segment) for segment in binary.segments]
        for header in headers:
            is_strange = header.type not in (PT_LOAD, PT_NOTE)
            if is_strange and any(0 <= position - first.offset < first.file_size for first in first_two):
                return
            if len(first_two) < 2:
                first_two.append(header)
            position += PROGRAM_HEADER.size
            yield header


def _header_of(segment: "lief.ELF.Segment") -> ProgramHeader:
    kind, sizes = getattr(segment.type, "value", 0), (segment.physical_size, segment.virtual_size)
    return ProgramHeader(kind, segment.raw_flags, segment.file_offset, segment.virtual_address, 0, *sizes, 0)


def _parsed(image: mmap, table: bytes, notes: bytes) -> "lief.ELF.Binary":
    """Have LIEF parse the core as if it had only these program headers, and only these bytes after them."""
    with interrupts_put_off(), needing("lief", "reading a core"):
        import lief

        lief.disable_leak_warning()  # The shell ends without collecting LIEF's types.
    lief.logging.disable()
    config = lief.ELF.ParserConfig()
    config.parse_dyn_symbols = config.parse_relocations = config.parse_symbol_versions = config.parse_overlay = False
    config.parse_notes = bool(notes)
    header = bytearray(image[:HEADER_SIZE])
    order = elf.order_of(image[:HEADER_SIZE])
    order.layout("QQ").pack_into(header, 32, HEADER_SIZE, 0)
    order.layout("HHHHH").pack_into(header, 54, PROGRAM_HEADER.size, len(table) // PROGRAM_HEADER.size, 0, 0, 0)
    binary = lief.ELF.parse(bytes(header) + table + notes, config)
    if binary is None:
        raise CannotOpen("its ELF headers cannot be parsed")
    return binary


def _thread(status: bytes, arch: Arch) -> list[list[int]]:
    """Decode an NT_PRSTATUS note, unless it is too short. LIEF knows the registers of only some CPUs."""
    layout = arch.order.layout(f"{PRSTATUS}{len(arch.status_registers)}Q")
    if len(status) < layout.size:
        return []
    signal, number, *values = layout.unpack_from(status)
    return [[number, signal, *values]]


def _cpu_seconds(status: bytes, arch: Arch) -> dict[str, float]:
    """Return the processor time in an NT_PRSTATUS note, by the thread's id. Debuggers leave it 0."""
    layout = arch.order.layout(THREAD_TIMES)
    if len(status) < layout.size:
        return {}
    number, user, user_micros, system, system_micros = layout.unpack_from(status)
    return {str(number): round(user + system + (user_micros + system_micros) / 1e6, 6)}


def _index_note(note: "lief.ELF.Note", arch: Arch, index: CoreIndex) -> None:
    from lief import ELF

    if isinstance(note, ELF.CorePrPsInfo) and note.info is not None:
        # LIEF's own accessor fails on a command line that is not UTF-8, or is cut inside a character.
        index["pid"], index["arguments"] = note.info.pid, _arguments(bytes(note.description))
    elif isinstance(note, ELF.CoreSigInfo) and not index["signal_info"]:
        index["signal_info"] = bytes(note.description).hex()
    elif isinstance(note, ELF.CoreAuxv):
        with warnings.catch_warnings(action="ignore"):
            entries = note.values
        index["auxiliary"] = {key.name: value for key, value in entries.items() if hasattr(key, "name")}
    elif isinstance(note, ELF.CoreFile):
        index["files"] = _file_list(note, arch.order)


def _index_big_endian(kind: int, description: bytes, index: CoreIndex) -> None:
    """Decode a big-endian note. LIEF would reverse each four bytes, in texts and 64-bit numbers too."""
    if kind == elf.NT_PRPSINFO:
        index["pid"], index["arguments"] = BIG.number(description[PROCESS_ID]), _arguments(description)
    elif kind == elf.NT_SIGINFO:
        index["signal_info"] = index["signal_info"] or description[:MAX_NOTE_FOR_LIEF].hex()
    elif kind == elf.NT_AUXV:
        words = BIG.words(description)
        pairs = zip(words[::2], words[1::2], strict=False)
        index["auxiliary"] = {AUXILIARY[key]: value for key, value in pairs if key in AUXILIARY}
    else:
        index["files"] = _long_file_list(description, BIG)


def _arguments(process: bytes) -> str:
    return process[-elf.ARGUMENTS_SIZE :].partition(b"\0")[0].decode(errors="surrogateescape").strip()


def _file_list(note: "lief.ELF.CoreFile", order: ByteOrder) -> list[list[Any]]:
    description = bytes(note.description)
    page_size = order.number(description[8:16])
    try:
        return [[at.start, at.end, at.file_ofs * page_size, at.path] for at in note.files if at.start < at.end]
    except UnicodeDecodeError:
        return _long_file_list(description, order)


def _long_file_list(description: bytes, order: ByteOrder) -> list[list[Any]]:
    """Decode an NT_FILE note that LIEF cannot: one that is too long, or has a path that is not UTF-8."""
    count, page_size = order.layout("QQ").unpack_from(description.ljust(16, b"\0"))
    names_at = 16 + count * elf.FILE_ENTRY.size
    if names_at > len(description):
        return []
    entries = order.of(elf.FILE_ENTRY).iter_unpack(description[16:names_at])
    names = description[names_at:].decode(errors="surrogateescape").split("\0")
    pairs = zip(entries, names, strict=False)
    return [[start, end, page * page_size, name] for (start, end, page), name in pairs if start < end]
