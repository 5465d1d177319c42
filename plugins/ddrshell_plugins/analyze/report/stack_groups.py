"""Threads with the same stack as groups, and those that only wait for work apart from the rest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from ddrshell.api import Case, Frame, JavaThread, Unsupported, counted, frame_text
from ddrshell.internal import is_library, relevant_frame

from ..._stacks import OMITTED
from ..sections import Analysis

DOING = {
    "running": "running",
    "contending": "waiting for a lock or a permit",
    "borrowing": "waiting to borrow from a pool",
    "reading": "waiting for I/O",
    "waiting": "waiting",
    "sleeping": "sleeping",
}


class StackGroup(NamedTuple):
    frames: Sequence[Frame]  # innermost first
    threads: list[JavaThread]
    doing: str | None  # None if they are idle, or that is not known

    @property
    def title(self) -> str:
        frame, state = relevant_frame(self.frames), self.threads[0].state
        place = f" in {'.'.join(frame.method.full_name.split('.')[-2:])}" if frame else ""
        return f"{counted(len(self.threads), 'thread')} {self.doing or state}{place}"

    def lines(self, limit: int) -> list[tuple[str, bool]]:
        """Return the text of at most so many frames, and whether each is the program's own.

        A server's frames would hide the application's, so the innermost frame of each maker's code comes first.
        """
        makers: dict[str, int] = {}
        for depth, frame in enumerate(self.frames):
            makers.setdefault(".".join(frame.method.class_name.split(".")[:-1][:2]), depth)
        chosen = dict.fromkeys([*list(makers.values())[: limit // 2], *range(min(limit, len(self.frames)))])
        lines = []
        for before, depth in pairwise([-1, *sorted(list(chosen)[:limit]), len(self.frames)]):
            if depth > before + 1:
                lines.append((f"... {counted(depth - before - 1, 'frame')}", False))
            if depth < len(self.frames):
                lines.append((frame_text(self.frames[depth]), not is_library(self.frames[depth])))
        if self.threads[0].omits_frames:
            lines.append((OMITTED.strip(), False))
        return lines


class StackGroups(NamedTuple):
    working: list[StackGroup]  # with the threads that a finding names, and all whose activity is not known
    idle: list[StackGroup]
    frameless: int

    @property
    def census(self) -> str:
        working, idle = (thread_count(groups) for groups in (self.working, self.idle))
        parts = {"at work or in a finding": working, "idle": idle, "with no Java frame in the dump": self.frameless}
        listed = ", ".join(f"{count:,} {what}" for what, count in parts.items() if count)
        return f"{counted(sum(parts.values()), 'thread')}: {listed or 'the dump lists none'}."


def thread_count(groups: Sequence[StackGroup]) -> int:
    return sum(len(group.threads) for group in groups)


def stack_groups(analysis: Analysis) -> StackGroups:
    """Return the groups in the order of the findings that name their threads, and then the largest first."""
    case, named = analysis.case, dict[JavaThread, int]()
    for number, finding in enumerate(each for each in analysis.findings if not each.is_observation):
        named = dict.fromkeys(finding.threads, number) | named
    activities, busy = _activities(case)
    by_places: dict[object, dict[tuple[str, str | None, bool], StackGroup]] = {}
    frameless = 0
    for frames, threads in case.facts.stacks:
        if not frames:
            frameless += len(threads)
            continue
        alike = by_places.setdefault(tuple((frame.method, frame.line) for frame in frames), {})
        for thread in threads:
            doing = DOING.get(activities.get(thread, ""))
            key = thread.state, doing, thread in activities and thread not in busy and thread not in named
            if key not in alike:
                alike[key] = StackGroup(frames, [], doing)
            alike[key].threads.append(thread)
    groups = StackGroups([], [], frameless)
    for alike in by_places.values():
        for (*_, is_idle), group in alike.items():
            (groups.idle if is_idle else groups.working).append(group)

    def order(group: StackGroup) -> tuple[int, bool, int]:
        finding = min(named.get(thread, len(analysis.findings)) for thread in group.threads)
        return finding, all(map(is_library, group.frames)), -len(group.threads)

    groups.working.sort(key=order)
    groups.idle.sort(key=lambda group: -len(group.threads))
    return groups


def _activities(case: Case) -> tuple[Mapping[JavaThread, str], set[JavaThread]]:
    with suppress(Unsupported):
        return case.facts.work.activities, case.facts.work.working
    return {}, set()
