"""Thread pools, found from their threads and so with no heap walk."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from ddrshell.javalib.collections import items_of, queue_length
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.threads import Frame, JavaThread

CONCURRENT = "java.util.concurrent."
MAX_WRAPPING, MAX_SEARCHED, MAX_SAMPLED = 4, 40, 2000
RUNNABLE_NAME = re.compile(r"(?i)task|target|delegate|r|.*runnable|(arg|val)\$.*")
# The fields in which the class library's own wrappers keep the task that the program gave them.
WRAPPED = ("callable", "task", "fn", "runnable")
Stacks = Callable[[JavaThread], Sequence[Frame]]


class Executor(ABC):
    def __init__(self, pool: JavaObject, frames: Stacks) -> None:
        self.pool, self._frames = pool, frames
        self.workers: list[JavaThread] = []

    @property
    @abstractmethod
    def maximum(self) -> int:
        """The most threads that it will run tasks on, given its queue."""

    @property
    @abstractmethod
    def queued(self) -> int: ...

    @property
    def queue(self) -> JavaObject:
        """The object that holds the queued tasks."""
        name = next(filter(self.pool.has_field, ("workQueue", "_jobs", "queue")), None)
        return self.pool.required(name) if name else self.pool

    @abstractmethod
    def tasks(self) -> Iterator[JavaObject]:
        """Those in its queue, as it stores them."""

    @property
    def is_scheduled(self) -> bool:
        """Its queue also holds tasks that are not yet due."""
        return False

    @property
    def busy(self) -> list[JavaThread]:
        return [thread for thread in self.workers if self.is_busy(thread)]

    @abstractmethod
    def is_busy(self, thread: JavaThread) -> bool: ...

    def task_kinds(self) -> Counter[str]:
        """Class names, among the first tasks in the queue."""
        return Counter(task_class(task) for task in islice(self.tasks(), MAX_SAMPLED))


class ThreadPool(Executor):
    """ThreadPoolExecutor, or a copy of it such as Tomcat's."""

    def __init__(self, pool: JavaObject, frames: Stacks) -> None:
        super().__init__(pool, frames)
        self.worker_objects: dict[JavaThread, JavaObject] = {}

    @property
    def maximum(self) -> int:
        """It grows past its core size only when the queue refuses a task, which a standard unbounded one never does."""
        queue, most = self.queue, self.pool.integer("maximumPoolSize")
        is_unbounded = queue.has_field("capacity") and queue.expect("capacity") == (1 << 31) - 1
        if self.is_scheduled or (is_unbounded and queue.java_class.name.startswith(CONCURRENT)):
            return max(self.pool.integer("corePoolSize"), len(self.workers), 1)
        return most

    @property
    def queued(self) -> int:
        return queue_length(self.queue)

    @property
    def is_scheduled(self) -> bool:
        return self.pool.java_class.extends(f"{CONCURRENT}ScheduledThreadPoolExecutor")

    def tasks(self) -> Iterator[JavaObject]:
        return _objects(items_of(self.queue))

    def is_busy(self, thread: JavaThread) -> bool:
        """A worker is a lock, which it holds while it runs a task."""
        worker = self.worker_objects[thread]
        lock = worker.required("runLock").required("sync") if worker.has_field("runLock") else worker  # up to JDK 6
        return lock.integer("state") > 0


class ForkJoin(Executor):
    @property
    def maximum(self) -> int:
        pool = self.pool
        name = next(filter(pool.has_field, ("parallelism", "mode")), "config")
        return pool.integer(name) & 0xFFFF

    @property
    def queued(self) -> int:
        return sum(max(queue.integer("top") - queue.integer("base"), 0) for queue in self._queues())

    def tasks(self) -> Iterator[JavaObject]:
        for queue in self._queues():
            yield from _objects(iter(queue.reference("array") or ()))

    def is_busy(self, thread: JavaThread) -> bool:
        return any(frame.method.name == "doExec" for frame in self._frames(thread))

    def _queues(self) -> Iterator[JavaObject]:
        return _objects(iter(self.pool.reference("queues" if self.pool.has_field("queues") else "workQueues") or ()))


class JettyPool(Executor):
    @property
    def maximum(self) -> int:
        return self.pool.integer("_maxThreads")

    @property
    def queued(self) -> int:
        return queue_length(self.queue)

    def tasks(self) -> Iterator[JavaObject]:
        return _objects(items_of(self.queue) or iter(self.queue.required("_elements")))

    def is_busy(self, thread: JavaThread) -> bool:
        """Selectors, acceptors and reserved threads run as jobs too, and count as Jetty counts them."""
        return any(frame.method.name == "runJob" for frame in self._frames(thread))


class Timer(Executor):
    """A java.util.Timer, known by its thread."""

    maximum, is_scheduled = 1, True

    @property
    def queued(self) -> int:
        return self.queue.integer("size")

    def tasks(self) -> Iterator[JavaObject]:
        return _objects(self.queue.required("queue").elements(1, self.queued + 1))

    def is_busy(self, thread: JavaThread) -> bool:
        names = [frame.method.name for frame in self._frames(thread)]
        return "mainLoop" in names[1:] and names[names.index("mainLoop") - 1] == "run"


def enlist(thread: JavaThread, java: JavaObject, frames: Stacks, pools: dict[JavaObject, Executor]) -> None:
    """Adds the thread to the executor that it works for, if there is one."""
    if java.java_class.extends(f"{CONCURRENT}ForkJoinWorkerThread"):
        pool = java.required("pool")
        pools.setdefault(pool, ForkJoin(pool, frames)).workers.append(thread)
    elif java.java_class.name == "java.util.TimerThread":
        pools.setdefault(java, Timer(java, frames)).workers.append(thread)
    elif worker := _worker_of(java):
        pool = worker.required("this$0")
        kind = ThreadPool if pool.has_field("workQueue") else JettyPool
        executor = pools.setdefault(pool, kind(pool, frames))
        executor.workers.append(thread)
        if isinstance(executor, ThreadPool):
            executor.worker_objects[thread] = worker


def task_class(task: JavaObject) -> str:
    """What the program submitted. A lambda's class loses the suffix that differs in every run."""
    for _ in range(MAX_WRAPPING):
        is_wrapper = task.java_class.name.startswith("java.") or task.java_class.extends(f"{CONCURRENT}FutureTask")
        inner = next(_objects(task.expect(name) for name in WRAPPED if is_wrapper and task.has_field(name)), None)
        if inner is None:
            break
        task = inner
    name, marker, _ = task.java_class.name.partition("$$Lambda")
    return name + marker


def _worker_of(java: JavaObject) -> JavaObject | None:
    """A thread factory may wrap the worker in Runnables of its own, or keep it in a subclass of Thread."""
    holder = java.field_of("java.lang.Thread", "holder")
    reached = [java, *_objects(iter([holder]))]
    for found in islice(reached, MAX_SEARCHED):
        name = found.java_class.name
        if name.endswith("ThreadPoolExecutor$Worker") and found.has_field("this$0") and found.has_field("thread"):
            if found.expect("thread") == java:
                return found
        elif name == "org.eclipse.jetty.util.thread.QueuedThreadPool$Runner":
            return found
        else:
            reached += _runnables_in(found)
    return None


def _runnables_in(found: JavaObject) -> Iterator[JavaObject]:
    """An HPROF file has no types, so there the usual names must do."""
    for field in found.java_class.instance_fields:
        is_named_so = not found.java_class.is_declared and field.is_reference and RUNNABLE_NAME.fullmatch(field.name)
        if field.signature == "Ljava/lang/Runnable;" or is_named_so:
            yield from _objects(iter([found.expect(field)]))


def _objects(values: Iterator[JavaValue] | None) -> Iterator[JavaObject]:
    return (value for value in values or () if isinstance(value, JavaObject))
