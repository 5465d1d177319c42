"""The header of a PHD file, which says how its records are written.

The format is that of OpenJ9's runtime/rasdump/heapdump.cpp (version 6) and com/ibm/dtfj/phd/parser/HeapdumpReader.java
(versions 4 to 6), up to 0.60. All numbers are big-endian.
"""

import re
import struct
from mmap import mmap
from typing import NamedTuple

from ddrshell.plumbing.errors import CannotOpen

START = struct.Struct(">20xIIB")  # the magic, the version, the flags and the header's first tag
VERSIONS = (4, 5, 6)
IS_64_BIT = 1
ALL_HASHED = 2
IS_J9 = 4  # Without it, the writer is the "Sovereign" VM of IBM Java 1.4.2 and before.
# The header's tags.
TOTALS = 1
END_OF_HEADER = 2
HASH_SEEDS = 3
BUILD = 4
MAX_TAGS = 16
JAVA_VERSION = re.compile(r"J2?RE (\d[\d._]*)")


class Header(NamedTuple):
    version: int
    flags: int
    build: str  # as "JRE 25 Linux amd64-64 (build 25.0.3+9-LTS)"
    end: int  # where the records start

    @property
    def is_j9(self) -> bool:
        return bool(self.flags & IS_J9)

    @property
    def word(self) -> int:
        """Return the bytes of an address. It is 8 with compressed references too."""
        return 8 if self.flags & IS_64_BIT else 4

    @property
    def java_version(self) -> str | None:
        match = JAVA_VERSION.match(self.build)
        return match[1] if match else None


def read_header(file: mmap | bytes) -> Header:
    """Return the header, or raise CannotOpen."""
    try:
        version, flags, _ = START.unpack_from(file)
        if version not in VERSIONS:
            raise CannotOpen(f"it is a PHD file of version {version:,}, and only versions 4 to 6 are read")
        position, build = START.size, ""
        for _ in range(MAX_TAGS):
            tag, position = file[position], position + 1
            if tag == END_OF_HEADER:
                return Header(version, flags, build, position + 1)  # One more tag starts the dump.
            if tag == BUILD:
                (length,) = struct.unpack_from(">H", file, position)
                position += 2 + length
                build = file[position - length : position].decode(errors="replace")
            elif tag in (TOTALS, HASH_SEEDS):
                position += 8
            else:
                break
    except (struct.error, IndexError):
        raise CannotOpen("it is a PHD file that is cut off in its header") from None
    raise CannotOpen(f"it is a PHD file whose header is damaged at offset {position - 1:#x}")
