"""The wait graph: cycles, starved pools, the threads stuck behind them, long queues and locks with no owner."""

from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.analysis.locks.dependencies import Dependencies
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.synchronizers import is_lock, queued
from ddrshell.javalib.thread_states import AWAITS_CARRIER
from ddrshell.model.locks import Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread

UNFOLLOWED = "semaphores, latches, conditions and fork/join tasks; '!threads --group' shows such waits"


class Queue(NamedTuple):
    """A lock, and the threads that want it."""

    wait: Awaited
    threads: Sequence[JavaThread]


class Cycle(NamedTuple):
    threads: Sequence[JavaThread]  # each waits for the next, and the last for the first
    stuck: Sequence[JavaThread]
    timed: bool  # A timeout will break it.


class Starvation(NamedTuple):
    """Pools whose threads all wait for work that is queued in those same pools."""

    executors: Sequence[Executor]
    threads: Sequence[JavaThread]  # the workers or the virtual threads that they carry, then those that they wait for
    stuck: Sequence[JavaThread]
    timed: bool


class Release(NamedTuple):
    thread: JavaThread
    queue: Queue  # that it was in
    round: int  # 1 if the lock is free at once; 2 if a thread of round 1 has to finish first, and so on


class WaitGraph:
    """A thread wants one thing. It waits for all who hold that, or for any worker of the pool that has it queued."""

    def __init__(self, locking: Locking, dependencies: Dependencies) -> None:
        self._locking, self._dependencies = locking, dependencies
        self.wanted: dict[JavaThread, Queue] = {}
        queues: dict[Wait, list[JavaThread]] = {}
        for waits in locking.waiters().values():
            for thread, wait in waits:
                queues.setdefault(wait, []).append(thread)
        self.queues: list[Queue] = []
        self._timed = {thread for threads in queues.values() for thread in threads if thread.state == "TIMED_WAITING"}
        for wait, threads in queues.items():
            if self._is_lock(wait):
                awaited = self._with_turn(locking.awaited(wait), dependencies)
                # A thread that has just won a monitor may still be marked as blocked on it.
                waiting = [thread for thread in threads if thread is not awaited.owner or wait.relation == "parked"]
                if awaited.readers:
                    waiting = self._kept_out_by_readers(wait, waiting)
                queue = Queue(awaited, waiting)
                self.queues += [queue] if waiting else []
                self.wanted |= dict.fromkeys(waiting, queue)
        self._add_dependencies(dependencies)
        self.queues.sort(key=lambda queue: -len(queue.threads))
        self._behind = self._by_holder()

    @property
    def unfollowed(self) -> str:
        """Return the kinds of wait that are no edges here, in words."""
        classes = sorted({pool.queue.java_class.name for pool in self._dependencies.unread_queues()})
        return "".join(f"tasks queued in a {name}, " for name in classes) + UNFOLLOWED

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

    def starvations(self) -> list[Starvation]:
        doomed, found = self._doomed(), list[Starvation]()
        waits = (self.wanted[thread].wait for thread in self.wanted if thread in doomed)
        pools = list(dict.fromkeys(wait.executor for wait in waits if wait.executor))
        reached = {pool: self._needed_by(pool) for pool in pools}
        needs = {pool: {self.wanted[t].wait.executor for t in reached[pool] if t in self.wanted} for pool in pools}
        for pool in pools:
            if pool in needs[pool] and not any(pool in earlier.executors for earlier in found):
                together = [other for other in pools if other in needs[pool] and pool in needs[other]]
                servers = [thread for member in together for thread in self._servers(member)]
                between = [t for t in reached[pool] if t in doomed and t.activity != AWAITS_CARRIER]
                threads = list(dict.fromkeys([*servers, *between]))
                queued_in = [t for t in self.wanted if self.wanted[t].wait.executor in together and t not in threads]
                stuck = [*queued_in, *self.stuck_behind([*threads, *queued_in])]
                found.append(Starvation(together, threads, stuck, not self._timed.isdisjoint(threads)))
        return found

    def deadlocks(self) -> list[Cycle | Starvation]:
        return [*self.cycles(), *self.starvations()]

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

    def _with_turn(self, awaited: Awaited, dependencies: Dependencies) -> Awaited:
        """A free lock lets nobody past the thread that it has woken."""
        if awaited.relation == "parked" and not awaited.holders and not awaited.lost_owner:
            with self._locking.problems.guard(f"the queue of the lock at {awaited.lock.address:#x}"):
                if first := dependencies.next_in_line(awaited.lock):
                    return awaited._replace(owner=first, what="turn")
        return awaited

    def _add_dependencies(self, dependencies: Dependencies) -> None:
        threads = self._locking.vm.threads.all()
        self._mounted = {thread.carrier: thread for thread in threads if thread.carrier}
        waiting: dict[Awaited, list[JavaThread]] = {}
        for thread in threads:
            if thread not in self.wanted and thread not in self._mounted and (awaited := dependencies.of(thread)):
                waiting.setdefault(awaited, []).append(thread)
        for awaited, members in waiting.items():
            self.queues.append(Queue(awaited, members))
            self.wanted |= dict.fromkeys(members, self.queues[-1])

    def _servers(self, pool: Executor) -> list[JavaThread]:
        return [self._mounted.get(worker, worker) for worker in pool.workers]

    def _doomed(self) -> set[JavaThread]:
        """The threads that can never go on. Any thread that waits for nothing known is supposed to finish."""
        doomed = {thread for thread, queue in self.wanted.items() if queue.wait.holders or queue.wait.executor}
        full = {}
        for pool in {queue.wait.executor for queue in self.queues if queue.wait.executor}:
            with self._locking.problems.guard(f"the executor at {pool.pool.address:#x}"):
                full[pool] = self._servers(pool) if len(pool.workers) >= pool.maximum else []
        while True:
            starved = {pool for pool, servers in full.items() if servers and doomed.issuperset(servers)}
            waits = ((thread, self.wanted[thread].wait) for thread in doomed)
            freed = [t for t, wait in waits if wait.executor not in starved and doomed.isdisjoint(wait.holders)]
            if not freed:
                return doomed
            doomed.difference_update(freed)
            for thread in freed:
                behind = [
                    t for t in self._behind.get(thread, ()) if t in doomed and doomed.isdisjoint(self.waits_for(t))
                ]
                doomed.difference_update(behind)
                freed += behind

    def _needed_by(self, pool: Executor) -> list[JavaThread]:
        """Its threads, and those that they wait for, however indirectly."""
        reached, met = self._servers(pool), {pool}
        seen = set(reached)
        for thread in reached:
            following = self.waits_for(thread)
            if thread in self.wanted and (other := self.wanted[thread].wait.executor) and other not in met:
                met.add(other)
                following = self._servers(other)
            reached += [each for each in following if each not in seen]
            seen.update(following)
        return reached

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

    def _is_joined(self, wait: Wait) -> bool:
        """The latch through which a virtual thread is joined is a dependency, though it is built like a lock."""
        return any(self._dependencies.of(thread) for thread, _ in self._locking.waiters()[wait.object][:1])

    def _is_lock(self, wait: Wait) -> bool:
        """Threads in wait() or on a Condition, such as idle pool workers, want a signal and not a lock."""
        if wait.relation == "parked":
            with self._locking.problems.guard(f"the blocker at {wait.object:#x}"):
                blocker = JavaObject(self._locking.vm.objects, wait.object)
                return is_lock(blocker) and not self._is_joined(wait)
        return wait.relation == "blocked"
