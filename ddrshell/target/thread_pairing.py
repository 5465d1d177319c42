"""Pairs the VM's threads with the core's.

A VM in a container records the thread ids of its own PID namespace. A debugger outside writes those of the host.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping

from ddrshell.target.process import NativeThread


def paired_threads(
    in_core: Mapping[int, NativeThread], stacks: Iterable[tuple[int, range]]
) -> Mapping[int, NativeThread]:
    """Return the core's threads by the VM's ids for them. `stacks` has such an id with each of its stacks."""
    ordered = sorted(in_core.values(), key=lambda thread: thread.registers.sp)
    pointers = [thread.registers.sp for thread in ordered]
    paired = {}
    for recorded, stack in stacks:
        position = bisect_left(pointers, stack.start)
        if bisect_left(pointers, stack.stop) == position + 1:
            paired[recorded] = ordered[position]
    # Where the ids agree they are the better witness: they also cover a thread that is on a signal stack.
    differing = sum(recorded != thread.id for recorded, thread in paired.items())
    return paired if 2 * differing > len(paired) else in_core
