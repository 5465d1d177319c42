"""Keeps a snapshot, and the shell that reads it, within the memory that the JVM's container and machine can spare."""

import os
from pathlib import Path
from typing import NamedTuple

from ddrshell.plumbing.cgroups import memory_limits_of
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.plumbing.memory_limits import limit_data
from ddrshell.plumbing.text import size_text
from ddrshell.target.live.status import kilobyte_rows

CHILDREN_NEED = 96 << 20  # LIEF, as it reads libjvm's symbols in a process of its own
SHELL_NEEDS = CHILDREN_NEED + (96 << 20)  # for the commands that walk no heap
OUR_SHARE = 0.75  # of what is left. The rest is for the JVM to grow into.
CACHED_SHARE = 0.5  # of our share: page cache that waits to be written cannot be taken back at once
MEMORY_FILE_SYSTEMS = ("tmpfs", "ramfs", "hugetlbfs")


class Headroom(NamedTuple):
    """One limit that the JVM is under."""

    owner: str
    limit: str
    left: int
    binds_shell: bool

    @property
    def ours(self) -> int:
        return int(self.left * OUR_SHARE)


def headrooms(pid: int) -> list[Headroom]:
    """Return the machine's headroom, and then that of each of the JVM's control groups."""
    machine, own = kilobyte_rows("/proc/meminfo"), {limit.file for limit in memory_limits_of()}
    rooms = [Headroom("this machine", size_text(machine["MemTotal"]), machine["MemAvailable"], True)]
    for limit in memory_limits_of(pid):
        name = f"{size_text(limit.size)} ({limit.file.name})"
        rooms.append(Headroom("its container", name, limit.left, limit.file in own))
    return rooms


def require_headroom(rooms: list[Headroom], paged_in: int = 0, files_in_memory: int = 0) -> None:
    """Refuse a snapshot that could bring the JVM near the kernel's OOM killer."""
    for room in rooms:
        ours = SHELL_NEEDS + files_in_memory if room.binds_shell else 0
        if paged_in + ours <= room.ours:
            continue
        if paged_in > room.ours:
            remedy = f"{size_text(paged_in)} of the JVM would be read back into memory, as from swap"
        elif paged_in + SHELL_NEEDS <= room.ours:
            remedy = "the cache lies in memory, so set DDRSHELL_CACHE to a folder on a disk"
        elif room is rooms[0]:
            remedy = "free some memory first"
        else:
            remedy = "run ddrshell on the host, or in a container with a limit of its own"
        raise CannotOpen(
            f"a snapshot needs about {size_text(paged_in + ours)} of memory, and {room.owner} can spare "
            f"{size_text(room.ours)} of its {room.limit}; {remedy}"
        )


def max_cached(rooms: list[Headroom], snapshot_size: int) -> int | None:
    """Return how much of the snapshot may wait in the page cache, or None if all of it may.

    The kernel bounds the machine's unwritten pages by itself, but may kill in a container that is full of them.
    """
    share = _share_of_container(rooms)
    return None if share is None or snapshot_size <= share * CACHED_SHARE else int(share * CACHED_SHARE)


def limit_shell(rooms: list[Headroom], spent: int) -> None:
    """Make an allocation past our share of the JVM's container fail, as the kernel may kill a whole group."""
    if (share := _share_of_container(rooms)) is not None:
        limit_data(share - spent - CHILDREN_NEED, "the shell's share of the JVM's container")


def _share_of_container(rooms: list[Headroom]) -> int | None:
    return min((room.ours for room in rooms[1:] if room.binds_shell), default=None)


def lies_in_memory(folder: Path) -> bool:
    device = folder.stat().st_dev
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        fields, _, source = line.partition(" - ")
        if fields.split()[2] == f"{os.major(device)}:{os.minor(device)}":
            return source.startswith(MEMORY_FILE_SYSTEMS)
    return False
