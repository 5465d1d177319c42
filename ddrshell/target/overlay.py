"""What-if changes. They go to private copies of pages, and never to the file."""

import copy
import mmap
from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.errors import ShellError
from ddrshell.target.elf_core.core import Core
from ddrshell.target.memory import Memory

NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # A core may be larger than memory and swap together.


class Change(NamedTuple):
    address: int
    data: bytes
    target: str  # as the user named it
    before: str
    after: str


def overlaid(core: Core, changes: Sequence[Change]) -> Core:
    """The core as if it held these bytes. Its libraries stay matched against the real one."""
    with core.plain_path.open("rb") as file:
        flags, protection = mmap.MAP_PRIVATE | NO_RESERVE, mmap.PROT_READ | mmap.PROT_WRITE
        image = mmap.mmap(file.fileno(), len(core.image), flags, protection)
    altered = copy.copy(core)
    altered.image, altered.facts = image, core.facts.unstored()
    extents = (extent._replace(buffer=image) for extent in core.memory.extents)
    altered.memory = Memory(extents, core.memory.gaps, core.memory.files, core.memory.order, core.memory.page_size)
    for address, data, *_ in changes:
        for start, end, buffer, offset in altered.memory.pieces(address, len(data)):
            if buffer is not image:
                raise ShellError(f"{start:#x} is read from a mapped file and is not in the core, so it cannot be set")
            image[offset : offset + end - start] = data[start - address : end - address]
    return altered


class History:
    """Each state is all the changes that it has, the oldest first."""

    def __init__(self) -> None:
        self.states: list[tuple[Change, ...]] = [()]
        self.snapshots: dict[str, tuple[Change, ...]] = {}
