"""The dumps of a case: which to open first, which process each is of, and which can speak for another."""

import copy
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from importlib import import_module
from pathlib import Path

from ddrshell.backends import detection
from ddrshell.case.gathering import Gathering
from ddrshell.case.grouping import ALONE, CRASH_LOG, TELLING, Process, distance, grouped
from ddrshell.case.identity import CaseFile, Shot, moment_of, seconds_between
from ddrshell.plumbing.errors import CannotOpen, ShellError
from ddrshell.plumbing.problems import Problems
from ddrshell.plumbing.text import counted
from ddrshell.target.containers.contents import PassedOver
from ddrshell.target.dump import Dump
from ddrshell.target.dump_file import opening
from ddrshell.target.moment import Moment
from ddrshell.target.sources import Sources

KEPT_OPEN = 16  # files
ONE_EVENT = 60  # seconds between two files at most


class CaseFiles:
    """One plain dump is a case too. No file is read before it is needed, so that such a case costs nothing."""

    def __init__(self, path: Path, sources: Sources) -> None:
        gathering, kinds = Gathering(path), {kind.name: kind for kind in detection.FORMATS}
        self.path, self._on_disk = path, gathering.files
        self.passed_over = gathering.passed_over
        self.files = [
            CaseFile(number, file, contents, kinds[contents.kind or ""])
            for number, (file, contents) in enumerate([*gathering.dumps, *gathering.second_kinds()], 1)
        ]
        self.distinct = self.files[: len(gathering.dumps)]  # The others are these again, as another kind of dump.
        self.unreadable: dict[CaseFile, str] = {}
        self._shots: dict[CaseFile, list[Shot]] = {}
        self._opened = lru_cache(KEPT_OPEN)(partial(_open, sources))

    def open(self, file: CaseFile, snapshot: int | None = None) -> Dump:
        """Open a file, by default at its last snapshot. A log is searched only once for all of them."""
        dump = self._opened(file)
        snapshot = dump.snapshots if snapshot is None else snapshot
        if not 1 <= snapshot <= dump.snapshots:
            raise CannotOpen(f"it has {counted(dump.snapshots, 'snapshot')}, so there is no snapshot {snapshot}")
        if dump.snapshots > 1:
            dump = copy.copy(dump)
        dump.snapshot, dump.case_files = snapshot, self._on_disk
        return dump

    def most_telling(self, snapshot: int | None = None) -> Iterator[tuple[CaseFile, int | None]]:
        """Yield the files and snapshots to try. A number picks from the series of the first process that has one."""
        if len(self.files) == 1:
            yield self.files[0], snapshot
            return
        for file in self._by_worth():
            if snapshot is None:
                yield file, None
            elif self.shots(file) and (series := self.process_of(self.shots(file)[-1]).series):
                if not 1 <= snapshot <= len(series):
                    raise CannotOpen(f"it has a series of {counted(len(series), 'snapshot')}, and none is {snapshot}")
                yield series[snapshot - 1].file, series[snapshot - 1].snapshot
                return
        if snapshot is not None:
            raise CannotOpen("it has no thread dump and no javacore, for --snapshot to choose from")

    def shots(self, file: CaseFile) -> list[Shot]:
        """Return a file's snapshots, or none if it cannot be read."""
        if file not in self._shots:
            try:
                with opening(file.path):
                    moments = self._moments(file) or [Moment()]
            except ShellError as error:
                moments, self.unreadable[file] = [], str(error)
            self._shots[file] = [Shot(file, number, moment) for number, moment in enumerate(moments, 1)]
        return self._shots[file]

    @cached_property
    def processes(self) -> list[Process]:
        return grouped(shot for file in self.files for shot in self.shots(file))

    def process_of(self, shot: Shot) -> Process:
        return next(process for process in self.processes if shot in process.shots)

    def nearest(self, shot: Shot) -> dict[str, Shot]:
        """Return, for each other kind of dump, the one of the same process that was taken nearest to a snapshot."""
        nearest: dict[str, Shot] = {}
        latest_first = self.process_of(shot).whole_shots[::-1]
        for other in sorted(latest_first, key=lambda other: distance(shot, other)):
            nearest.setdefault(other.file.kind.name, other)
        return {kind: nearest[kind] for kind in sorted(nearest, key=worth) if kind != shot.file.kind.name}

    def is_one_event(self, shot: Shot, other: Shot) -> bool:
        """Return whether the VM wrote both for one event. With no times, they must be the only ones of their kinds."""
        seconds, kinds = seconds_between(shot, other), [each.file.kind for each in self.process_of(shot).shots]
        if seconds is None:
            return kinds.count(shot.file.kind) == kinds.count(other.file.kind) == 1
        return abs(seconds) <= ONE_EVENT

    @property
    def losses(self) -> list[PassedOver]:
        """Return the files that may hold a dump, and were not read."""
        unreadable = (PassedOver(file.name, reason, True) for file, reason in self.unreadable.items())
        return [*unreadable, *(each for each in self.passed_over if each.is_loss)]

    def _by_worth(self) -> Iterator[CaseFile]:
        """Yield the files, the most telling first. Of one kind that is the first failure, or else the latest."""
        for kind in sorted({file.kind.name for file in self.distinct}, key=worth):
            files = [file for file in self.distinct if file.kind.name == kind]
            if len(files) > 1 and kind == CRASH_LOG:
                files.sort(key=lambda file: not any(shot.moment.threads for shot in self.shots(file)))
            elif len(files) > 1 and kind not in ALONE:
                shots = [shot for process in grouped(s for f in files for s in self.shots(f)) for shot in process.shots]
                failures = [shot.file for shot in shots if shot.is_failure]
                files = list(dict.fromkeys([*failures, *(shot.file for shot in reversed(shots)), *files]))
            yield from files
        yield from self.files[len(self.distinct) :]

    def _moments(self, file: CaseFile) -> list[Moment]:
        reader = import_module(file.kind.module)
        if hasattr(reader, "moments"):
            moments = list(reader.moments(file.contents.core))
            if not any(moment.time or moment.pid or moment.version or moment.threads for moment in moments):
                detection.open_vm(
                    self.open(file), Problems()
                )  # It may only have the words of a dump, as a README does.
            return moments
        snapshots = range(1, self._opened(file).snapshots + 1)
        return [moment_of(detection.open_vm(self.open(file, snapshot), Problems())) for snapshot in snapshots]


def worth(kind: str) -> int:
    """Return a key by which the most telling kind of dump comes first."""
    return TELLING.index(kind) if kind in TELLING else len(TELLING)


def _open(sources: Sources, file: CaseFile) -> Dump:
    return detection.open_dump(file.path, sources, file.contents, file.kind)
