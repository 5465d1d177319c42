"""The wait graph: cycles, the threads stuck behind them, long queues and locks with no living owner."""

from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.javalib.synchronizers import is_lock, queued
from ddrshell.model.locks import Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread

UNFOLLOWED = "join, futures, class initialisation, semaphores and latches; '!threads --group' shows such waits"


class Queue(NamedTuple):
    """A lock, and the threads that want it."""

    wait: Awaited
    threads: Sequence[JavaThread]


class Cycle(NamedTuple):
    threads: Sequence[JavaThread]  # each waits for the next, and the last for the first
    stuck: Sequence[JavaThread]
    timed: bool  # A timeout will break it.


class Release(NamedTuple):
    thread: JavaThread
    queue: Queue  # that it was in
    round: int  # 1 if the lock is free at once; 2 if a thread of round 1 has to finish first, and so on


class WaitGraph:
    """A thread wants at most one lock, and waits for all who hold it: its owner, or each of its readers."""

    unfollowed = UNFOLLOWED

    def __init__(self, locking: Locking) -> None:
        self._locking = locking
        self.wanted: dict[JavaThread, Queue] = {}
        queues: dict[Wait, list[JavaThread]] = {}
        for waits in locking.waiters().values():
            for thread, wait in waits:
                queues.setdefault(wait, []).append(thread)
        self.queues: list[Queue] = []
        self._timed = {thread for threads in queues.values() for thread in threads if thread.state == "TIMED_WAITING"}
        for wait, threads in queues.items():
            if self._is_lock(wait):
                awaited = locking.awaited(wait)
                # A thread that has just won a monitor may still be marked as blocked on it.
                waiting = [thread for thread in threads if thread is not awaited.owner or wait.relation == "parked"]
                if awaited.readers:
                    waiting = self._kept_out_by_readers(wait, waiting)
                queue = Queue(awaited, waiting)
                self.queues += [queue] if waiting else []
                self.wanted |= dict.fromkeys(waiting, queue)
        self.queues.sort(key=lambda queue: -len(queue.threads))
        self._behind = self._by_holder()

    def release(self, threads: Sequence[JavaThread]) -> list[Release]:
        """Supposes that these give up their locks, as does each thread that can then go on. The rest stays."""
        released = dict.fromkeys(threads, 0)
        freed: dict[JavaThread, Release] = {}
        order = list(released)
        for holder in order:
            for thread in self._behind.get(holder, ()):
                queue = self.wanted[thread]
                holders = queue.wait.holders
                if thread not in freed and not queue.wait.lost_owner and all(one in released for one in holders):
                    freed[thread] = Release(thread, queue, 1 + max(released[one] for one in holders))
                    if thread not in released:
                        released[thread] = freed[thread].round
                        order.append(thread)
        remaining = []
        for awaited, waiting in self.queues:
            readers = [reader for reader in awaited.readers if reader not in released]
            remaining.append(Queue(awaited._replace(readers=readers), [t for t in waiting if t not in freed]))
        self.queues = [queue for queue in remaining if queue.threads]
        self.wanted = {thread: queue for queue in self.queues for thread in queue.threads}
        self._behind = self._by_holder()
        return sorted(freed.values(), key=lambda release: release.round)

    def waits_for(self, thread: JavaThread) -> Sequence[JavaThread]:
        return self.wanted[thread].wait.holders if thread in self.wanted else ()

    def cycles(self) -> list[Cycle]:
        """No thread is in two: where cycles cross, the rest of the second is stuck behind the first."""
        found = []
        visited: set[JavaThread] = set()
        for start in self.wanted:
            path = {} if start in visited else {start: iter(self.waits_for(start))}
            visited.add(start)
            while path:
                following = next(path[next(reversed(path))], None)
                if following is None:
                    path.popitem()
                elif following in path:
                    ring = list(path)[list(path).index(following) :]
                    found.append(Cycle(ring, self.stuck_behind(ring), not self._timed.isdisjoint(ring)))
                    for thread in ring:
                        del path[thread]
                elif following not in visited:
                    visited.add(following)
                    path[following] = iter(self.waits_for(following))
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
        return [queue for queue in self.queues if queue.wait.lost_owner]

    def _by_holder(self) -> dict[JavaThread, list[JavaThread]]:
        behind: dict[JavaThread, list[JavaThread]] = {}
        for thread, queue in self.wanted.items():
            for holder in queue.wait.holders:
                behind.setdefault(holder, []).append(thread)
        return behind

    def _kept_out_by_readers(self, wait: Wait, threads: list[JavaThread]) -> list[JavaThread]:
        """A thread that wants to read waits for other readers only as long as a writer is ahead of it."""
        with self._locking.problems.guard(f"the queue of the lock at {wait.object:#x}"):
            by_object = {thread.object: thread for thread in threads}
            any_writer = patient_writer = False
            for address, shares in queued(JavaObject(self._locking.vm.objects, wait.object)).items():
                if not shares:
                    any_writer = True
                    patient_writer |= by_object.get(address) not in self._timed
                elif not any_writer:
                    by_object.pop(address, None)
                elif not patient_writer and address in by_object:
                    self._timed.add(by_object[address])
            return list(by_object.values())
        return threads

    def _is_lock(self, wait: Wait) -> bool:
        """Threads in wait() or on a Condition, such as idle pool workers, want a signal and not a lock."""
        if wait.relation == "parked":
            with self._locking.problems.guard(f"the blocker at {wait.object:#x}"):
                return is_lock(JavaObject(self._locking.vm.objects, wait.object))
        return wait.relation == "blocked"
