"""What every question about the far end of a wait needs: who is blocked in what, and who else there is."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.reach import Reach
from ddrshell.analysis.facts.threads import BORROWS, Stacks, Work
from ddrshell.analysis.frame_objects import references
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.javalib.blocking import Blocking, blocking
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import is_library, relevant_frame
from ddrshell.javalib.frameworks.catalogue import may_be_in_framework
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import remembered

MAX_SEARCHED = 500  # threads whose objects are read for one question
MAX_GROUPS = 20  # of waiting threads that are followed, the largest first
NEAREST = 3  # classes on a stack that a finding names
LEAST_PACKAGE_PARTS = 3  # With fewer, a package is a whole organisation's and not one client's.
BORROWING_DEPTH = 6  # frames of the program's own, from a wait to the outermost call that borrows
FOUNDATIONS = (["org", "apache"], ["org", "eclipse"], ["com", "google"], ["io", "github"], ["com", "github"])

QUEUE = re.compile(r"java\.util\.concurrent\.\w+(Queue|Deque)$")
ON_NETWORK = ("selector", "socket read", "socket write", "socket connect")


class FullQueue(NamedTuple):
    """Threads that wait for room in a BlockingQueue."""

    threads: Sequence[JavaThread]
    frame: Frame
    timed: bool
    queue: JavaObject | None
    takers: Sequence[JavaThread]  # the other threads that have it at hand, or without objects are in its owner's code


class Waits:
    def __init__(
        self, stacks: Stacks, work: Work, graph: WaitGraph, pools: Mapping[JavaThread, Executor], reach: Reach
    ) -> None:
        self.work, self.graph, self.pools, self.reach, self.problems = work, graph, pools, reach, reach.problems
        self.frames = {thread: frames for frames, threads in stacks for thread in threads}
        self.stacks = stacks
        self.groups = sorted(work.held_up, key=lambda group: -len(group.threads))[:MAX_GROUPS]

    def blocking(self, thread: JavaThread) -> Blocking:
        """Return what a thread is blocked in. Where frames do not show a read's timeout, its socket may."""
        blocked = blocking(thread, self.frames.get(thread, ()))
        if blocked == Blocking("socket read") and (ends := self.reach.endpoints(thread)) and ends.timeout is not None:
            return blocked._replace(timed=ends.timeout > 0)
        return blocked

    def own_frames(self, thread: JavaThread) -> list[Frame]:
        return [frame for frame in self.frames.get(thread, ()) if not is_library(frame)]

    def callers(self, thread: JavaThread) -> list[str]:
        names = list(dict.fromkeys(frame.method.class_name for frame in self.own_frames(thread)))
        by_package = {tuple(name.split(".")[:-1][:LEAST_PACKAGE_PARTS]): name for name in reversed(names)}
        return [name for name in names if name in names[:NEAREST] or name in by_package.values()][: 2 * NEAREST]

    def entry(self, thread: JavaThread) -> Frame | None:
        """Return the frame that called the library in which a thread waits, passing over frameworks that we know."""
        own = self.own_frames(thread)
        others = (frame for frame in own if _project(frame) != _project(own[0]) and _project(frame)[:1] != ["jakarta"])
        return next((frame for frame in others if not may_be_in_framework(frame.method.class_name)), None)

    def borrowing_path(self, thread: JavaThread) -> list[Frame]:
        """Return the program's frames down to the outermost that borrows, and then the one that called that."""
        own = self.own_frames(thread)
        depth = max(
            (at for at, each in enumerate(own[:BORROWING_DEPTH]) if BORROWS.search(each.method.name)), default=-1
        )
        return own[: depth + 2]

    @remembered
    def full_queues(self) -> Sequence[FullQueue]:
        groups: dict[object, list[JavaThread]] = {}
        for frames, threads in self.stacks:
            if blocking(threads[0], frames).kind == "full queue" and (frame := relevant_frame(frames)):
                groups.setdefault(self.queue_of(threads[0]) or frame.method, []).extend(threads)
        found = []
        for key, threads in sorted(groups.items(), key=lambda item: -len(item[1]))[:MAX_GROUPS]:
            frame = relevant_frame(self.frames[threads[0]]) or self.frames[threads[0]][0]
            queue = key if isinstance(key, JavaObject) else None
            if queue:
                takers = [t for t in self.others(threads) if queue in self.reach.at_hand(t) or self._serves(t, queue)]
            else:
                takers = [t for t in self.others(threads) if self.is_in(t, frame.method.class_name)]
            found.append(FullQueue(threads, frame, threads[0].state == "TIMED_WAITING", queue, takers))
        return found

    def queue_of(self, thread: JavaThread) -> JavaObject | None:
        """Return the BlockingQueue that a thread waits in. Compiled code may have dropped it from its frames."""
        objects = self.reach.in_call(thread)
        with self.problems.guard(f'the queue that "{thread.name}" waits in'):
            if queue := next(filter(is_queue, objects), None):
                return queue
            queues = filter(is_queue, self.reach.at_hand(thread))
            return next((each for each in queues if any(part in objects for _, part in references(each))), None)
        return None

    def others(self, threads: Collection[JavaThread]) -> list[JavaThread]:
        """Return the other threads that are in the program's code, those with work first."""
        excluded = set(threads)
        stacks = (members for frames, members in self.stacks if not all(map(is_library, frames)))
        others = [thread for members in stacks for thread in members if thread not in excluded]
        return sorted(others, key=lambda thread: thread not in self.work.working)[:MAX_SEARCHED]

    def _serves(self, thread: JavaThread, queue: JavaObject) -> bool:
        return thread in self.pools and self.pools[thread].queue == queue

    def is_in(self, thread: JavaThread, class_name: str) -> bool:
        """Return whether a thread has a frame of a class, or of one that is nested in it."""
        return any(f"{frame.method.class_name}$".startswith(f"{class_name}$") for frame in self.own_frames(thread))


def _project(frame: Frame) -> list[str]:
    """Return the start of a frame's package. A foundation's name is followed by that of one of its projects."""
    parts = frame.method.class_name.split(".")[:-1]
    return parts[: LEAST_PACKAGE_PARTS if parts[:2] in FOUNDATIONS else 2]


def socket_readers(stacks: Stacks) -> list[JavaThread]:
    readers = (threads[0] for frames, threads in stacks if blocking(threads[0], frames).kind == "socket read")
    return list(islice(readers, MAX_SEARCHED))


def is_queue(candidate: JavaObject) -> bool:
    return any(QUEUE.match(owner.name) for owner in candidate.java_class.lineage)
