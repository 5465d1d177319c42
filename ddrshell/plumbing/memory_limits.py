"""How much memory this process may take."""

import sys
from typing import NamedTuple

from ddrshell.plumbing.cgroups import memory_limits_of
from ddrshell.plumbing.text import size_text

_data_limit_name = "the data limit (ulimit -d)"


class Limit(NamedTuple):
    name: str
    size: int
    used: int  # by other processes; or for a resource limit, by this one

    @property
    def left(self) -> int:
        return self.size - self.used

    def __str__(self) -> str:
        return f"{self.name} is {size_text(self.size)}"


def resident_limit() -> Limit:
    """Return the limit that leaves this process the least memory: the machine's, or that of a container."""
    import psutil

    machine, usage = psutil.virtual_memory(), psutil.Process().memory_info()
    own = usage.rss - getattr(usage, "shared", 0)
    limits = [Limit("this machine's memory", machine.total, max(machine.total - machine.available - own, 0))]
    limits += [Limit("the cgroup's memory limit", size, max(used - own, 0)) for _, size, used in memory_limits_of()]
    return min(limits, key=lambda limit: limit.left)


def data_limit() -> Limit | None:
    """Return the limit on private memory, touched or not, or None if there is none. Mapped files do not count."""
    return _resource_limit("RLIMIT_DATA", _data_limit_name, "data")


def limit_data(more: int, name: str) -> None:
    """Lower the data limit so that only `more` bytes are left, under this name in messages. Only on Linux."""
    import resource

    import psutil

    global _data_limit_name
    size, present = psutil.Process().memory_info().data + more, data_limit()
    if present is None or size < present.size:
        resource.setrlimit(resource.RLIMIT_DATA, (size, resource.getrlimit(resource.RLIMIT_DATA)[1]))
        _data_limit_name = name


def address_limit() -> Limit | None:
    """Return the limit on address space, mapped files included, or None if there is none."""
    return _resource_limit("RLIMIT_AS", "the address space limit (ulimit -v)", "vms")


def out_of_memory() -> str:
    """Return the message for a MemoryError, which names the tightest limit."""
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
