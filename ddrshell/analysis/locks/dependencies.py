"""Waits for something that is no lock: a thread's end, a class's initialisation, a task's result, or a carrier."""

from collections.abc import Iterator, Mapping
from itertools import islice

from ddrshell.analysis.frame_objects import objects_in
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.analysis.locks.pools import Pools
from ddrshell.javalib.collections import linked
from ddrshell.javalib.executors import CONCURRENT, Executor
from ddrshell.javalib.synchronizers import is_lock, queued
from ddrshell.javalib.thread_states import AWAITS_CARRIER
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.problems import remembered

FUTURE_TASK, COMPLETABLE = f"{CONCURRENT}FutureTask", f"{CONCURRENT}CompletableFuture"
SIGNALLER, ASYNC_TASKS = f"{COMPLETABLE}$Signaller", (f"{COMPLETABLE}$AsyncSupply", f"{COMPLETABLE}$AsyncRun")
ALTERNATIVES = (f"{COMPLETABLE}$Or", f"{COMPLETABLE}$AnyOf")  # Another future may complete these.
MAX_SEARCHED_TASKS, MAX_STAGES, MAX_JOIN_DEPTH = 20_000, 200, 12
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
        if blocker.java_class.extends(FUTURE_TASK) or blocker.java_class.name == SIGNALLER:
            runner = blocker.field_of(FUTURE_TASK, "runner")
            running = self._locking.threads_by_object().get(runner.address) if isinstance(runner, JavaObject) else None
            future, producer = (blocker, running) if running else self._producers().get(blocker, (blocker, None))
            if isinstance(producer, Executor):
                return Awaited(wait.relation, future, what="future", executor=producer)
            return Awaited(wait.relation, future, producer, what="future") if producer else None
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
        """By what a waiting thread is parked on: the future, and who is to complete it."""
        found: dict[JavaObject, tuple[JavaObject, Producer]] = {}
        for pool in self._pools.all():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                for task in islice(pool.tasks(), MAX_SEARCHED_TASKS):
                    found[task] = task, pool
                    if task.java_class.name in ASYNC_TASKS and (future := task.reference("dep")):
                        found |= {signaller: (stage, pool) for signaller, stage in _signallers(future)}
        for thread in self._vm.threads.platform():
            # A running task has cleared its fields, and keeps its future in a local.
            for frame in self._vm.threads.frames(thread):
                if frame.method.owner.name in ASYNC_TASKS and frame.method.name == "run":
                    for future in (one for one in objects_in(self._vm, frame) if one.java_class.extends(COMPLETABLE)):
                        found |= {signaller: (stage, thread) for signaller, stage in _signallers(future)}
        return found

    def _wrap(self, address: int) -> JavaObject:
        return JavaObject(self._vm.objects, address)


def _signallers(future: JavaObject) -> Iterator[tuple[JavaObject, JavaObject]]:
    """What threads wait on, in this future and in the stages that cannot complete without it; each with its stage."""
    stages = [future]
    for stage in islice(stages, MAX_STAGES):
        for completion in linked(stage.expect("stack") if stage.expect("result") is None else None, "next"):
            if completion.java_class.name == SIGNALLER:
                yield completion, stage
                continue
            action = completion.reference("base") if completion.has_field("base") else completion
            if action and action.has_field("dep") and not action.java_class.name.startswith(ALTERNATIVES):
                later = action.reference("dep")
                stages += [later] if later and later not in stages else []
