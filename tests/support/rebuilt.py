"""Real cores written out again with other headers."""

import struct

from ddrshell.target import elf_format as elf


def rebuilt(image, target, change_load=lambda header: [header], change_notes=lambda notes: notes):
    """`change_load` gives the headers that replace one. They point into the old file, which follows the new table."""
    old = elf.program_headers(image)
    notes = change_notes(b"".join(image[h.offset : h.offset + h.file_size] for h in old if h.type == elf.PT_NOTE))
    loads = [new for header in old if header.type == elf.PT_LOAD for new in change_load(header)]
    count = len(loads) + 1
    notes_at = elf.HEADER_SIZE + count * elf.PROGRAM_HEADER.size
    moved = notes_at + len(notes) + 4095 & -4096
    header = bytearray(image[: elf.HEADER_SIZE])
    struct.pack_into("<QQ", header, 32, elf.HEADER_SIZE, moved + len(image) if count >= elf.PN_XNUM else 0)
    struct.pack_into("<HHHH", header, 56, min(count, elf.PN_XNUM), 64, count >= elf.PN_XNUM, 0)
    with target.open("wb") as out:
        out.write(header + elf.PROGRAM_HEADER.pack(elf.PT_NOTE, 0, notes_at, 0, 0, len(notes), 0, 4))
        out.writelines(elf.PROGRAM_HEADER.pack(*load._replace(offset=load.offset + moved)) for load in loads)
        out.write(notes)
        for start in range(0, len(image), 1 << 16):
            if (block := image[start : start + (1 << 16)]).strip(b"\0"):
                out.seek(moved + start)
                out.write(block)
        out.seek(moved + len(image))
        out.write(struct.pack("<44xI16x", count))  # The one section header, which has the true count.
    return target


def with_paths(notes, change):
    """The notes with each mapped file's path changed."""
    at = notes.index(b"ELIFCORE") - 8
    (size,) = struct.unpack_from("<I", notes, at + 4)
    description = notes[at + 20 : at + 20 + size]
    names_at = 16 + 24 * int.from_bytes(description[:8], "little")
    names = (change(name.decode()).encode() + b"\0" for name in description[names_at:].split(b"\0")[:-1])
    new = description[:names_at] + b"".join(names)
    note = notes[at : at + 4] + struct.pack("<I", len(new)) + notes[at + 8 : at + 20] + new + bytes(-len(new) % 4)
    return notes[:at] + note + notes[at + 20 + size + -size % 4 :]


def without_files(notes):
    return b"".join(whole for kind, whole, _ in elf.notes_in(notes) if kind != elf.NT_FILE)
