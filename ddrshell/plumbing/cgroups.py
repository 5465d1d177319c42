"""The memory limits of a process's control groups, in either version of cgroups(7)."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

MOUNT = Path("/sys/fs/cgroup")
PROC = Path("/proc")
UNLIMITED = 1 << 62  # Version 1 writes a huge number where version 2 writes "max".
# Each limit, and the file that has its use. Above memory.high the kernel throttles every process of the group.
LIMITS_AND_USES = {
    "memory.max": "memory.current",
    "memory.high": "memory.current",
    "memory.limit_in_bytes": "memory.usage_in_bytes",
    "memory.memsw.limit_in_bytes": "memory.memsw.usage_in_bytes",
}
# Rows of memory.stat. Shared memory is in none of them, as it cannot be dropped.
RECLAIMABLE = ("active_file", "inactive_file", "slab_reclaimable", "total_active_file", "total_inactive_file")
UNWRITTEN = ("file_dirty", "file_writeback", "total_dirty", "total_writeback")


class GroupLimit(NamedTuple):
    file: Path  # that sets the limit
    size: int
    used: int  # without the clean page cache, which the kernel takes back when it must

    @property
    def left(self) -> int:
        return max(self.size - self.used, 0)


def memory_limits_of(pid: int | str = "self") -> list[GroupLimit]:
    """Return the limits of the process's group and of the groups above it, as far as they are mounted here."""
    limits = []
    for folder in folders_of(pid, "memory"):
        for limit, use in LIMITS_AND_USES.items():
            with suppress(OSError, ValueError):
                if (size := int((folder / limit).read_text())) < UNLIMITED:
                    used = int((folder / use).read_text()) - _reclaimable_bytes(folder)
                    limits.append(GroupLimit(folder / limit, size, max(used, 0)))
    return limits


def folders_of(pid: int | str, controller: str) -> list[Path]:
    """Return the folders of the process's group and of those above it.

    A container often has its own group mounted as the root, so that the deeper folders do not exist.
    """
    folders = []
    with suppress(OSError):
        for line in (PROC / str(pid) / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            is_in_our_namespace = ".." not in group.parts
            if is_in_our_namespace and (not controllers or controller in controllers.split(",")):
                mount = MOUNT / controller if controllers else MOUNT
                folders += [mount / level for level in (group, *group.parents)]
    return folders


def _reclaimable_bytes(folder: Path) -> int:
    rows = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    if "total_cache" in rows:  # Version 1 counts the groups below only in these rows.
        rows = {name: value for name, value in rows.items() if name.startswith("total_")}
    reclaimable, unwritten = (sum(int(rows.get(name, 0)) for name in names) for names in (RECLAIMABLE, UNWRITTEN))
    return max(reclaimable - unwritten, 0)
