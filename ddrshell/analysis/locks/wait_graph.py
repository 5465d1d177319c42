"""The wait graph: cycles, starved pools, the threads stuck behind them, long queues and locks with no owner."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from ddrshell.analysis.locks.ownership import Awaited
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.thread_states import AWAITS_CARRIER
from ddrshell.model.threads import JavaThread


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
    """A thread wants one thing. It waits for all who hold that, or for any worker of the pool that has it queued.

    Internal, and may change: release, unfollowed.
    """

    def __init__(
        self,
        queues: Sequence[Queue],
        timed: Collection[JavaThread] = (),
        servers: Callable[[Executor], list[JavaThread]] = lambda pool: list(pool.workers),
        is_full: Callable[[Executor], bool] = lambda pool: len(pool.workers) >= pool.maximum,
        unfollowed: Callable[[], str] = str,
    ) -> None:
        """The waits of `timed` threads will time out. `servers` returns the threads that occupy a pool's workers."""
        self._timed, self._servers, self._is_full, self._unfollowed = set(timed), servers, is_full, unfollowed
        self._link(queues)
        self.queues.sort(key=lambda queue: -len(queue.threads))

    @property
    def unfollowed(self) -> str:
        """Return the kinds of wait that are no edges here, in words."""
        return self._unfollowed()

    def release(self, threads: Sequence[JavaThread]) -> list[Release]:
        """Remove and return the waits that would end if these threads, and each that is freed, gave up their locks."""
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
        self._link(remaining)
        return sorted(freed.values(), key=lambda release: release.round)

    def waits_for(self, thread: JavaThread) -> Sequence[JavaThread]:
        return self.wanted[thread].wait.holders if thread in self.wanted else ()

    def cycles(self) -> list[Cycle]:
        """Return disjoint cycles. Where two cross, the rest of the second is stuck behind the first."""
        cycles = []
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
                    cycles.append(Cycle(ring, self.stuck_behind(ring), not self._timed.isdisjoint(ring)))
                    for thread in ring:
                        del path[thread]
                elif following not in visited:
                    visited.add(following)
                    path[following] = iter(self.waits_for(following))
        return cycles

    def starvations(self) -> list[Starvation]:
        doomed, starvations = self._doomed(), list[Starvation]()
        waits = (self.wanted[thread].wait for thread in self.wanted if thread in doomed)
        pools = list(dict.fromkeys(wait.executor for wait in waits if wait.executor))
        reached = {pool: self._needed_by(pool) for pool in pools}
        needs = {pool: {self.wanted[t].wait.executor for t in reached[pool] if t in self.wanted} for pool in pools}
        for pool in pools:
            if pool in needs[pool] and not any(pool in earlier.executors for earlier in starvations):
                together = [other for other in pools if other in needs[pool] and pool in needs[other]]
                servers = [thread for member in together for thread in self._servers(member)]
                between = [t for t in reached[pool] if t in doomed and t.activity != AWAITS_CARRIER]
                threads = list(dict.fromkeys([*servers, *between]))
                queued_in = [t for t in self.wanted if self.wanted[t].wait.executor in together and t not in threads]
                stuck = [*queued_in, *self.stuck_behind([*threads, *queued_in])]
                starvations.append(Starvation(together, threads, stuck, not self._timed.isdisjoint(threads)))
        return starvations

    def deadlocks(self) -> list[Cycle | Starvation]:
        return [*self.cycles(), *self.starvations()]

    def stuck_behind(self, threads: Sequence[JavaThread]) -> list[JavaThread]:
        """Return the other threads that cannot go on until these do, the nearest first."""
        reached, seen = list(threads), set(threads)
        for thread in reached:
            behind = [other for other in self._behind.get(thread, ()) if other not in seen]
            seen.update(behind)
            reached += behind
        return reached[len(threads) :]

    def abandoned(self) -> list[Queue]:
        """Return the queues for locks whose owner has ended."""
        return [queue for queue in self.queues if queue.wait.lost_owner]

    def _link(self, queues: Sequence[Queue]) -> None:
        self.queues = [queue for queue in queues if queue.threads]
        self.wanted = {thread: queue for queue in self.queues for thread in queue.threads}
        self._behind: dict[JavaThread, list[JavaThread]] = {}
        for thread, queue in self.wanted.items():
            for holder in queue.wait.holders:
                self._behind.setdefault(holder, []).append(thread)

    def _doomed(self) -> set[JavaThread]:
        """Return the threads that can never go on. Any thread that waits for nothing known is supposed to finish."""
        doomed = {thread for thread, queue in self.wanted.items() if queue.wait.holders or queue.wait.executor}
        pools = {queue.wait.executor for queue in self.queues if queue.wait.executor}
        full = {pool: self._servers(pool) for pool in pools if self._is_full(pool)}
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
        """Return a pool's threads, and those that they wait for, however indirectly."""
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
