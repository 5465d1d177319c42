"""What-if changes. They go to private copies of pages, and never to the file."""

import copy
import mmap
import sys
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from ddrshell.plumbing.errors import ShellError
from ddrshell.target.dump import Dump
from ddrshell.target.memory import Memory

MAP_NORESERVE = 0x4000
AnyDump = TypeVar("AnyDump", bound=Dump)


class Change(NamedTuple):
    address: int
    data: bytes
    target: str  # as the user named it
    before: str
    after: str


def overlaid(core: AnyDump, changes: Sequence[Change]) -> AnyDump:
    """Return the core as if it held these bytes. Its libraries stay matched against the real one."""
    with core.memory_file() as file:
        image = _private_mapping(file.fileno())
    altered = copy.copy(core)
    altered.facts, altered.is_altered = core.facts.unstored(), True
    own = core.memory.extents[0].buffer
    extents = (extent._replace(buffer=image) if extent.buffer is own else extent for extent in core.memory.extents)
    altered.memory = Memory(extents, core.memory.gaps, core.memory.files, core.memory.order, core.memory.page_size)
    for address, data, *_ in changes:
        for start, end, buffer, offset in altered.memory.pieces(address, len(data)):
            if buffer is not image:
                raise ShellError(f"{start:#x} is read from a mapped file and is not in the core, so it cannot be set")
            image[offset : offset + end - start] = data[start - address : end - address]
    return altered


def _private_mapping(descriptor: int) -> mmap.mmap:
    if sys.platform == "linux":  # It would otherwise reserve room for a copy, and a core may be larger than that.
        return mmap.mmap(descriptor, 0, mmap.MAP_PRIVATE | MAP_NORESERVE, mmap.PROT_READ | mmap.PROT_WRITE)
    return mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)


class History:
    """The states that `!undo` and `!restore` go back to. Each is all of its changes, the oldest first."""

    def __init__(self) -> None:
        self.states: list[tuple[Change, ...]] = [()]
        self.snapshots: dict[str, tuple[Change, ...]] = {}
