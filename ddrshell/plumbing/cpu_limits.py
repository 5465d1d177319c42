"""How many processors this process may keep busy."""

import math
import os
from contextlib import suppress

from ddrshell.plumbing.cgroups import folders_of

QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])  # in versions 2 and 1 of cgroups(7)


def usable_cpus() -> int:
    """Return the number of CPUs that it may run on, or the quota of its container if that is less.

    More threads than the quota would only be throttled, and each takes memory.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in folders_of("self", "cpu"):  # its own group, and each above it
        for files in QUOTA_FILES:
            with suppress(OSError, ValueError):  # Version 2 says "max" where there is no quota.
                quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                if quota > 0 and period > 0:  # Version 1 says -1.
                    allowed = min(allowed, math.ceil(quota / period))
    return allowed
