"""Writes a core without library machine code, compressed: slim_core.py CORE OUT.zst

What is dropped becomes "left out" (p_filesz 0), as the kernel leaves it under a stricter coredump_filter.
"""

import os
import re
import sys
from pathlib import Path

import zstandard

from ddrshell.target import elf_format as elf
from ddrshell.target.elf_core.core import Core

PAGE = 4096
VSYSCALL = 0xFFFFFFFFFF600000
MAX_SIZE = 10_000_000
# A conda-forge JDK's library search path names where it was installed, then where it was built.
BUILD_PATH = re.compile(rb"(?:/[\w./-]{1,255}:)?/home/conda/[!-~]*")


def is_dropped(core: Core, header: elf.ProgramHeader) -> bool:
    """Machine code from a file or from the kernel, and the JDK's class library image. The JIT's code stays."""
    mapping = core.modules.mapping_at(header.address)
    if mapping is None:
        return header.address in (core.auxiliary.get("SYSINFO_EHDR"), VSYSCALL)
    return bool(header.flags & elf.PF_X) or mapping.path.endswith("/lib/modules")


def scrubbed(content: bytes) -> bytes:
    """Without the build paths and this machine's kernel release. Lengths are kept, so that nothing moves."""
    release = os.uname().release.encode()
    return BUILD_PATH.sub(lambda path: b"/" * len(path[0]), content).replace(release, b"x" * len(release))


def slimmed(core: Core) -> bytes:
    headers = elf.program_headers(core.image)
    table_end = elf.HEADER_SIZE + len(headers) * elf.PROGRAM_HEADER.size
    image = bytearray(core.image[:table_end])
    for number, header in enumerate(headers):
        content = core.image[header.offset : header.offset + header.file_size]
        if header.type == elf.PT_LOAD:
            content = b"" if is_dropped(core, header) else scrubbed(content)
            image += bytes(-len(image) % PAGE)
        moved = header._replace(offset=len(image), file_size=len(content))
        elf.PROGRAM_HEADER.pack_into(image, elf.HEADER_SIZE + number * elf.PROGRAM_HEADER.size, *moved)
        image += content
    return bytes(image)


def main(source: str, target: str) -> None:
    packed = zstandard.ZstdCompressor(level=19, write_checksum=True).compress(slimmed(Core(Path(source))))
    if len(packed) >= MAX_SIZE:
        sys.exit(f"the sample would have {len(packed):,} bytes; the limit is {MAX_SIZE:,}")
    Path(target).write_bytes(packed)


if __name__ == "__main__":
    main(*sys.argv[1:])
