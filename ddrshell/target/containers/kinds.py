"""Tells a container by its first bytes."""

import re

from ddrshell.target.containers.streams import COMPRESSIONS
from ddrshell.target.elf_format import MAGIC as ELF_MAGIC

ZIP_MAGIC = b"PK\3\4"
COMMENTED_GZIP = b"\x1f\x8b\x08\x10"
HPROF_MAGIC = b"JAVA PROFILE "
PHD_MAGIC = b"\0\x12portable heap dump"
SNAP_MAGIC = b"UTTH"


def is_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar"


def is_apport(start: bytes) -> bool:
    return re.search(rb"^(\xef\xbb\xbf)?ProblemType: \w+\r?$", start, re.MULTILINE) is not None and b"\0" not in start


def is_container(start: bytes) -> bool:
    if start.startswith(ELF_MAGIC):
        return False
    return start.startswith((ZIP_MAGIC, *COMPRESSIONS)) or is_tar(start) or is_apport(start)
