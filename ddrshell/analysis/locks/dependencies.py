"""Waits for something that is no lock: a thread's end, a class's initialisation, a task's result, or a carrier."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile

from ddrshell.analysis.frame_objects import objects_in, references
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.analysis.locks.pools import Pools
from ddrshell.analysis.locks.retries import Retries
from ddrshell.javalib.collections import linked
from ddrshell.javalib.collections.layout import CONCURRENT
from ddrshell.javalib.executors import Executor, ForkJoin, task_layers
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.javalib.synchronizers import CONDITIONS, queued
from ddrshell.javalib.thread_states import AWAITS_CARRIER
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import remembered

FUTURE_TASK = f"{CONCURRENT}FutureTask"
COMPLETABLE = f"{CONCURRENT}CompletableFuture"
SIGNALLER = f"{COMPLETABLE}$Signaller"
ASYNC_TASKS = (f"{COMPLETABLE}$AsyncSupply", f"{COMPLETABLE}$AsyncRun")
ALTERNATIVES = (f"{COMPLETABLE}$Or", f"{COMPLETABLE}$AnyOf")  # Another future may complete these.
FORK_JOIN_TASK = f"{CONCURRENT}ForkJoinTask"
RUNS_FORKED = f"{FORK_JOIN_TASK}.doExec"
COUNTED = f"{CONCURRENT}CountedCompleter"
LATCH = f"{CONCURRENT}CountDownLatch$Sync"
BARRIER = f"{CONCURRENT}CyclicBarrier"
INVOKES_EVENT = "java.awt.EventQueue.invokeAndWait"
DISPATCHES = "java.awt.EventDispatchThread.run"
GETS_RESULT = re.compile(r"(?i)get$|^(get|await|waitFor)(Result|Response|Done)|^(join|await|sync)$")
MAX_CAPTURING = 2000  # tasks at the front of a queue, whose fields are searched for a future or a latch
MAX_JOIN_DEPTH = 12  # Thread.join is among the innermost frames of a thread that waits in it.
UNFOLLOWED = "semaphores, latches and conditions; '!threads --group' shows such waits"
UNNAMED_CLASS = "an unnamed class"  # stands for one that a thread waits for, where the text does not say which
Producer = JavaThread | Executor  # the thread that runs a task, or the pool that has it queued


class Dependencies:
    """They are read from objects, so in a dump without objects none is found."""

    def __init__(self, locking: Locking, pools: Pools) -> None:
        self._locking, self._pools, self._vm, self.problems = locking, pools, locking.vm, locking.problems
        self._wrap, self._has_objects = locking.wrap, locking.vm.has(Service.OBJECTS)
        self._retries = Retries(locking)

    def of(self, thread: JavaThread) -> Awaited | None:
        if self._has_objects:
            with self.problems.guard(f'what "{thread.name}" depends on'):
                awaited = self._initialisation(thread) or self._carrier(thread)
                awaited = awaited or self._forked(thread) or self._end_or_result(thread) or self._event(thread)
                return awaited or self._retries.of(thread)
        return None

    def with_next_in_line(self, awaited: Awaited) -> Awaited:
        """Make a free lock's owner the virtual thread that it has woken, if that has yet to get a carrier."""
        if self._has_objects and awaited.relation == "parked" and not awaited.holders and not awaited.lost_owner:
            with self.problems.guard(f"the queue of the lock at {awaited.lock.address:#x}"):
                first = self._locking.threads_by_object().get(next(iter(queued(awaited.lock)), 0))
                if first and first.activity == AWAITS_CARRIER:
                    return awaited._replace(owner=first, what="turn")
        return awaited

    def unfollowed(self) -> str:
        """Return the kinds of wait that are not followed, in words."""
        if not self._has_objects:
            return f"joins, class initialisation, futures, fork/join tasks, {UNFOLLOWED}"
        unread = set()
        for pool in self._pools.all():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                if not pool.lists_tasks:
                    unread.add(pool.queue.class_name)
        return "".join(f"tasks queued in a {name}, " for name in sorted(unread)) + UNFOLLOWED

    def _initialisation(self, thread: JavaThread) -> Awaited | None:
        monitors = self._locking.monitors
        needed = monitors.initialisation_awaited(thread) if monitors else None
        return needed and Awaited("waiting", self._wrap(needed.java_class.mirror), needed.thread, what="class")

    def _carrier(self, thread: JavaThread) -> Awaited | None:
        if thread.activity != AWAITS_CARRIER:
            return None
        scheduler = self._wrap(thread.object).required("scheduler")
        pool = next((pool for pool in self._pools.all() if pool.pool == scheduler), None)
        return Awaited("waiting", scheduler, what="carrier", executor=pool) if pool else None

    def _event(self, thread: JavaThread) -> Awaited | None:
        """Return a wait for the event dispatch thread of AWT and Swing, if there is just one."""
        frames = (
            self._vm.threads.frames(thread)[:MAX_JOIN_DEPTH] if thread.state == "WAITING" and not thread.virtual else ()
        )
        wait = self._locking.wait_of(thread) if any(each.method.full_name == INVOKES_EVENT for each in frames) else None
        if wait is None or len(self._dispatchers()) != 1:
            return None
        return Awaited(wait.relation, self._wrap(wait.object), self._dispatchers()[0], what="future")

    @remembered
    def _dispatchers(self) -> list[JavaThread]:
        outermost = ((each, self._vm.threads.frames(each)[-1:]) for each in self._vm.threads.platform())
        return [each for each, frames in outermost if any(frame.method.full_name == DISPATCHES for frame in frames)]

    def _forked(self, thread: JavaThread) -> Awaited | None:
        """Return a wait for a fork/join task. Of the threads that run its parts, one that is held up matters most."""
        if thread.state not in ("WAITING", "TIMED_WAITING") or thread.virtual:
            return None
        frames = self._vm.threads.frames(thread)[:MAX_JOIN_DEPTH]
        joining = (each for each in takewhile(is_library, frames) if each.method.class_name == FORK_JOIN_TASK)
        objects = (
            each
            for frame in islice(joining, 2)
            for each in objects_in(self._vm, frame)
            if frame.method.name != "doExec"
        )
        task = next((each for each in objects if each.java_class.extends(FORK_JOIN_TASK)), None)
        if task is None:
            return None
        runners = [other for other in self._fork_join_runners().get(task, ()) if other is not thread]
        if runners:
            runner = max(runners, key=lambda other: other.state == "BLOCKED" or bool(self._initialisation(other)))
            return Awaited("parked", task, runner, what="future")
        pools = (pool for pool in self._pools.all() if isinstance(pool, ForkJoin) and thread not in pool.workers)
        pool = next((pool for pool in pools if task in islice(pool.tasks(), MAX_CAPTURING)), None)
        return Awaited("parked", task, what="future", executor=pool) if pool else None

    @remembered
    def _fork_join_runners(self) -> Mapping[JavaObject, list[JavaThread]]:
        """Return the threads that run each fork/join task, or a part that it needs."""
        runners: dict[JavaObject, list[JavaThread]] = {}
        for thread in self._vm.threads.platform():
            running = (each for each in self._vm.threads.frames(thread) if each.method.full_name == RUNS_FORKED)
            for task in (task for frame in running for task in objects_in(self._vm, frame)[:1]):
                for whole in linked(task, "completer") if task.java_class.extends(COUNTED) else [task]:
                    runners.setdefault(whole, []).append(thread)
        return runners

    def _end_or_result(self, thread: JavaThread) -> Awaited | None:
        wait = self._locking.wait_of(thread)
        if wait is None or wait.relation == "blocked":
            return None
        blocker = self._wrap(wait.object)
        if _is_future(blocker):
            runner = blocker.field_of(FUTURE_TASK, "runner")
            running = self._locking.threads_by_object().get(runner.address) if isinstance(runner, JavaObject) else None
            future, producer = (blocker, running) if running else self._producers().get(blocker, (blocker, None))
            if isinstance(producer, Executor):
                return Awaited(wait.relation, future, what="future", executor=producer)
            return (
                Awaited(wait.relation, future, producer, what="future")
                if producer
                else self._handed_to_task(thread, blocker)
            )
        if wait.relation == "parked" and blocker.java_class.name in CONDITIONS:
            return self._for_parties(thread)
        if own := self._own_future(thread, wait.relation, blocker):
            return own
        if wait.relation == "parked" and blocker.java_class.name != LATCH:
            return None
        if joined := self._joined(thread, blocker):
            return Awaited(wait.relation, self._wrap(joined.object), joined, what="thread")
        return self._handed_to_task(thread, blocker) if wait.relation == "parked" else None

    def _handed_to_task(self, thread: JavaThread, blocker: JavaObject) -> Awaited | None:
        """Return a worker's wait for a future or a latch that a queued task has, and so is to complete.

        A task of the class that the worker runs would only wait for it too, unless the worker is in a callback.
        """
        if thread not in self._workers() or blocker not in self._captured():
            return None
        awaited, holder, pool = self._captured()[blocker]
        for frame in self._vm.threads.frames(thread):
            if frame.method.class_name == holder:
                return None
            if frame.method.full_name == f"{COMPLETABLE}.postComplete":
                break
        return Awaited("parked", awaited, what="future", executor=pool)

    def _own_future(self, thread: JavaThread, relation: str, blocker: JavaObject) -> Awaited | None:
        """Return a worker's wait for a future of the program's own making, which a queued task has.

        Only that worker waits on it, and it does so to get a result.
        """
        if blocker.class_name.startswith(CLASS_LIBRARY) or thread not in self._workers():
            return None
        frames = self._vm.threads.frames(thread)
        names = islice((frame.method.name for frame in frames if not is_library(frame)), 2)
        if len(self._locking.waiters().get(blocker.address, ())) != 1 or not any(map(GETS_RESULT.search, names)):
            return None
        task, pool = self._own_objects().get(blocker, (None, None))
        if pool is None or any(frame.method.class_name == task for frame in frames):
            return None
        return Awaited(relation, blocker, what="future", executor=pool)

    @remembered
    def _own_objects(self) -> Mapping[JavaObject, tuple[str | None, Executor | None]]:
        """Return the program's objects that just one queued task has, each with that task's class and its pool."""
        owners: dict[JavaObject, tuple[str | None, Executor | None]] = {}
        for pool in (pool for pool in self._pools.all() if not pool.is_scheduled):
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                for task in islice(pool.tasks(), MAX_CAPTURING):
                    *_, innermost = task_layers(task)
                    for value in {value for _, value in _kept_by(task)}:
                        owners[value] = (None, None) if value in owners else (innermost.class_name, pool)
        return owners

    def _for_parties(self, thread: JavaThread) -> Awaited | None:
        """Return a worker's wait at a barrier, if the parties that it lacks are just the queued tasks that have it."""
        frames = self._vm.threads.frames(thread)[:MAX_JOIN_DEPTH] if thread in self._workers() else ()
        wait = self._locking.wait_of(thread)
        if wait and any(frame.method.class_name == BARRIER for frame in frames):
            for (barrier, pool), tasks in self._queued_parties().items():
                if barrier.required("trip").address == wait.object and tasks == barrier.integer("count"):
                    return Awaited("parked", barrier, what="future", executor=pool)
        return None

    @remembered
    def _queued_parties(self) -> Mapping[tuple[JavaObject, Executor], int]:
        """Return how many of a pool's queued tasks have each barrier."""
        return Counter(
            (value, pool)
            for pool in self._pools.all()
            for task in islice(pool.tasks(), MAX_CAPTURING)
            for value in {value for _, value in _kept_by(task)}
            if value.java_class.extends(BARRIER)
        )

    @remembered
    def _workers(self) -> set[JavaThread]:
        return {worker for pool in self._pools.all() for worker in pool.workers}

    @remembered
    def _captured(self) -> Mapping[JavaObject, tuple[JavaObject, str, Executor]]:
        """Return each future or latch that a queued task has, with its holder's class and the pool, by blocker."""
        captured: dict[JavaObject, tuple[JavaObject, str, Executor]] = {}
        for pool in (pool for pool in self._pools.all() if not pool.is_scheduled):
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                holders = {
                    value: holder for task in islice(pool.tasks(), MAX_CAPTURING) for holder, value in _kept_by(task)
                }
                for value, holder in holders.items():
                    if value.java_class.extends(COMPLETABLE):
                        captured |= {signaller: (stage, holder, pool) for signaller, stage in _signallers(value)}
                    elif value.java_class.name == LATCH.removesuffix("$Sync"):
                        captured[value.required("sync")] = value, holder, pool
        return captured

    def _joined(self, thread: JavaThread, blocker: JavaObject) -> JavaThread | None:
        frames = self._vm.threads.frames(thread)[:MAX_JOIN_DEPTH]
        if not any(frame.method.full_name == "java.lang.Thread.join" for frame in frames):
            return None
        return self._locking.threads_by_object().get(blocker.address) or self._by_end_signal().get(blocker)

    @remembered
    def _by_end_signal(self) -> Mapping[JavaObject, JavaThread]:
        """Return threads by what `join` waits on: a virtual thread's latch, or on OpenJ9 with Java 8 its `lock`."""
        threads = {}
        for address, thread in self._locking.threads_by_object().items():
            java = self._wrap(address)
            if thread.virtual and (latch := java.reference("termination")):
                threads[latch.required("sync")] = thread
            elif address and isinstance(lock := java.field_of("java.lang.Thread", "lock"), JavaObject):
                threads[lock] = thread
        return threads

    @remembered
    def _producers(self) -> Mapping[JavaObject, tuple[JavaObject, Producer]]:
        """Return the future and who is to complete it, by what a waiting thread is parked on."""
        producers: dict[JavaObject, tuple[JavaObject, Producer]] = {}
        for thread in self._vm.threads.platform():
            for future in self._being_completed(thread):
                producers |= {signaller: (stage, thread) for signaller, stage in _signallers(future)}
        wanted = self._awaited_futures() - producers.keys()
        for pool in self._pools.all():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                for task in pool.tasks():
                    if not wanted:
                        return producers
                    for blocker, future in _completed_by(task):
                        if blocker in wanted:
                            wanted.remove(blocker)
                            producers[blocker] = future, pool
        return producers

    def _awaited_futures(self) -> set[JavaObject]:
        """Return the futures and signallers that threads wait on, without the tasks that are seen to run."""
        futures = set()
        for blocker in map(self._wrap, self._locking.waiters()):
            with self.problems.guard(f"the blocker at {blocker.address:#x}"):
                if _is_future(blocker) and not blocker.field_of(FUTURE_TASK, "runner"):
                    futures.add(blocker)
        return futures

    def _being_completed(self, thread: JavaThread) -> Iterator[JavaObject]:
        """Yield the CompletableFutures whose tasks it runs. Such a task has cleared its fields, and uses a local."""
        for frame in self._vm.threads.frames(thread):
            if frame.method.class_name in ASYNC_TASKS and frame.method.name == "run":
                yield from (one for one in objects_in(self._vm, frame) if one.java_class.extends(COMPLETABLE))


def _is_future(blocker: JavaObject) -> bool:
    return blocker.java_class.extends(FUTURE_TASK) or blocker.java_class.name == SIGNALLER


def _completed_by(task: JavaObject) -> Iterator[tuple[JavaObject, JavaObject]]:
    """Yield what threads may be parked on until a queued task has run, each with its future."""
    for layer in task_layers(task):
        yield layer, layer
        if layer.java_class.name in ASYNC_TASKS and (future := layer.reference("dep")):
            yield from _signallers(future)


def _kept_by(task: JavaObject) -> Iterator[tuple[str, JavaObject]]:
    """Yield what the program's task has in its fields and in theirs, each after the class of the object that has it."""
    *_, innermost = task_layers(task)
    for holder in (innermost, *(value for _, value in references(innermost))):
        name = holder.java_class.name
        if not name.startswith(CLASS_LIBRARY):
            yield from ((name, value) for _, value in references(holder))


def _signallers(future: JavaObject) -> Iterator[tuple[JavaObject, JavaObject]]:
    """Yield what threads wait on, each with its stage: this future, or one that cannot complete without it."""
    stages, seen = [future], {future}
    for stage in stages:
        for completion in linked(stage.expect("stack") if stage.expect("result") is None else None, "next"):
            if completion.java_class.name == SIGNALLER:
                yield completion, stage
                continue
            action = completion.reference("base") if completion.has_field("base") else completion
            if action and action.has_field("dep") and not action.java_class.name.startswith(ALTERNATIVES):
                later = action.reference("dep")
                if later and later not in seen:
                    seen.add(later)
                    stages.append(later)
