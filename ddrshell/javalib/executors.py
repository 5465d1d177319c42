"""Thread pools, found from their threads and so with no heap walk."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.javalib.collections import items_of, standard_class, stated_size
from ddrshell.javalib.collections.layout import CONCURRENT, MAX_SIZE, Instance, seen_as
from ddrshell.javalib.collections.sampling import sampled
from ddrshell.javalib.frameworks.catalogue import FrameworkClass, described, recognise
from ddrshell.model.objects import JavaObject, JavaValue
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.caching import cached_property
from ddrshell.plumbing.problems import bounded

MAX_WRAPPING = 8  # of one task
MAX_SEARCHED = 40  # objects between a thread and its pool's worker
SAMPLE_SIZE = 2000  # tasks
MAX_SAMPLED_FROM = 500_000  # Walking a longer queue only to name its tasks would take many seconds.
RUNNABLE_NAME = re.compile(r"(?i)task|target|delegate|r|.*runnable|(arg|val)\$.*")
# The fields in which the class library's own wrappers keep the task that the program gave them.
WRAPPED = ("callable", "task", "fn", "runnable")
UNBOUNDED = {f"{CONCURRENT}{name}Queue" for name in ("LinkedTransfer", "PriorityBlocking", "Delay")}
FramesOf = Callable[[JavaThread], Sequence[Frame]]


class TaskSample(NamedTuple):
    tasks: Sequence[JavaObject]
    drawn_from: int  # how many tasks, from the front of the queue


class Executor(ABC):
    """A thread pool or a timer, with the threads that work for it.

    Internal, and may change: is_busy, is_inferred, sample.
    """

    is_scheduled = False  # whether its queue also holds tasks that are not yet due
    is_inferred = False  # from frames and names, so that its limit and its queue are unknown

    def __init__(self, pool: JavaObject, frames: FramesOf, declared_in: str) -> None:
        self.pool, self._frames = pool, frames
        self.workers: list[JavaThread] = []
        self._this = seen_as(pool, declared_in)

    @property
    @abstractmethod
    def maximum(self) -> int:
        """Return the most threads that it will run tasks on, given its queue."""

    @property
    @abstractmethod
    def queue(self) -> JavaObject:
        """Return the object that holds the queued tasks."""

    @cached_property
    def queued(self) -> int | None:
        """Return the number of queued tasks, or None if the queue's class has no reader."""
        stated = self._stated_length()
        return self.sample.drawn_from if stated is None and self.lists_tasks else stated

    @cached_property
    def lists_tasks(self) -> bool:
        """Return whether `tasks` has the queue's tasks. If not, they are unknown."""
        return self._queued_items() is not None

    def tasks(self) -> Iterator[JavaObject]:
        """Yield the queued tasks as the queue stores them; none unless it `lists_tasks`."""
        return _objects(self._queued_items())

    @cached_property
    def sample(self) -> TaskSample:
        """Return a random sample of the queued tasks."""
        limit = None if self._stated_length() is None else MAX_SAMPLED_FROM
        return TaskSample(*sampled(islice(self.tasks(), limit), SAMPLE_SIZE))

    def task_kinds(self) -> Counter[str]:
        """Return the number of tasks of each class in the `sample`."""
        return Counter(map(task_class, self.sample.tasks))

    @property
    def busy(self) -> list[JavaThread]:
        return [thread for thread in self.workers if self.is_busy(thread)]

    @abstractmethod
    def is_busy(self, thread: JavaThread) -> bool: ...

    def _stated_length(self) -> int | None:
        return stated_size(self.queue)

    def _queued_items(self) -> Iterator[JavaValue] | None:
        return items_of(self.queue)


class ThreadPool(Executor):
    """ThreadPoolExecutor, or a copy of it such as Tomcat's."""

    def __init__(self, pool: JavaObject, frames: FramesOf, declared_in: str) -> None:
        super().__init__(pool, frames, declared_in)
        self.worker_objects: dict[JavaThread, JavaObject] = {}
        self.is_scheduled = pool.java_class.extends(f"{CONCURRENT}ScheduledThreadPoolExecutor")

    @cached_property
    def maximum(self) -> int:
        """Return its core size if its queue never refuses a task, as only a refusal makes it grow."""
        if self.is_scheduled or _takes_every_task(self.queue):
            return max(self._this.count("corePoolSize"), len(self.workers), 1)
        return self._this.count("maximumPoolSize")

    @property
    def queue(self) -> JavaObject:
        return self._this.required("workQueue")

    def is_busy(self, thread: JavaThread) -> bool:
        """Return whether its worker is locked, as it is while it runs a task."""
        worker = self.worker_objects[thread]
        lock = worker.required("runLock").required("sync") if worker.has_field("runLock") else worker  # up to JDK 6
        return lock.integer("state") > 0


class ForkJoin(Executor):
    @property
    def maximum(self) -> int:
        packed = self._this.expect(next(filter(self._this.has_field, ("parallelism", "mode")), "config"))
        return max(packed & 0xFFFF, 1) if isinstance(packed, int) else 1

    @property
    def queue(self) -> JavaObject:
        return self.pool  # Its tasks are spread over many queues.

    def is_busy(self, thread: JavaThread) -> bool:
        return any(frame.method.name == "doExec" for frame in self._frames(thread))

    def _stated_length(self) -> int:
        # Both ends only ever grow, and wrap round as an int does.
        lengths = ((queue.integer("top") - queue.integer("base")) % (1 << 32) for queue in self._queues())
        return sum(length for length in lengths if length <= MAX_SIZE)

    def _queued_items(self) -> Iterator[JavaValue]:
        for queue in self._queues():
            yield from queue.reference("array") or ()

    def _queues(self) -> Iterator[JavaObject]:
        return _objects(self._this.reference("queues" if self._this.has_field("queues") else "workQueues"))


class FrameworkPool(Executor):
    """A pool that a framework's file describes."""

    def __init__(self, pool: JavaObject, frames: FramesOf, known: FrameworkClass) -> None:
        super().__init__(pool, frames, known.java_class.name)
        self._known = known

    @property
    def maximum(self) -> int:
        return bounded(self._known.expect(self.pool, "maximum", int), MAX_SIZE, "the pool's size", self.pool.address)

    @property
    def queue(self) -> JavaObject:
        return self._known.expect(self.pool, "queue", JavaObject)

    def is_busy(self, thread: JavaThread) -> bool:
        return any(frame.method.name == self._known.table["busy_in"] for frame in self._frames(thread))


class Timer(Executor):
    """A java.util.Timer, known by its thread."""

    maximum = 1
    is_scheduled = True

    @property
    def queue(self) -> JavaObject:
        return self._this.required("queue")

    def is_busy(self, thread: JavaThread) -> bool:
        names = [frame.method.name for frame in self._frames(thread)]
        return "mainLoop" in names[1:] and names[names.index("mainLoop") - 1] == "run"

    def _stated_length(self) -> int:
        return self.queue.integer("size")

    def _queued_items(self) -> Iterator[JavaValue]:
        return self.queue.required("queue").elements(1, self._stated_length() + 1)


def enlist(thread: JavaThread, java: JavaObject, frames: FramesOf, pools: dict[JavaObject, Executor]) -> None:
    """Add the thread to the executor that it works for, if there is one."""
    if isinstance(pool := java.field_of(f"{CONCURRENT}ForkJoinWorkerThread", "pool"), JavaObject):
        pools.setdefault(pool, ForkJoin(pool, frames, f"{CONCURRENT}ForkJoinPool")).workers.append(thread)
    elif java.java_class.name == "java.util.TimerThread":
        pools.setdefault(java, Timer(java, frames, java.java_class.name)).workers.append(thread)
    elif worker := _worker_of(java, frames):
        outer_class = worker.java_class.name.rpartition("$")[0]
        new = _framework_pool(worker, frames) or ThreadPool(worker.required("this$0"), frames, outer_class)
        executor = pools.setdefault(new.pool, new)
        executor.workers.append(thread)
        if isinstance(executor, ThreadPool):
            executor.worker_objects[thread] = worker


def task_class(task: JavaObject) -> str:
    """Return the class of what the program submitted. A lambda's loses the suffix that differs in every run."""
    *_, innermost = task_layers(task)
    name, marker, _ = innermost.java_class.name.partition("$$Lambda")
    return name + marker


def task_layers(task: JavaObject) -> Iterator[JavaObject]:
    """Yield the task, and then what each of the class library's wrappers has inside it."""
    for _ in range(MAX_WRAPPING):
        yield task
        is_wrapper = task.java_class.name.startswith("java.") or task.java_class.extends(f"{CONCURRENT}FutureTask")
        inner = next(_objects(task.expect(name) for name in WRAPPED if is_wrapper and task.has_field(name)), None)
        if inner is None:
            return
        task = inner


def _takes_every_task(queue: JavaObject) -> bool:
    """Return whether it is unbounded. A subclass may refuse tasks all the same, as Tomcat's does."""
    known = standard_class(queue.java_class)
    if known is None:
        return False
    added = queue.java_class.lineage[: queue.java_class.lineage.index(known)]
    if any(
        not owner.has(Service.DECLARATIONS) or "offer" in (method.name for method in owner.methods) for owner in added
    ):
        return False
    this = Instance(queue, known)
    return known.name in UNBOUNDED or (this.has_field("capacity") and this.expect("capacity") == MAX_SIZE)


def _framework_pool(worker: JavaObject, frames: FramesOf) -> FrameworkPool | None:
    """Return the pool of a framework's worker, or None for any other object."""
    known_worker = described("worker", worker.java_class)
    if known_worker is None:
        return None
    pool = known_worker.expect(worker, "executor", JavaObject)
    known = recognise("executor", pool.java_class)
    return FrameworkPool(pool, frames, known) if known else None


def _worker_of(java: JavaObject, frames: FramesOf) -> JavaObject | None:
    """Return the pool's worker that a thread runs. A factory may wrap it, or keep it in a subclass of Thread."""
    holder = java.field_of("java.lang.Thread", "holder")
    reached = [java, *_objects([holder])]
    for obj in islice(reached, MAX_SEARCHED):
        name = obj.java_class.name
        if name.endswith("ThreadPoolExecutor$Worker") and obj.has_field("this$0") and obj.has_field("thread"):
            if obj.expect("thread") == java:
                return obj
        elif _framework_pool(obj, frames):
            return obj
        else:
            reached += _runnables_in(obj)
    return None


def _runnables_in(obj: JavaObject) -> Iterator[JavaObject]:
    """Yield the Runnables in its fields. An HPROF file has no types, so there the usual names must do."""
    has_types = obj.java_class.has(Service.DECLARATIONS)
    for field in obj.java_class.instance_fields:
        is_named_so = not has_types and field.is_reference and RUNNABLE_NAME.fullmatch(field.name)
        if field.signature == "Ljava/lang/Runnable;" or is_named_so:
            yield from _objects([obj.expect(field)])


def _objects(values: Iterable[JavaValue] | None) -> Iterator[JavaObject]:
    return (value for value in values or () if isinstance(value, JavaObject))
