"""Locks, permits, pooled objects and results that threads wait for, and that nobody is going to hand over."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.threads import BORROWS, ThreadGroup, is_needed
from ddrshell.analysis.facts.waits import MAX_GROUPS, MAX_SEARCHED, ON_NETWORK, Waits
from ddrshell.analysis.frame_objects import references
from ddrshell.analysis.locks.dependencies import FUTURE_TASK
from ddrshell.javalib.blocking import blocking
from ddrshell.javalib.collections import items_of
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import CLASS_LIBRARY, relevant_frame
from ddrshell.javalib.frameworks.catalogue import may_be_in_framework
from ddrshell.javalib.frameworks.requests import serves_request
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread

MAX_LOANS = 1000  # that are read of one pool
LEAST_WITHOUT_NEED = 5  # threads. Fewer that wait for a permit may be workers that wait for a signal.
ON_LOAN = re.compile(r"(?i)leased|in_?use|borrowed|^lent|checked_?out|^_?(busy|active|used)")  # a pool's field
SEMAPHORE = "java.util.concurrent.Semaphore"
STAMPED = "java.util.concurrent.locks.StampedLock"
TAKES_STAMP = re.compile(r"StampedLock\.(write|read)Lock(Interruptibly)?\(")
TAKES_WRITE_STAMP = re.compile(r"StampedLock\.writeLock")
TAKES = re.compile(rf"(?i)\.\w*({BORROWS.pattern.removeprefix('(?i)')})\w*\(")
GIVES_BACK = re.compile(r"\.(unlock|release|close|return|give|put|offer|recycle|free|check[iI]n)\w*\(")


class Unreturned(NamedTuple):
    """A lock, permits or pooled objects that threads wait for, and that no thread at work could give back."""

    what: str  # "lock", "stamp", "permit", "pooled object", or the "result" of a task that was dropped
    frame: Frame
    threads: Sequence[JavaThread]
    timed: bool
    source: JavaObject | None = None  # the lock, or the pool
    holders: Sequence[JavaThread] = ()  # the idle threads that own the lock, or the waiting ones that have a loan
    loans: Sequence[JavaObject] = ()  # if the pool lists them


class Loans:
    def __init__(self, waits: Waits) -> None:
        self._waits, self._code, self.problems = waits, waits.reach.code, waits.problems

    def unreturned(self) -> list[Unreturned]:
        drained = filter(None, map(self._drained, self._waits.groups))
        return [*self._leaked_locks(), *self._stamps(), *self._dropped_tasks(), *drained]

    def _leaked_locks(self) -> Iterator[Unreturned]:
        for wait, threads in self._waits.graph.queues:
            if wait.what != "lock" or wait.relation != "parked" or not (own := self._waits.own_frames(threads[0])):
                continue
            if idle := [holder for holder in wait.holders if self._has_moved_on(holder, own[0])]:
                yield Unreturned("lock", own[0], threads, threads[0].state == "TIMED_WAITING", wait.lock, idle)

    def _stamps(self) -> Iterator[Unreturned]:
        """Yield the waits for a StampedLock, which notes no owner, if a waiter has it or no other thread could."""
        waits = self._waits
        for wait, threads in waits.graph.queues[:MAX_GROUPS]:
            if wait.lock.class_name != STAMPED or not (own := waits.own_frames(threads[0])):
                continue
            holders = [thread for thread in threads[:MAX_SEARCHED] if self._has_stamp(thread)]
            others = waits.others([*threads, *waits.graph.stuck_behind(threads)])
            is_there = any(waits.is_in(other, own[0].method.class_name) for other in others)
            if not waits.reach.has_objects or (is_there and not holders):
                continue
            if holders or not any(waits.reach.can_reach(other, [wait.lock]) for other in others):
                yield Unreturned("stamp", own[0], threads, threads[0].state == "TIMED_WAITING", wait.lock, holders)

    def _has_stamp(self, thread: JavaThread) -> bool:
        """Return whether a thread took a stamp further out, in a method of the object in which it wants another."""
        own, objects_in = self._waits.own_frames(thread), self._waits.reach.objects_in
        alike = [frame for frame in own[:MAX_GROUPS] if objects_in([frame])[:1] == objects_in(own[:1])[:1]]
        writes = TAKES_WRITE_STAMP.search(self._code.callee(own[0])) if own else None
        return self._code.has_taken(alike, TAKES_STAMP if writes else TAKES_WRITE_STAMP, GIVES_BACK)

    def _dropped_tasks(self) -> Iterator[Unreturned]:
        """Yield the untimed waits for FutureTasks that no thread runs and no pool has queued, nor could get."""
        tasks = {}
        parked = (
            threads for frames, threads in self._waits.stacks if blocking(threads[0], frames) == ("future", False)
        )
        for thread in islice(
            (t for threads in parked for t in threads if t not in self._waits.graph.wanted), MAX_SEARCHED
        ):
            with self.problems.guard(f'the task that "{thread.name}" waits for'):
                task = self._waits.reach.blocker(thread)
                if task and task.class_name == FUTURE_TASK and not (task.integer("state") or task.expect("runner")):
                    tasks[thread] = task
        if not tasks or not all(pool.lists_tasks and not pool.queued for pool in self._unscheduled_pools()):
            return
        for other in self._waits.others([*tasks, *self._waits.graph.stuck_behind(list(tasks))]):
            if self._may_run(other, list(tasks.values())):
                return
        if frame := relevant_frame(self._waits.frames[first := next(iter(tasks))]):
            yield Unreturned("result", frame, list(tasks), False, tasks[first])

    def _may_run(self, other: JavaThread, tasks: Sequence[JavaObject]) -> bool:
        """Return whether a thread has one of these tasks, or runs others for an executor whose queue is unknown."""
        if other not in self._waits.pools and any(
            frame.method.class_name == FUTURE_TASK for frame in self._waits.frames[other]
        ):
            return True
        return self._waits.reach.can_reach(other, tasks)

    def _unscheduled_pools(self) -> set[Executor]:
        return {pool for pool in self._waits.pools.values() if not pool.is_scheduled}

    def _has_moved_on(self, holder: JavaThread, locking: Frame) -> bool:
        """Return whether a lock's holder waits for its next piece of work, outside the code that takes the lock."""
        if holder.state not in ("WAITING", "TIMED_WAITING") or self._waits.graph.waits_for(holder):
            return False
        if pool := self._waits.pools.get(holder):
            return not pool.is_busy(holder)
        is_idle = (
            self._waits.work.activities.get(holder) == "idle" and self._waits.blocking(holder).kind == "empty queue"
        )
        return is_idle and not self._waits.is_in(holder, locking.method.class_name)

    def _drained(self, group: ThreadGroup) -> Unreturned | None:
        """Return a group's wait for permits or pooled objects, if no thread outside it could have one."""
        doing, frame, threads = group
        kind, timed = self._waits.blocking(threads[0])
        if (doing != "borrowing" and kind != "semaphore") or kind == "sleep":
            return None
        own = self._waits.own_frames(threads[0])
        depth = max((at for at, each in enumerate(own[:6]) if BORROWS.search(each.method.name)), default=0)
        source, loans = self._lender(threads[0], own[: depth + 1])
        needed = is_needed(self._waits.frames[threads[0]], self._waits.pools.get(threads[0]))
        nested = [] if loans else [t for t in threads[:MAX_SEARCHED] if self._borrows_again(t, depth)]
        # Virtual threads end with their tasks, so nothing shows that a permit was ever given out.
        if not (loans or nested) and (threads[0].virtual or (len(threads) < LEAST_WITHOUT_NEED and not needed)):
            return None
        alike = [t for each in self._waits.groups if each.frame.method == frame.method for t in each.threads]
        waiting = [*alike, *self._waits.graph.stuck_behind(alike)]
        signs = {*loans, *filter(None, [source])}
        if any(self._may_hold(other, threads[0], own[: depth + 2], signs) for other in self._waits.others(waiting)):
            return None
        scheduled = self._waits.reach.scheduled_with(dict.fromkeys(self._waits.pools.values()), signs)
        # The housekeeping of the pools that we know takes back nothing that is lent.
        if any(not may_be_in_framework(task.class_name) for task in scheduled):
            return None
        holders = nested or [t for t in waiting[:MAX_SEARCHED] if loans and self._has_loan(t, loans)]
        what = "permit" if kind == "semaphore" and not loans else "pooled object"
        return Unreturned(what, frame, threads, bool(timed), source, holders, loans)

    def _borrows_again(self, thread: JavaThread, depth: int) -> bool:
        """Return whether a thread has passed the very call that it waits in, and has yet to give back what it got."""
        own = self._waits.own_frames(thread)
        calls = (self._code.callee(frame).partition("(")[0] for frame in own[: depth + 2])
        names = [re.escape(f"{call}(") for call in calls if BORROWS.search(call.rpartition(".")[2])]
        if not names:
            return False
        # An outer permit from another field is of another pool.
        wanted = {self._code.receiver(frame) for frame in own[: depth + 2]} - {""}
        taken = self._code.taken(own[depth:], re.compile("|".join(names)), GIVES_BACK)
        return any(not field or not wanted or field in wanted for field in taken)

    def _lender(self, thread: JavaThread, frames: Sequence[Frame]) -> tuple[JavaObject | None, list[JavaObject]]:
        """Return the pool or the semaphore that a thread waits for, and what it lists as lent."""
        names = {frame.method.class_name for frame in frames}
        with self.problems.guard(f'the pool that "{thread.name}" waits for'):
            objects = self._waits.reach.objects_in(frames)
            pools = [each for each in objects if any(map(each.java_class.extends, names))]
            for pool in pools:
                for name, value in references(pool):
                    if ON_LOAN.search(name) and (items := items_of(value)) is not None:
                        return pool, [item for item in islice(items, MAX_LOANS) if isinstance(item, JavaObject)]
            semaphores = (each for each in self._waits.reach.in_call(thread) if each.java_class.extends(SEMAPHORE))
            return next(semaphores, None) or next(iter(pools), None), []
        return None, []

    def _may_hold(self, other: JavaThread, waiter: JavaThread, path: Sequence[Frame], signs: set[JavaObject]) -> bool:
        """Return whether a thread may have what a waiter wants: it does the same work, or has the pool in reach."""
        if self._waits.reach.only_looks_on(other):
            return False
        if other in self._waits.pools and self._waits.pools[other] is self._waits.pools.get(waiter):
            return True
        methods = {frame.method.full_name for frame in path if frame is not self._waits.own_frames(waiter)[-1]}
        if any(frame.method.full_name in methods for frame in self._waits.own_frames(other)):
            return True
        if other not in self._waits.work.working:
            if self._code.has_code and self._waits.blocking(other) == ("empty queue", False):
                # It has nothing to give back for until work comes, unless it borrowed before it began to wait.
                return self._code.has_taken(self._waits.own_frames(other), TAKES, GIVES_BACK)
            return other in self._waits.pools if not signs else not signs.isdisjoint(self._waits.reach.at_hand(other))
        if serves_request(self._waits.frames[other]) or self._waits.reach.can_reach(other, signs):
            return True
        if signs:
            return False
        # Without objects, only code tells. A task of any pool, or a call to a server, may be using a loan.
        classes = {frame.method.class_name for frame in self._waits.own_frames(waiter)[:-1]}
        shares_code = any(frame.method.class_name in classes for frame in self._waits.own_frames(other))
        return shares_code or other in self._waits.pools or self._waits.blocking(other).kind in ON_NETWORK

    def _has_loan(self, thread: JavaThread, loans: Sequence[JavaObject]) -> bool:
        objects = self._waits.reach.objects_in(self._waits.own_frames(thread))
        return any(each in loans and not each.java_class.name.startswith(CLASS_LIBRARY) for each in objects)
