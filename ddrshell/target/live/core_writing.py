"""The headers and notes of a snapshot, as Linux writes a core's (fs/binfmt_elf.c)."""

import mmap
import struct
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ddrshell.target import elf_format as elf
from ddrshell.target.live.mappings import Need

NT_PRSTATUS, NT_PRPSINFO, NT_AUXV = 1, 3, 6
STATUS, PROCESS = struct.Struct("=32xi76x"), struct.Struct("=24xi28x80s")  # up to the registers; with the arguments
HEADER, SECTION = struct.Struct("=16sHHIQQQIHHHHHH"), struct.Struct("=44xI16x")
FLAGS = {"r": elf.READABLE, "w": elf.WRITABLE, "x": elf.EXECUTABLE}


class Process(NamedTuple):
    pid: int
    program: bytes  # the start of its executable, which names the CPU
    arguments: bytes
    auxiliary: bytes


def notes(process: Process, threads: Mapping[int, bytes], needs: Sequence[Need]) -> bytes:
    files = [need.mapping for need in needs if need.mapping.file]
    listing = struct.pack("=QQ", len(files), mmap.PAGESIZE)
    listing += b"".join(elf.FILE_ENTRY.pack(file.start, file.end, file.offset // mmap.PAGESIZE) for file in files)
    listing += b"".join(file.path.encode(errors="surrogateescape") + b"\0" for file in files)
    arguments = process.arguments.replace(b"\0", b" ")[: elf.ARGUMENTS_SIZE - 1]
    parts = [(NT_PRSTATUS, STATUS.pack(tid) + registers + bytes(8)) for tid, registers in threads.items()]
    parts[1:1] = [(NT_PRPSINFO, PROCESS.pack(process.pid, arguments)), (NT_AUXV, process.auxiliary)]
    parts.insert(3, (elf.NT_FILE, listing))
    return b"".join(
        elf.NOTE_HEADER.pack(5, len(body), kind) + b"CORE\0\0\0\0" + body + bytes(-len(body) % 4)
        for kind, body in parts
    )


def start_of_core(process: Process, all_notes: bytes, segments: Sequence[tuple[Need, int]]) -> bytes:
    """Each segment comes with the offset of its bytes. One section header holds a count that 16 bits cannot."""
    count = len(segments) + 1
    section = elf.HEADER_SIZE + count * elf.PROGRAM_HEADER.size
    is_many = count >= elf.PN_XNUM
    header = HEADER.pack(
        *(process.program[:7], elf.ET_CORE, elf.order_of(process.program).number(process.program[18:20]), 1, 0),
        *(elf.HEADER_SIZE, section * is_many, 0, elf.HEADER_SIZE, elf.PROGRAM_HEADER.size, min(count, elf.PN_XNUM)),
        *(SECTION.size, is_many, 0),
    )
    table = [elf.PROGRAM_HEADER.pack(elf.PT_NOTE, 0, section + SECTION.size, 0, 0, len(all_notes), 0, 4)]
    for (mapping, size, _), offset in segments:
        flags = sum(FLAGS.get(letter, 0) for letter in mapping.permissions)
        span = mapping.start, 0, size, mapping.end - mapping.start
        table.append(elf.PROGRAM_HEADER.pack(elf.PT_LOAD, flags, offset, *span, mmap.PAGESIZE))
    return b"".join([header, *table, SECTION.pack(count), all_notes])
