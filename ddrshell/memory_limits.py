"""How much memory this process may take."""

import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ddrshell.text import size_text

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Limit(NamedTuple):
    name: str
    size: int
    used: int  # of it, by this process; 0 where only touched pages count

    @property
    def left(self) -> int:
        return self.size - self.used

    def __str__(self) -> str:
        return f"{self.name} is {size_text(self.size)}"


def resident_limit() -> Limit:
    """The machine's memory, or less in a container."""
    import psutil

    machine = Limit("this machine's memory", psutil.virtual_memory().total, 0)
    return min(
        [machine, *(Limit("the cgroup's memory limit", size, 0) for size in _cgroup_sizes())],
        key=lambda limit: limit.size,
    )


def data_limit() -> Limit | None:
    """It counts private memory, touched or not, and no mapped file."""
    return _resource_limit("RLIMIT_DATA", "the data limit (ulimit -d)", "data")


def address_limit() -> Limit | None:
    """It counts mapped files too."""
    return _resource_limit("RLIMIT_AS", "the address space limit (ulimit -v)", "vms")


def out_of_memory() -> str:
    tightest = min(filter(None, [data_limit(), address_limit(), resident_limit()]), key=lambda limit: limit.left)
    return f"there is not enough memory: {tightest}; raise it, or keep more on disk with DDRSHELL_ARRAY_MB=1"


def _resource_limit(constant: str, name: str, counter: str) -> Limit | None:
    if sys.platform != "linux":
        return None
    import resource

    size, _ = resource.getrlimit(getattr(resource, constant))
    if size == resource.RLIM_INFINITY:
        return None
    import psutil

    return Limit(name, size, getattr(psutil.Process().memory_info(), counter))


def _cgroup_sizes() -> list[int]:
    """Of this process's group and those above it, in either version of cgroups(7)."""
    sizes = []
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (group, *group.parents) if controllers in ("", "memory") else ():
                with suppress(OSError, ValueError):  # It says "max" where there is none.
                    sizes.append(int((CGROUPS / controllers / level / name).read_text()))
    return sizes
