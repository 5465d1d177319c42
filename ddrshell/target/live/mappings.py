"""A process's mappings (proc_pid_maps(5)), and the files behind them."""

import os
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

DELETED = " (deleted)"
# The kernel names a file for these, though a private mapping of one is anonymous memory.
ANONYMOUS_FILES = ("/dev/zero", "/anon_hugepage")


class ProcMapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    device: str
    inode: int
    path: str

    @property
    def addresses(self) -> range:
        return range(self.start, self.end)

    @property
    def is_shared(self) -> bool:
        return self.permissions.endswith("s")

    @property
    def is_deleted(self) -> bool:
        return self.path.endswith(DELETED)

    @property
    def has_file(self) -> bool:
        """Return whether a file is mapped. A System V segment's inode is its id, which may be 0."""
        return bool(self.inode) or self.path.startswith("/")

    @property
    def is_anonymous(self) -> bool:
        return not self.has_file or (not self.is_shared and self.path.removesuffix(DELETED) in ANONYMOUS_FILES)

    @property
    def file(self) -> tuple[str, int, str]:
        """Return a key that is the same for all mappings of one file."""
        return self.device, self.inode, self.path


def mappings_of(pid: int) -> list[ProcMapping]:
    mappings = []
    for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines():
        span, permissions, offset, device, inode, *path = os.fsdecode(line).split(maxsplit=5)
        start, end = (int(edge, 16) for edge in span.split("-"))
        mappings.append(ProcMapping(start, end, permissions, int(offset, 16), device, int(inode), "".join(path)))
    return mappings


class MappedFiles:
    """Opens the files that a process has mapped. To read one adds no page to that process, as its mapping would."""

    def __init__(self, pid: int) -> None:
        self._process = f"/proc/{pid}"
        self._descriptors: dict[tuple[str, int, str], int | None] = {}

    def descriptor(self, mapping: ProcMapping) -> int | None:
        """Return a descriptor of the mapping's file, or None if it is a device or cannot be reached."""
        if mapping.file not in self._descriptors:
            self._descriptors[mapping.file] = self._open(mapping)
        return self._descriptors[mapping.file]

    def close(self) -> None:
        for descriptor in self._descriptors.values():
            if descriptor is not None:
                os.close(descriptor)

    def _open(self, mapping: ProcMapping) -> int | None:
        with suppress(OSError):  # This way takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
            return _open_regular(f"{self._process}/map_files/{mapping.start:x}-{mapping.end:x}", None)
        path = self._open_files.get(mapping.inode) if mapping.is_deleted else f"{self._process}/root{mapping.path}"
        with suppress(OSError):
            return _open_regular(path, mapping.inode) if path else None
        return None

    @cached_property
    def _open_files(self) -> dict[int, str]:
        """Return the deleted files that the process still has open, by inode. ZGC's heap is one."""
        links = {}
        with suppress(OSError):
            for entry in os.scandir(f"{self._process}/fd"):
                with suppress(OSError):
                    if os.readlink(entry).endswith(DELETED):
                        links[entry.stat().st_ino] = entry.path
        return links


def _open_regular(path: str, inode: int | None) -> int | None:
    """Open a path if it is a regular file with this inode, and otherwise return None."""
    handle = os.open(path, os.O_PATH)  # To open a device may act on it. This handle does not, and cannot be swapped.
    try:
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode) or inode not in (None, status.st_ino):
            return None
        return os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK)
    finally:
        os.close(handle)
