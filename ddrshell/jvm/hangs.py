"""The wait graph: cycles, the threads stuck behind them, long queues and locks with no living owner."""

from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.jvm.locking import OWNABLE, Locking, Ownership
from ddrshell.jvm.locks import Wait
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import JavaThread


class Queue(NamedTuple):
    """A lock, and the threads that want it."""

    wait: Wait
    ownership: Ownership
    threads: Sequence[JavaThread]


class Cycle(NamedTuple):
    threads: Sequence[JavaThread]  # each waits for the next, and the last for the first
    stuck: Sequence[JavaThread]

    @property
    def timed(self) -> bool:
        """Whether a timeout will break it."""
        return any(thread.state == "TIMED_WAITING" for thread in self.threads)


class WaitGraph:
    """A thread wants at most one lock, and a lock has at most one owner, so each thread has at most one edge."""

    def __init__(self, locking: Locking) -> None:
        self.locking = locking
        self.wanted: dict[JavaThread, Queue] = {}
        queues: dict[Wait, list[JavaThread]] = {}
        for waits in locking.waiters().values():
            for thread, wait in waits:
                queues.setdefault(wait, []).append(thread)
        self.queues: list[Queue] = []
        for wait, threads in queues.items():
            if self._is_lock(wait):
                ownership = locking.ownership(wait)
                # A thread that has just won a monitor may still be marked as blocked on it.
                waiting = [thread for thread in threads if thread is not ownership.owner or wait.relation == "parked"]
                queue = Queue(wait, ownership, waiting)
                self.queues += [queue] if waiting else []
                self.wanted |= dict.fromkeys(waiting, queue)
        self.queues.sort(key=lambda queue: -len(queue.threads))
        self._behind: dict[JavaThread, list[JavaThread]] = {}
        for thread, queue in self.wanted.items():
            if queue.ownership.owner:
                self._behind.setdefault(queue.ownership.owner, []).append(thread)

    def waits_for(self, thread: JavaThread) -> JavaThread | None:
        return self.wanted[thread].ownership.owner if thread in self.wanted else None

    def cycles(self) -> list[Cycle]:
        found = []
        visited: set[JavaThread] = set()
        for start in self.wanted:
            path: list[JavaThread] = []
            thread: JavaThread | None = start
            while thread is not None and thread not in visited:
                visited.add(thread)
                path.append(thread)
                thread = self.waits_for(thread)
            if thread is not None and thread in path:
                ring = path[path.index(thread) :]
                found.append(Cycle(ring, self.stuck_behind(ring)))
        return found

    def stuck_behind(self, threads: Sequence[JavaThread]) -> list[JavaThread]:
        """The other threads that cannot go on until these do, the nearest first."""
        reached, seen = list(threads), set(threads)
        for thread in reached:
            behind = [other for other in self._behind.get(thread, ()) if other not in seen]
            seen.update(behind)
            reached += behind
        return reached[len(threads) :]

    def abandoned(self) -> list[Queue]:
        return [queue for queue in self.queues if queue.ownership.lost_owner]

    def _is_lock(self, wait: Wait) -> bool:
        """Threads in wait() or on a Condition, such as idle pool workers, want a signal and not a lock."""
        if wait.relation == "parked":
            with self.locking.problems.guard(f"the blocker at {wait.object:#x}"):
                return JavaObject(self.locking.vm.objects, wait.object).java_class.extends(OWNABLE)
        return wait.relation == "blocked"
