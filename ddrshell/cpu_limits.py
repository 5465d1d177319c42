"""How many processors this process may keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def usable_cpus() -> int:
    """Return the number of CPUs that it may run on, or the quota of its container if that is less.

    More threads than the quota would only be throttled, and each takes memory.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, _quotas())])


def _quotas() -> list[float]:
    """Return the quota in CPUs of this process's group and of each above it, in either version of cgroups(7)."""
    quotas = []
    with suppress(OSError, ValueError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            mount = CGROUPS / "cpu" if controllers else CGROUPS  # "cpu" is a link to "cpu,cpuacct" where they are one.
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = PurePosixPath(path.lstrip("/"))
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):  # Version 2 says "max" where there is no quota.
                    quota, period = map(int, " ".join((mount / level / name).read_text() for name in files).split())
                    if quota > 0 and period > 0:  # Version 1 says -1.
                        quotas.append(quota / period)
    return quotas
