"""Thread pools in a dump without objects, as the frames and the names of their threads show them."""

import re
from collections.abc import Callable, Iterable, Sequence

from ddrshell.javalib.collections.layout import CONCURRENT
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frameworks.catalogue import table_named
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread

MAX_OUTER_FRAMES = 12  # between a thread's start and its pool's loop
DIGITS = "0123456789"
NUMBER = re.compile(r"\d++")
FORK_JOIN = f"{CONCURRENT}ForkJoinPool"
TIMER = "java.util.TimerThread"


class FramePool(Executor):
    """Its limit and its queue are unknown. `maximum` is the number of threads that it has now."""

    is_inferred = True

    def __init__(self, pool: JavaObject, workers: list[JavaThread], busy: set[JavaThread], is_scheduled: bool) -> None:
        self.pool, self.workers, self._busy, self.is_scheduled = pool, workers, busy, is_scheduled

    @property
    def maximum(self) -> int:
        return len(self.workers)

    @property
    def queue(self) -> JavaObject:
        return self.pool

    def is_busy(self, thread: JavaThread) -> bool:
        return thread in self._busy

    def _stated_length(self) -> None:
        return None

    def _queued_items(self) -> None:
        return None


def frame_pools(
    stacks: Iterable[tuple[JavaThread, Sequence[Frame]]],
    awaited: Callable[[JavaThread], object],
    named: Callable[[str], JavaObject],
) -> list[Executor]:
    """Return the pools. The threads of one run the same loop, and their names differ only in numbers."""
    groups: dict[tuple[str, object], list[JavaThread]] = {}
    busy: set[JavaThread] = set()
    scheduled: set[JavaThread] = set()
    for thread, frames in stacks:
        if work := _work_of(frames):
            kind, is_busy = work
            key = thread if kind == TIMER else _pool_name(thread.name)
            groups.setdefault((kind, key), []).append(thread)
            if is_busy:
                busy.add(thread)
            if kind == TIMER or any("ScheduledThreadPool" in each.method.class_name for each in frames):
                scheduled.add(thread)
    return [
        FramePool(named(kind), workers, busy, not scheduled.isdisjoint(workers))
        for (kind, _), threads in groups.items()
        for workers in _by_queue(threads, busy, awaited)
    ]


def _pool_name(name: str) -> str:
    """Return a worker's name without its own number. Unless that ends the name, any number may be it, or a task's."""
    stem = name.rstrip(DIGITS)
    return NUMBER.sub("", name) if stem == name else stem


def _by_queue(
    threads: list[JavaThread], busy: set[JavaThread], awaited: Callable[[JavaThread], object]
) -> list[list[JavaThread]]:
    """Part threads that are named alike by the queue that they idle at. Any others go with the first."""
    queues: dict[object, list[JavaThread]] = {}
    for thread in threads:
        if thread not in busy and (queue := awaited(thread)):
            queues.setdefault(queue, []).append(thread)
    later = list(queues.values())[1:]
    apart = {thread for workers in later for thread in workers}
    return [[thread for thread in threads if thread not in apart], *later]


def _work_of(frames: Sequence[Frame]) -> tuple[str, bool] | None:
    """Return the class of the pool that a stack works for, and whether it runs a task; or None if it is no worker's."""
    for frame in frames[-MAX_OUTER_FRAMES:]:
        owner, name = frame.method.class_name, frame.method.name
        if owner.endswith("ThreadPoolExecutor") and name == "getTask":
            return owner, False
    for depth in range(len(frames) - 1, max(len(frames) - MAX_OUTER_FRAMES, 0) - 1, -1):
        owner, name = frames[depth].method.class_name, frames[depth].method.name
        outer = owner.partition("$")[0]
        if outer.endswith("ThreadPoolExecutor") and (name == "runWorker" or owner.endswith("$Worker")):
            return outer, True
        if owner == FORK_JOIN and name == "runWorker":
            return owner, any(frame.method.name == "doExec" for frame in frames)
        if owner == TIMER and name == "mainLoop":
            return owner, depth > 0 and frames[depth - 1].method.name == "run"
        if table := table_named("executor", outer):
            return outer, any(frame.method.name == table["busy_in"] for frame in frames)
    return None
