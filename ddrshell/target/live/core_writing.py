"""The headers and notes of a snapshot, as Linux writes a core's (fs/binfmt_elf.c)."""

import mmap
import os
import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ddrshell.target import elf_format as elf
from ddrshell.target.live.mappings import ProcMapping
from ddrshell.target.live.planning import Part
from ddrshell.target.live.ranges import without
from ddrshell.target.readings import Readings, encoded

PRSTATUS = struct.Struct("=32xi76x")  # pr_pid, and all else up to pr_reg
PRPSINFO = struct.Struct("=24xi28x80s")  # pr_pid and pr_psargs
HEADER = struct.Struct("=16sHHIQQQIHHHHHH")  # Elf64_Ehdr
SECTION = struct.Struct("=44xI16x")  # Elf64_Shdr, with only sh_info
FLAGS = {"r": elf.PF_R, "w": elf.PF_W, "x": elf.PF_X}
NOTES_OFFSET = elf.HEADER_SIZE + SECTION.size


class Process(NamedTuple):
    pid: int
    program: bytes  # the start of its executable, which names the CPU
    arguments: bytes
    auxiliary: bytes


def notes(process: Process, threads: dict[int, bytes], mappings: Sequence[ProcMapping], stopped_at: float) -> bytes:
    files = [mapping for mapping in mappings if mapping.has_file]
    listing = struct.pack("=QQ", len(files), mmap.PAGESIZE)
    listing += b"".join(elf.FILE_ENTRY.pack(file.start, file.end, file.offset // mmap.PAGESIZE) for file in files)
    listing += b"".join(file.path.encode(errors="surrogateescape") + b"\0" for file in files)
    arguments = process.arguments.replace(b"\0", b" ")[: elf.ARGUMENTS_SIZE - 1]
    statuses = [_note(elf.NT_PRSTATUS, PRSTATUS.pack(tid) + state + bytes(8)) for tid, state in threads.items()]
    of_process = [
        _note(elf.NT_PRPSINFO, PRPSINFO.pack(process.pid, arguments)),
        _note(elf.NT_AUXV, process.auxiliary),
        _note(elf.NT_FILE, listing),
        _note(elf.NT_SNAPSHOT, elf.SNAPSHOT_TIME.pack(stopped_at), b"ddrshell\0"),
    ]
    return b"".join([*statuses[:1], *of_process, *statuses[1:]])


def readings_note(readings: Readings) -> bytes:
    return _note(elf.NT_READINGS, encoded(readings), b"ddrshell\0")


def _note(kind: int, body: bytes, owner: bytes = b"CORE\0") -> bytes:
    padded = (text + bytes(-len(text) % 4) for text in (owner, body))
    return elf.NOTE_HEADER.pack(len(owner), len(body), kind) + b"".join(padded)


def room_for_headers(all_notes: bytes, parts: Sequence[Part]) -> int:
    """Return the bytes that the headers take, if no mapping turns out to have more than one unreadable stretch."""
    return NOTES_OFFSET + len(all_notes) + (1 + sum(len(part.held) + 2 for part in parts)) * elf.PROGRAM_HEADER.size


def segments_of(part: Part, offset: int, unread: Sequence[range]) -> Iterator[elf.ProgramHeader]:
    """Yield a mapping's segments. A hole in the file would read as zeros, so a segment ends where bytes are unknown."""
    mapping, shift = part.mapping, part.mapping.start - offset
    held = without(part.held, (range(run.start + shift, run.stop + shift) for run in unread))
    sizes = {mapping.start: 0} | {run.start: len(run) for run in held}
    flags = sum(FLAGS.get(letter, 0) for letter in mapping.permissions)
    for start, end in pairwise([*sizes, mapping.end]):
        yield elf.ProgramHeader(elf.PT_LOAD, flags, start - shift, start, 0, sizes[start], end - start, mmap.PAGESIZE)


def write_headers(
    snapshot: int, process: Process, all_notes: bytes, segments: Sequence[elf.ProgramHeader], room: int
) -> None:
    """Write the ELF header, the notes and the program headers. A table that outgrew `room` goes last."""
    of_notes = elf.ProgramHeader(elf.PT_NOTE, 0, NOTES_OFFSET, 0, 0, len(all_notes), 0, 4)
    table = b"".join(elf.PROGRAM_HEADER.pack(*segment) for segment in [of_notes, *segments])
    count, table_offset = len(segments) + 1, NOTES_OFFSET + len(all_notes)
    if table_offset + len(table) > room:
        table_offset = os.fstat(snapshot).st_size
    is_many = count >= elf.PN_XNUM  # Then one section header holds the count.
    header = HEADER.pack(
        *(process.program[:7], elf.ET_CORE, elf.machine_of(process.program), 1, 0),
        *(table_offset, elf.HEADER_SIZE * is_many, 0, elf.HEADER_SIZE, elf.PROGRAM_HEADER.size),
        *(min(count, elf.PN_XNUM), SECTION.size, is_many, 0),
    )
    with open(snapshot, "r+b", closefd=False) as file:
        file.write(header + SECTION.pack(count) + all_notes)
        file.seek(table_offset)
        file.write(table)
