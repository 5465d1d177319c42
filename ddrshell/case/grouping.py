"""Groups a case's snapshots by process, and orders them by time."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from math import inf

from ddrshell.case.gathering import natural_order
from ddrshell.case.identity import CaseFile, Shot, are_apart, seconds_between, shared_identity

CORE = "core"
HPROF = "HPROF file"
PHD = "PHD file"
CRASH_LOG = "crash log"
JAVACORE = "javacore"
THREAD_DUMP = "thread dump"
SNAP = "Snap file"
OPENJ9 = "OpenJ9"  # as the version of a core
TELLING = (CORE, HPROF, PHD, CRASH_LOG, JAVACORE, THREAD_DUMP, SNAP)  # the kinds of dump, by how much each can answer
ALONE = (CORE, HPROF, PHD, CRASH_LOG, SNAP)  # Snapshots of any other kind make a series.
MAX_SERIES = 10  # snapshots of one that are examined together


@dataclass(eq=False)
class Process:
    number: int = 0  # from 1
    shots: list[Shot] = field(default_factory=list)  # the oldest first
    grounds: dict[Shot, str] = field(default_factory=dict)  # why each but the first is taken to be of it
    _identities: dict[object, Shot] = field(default_factory=dict)  # Thousands of snapshots may have one.
    _files: set[CaseFile] = field(default_factory=set)

    @property
    def pid(self) -> int | None:
        return next(filter(None, (shot.pid for shot in self.shots)), None)

    @property
    def series(self) -> list[Shot]:
        """Return its thread dumps and javacores."""
        return [shot for shot in self.shots if shot.file.kind.name not in ALONE]

    @property
    def whole_shots(self) -> list[Shot]:
        """Return its snapshots, without the heading of a crash log on a console if the log itself is here."""
        logs = [shot for shot in self.shots if shot.file.kind.name == CRASH_LOG]
        headings = [shot for shot in logs if not (shot.moment.threads or shot.moment.time)]
        return [shot for shot in self.shots if shot not in headings] if len(headings) < len(logs) else self.shots

    def add(self, shot: Shot, ground: str | None) -> None:
        self.shots.append(shot)
        self._files.add(shot.file)
        moment = shot.moment
        self._identities.setdefault(
            (_stem(shot.file), shot.file.folder, shot.pid, moment.started, moment.version, *moment.threads.items()),
            shot,
        )
        if ground:
            self.grounds[shot] = ground

    def ground_for(self, shot: Shot, presuming: bool) -> str | None:
        """Return why a snapshot is of this process, or None if it is not known to be."""
        members, test = self._identities.values(), _presumption if presuming else shared_identity
        ground = next(filter(None, (test(shot, member) for member in members)), None)
        if presuming and shot.file in self._files:
            ground = "the same file"
        return None if ground is None or any(are_apart(shot, member) for member in members) else ground


def grouped(shots: Iterable[Shot]) -> list[Process]:
    """Return the processes, in the order of their first files. A snapshot that may be of several is of none."""
    processes: list[Process] = []
    # Those that tell the most go first, so that the others are compared with all that is known.
    for shot in sorted(shots, key=lambda shot: (not shot.moment.threads, not shot.moment.started, not shot.pid)):
        matches = _matches(processes, shot, presuming=False) or _matches(processes, shot, presuming=True)
        if len(matches) > 1:  # as when a container was restarted, and the JVM got the same id
            nearness = {process: min(distance(shot, other) for other in process.shots) for process in matches}
            matches = {process: matches[process] for process in matches if nearness[process] == min(nearness.values())}
        if len(matches) == 1:
            ((process, ground),) = matches.items()
            process.add(shot, ground)
        else:
            processes.append(Process())
            processes[-1].add(shot, None)
    processes.sort(key=lambda process: min((shot.file.number, shot.snapshot) for shot in process.shots))
    for number, process in enumerate(processes, 1):
        process.number, process.shots = number, _in_time(process.shots)
    return processes


def distance(one: Shot, other: Shot) -> tuple[bool, float]:
    """Return a key by which the snapshot that is nearest to another comes first."""
    seconds = seconds_between(one, other)
    return one.file.folder != other.file.folder, inf if seconds is None else abs(seconds)


def _matches(processes: Iterable[Process], shot: Shot, presuming: bool) -> dict[Process, str]:
    return {process: ground for process in processes if (ground := process.ground_for(shot, presuming))}


def _presumption(shot: Shot, member: Shot) -> str | None:
    """Return why a file that tells nothing of its process is taken for another's, or None."""
    one, other = shot.file, member.file
    if shot.pid or any(map(any, shot.moment.threads.values())) or one.folder != other.folder:
        return None
    builds = (shot.moment.version, OPENJ9)  # A PHD file and a javacore word it alike.
    if one.kind.name == PHD and other.kind.name in (JAVACORE, CORE) and member.moment.version in builds:
        return f"presumed, as it lies beside the {other.kind.name}"
    if _stem(one) == _stem(other) and one.kind.name not in ALONE:
        return "presumed, as their names differ only in digits"
    return None


def _stem(file: CaseFile) -> tuple[str, str]:
    return file.kind.name, re.sub("[0-9]+", "", file.name)


def _in_time(shots: Sequence[Shot]) -> list[Shot]:
    """Return them by time if the whole series tells it, or else by uptime, or else by name."""
    by_name = sorted(shots, key=lambda shot: (natural_order(shot.file.name), shot.snapshot))
    series = [shot for shot in shots if shot.file.kind.name not in ALONE]
    if all(shot.time for shot in series):
        zone = next((shot.time.tzinfo for shot in by_name if shot.time and shot.time.utcoffset()), UTC)
        return sorted(by_name, key=lambda shot: _timestamp(shot, zone))
    if all(shot.moment.uptime is not None for shot in series):
        return sorted(by_name, key=lambda shot: inf if shot.moment.uptime is None else shot.moment.uptime)
    return by_name


def _timestamp(shot: Shot, zone: tzinfo | None) -> float:
    return shot.time.replace(tzinfo=shot.time.tzinfo or zone).timestamp() if shot.time else inf
