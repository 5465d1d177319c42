"""Says whether two snapshots are of one process, and how far apart they were taken."""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError
from ddrshell.target.containers.contents import Contents
from ddrshell.target.moment import LASTING_THREADS, Moment
from ddrshell.target.sniffing import Format

# The names that the VMs give by default: OpenJ9's -Xdump labels, and HotSpot's ErrorFile and HeapDumpPath.
OPENJ9_NAME = re.compile(
    r"(?:javacore|heapdump|core|snap)\.([0-9]{8}\.[0-9]{6})\.([0-9]{1,10})\.[0-9]{4}", re.IGNORECASE
)
HOTSPOT_NAME = re.compile(r"(?:hs_err|java)_pid([0-9]{1,10})", re.IGNORECASE)
FAILURES = ("gpf", "abort", "systhrow", "throw", "uncaught", "traceassert", "excessivegc")  # events of -Xdump
CONTAINER_PIDS = 300  # Every container numbers its processes from 1, so an id below this says little.
START_TOLERANCE = 10  # seconds. Some files give only the time and the uptime, and a clock may have been adjusted.
CLOCK_DRIFT = 0.001  # of the uptime
ZONE_STEP = 900  # seconds, of which each zone's offset is a multiple


@dataclass(eq=False)
class CaseFile:
    number: int  # from 1
    path: Path  # the user's file that is it, or holds it
    contents: Contents
    kind: Format

    @property
    def name(self) -> str:
        return self.contents.name or self.path.name

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    @cached_property
    def labelled(self) -> Moment:
        """Return what its name tells."""
        name = posixpath.basename(self.name)
        if match := OPENJ9_NAME.search(name):
            with suppress(ValueError):
                return Moment(time=datetime.strptime(match[1], "%Y%m%d.%H%M%S"), pid=int(match[2]))
        match = HOTSPOT_NAME.search(name)
        return Moment(pid=int(match[1]) if match else None)


@dataclass(eq=False)
class Shot:
    """One snapshot of one file."""

    file: CaseFile
    snapshot: int  # from 1
    moment: Moment

    @property
    def pid(self) -> int | None:
        return self.moment.pid or self.file.labelled.pid

    @property
    def time(self) -> datetime | None:
        return self.moment.time or self.file.labelled.time

    @property
    def is_failure(self) -> bool:
        """Return whether it is a javacore that was written because something went wrong."""
        return any(word in FAILURES for word in (self.moment.event or "").split())


def moment_of(vm: Vm) -> Moment:
    """Return what an open dump tells of its process and its time. What cannot be read is unknown."""
    moment, threads = Moment(), dict[str, tuple[int | None, int | None]]()
    with suppress(ShellError):
        moment = Moment(pid=vm.pid, version=vm.family if vm.has(Service.TYPES) else None)
        started, uptime, is_lower_bound, dumped = vm.vitals.clock()
        if started and uptime and not is_lower_bound:
            dumped = started + timedelta(seconds=uptime)
        moment = moment._replace(time=dumped, started=started, uptime=None if is_lower_bound else uptime)
    with suppress(ShellError):
        for thread in vm.known_threads():
            if thread.name in LASTING_THREADS:
                address = thread.address
                if address and address == thread.object and vm.has(Service.OBJECTS):
                    # A heap dump has the address of HotSpot's JavaThread only in this field.
                    address = JavaObject(vm.objects, thread.object).integer("eetop")
                threads.setdefault(thread.name, (address or None, thread.native_id))
    return moment._replace(threads=threads)


def are_apart(one: Shot, other: Shot) -> bool:
    """Return whether something shows that they are of different processes."""
    first, second = one.moment, other.moment
    pairs = [(one.pid, other.pid), *_thread_pairs(first, second)]
    if any(left and right and left != right for left, right in pairs):
        return True
    if one.file.kind == other.file.kind and first.version and second.version and first.version != second.version:
        return True
    tolerance = START_TOLERANCE + CLOCK_DRIFT * max(first.uptime or 0, second.uptime or 0)
    if first.started and second.started:
        apart = _seconds(first.started, second.started)
        if apart is None:  # One is in a zone that it does not name.
            apart = (first.started.replace(tzinfo=None) - second.started.replace(tzinfo=None)).total_seconds()
            apart = min(apart % ZONE_STEP, -apart % ZONE_STEP)
        return abs(apart) > tolerance
    ages = (_seconds(first.started, other.time), _seconds(second.started, one.time))
    return any(age is not None and age < -tolerance for age in ages)


def shared_identity(one: Shot, other: Shot) -> str | None:
    """Return what shows that two snapshots, which are not apart, are of one process; or None if nothing does."""
    if any(left and left == right for left, right in _thread_pairs(one.moment, other.moment)):
        return "the same threads"
    if one.pid and one.pid == other.pid and (one.pid >= CONTAINER_PIDS or one.file.folder == other.file.folder):
        return "the same process id"
    return None


def seconds_between(one: Shot, other: Shot) -> float | None:
    """Return how long after the first the second was taken, or None if that is unknown."""
    pairs = (one.moment.time, other.moment.time), (one.file.labelled.time, other.file.labelled.time)
    for first, second in (*pairs, (one.time, other.time)):
        if (seconds := _seconds(first, second)) is not None:
            return seconds
    if one.moment.uptime is None or other.moment.uptime is None:
        return None
    return other.moment.uptime - one.moment.uptime


def _seconds(first: datetime | None, second: datetime | None) -> float | None:
    if first and second and (first.tzinfo is None) == (second.tzinfo is None):
        return (second - first).total_seconds()
    return None


def _thread_pairs(first: Moment, second: Moment) -> list[tuple[int | None, int | None]]:
    """Return the addresses, and the kernel's ids, that each gives for the same lasting thread."""
    names = (name for name in LASTING_THREADS if name in first.threads and name in second.threads)
    return [pair for name in names for pair in zip(first.threads[name], second.threads[name], strict=True)]
