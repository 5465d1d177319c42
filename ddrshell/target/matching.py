"""Whether a file on this machine is the one that the process had mapped. Its name and its date prove nothing."""

from collections.abc import Iterator, Sequence
from mmap import mmap
from typing import NamedTuple

from ddrshell.arch.byte_order import BIG, LITTLE
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.target import elf_format as elf
from ddrshell.target.memory import Memory

# a static and a dynamic class archive
CDS_MAGICS = tuple(order.bytes_of(magic, 4) for order in (LITTLE, BIG) for magic in (0xF00BABA2, 0xF00BABA8))
CDS_HEADER_COMPARED = 24  # magic, checksum and version, and what follows them before any mapped address
SECTION_FIELDS = (slice(40, 48), slice(58, 64))  # of the ELF header; stripping a library changes them
COMPARED_AT_ONCE = 1 << 20


class FileMapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


def load_bias(headers: Sequence[elf.ProgramHeader], first: FileMapping) -> int:
    """Return what the loader added to the addresses in the file."""
    load = elf.first_header(headers, elf.PT_LOAD)
    return first.start - first.offset - (load.address - load.offset if load else 0)


def mismatch(image: mmap, mappings: Sequence[FileMapping], first_page: bytes, core: Memory) -> str | None:
    """Return why a file is not the one that was mapped, in words that follow its name, or None if it is."""
    if image[:4] in CDS_MAGICS and not first_page.startswith(elf.MAGIC):
        return _archive_mismatch(image, mappings, core)
    headers = elf.program_headers(image[:SMALLEST_PAGE])
    if not headers:
        return "is another file" if first_page.startswith(elf.MAGIC) else "cannot be checked against the core"
    if any(header.type == elf.PT_LOAD and header.offset + header.file_size > len(image) for header in headers):
        return "is cut off"
    bias = load_bias(headers, mappings[0])
    if first_page and _comparable(first_page) != _comparable(image[: len(first_page)]):
        return "is another build: its headers or its build id differ"
    if not first_page and not _same_dynamic_section(image, headers, bias, core):
        return "cannot be shown to be the same build: the core lacks its first page"
    differing = next(_differences(image, headers, bias, core), None)
    return None if differing is None else f"is another build: it differs from the core near {differing:#x}"


def _comparable(page: bytes) -> bytearray:
    copy = bytearray(page.rstrip(b"\0").ljust(SMALLEST_PAGE, b"\0"))
    for field in SECTION_FIELDS:
        copy[field] = bytes(field.stop - field.start)
    return copy


def _differences(image: mmap, headers: Sequence[elf.ProgramHeader], bias: int, core: Memory) -> Iterator[int]:
    """Yield the addresses near which the file differs from the read-only bytes that the core holds."""
    for header in headers:
        if header.type == elf.PT_LOAD and not header.flags & elf.PF_W:
            base = bias + header.address
            first = base + max(elf.HEADER_SIZE - header.offset, 0)
            for start, end, buffer, offset in core.held(first, base + header.file_size):
                for at in range(0, end - start, COMPARED_AT_ONCE):
                    size, position = min(COMPARED_AT_ONCE, end - start - at), header.offset + start - base + at
                    if buffer[offset + at : offset + at + size] != image[position : position + size]:
                        yield start + at


def _same_dynamic_section(image: mmap, headers: Sequence[elf.ProgramHeader], bias: int, core: Memory) -> bool:
    """Return whether file and core agree on the library's tables. The loader adds the bias to some."""
    dynamic = elf.first_header(headers, elf.PT_DYNAMIC)
    size = min(dynamic.file_size, SMALLEST_PAGE) & -elf.DYNAMIC_ENTRY.size if dynamic else 0
    if dynamic is None or not size:
        return False
    held = core.own_bytes(bias + dynamic.address, size)
    stored = image[dynamic.offset : dynamic.offset + size]
    if not len(held) == len(stored) == size:
        return False
    pairs = zip(*map(core.order.of(elf.DYNAMIC_ENTRY).iter_unpack, (held, stored)), strict=True)
    return all(
        tag == other_tag and (value in (other, other + bias) or tag == elf.DT_DEBUG)
        for (tag, value), (other_tag, other) in pairs
    )


def _archive_mismatch(image: mmap, mappings: Sequence[FileMapping], core: Memory) -> str | None:
    """Return why a class archive is another one, or None. The VM has a copy of its header in the C heap."""
    if any(mapping.offset + mapping.end - mapping.start >= len(image) + core.page_size for mapping in mappings):
        return "is another class archive: it is too short"
    header = image[:CDS_HEADER_COMPARED]
    for start, end, buffer, offset in sorted(core.held(), key=lambda extent: extent.end - extent.start):
        if buffer.find(header, offset, offset + end - start) >= 0:
            return None
    return "is another class archive: the VM has no copy of its header"
