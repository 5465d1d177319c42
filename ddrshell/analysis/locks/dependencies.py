"""Waits for something that is no lock: a thread's end, a class's initialisation, a task's result, or a carrier."""

from collections.abc import Iterator, Mapping

from ddrshell.analysis.frame_objects import objects_in
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.analysis.locks.pools import Pools
from ddrshell.javalib.collections import linked
from ddrshell.javalib.collections.layout import CONCURRENT
from ddrshell.javalib.executors import Executor, task_layers
from ddrshell.javalib.synchronizers import is_lock, queued
from ddrshell.javalib.thread_states import AWAITS_CARRIER
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import remembered

FUTURE_TASK, COMPLETABLE = f"{CONCURRENT}FutureTask", f"{CONCURRENT}CompletableFuture"
SIGNALLER, ASYNC_TASKS = f"{COMPLETABLE}$Signaller", (f"{COMPLETABLE}$AsyncSupply", f"{COMPLETABLE}$AsyncRun")
ALTERNATIVES = (f"{COMPLETABLE}$Or", f"{COMPLETABLE}$AnyOf")  # Another future may complete these.
LATCH = f"{CONCURRENT}CountDownLatch$Sync"
MAX_JOIN_DEPTH = 12  # Thread.join is among the innermost frames of a thread that waits in it.
Producer = JavaThread | Executor  # the thread that runs a task, or the pool that has it queued


class Dependencies:
    def __init__(self, locking: Locking, pools: Pools) -> None:
        self._locking, self._pools, self._vm, self.problems = locking, pools, locking.vm, locking.problems

    def of(self, thread: JavaThread) -> Awaited | None:
        with self.problems.guard(f'what "{thread.name}" depends on'):
            return self._initialisation(thread) or self._carrier(thread) or self._end_or_result(thread)
        return None

    def next_in_line(self, lock: JavaObject) -> JavaThread | None:
        """The virtual thread that a free lock has woken, if it has yet to get a carrier."""
        first = self._locking.threads_by_object().get(next(iter(queued(lock)), 0)) if is_lock(lock) else None
        return first if first and first.activity == AWAITS_CARRIER else None

    def unread_queues(self) -> list[Executor]:
        """Return the pools whose queued tasks are unknown, so that no wait for one of those is followed."""
        found = []
        for pool in self._pools.all():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                found += [] if pool.lists_tasks else [pool]
        return found

    def _initialisation(self, thread: JavaThread) -> Awaited | None:
        found = self._vm.locks.initialisation_awaited(thread)
        return found and Awaited("waiting", self._wrap(found.java_class.mirror), found.thread, what="class")

    def _carrier(self, thread: JavaThread) -> Awaited | None:
        if thread.activity != AWAITS_CARRIER:
            return None
        scheduler = self._wrap(thread.object).required("scheduler")
        pool = next((found for found in self._pools.all() if found.pool == scheduler), None)
        return Awaited("waiting", scheduler, what="carrier", executor=pool) if pool else None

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
            return Awaited(wait.relation, future, producer, what="future") if producer else None
        if wait.relation == "parked" and blocker.java_class.name != LATCH:
            return None
        joined = self._joined(thread, blocker)
        return Awaited(wait.relation, self._wrap(joined.object), joined, what="thread") if joined else None

    def _joined(self, thread: JavaThread, blocker: JavaObject) -> JavaThread | None:
        frames = self._vm.threads.frames(thread)[:MAX_JOIN_DEPTH]
        if not any(frame.method.full_name == "java.lang.Thread.join" for frame in frames):
            return None
        return self._locking.threads_by_object().get(blocker.address) or self._by_end_signal().get(blocker)

    @remembered
    def _by_end_signal(self) -> Mapping[JavaObject, JavaThread]:
        """A virtual thread is joined through a latch, and on OpenJ9 with Java 8 any thread through its `lock`."""
        found = {}
        for address, thread in self._locking.threads_by_object().items():
            java = self._wrap(address)
            if thread.virtual and (latch := java.reference("termination")):
                found[latch.required("sync")] = thread
            elif address and isinstance(lock := java.field_of("java.lang.Thread", "lock"), JavaObject):
                found[lock] = thread
        return found

    @remembered
    def _producers(self) -> Mapping[JavaObject, tuple[JavaObject, Producer]]:
        """Return the future and who is to complete it, by what a waiting thread is parked on."""
        found: dict[JavaObject, tuple[JavaObject, Producer]] = {}
        for thread in self._vm.threads.platform():
            for future in self._being_completed(thread):
                found |= {signaller: (stage, thread) for signaller, stage in _signallers(future)}
        wanted = self._awaited_futures() - found.keys()
        for pool in self._pools.all():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                for task in pool.tasks():
                    if not wanted:
                        return found
                    for blocker, future in _completed_by(task):
                        if blocker in wanted:
                            wanted.remove(blocker)
                            found[blocker] = future, pool
        return found

    def _awaited_futures(self) -> set[JavaObject]:
        """Return the futures and signallers that threads wait on, without the tasks that are seen to run."""
        found = set()
        for blocker in map(self._wrap, self._locking.waiters()):
            with self.problems.guard(f"the blocker at {blocker.address:#x}"):
                if _is_future(blocker) and not blocker.field_of(FUTURE_TASK, "runner"):
                    found.add(blocker)
        return found

    def _being_completed(self, thread: JavaThread) -> Iterator[JavaObject]:
        """Yield the CompletableFutures whose tasks it runs. Such a task has cleared its fields, and uses a local."""
        for frame in self._vm.threads.frames(thread):
            if frame.method.owner.name in ASYNC_TASKS and frame.method.name == "run":
                yield from (one for one in objects_in(self._vm, frame) if one.java_class.extends(COMPLETABLE))

    def _wrap(self, address: int) -> JavaObject:
        return JavaObject(self._vm.objects, address)


def _is_future(blocker: JavaObject) -> bool:
    return blocker.java_class.extends(FUTURE_TASK) or blocker.java_class.name == SIGNALLER


def _completed_by(task: JavaObject) -> Iterator[tuple[JavaObject, JavaObject]]:
    """Yield what threads may be parked on until a queued task has run, each with its future."""
    for layer in task_layers(task):
        yield layer, layer
        if layer.java_class.name in ASYNC_TASKS and (future := layer.reference("dep")):
            yield from _signallers(future)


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
