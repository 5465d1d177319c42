"""The far ends of waits that no lock's owner explains: who could end each wait, and whether they will."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.reach import Reach
from ddrshell.analysis.facts.threads import BORROWS, Stacks, ThreadGroup, Work, is_needed
from ddrshell.analysis.frame_objects import references
from ddrshell.analysis.locks.dependencies import FUTURE_TASK
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.javalib.blocking import OUTSIDE, Blocking, blocking
from ddrshell.javalib.collections import items_of
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library, relevant_frame
from ddrshell.javalib.frameworks.requests import serves_request
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import remembered

MAX_SEARCHED = 500  # threads whose objects are read for one question
MAX_GROUPS = 20  # of waiting threads that are followed, the largest first
MAX_LOANS = 1000  # that are read of one pool
NEAREST = 3  # classes on a stack that a finding names
LEAST_PACKAGE_PARTS = 3  # With fewer, a package is a whole organisation's and not one client's.
LEAST_WITHOUT_NEED = 5  # threads. Fewer that wait for a permit may be workers that wait for a signal.
ON_LOAN = re.compile(r"(?i)leased|in_?use|borrowed|^lent|checked_?out|^_?(busy|active|used)")  # a pool's field
QUEUE = re.compile(r"java\.util\.concurrent\.\w+(Queue|Deque)$")
ON_NETWORK = ("selector", "socket read", "socket write", "socket connect")
PROCESSES = ("java.lang.ProcessImpl", "java.lang.UNIXProcess")  # from JDK 9, and before
SEMAPHORE = "java.util.concurrent.Semaphore"


class Stall(NamedTuple):
    """Threads whose work waits, at one place, for something outside the process."""

    kind: str  # such as "socket read" or "child process"
    frame: Frame
    threads: Sequence[JavaThread]
    behind: Sequence[JavaThread]  # They wait for those threads: for a lock, a result, or room in a queue.
    timed: bool | None
    peers: Mapping[Data, int]  # the number of threads, of those whose sockets were read
    relay: JavaThread | None = None  # a client's own I/O thread, if `threads` wait for it to bring their answers
    is_unread: bool = False  # They wait for children whose output goes to pipes that nothing reads.


class FullQueue(NamedTuple):
    """Threads that wait for room in a BlockingQueue."""

    threads: Sequence[JavaThread]
    frame: Frame
    timed: bool
    queue: JavaObject | None
    takers: Sequence[JavaThread]  # the other threads that have it at hand, or without objects are in its owner's code


class Unreturned(NamedTuple):
    """A lock, permits or pooled objects that threads wait for, and that no thread at work could give back."""

    what: str  # "lock", "permit", "pooled object", or the "result" of a task that was dropped
    frame: Frame
    threads: Sequence[JavaThread]
    timed: bool
    source: JavaObject | None = None  # the lock, or the pool
    holders: Sequence[JavaThread] = ()  # the idle threads that own the lock, or the waiting ones that have a loan
    loans: Sequence[JavaObject] = ()  # if the pool lists them


class Waits:
    def __init__(
        self, stacks: Stacks, work: Work, graph: WaitGraph, pools: Mapping[JavaThread, Executor], reach: Reach
    ) -> None:
        self.work, self.graph, self.pools, self.reach, self.problems = work, graph, pools, reach, reach.problems
        self.frames = {thread: frames for frames, threads in stacks for thread in threads}
        self._stacks = stacks
        self._groups = sorted(work.held_up, key=lambda group: -len(group.threads))[:MAX_GROUPS]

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

    def stalls(self) -> list[Stall]:
        groups = [group for group in self._groups if group.activity in ("reading", "waiting")]
        # One that holds a wanted lock keeps others from their work, even if it would otherwise count as idle.
        grouped = {thread for group in groups for thread in group.threads}
        holders = (holder for queue in self.graph.queues[:MAX_GROUPS] for holder in queue.wait.holders)
        for holder in dict.fromkeys(holders):
            is_outside = holder not in grouped and self.blocking(holder).kind in OUTSIDE
            if is_outside and (frame := relevant_frame(self.frames[holder])):
                groups.append(ThreadGroup("reading", frame, [holder]))
        stalls = []
        for doing, frame, threads in groups:
            is_caller = doing == "waiting" and threads[0] not in self.work.may_be_idle
            relay = self._relay(threads[0]) if is_caller else None
            if doing == "reading" or relay:
                kind, timed = self.blocking(threads[0])
                kind = "reply" if relay or kind == "selector" else kind
                peers = self._peers([relay] if relay else threads)
                is_unread = kind == "child process" and self._leaves_output_unread(threads[0])
                stalls.append(Stall(kind, frame, threads, self._behind(threads), timed, peers, relay, is_unread))
        return stalls

    @remembered
    def full_queues(self) -> Sequence[FullQueue]:
        groups: dict[object, list[JavaThread]] = {}
        for frames, threads in self._stacks:
            if blocking(threads[0], frames).kind == "full queue" and (frame := relevant_frame(frames)):
                groups.setdefault(self.queue_of(threads[0]) or frame.method, []).extend(threads)
        found = []
        for key, threads in sorted(groups.items(), key=lambda item: -len(item[1]))[:MAX_GROUPS]:
            frame = relevant_frame(self.frames[threads[0]]) or self.frames[threads[0]][0]
            queue = key if isinstance(key, JavaObject) else None
            if queue:
                takers = [t for t in self.others(threads) if queue in self.reach.at_hand(t) or self._serves(t, queue)]
            else:
                takers = [t for t in self.others(threads) if self._is_in(t, frame.method.class_name)]
            found.append(FullQueue(threads, frame, threads[0].state == "TIMED_WAITING", queue, takers))
        return found

    def unreturned(self) -> list[Unreturned]:
        return [*self._leaked_locks(), *self._dropped_tasks(), *filter(None, map(self._drained, self._groups))]

    def queue_of(self, thread: JavaThread) -> JavaObject | None:
        """Return the BlockingQueue that a thread waits in. Compiled code may have dropped it from its frames."""
        objects = self.reach.in_call(thread)
        with self.problems.guard(f'the queue that "{thread.name}" waits in'):
            if queue := next(filter(_is_queue, objects), None):
                return queue
            queues = filter(_is_queue, self.reach.at_hand(thread))
            return next((each for each in queues if any(part in objects for _, part in references(each))), None)
        return None

    def others(self, threads: Collection[JavaThread]) -> list[JavaThread]:
        """Return the other threads that are in the program's code, those with work first."""
        excluded = set(threads)
        stacks = (members for frames, members in self._stacks if not all(map(is_library, frames)))
        others = [thread for members in stacks for thread in members if thread not in excluded]
        return sorted(others, key=lambda thread: thread not in self.work.working)[:MAX_SEARCHED]

    def _serves(self, thread: JavaThread, queue: JavaObject) -> bool:
        return thread in self.pools and self.pools[thread].queue == queue

    def _is_in(self, thread: JavaThread, class_name: str) -> bool:
        """Return whether a thread has a frame of a class, or of one that is nested in it."""
        return any(f"{frame.method.class_name}$".startswith(f"{class_name}$") for frame in self.own_frames(thread))

    def _behind(self, threads: Sequence[JavaThread]) -> list[JavaThread]:
        members = set(threads)
        fed = (full for full in self.full_queues() if full.takers and members.issuperset(full.takers))
        producers = [thread for full in fed for thread in full.threads if thread in self.work.working]
        return [*producers, *self.graph.stuck_behind([*threads, *producers])]

    def _peers(self, threads: Sequence[JavaThread]) -> Mapping[Data, int]:
        sockets = (thread for thread in threads[:MAX_SEARCHED] if self.blocking(thread).kind.startswith("socket"))
        ends = filter(None, map(self.reach.endpoints, sockets))
        peers = (Data(f"{end.host or 'a host'} at port {end.port}", "one peer") for end in ends if end.port)
        return dict(Counter(peers).most_common())

    def _leaves_output_unread(self, thread: JavaThread) -> bool:
        """Return whether a child's standard output is a pipe that has given nothing, and that no thread reads."""
        with self.problems.guard(f'the child process of "{thread.name}"'):
            objects = [*self.reach.in_call(thread), *self.reach.at_hand(thread)]
            child = next((each for each in objects if each.java_class.name in PROCESSES), None)
            output = child.reference("stdout") if child and child.has_field("stdout") else None
            if output and output.java_class.name.endswith("PipeInputStream") and not output.integer("count"):
                readers = (t for t in self.frames if self.blocking(t).kind in ("file read", "pipe read"))
                return not any(output in self.reach.in_call(t) for t in islice(readers, MAX_SEARCHED))
        return False

    def _relay(self, caller: JavaThread) -> JavaThread | None:
        """Return the thread that waits on the network for the client in whose code a caller waits, or None."""
        own = self.own_frames(caller)
        if self.graph.waits_for(caller) or self.blocking(caller).kind in ("full queue", "thread", "barrier"):
            return None
        if caller in self.graph.wanted and self.graph.wanted[caller].wait.executor:
            return None
        carriers = [t for t in self.others([caller]) if blocking(t, self.frames[t]).kind in ON_NETWORK]
        outermost = own[-1].method.class_name
        for name in (frame.method.class_name for frame in own[:2] if frame.method.class_name != outermost):
            if relay := next((thread for thread in carriers if self._is_in(thread, name)), None):
                return relay
        package = own[0].method.class_name.rpartition(".")[0] + "."
        if package.count(".") < LEAST_PACKAGE_PARTS or outermost.startswith(package):
            return None
        return next((t for t in carriers if self.own_frames(t)[-1].method.class_name.startswith(package)), None)

    def _leaked_locks(self) -> Iterator[Unreturned]:
        for wait, threads in self.graph.queues:
            if wait.what != "lock" or wait.relation != "parked" or not (own := self.own_frames(threads[0])):
                continue
            if idle := [holder for holder in wait.holders if self._has_moved_on(holder, own[0])]:
                yield Unreturned("lock", own[0], threads, threads[0].state == "TIMED_WAITING", wait.lock, idle)

    def _dropped_tasks(self) -> Iterator[Unreturned]:
        """Yield the untimed waits for FutureTasks that no thread runs and no pool has queued, nor could get."""
        tasks = {}
        parked = (threads for frames, threads in self._stacks if blocking(threads[0], frames) == ("future", False))
        for thread in islice((t for threads in parked for t in threads if t not in self.graph.wanted), MAX_SEARCHED):
            with self.problems.guard(f'the task that "{thread.name}" waits for'):
                task = self.reach.blocker(thread)
                if task and task.class_name == FUTURE_TASK and not (task.integer("state") or task.expect("runner")):
                    tasks[thread] = task
        if not tasks or not all(pool.lists_tasks and not pool.queued for pool in self._unscheduled_pools()):
            return
        for other in self.others([*tasks, *self.graph.stuck_behind(list(tasks))]):
            if self._may_run(other, list(tasks.values())):
                return
        if frame := relevant_frame(self.frames[first := next(iter(tasks))]):
            yield Unreturned("result", frame, list(tasks), False, tasks[first])

    def _may_run(self, other: JavaThread, tasks: Sequence[JavaObject]) -> bool:
        """Return whether a thread has one of these tasks, or runs others for an executor whose queue is unknown."""
        if other not in self.pools and any(frame.method.class_name == FUTURE_TASK for frame in self.frames[other]):
            return True
        return self.reach.can_reach(other, tasks)

    def _unscheduled_pools(self) -> set[Executor]:
        return {pool for pool in self.pools.values() if not pool.is_scheduled}

    def _has_moved_on(self, holder: JavaThread, locking: Frame) -> bool:
        """Return whether a lock's holder waits for its next piece of work, outside the code that takes the lock."""
        if holder.state not in ("WAITING", "TIMED_WAITING") or self.graph.waits_for(holder):
            return False
        if pool := self.pools.get(holder):
            return not pool.is_busy(holder)
        is_idle = self.work.activities.get(holder) == "idle" and self.blocking(holder).kind == "empty queue"
        return is_idle and not self._is_in(holder, locking.method.class_name)

    def _drained(self, group: ThreadGroup) -> Unreturned | None:
        """Return a group's wait for permits or pooled objects, if no thread outside it could have one."""
        doing, frame, threads = group
        kind, timed = self.blocking(threads[0])
        if (doing != "borrowing" and kind != "semaphore") or kind == "sleep":
            return None
        own = self.own_frames(threads[0])
        depth = max((at for at, each in enumerate(own[:6]) if BORROWS.search(each.method.name)), default=0)
        source, loans = self._lender(threads[0], own[: depth + 1])
        needed = is_needed(self.frames[threads[0]], self.pools.get(threads[0]))
        # Virtual threads end with their tasks, so nothing shows that a permit was ever given out.
        if not loans and (threads[0].virtual or (len(threads) < LEAST_WITHOUT_NEED and not needed)):
            return None
        alike = [t for each in self._groups if each.frame.method == frame.method for t in each.threads]
        waiting = [*alike, *self.graph.stuck_behind(alike)]
        signs = {*loans, *filter(None, [source])}
        if any(self._may_hold(other, threads[0], own[: depth + 2], signs) for other in self.others(waiting)):
            return None
        if self.reach.is_scheduled_with(dict.fromkeys(self.pools.values()), signs):
            return None
        holders = [t for t in waiting[:MAX_SEARCHED] if loans and self._has_loan(t, loans)]
        what = "permit" if kind == "semaphore" and not loans else "pooled object"
        return Unreturned(what, frame, threads, bool(timed), source, holders, loans)

    def _lender(self, thread: JavaThread, frames: Sequence[Frame]) -> tuple[JavaObject | None, list[JavaObject]]:
        """Return the pool or the semaphore that a thread waits for, and what it lists as lent."""
        names = {frame.method.class_name for frame in frames}
        with self.problems.guard(f'the pool that "{thread.name}" waits for'):
            objects = self.reach.objects_in(frames)
            pools = [each for each in objects if any(map(each.java_class.extends, names))]
            for pool in pools:
                for name, value in references(pool):
                    if ON_LOAN.search(name) and (items := items_of(value)) is not None:
                        return pool, [item for item in islice(items, MAX_LOANS) if isinstance(item, JavaObject)]
            semaphores = (each for each in self.reach.in_call(thread) if each.java_class.extends(SEMAPHORE))
            return next(semaphores, None) or next(iter(pools), None), []
        return None, []

    def _may_hold(self, other: JavaThread, waiter: JavaThread, path: Sequence[Frame], signs: set[JavaObject]) -> bool:
        """Return whether a thread may have what a waiter wants: it does the same work, or has the pool in reach."""
        if other in self.pools and self.pools[other] is self.pools.get(waiter):
            return True
        methods = {frame.method.full_name for frame in path if frame is not self.own_frames(waiter)[-1]}
        if any(frame.method.full_name in methods for frame in self.own_frames(other)):
            return True
        if other not in self.work.working:
            return other in self.pools if not signs else not signs.isdisjoint(self.reach.at_hand(other))
        if serves_request(self.frames[other]) or self.reach.can_reach(other, signs):
            return True
        if signs:
            return False
        # Without objects, only code tells. A task of any pool, or a call to a server, may be using a loan.
        classes = {frame.method.class_name for frame in self.own_frames(waiter)[:-1]}
        shares_code = any(frame.method.class_name in classes for frame in self.own_frames(other))
        return shares_code or other in self.pools or self.blocking(other).kind in ON_NETWORK

    def _has_loan(self, thread: JavaThread, loans: Sequence[JavaObject]) -> bool:
        objects = self.reach.objects_in(self.own_frames(thread))
        return any(each in loans and not each.java_class.name.startswith(CLASS_LIBRARY) for each in objects)


def socket_readers(stacks: Stacks) -> list[JavaThread]:
    readers = (threads[0] for frames, threads in stacks if blocking(threads[0], frames).kind == "socket read")
    return list(islice(readers, MAX_SEARCHED))


def _is_queue(candidate: JavaObject) -> bool:
    return any(QUEUE.match(owner.name) for owner in candidate.java_class.lineage)
