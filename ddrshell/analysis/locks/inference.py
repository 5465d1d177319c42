"""Waits for a class, a thread's end, a task's result or a carrier, in a dump without objects.

Text does not say which thread or task such a wait is for. So an edge is added only where no other could be meant.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from ddrshell.analysis.locks.dependencies import (
    ASYNC_TASKS,
    FUTURE_TASK,
    MAX_JOIN_DEPTH,
    SIGNALLER,
    UNFOLLOWED,
    UNNAMED_CLASS,
    Dependencies,
)
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.analysis.locks.pools import Pools, UnplacedObject
from ddrshell.javalib.frames import is_library
from ddrshell.javalib.synchronizers import LOCKS
from ddrshell.javalib.thread_states import AWAITS_CARRIER
from ddrshell.model.locks import ListedLocks
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import remembered

MAX_CANDIDATES = 100  # waits of one kind that are looked into, as each costs a pass over the threads
INITIALISATION_LOCK = "java.lang.J9VMInternals$ClassInitializationLock"  # OpenJ9 waits for a class on one of these.
TASKS = {FUTURE_TASK: (FUTURE_TASK, f"{FUTURE_TASK}$Sync"), SIGNALLER: ASYNC_TASKS}  # what runs, by what is parked on
BLOCKERS = {FUTURE_TASK: FUTURE_TASK, f"{FUTURE_TASK}$Sync": FUTURE_TASK, SIGNALLER: SIGNALLER}
# A CompletableFuture needs no task: any thread that handles the network or a timer may complete it.
MAY_COMPLETE = re.compile(r"Select|[eE][pP]oll|KQueue|Socket|Delay|Timer")
Edges = Iterator[tuple[JavaThread, Awaited]]


class InferredDependencies(Dependencies):
    def __init__(self, locking: Locking, pools: Pools, listed: ListedLocks) -> None:
        super().__init__(locking, pools)
        self._listed, self._frames = listed, listed.threads.frames

    def of(self, thread: JavaThread) -> Awaited | None:
        return self._edges().get(thread) or self._event(thread)

    def with_next_in_line(self, awaited: Awaited) -> Awaited:
        """Make a writer the reader of the lock that it wants, if it came through a method that takes the read lock.

        Text lists no readers. So there must be no other thread in that class, nor any that runs the program's code.
        """
        if awaited.relation != "parked" or awaited.holders or awaited.lost_owner or not self._is_whole():
            return awaited
        waiting = dict.fromkeys(thread for thread, _ in self._locking.waiters()[awaited.lock.address])
        reading = {own[0] for t in waiting if self._wants(t, "Read") and (own := self._own_methods(t))}
        writers = [t for t in waiting if self._wants(t, "Write") and not reading.isdisjoint(self._own_methods(t))]
        classes = {name.rpartition(".")[0] for name in reading}
        for other in (thread for thread in self._listed.threads.all() if writers and thread not in waiting):
            frames = [frame for frame in self._frames(other) if not is_library(frame)]
            runs = other.state == "RUNNABLE" and frames and self._frames(other)[0].kind != "native"
            if runs or any(frame.method.class_name in classes for frame in frames):
                return awaited
        return awaited._replace(readers=writers, is_inferred=bool(writers))

    def _wants(self, thread: JavaThread, mode: str) -> bool:
        name = f"{LOCKS}.ReentrantReadWriteLock${mode}Lock"
        return any(frame.method.class_name == name for frame in self._frames(thread)[:MAX_JOIN_DEPTH])

    def _own_methods(self, thread: JavaThread) -> list[str]:
        return [frame.method.full_name for frame in self._frames(thread) if not is_library(frame)]

    def unfollowed(self) -> str:
        which = " that several threads could serve" if self._is_whole() else ""
        kinds = ["locks whose owner the dump does not list", f"joins and futures{which}"]
        return ", ".join([*kinds, "read locks", "fork/join tasks", *self._listed.gaps, UNFOLLOWED])

    @remembered
    def _edges(self) -> Mapping[JavaThread, Awaited]:
        threads = self._listed.threads.all()
        kinds = [self._for_carriers, self._for_classes]
        if self._is_whole():
            kinds = [self._for_futures, self._for_ends, *kinds]
        return {thread: awaited for edges in kinds for thread, awaited in edges(threads)}

    @remembered
    def _is_whole(self) -> bool:
        """Return whether the text has every thread and frame. Only then can all others be ruled out."""
        return self._listed.lists_all_threads and not any(each.omits_frames for each in self._listed.threads.all())

    def _blocker(self, thread: JavaThread) -> str | None:
        wait = self._listed.waits.get(thread)
        return self._listed.class_names[wait.object] if wait and wait.relation != "blocked" else None

    def _awaited(self, thread: JavaThread) -> Awaited:
        wait = self._listed.waits[thread]
        return Awaited(wait.relation, self._wrap(wait.object), is_inferred=True)

    def _for_classes(self, threads: Sequence[JavaThread]) -> Edges:
        wanted = {thread: None for thread in threads if self._blocker(thread) == INITIALISATION_LOCK}
        names = {**wanted, **dict.fromkeys(self._listed.initialisers), **self._listed.initialisations}
        running = {
            frame.method.class_name: thread
            for thread in (threads if names else ())
            for frame in self._frames(thread)
            if frame.method.name == "<clinit>"
        }
        initialisers = dict.fromkeys(running.values())
        # One that waits for a superclass has begun its own class, with no frame to show it.
        others = {frames[0].method: t for t in names if t not in initialisers and (frames := self._frames(t))}
        for thread, name in names.items():
            owner = self._listed.initialisers.get(thread) or running.get(name or "")
            is_inferred = owner is None
            if is_inferred and self._is_whole() and len(initialisers) <= MAX_CANDIDATES:
                candidates = [] if name else [other for other in initialisers if other is not thread]
                if not candidates and thread in initialisers:
                    candidates = list(others.values())
                owner = candidates[0] if len(candidates) == 1 else None
            lock = UnplacedObject(self._vm, f"class {name}" if name else UNNAMED_CLASS)
            if owner is not thread:
                yield thread, Awaited("waiting", lock, owner, what="class", is_inferred=is_inferred and bool(owner))

    def _for_carriers(self, threads: Sequence[JavaThread]) -> Edges:
        ready = [thread for thread in threads if thread.activity == AWAITS_CARRIER]
        schedulers = [pool for pool in self._pools.all() if ready and any(map(self._is_carrying, pool.workers))]
        if len(schedulers) == 1:
            awaited = Awaited("waiting", schedulers[0].pool, what="carrier", executor=schedulers[0])
            yield from ((thread, awaited) for thread in ready)

    def _is_carrying(self, thread: JavaThread) -> bool:
        return any(frame.method.name == "runContinuation" for frame in self._frames(thread)[:MAX_JOIN_DEPTH])

    def _for_ends(self, threads: Sequence[JavaThread]) -> Edges:
        joiners = [
            thread
            for thread in threads
            if self._blocker(thread)
            and thread in self._blocked_by()
            and any(each.method.full_name == "java.lang.Thread.join" for each in self._frames(thread)[:MAX_JOIN_DEPTH])
        ]
        if not joiners:
            return
        pooled = {worker for pool in self._pools.all() for worker in pool.workers}
        own = [t for t in threads if t not in pooled and t.name != "main" and not all(map(is_library, self._frames(t)))]
        for thread in joiners[:MAX_CANDIDATES]:
            subclass = self._blocker(thread)
            instances = [t for t in own if self._frames(t)[-1].method.class_name == subclass != "java.lang.Thread"]
            if joined := self._behind(thread, instances or own):
                yield thread, self._awaited(thread)._replace(owner=joined, what="thread")

    def _for_futures(self, threads: Sequence[JavaThread]) -> Edges:
        kinds = {thread: kind for thread in threads if (kind := BLOCKERS.get(self._blocker(thread) or ""))}
        if not kinds:
            return
        free: dict[str, bool] = {}  # whether a thread that waits for no future could complete one of this kind
        in_tasks: set[JavaThread] = set()
        for kind in set(kinds.values()):
            runners = [t for t in threads if any(self._runs_task(t, name) for name in TASKS[kind])]
            in_tasks.update(runners)
            free[kind] = any(thread not in kinds for thread in runners)
            if kind == SIGNALLER:
                free[kind] |= any(self._may_complete(thread) for thread in threads if thread not in kinds)
            holders = [thread for thread in kinds if kinds[thread] == kind and thread in self._blocked_by()]
            for thread in holders[:MAX_CANDIDATES]:
                if runner := self._behind(thread, runners):
                    yield thread, self._awaited(thread)._replace(owner=runner, what="future")
        # If no task runs that they could be waiting for, theirs are queued, in pools that have no thread to spare.
        stuck = [pool for pool in self._pools.all() if all(free.get(kinds.get(t, "")) is False for t in pool.workers)]
        full = {pool for pool in self._pools.all() if not pool.is_scheduled and len(pool.busy) == len(pool.workers)}
        if stuck and full.issubset(stuck):
            ring = [pool for pool in stuck if not in_tasks.isdisjoint(pool.workers)] or stuck
            following = dict(zip(ring, [*ring[1:], ring[0]], strict=True))
            for pool in stuck:
                for thread in pool.workers:
                    yield thread, self._awaited(thread)._replace(what="future", executor=following.get(pool, ring[0]))

    def _runs_task(self, thread: JavaThread, class_name: str) -> bool:
        methods = (frame.method for frame in self._frames(thread))
        return any(each.class_name == class_name and each.name in ("run", "innerRun", "exec") for each in methods)

    def _may_complete(self, thread: JavaThread) -> bool:
        frames = self._frames(thread)
        if thread.state == "RUNNABLE" and not all(map(is_library, frames)):
            return True
        return any(MAY_COMPLETE.search(frame.method.class_name) for frame in frames)

    def _behind(self, waiter: JavaThread, candidates: Sequence[JavaThread]) -> JavaThread | None:
        """Return one of the threads that a wait may be for, if all of those want a lock that the waiter holds."""
        candidates = [thread for thread in candidates if thread is not waiter]
        # A lambda is named after the method that made it.
        callers = [frame.method for frame in self._frames(waiter) if not is_library(frame)][:1]
        lambdas = tuple(f"{method.class_name}.lambda${method.name}$" for method in callers)
        made = [t for t in candidates if any(frame.method.full_name.startswith(lambdas) for frame in self._frames(t))]
        candidates = made or candidates
        return candidates[0] if candidates and self._blocked_by()[waiter].issuperset(candidates) else None

    @remembered
    def _blocked_by(self) -> Mapping[JavaThread, set[JavaThread]]:
        """Return the threads that want a lock, by its owner."""
        blocked: dict[JavaThread, set[JavaThread]] = {}
        for thread, wait in self._listed.waits.items():
            if wait.relation != "waiting" and (owner := self._locking.ownership(wait).owner):
                blocked.setdefault(owner, set()).add(thread)
        return blocked


def dependencies_of(locking: Locking, pools: Pools) -> Dependencies:
    if isinstance(locking.monitors, ListedLocks):
        return InferredDependencies(locking, pools, locking.monitors)
    return Dependencies(locking, pools)
