"""When a dump was taken, and how long after another of its process."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ddrshell.model.services import THREAD_DUMP, Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError

LEAST_BY_FILES = 1  # second between two files' times. Any closer, they were copied together.


class Stamp(NamedTuple):
    uptime: float | None
    time: datetime | None
    written: float  # the file's time, in seconds since 1970


def stamp_of(vm: Vm) -> Stamp:
    uptime, time = None, None
    with vm.problems.held_back(), suppress(ShellError):
        clock = vm.vitals.clock()
        # A thread dump's is the age of its oldest thread, which keeps step with the uptime.
        uptime, time = None if clock.is_lower_bound and vm.kind is not THREAD_DUMP else clock.uptime, clock.dumped
        if clock.started and uptime and not time:
            time = clock.started + timedelta(seconds=uptime)
    if vm.has(Service.PROCESS) and vm.target.readings.looks:
        with suppress(ValueError, OverflowError, OSError):
            time = datetime.fromtimestamp(vm.target.readings.looks[-1].time, UTC)
    return Stamp(uptime, time, vm.dump.written)


def seconds_between(first: Stamp, second: Stamp) -> float | None:
    """Return how long after the first the second was taken: by the VM's clock, or else by the files' times."""
    if first.uptime and second.uptime and second.uptime > first.uptime:
        return second.uptime - first.uptime
    if first.time and second.time and (first.time.tzinfo is None) == (second.time.tzinfo is None):
        return seconds if (seconds := (second.time - first.time).total_seconds()) > 0 else None
    return seconds if (seconds := second.written - first.written) >= LEAST_BY_FILES else None
