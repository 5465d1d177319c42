"""Every fact that a rule can ask for. Each is computed once, when it is first asked for.

A fact that the dump cannot give raises Unsupported. One that damage made partial reports its problems at every use.
In a fact, the program's data is always a Data, and never a plain str.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence, Sized
from contextlib import suppress
from functools import wraps
from itertools import islice
from typing import Any, NamedTuple, TypeVar, cast

from ddrshell.analysis.crash.failed_code import FailedCode, failed_code_of
from ddrshell.analysis.crash.released_buffer import ReleasedBuffer, released_buffer
from ddrshell.analysis.crash.shortage import Shortage, shortage_of
from ddrshell.analysis.facts import dead_workers, garbage
from ddrshell.analysis.facts.bounds import Bound
from ddrshell.analysis.facts.buildups import Buildup, buildup_of
from ddrshell.analysis.facts.clocks import seconds_between, stamp_of
from ddrshell.analysis.facts.collector import CollectorHealth, RegionEnds
from ddrshell.analysis.facts.consumers import Consumption, consumption
from ddrshell.analysis.facts.data import Data, sentence
from ddrshell.analysis.facts.descriptors import Descriptors, DescriptorTable, descriptor_table, descriptors_of
from ddrshell.analysis.facts.exit import HeldExit, held_exit
from ddrshell.analysis.facts.footprint import (
    Footprint,
    MallocUse,
    MemoryLimit,
    NativeOwners,
    footprint_of,
    malloc_use,
    memory_limit,
    native_owners,
)
from ddrshell.analysis.facts.growth import (
    Growth,
    growth_in_looks,
    growth_of,
    holder_growth,
    live_growth_in_looks,
    presumed_growth,
)
from ddrshell.analysis.facts.health import NEARLY_FULL
from ddrshell.analysis.facts.holders import Holder, KeptBy, holder_of, kept_by, main_classes
from ddrshell.analysis.facts.loaders import LoaderGroup, classes_by_loader, has_only_names, loader_groups
from ddrshell.analysis.facts.loops import Loop, loops_of
from ddrshell.analysis.facts.progress import Progress, progress_in_dumps, progress_in_looks
from ddrshell.analysis.facts.reach import Reach
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.summary import Figures, summed
from ddrshell.analysis.facts.threads import Stacks, ThreadFamily, Work, survey_work, thread_families
from ddrshell.analysis.facts.trigger import FATAL, Trigger, trigger_of
from ddrshell.analysis.facts.waits import FullQueue, Stall, Unreturned, Waits, socket_readers
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.queries import Heap, MergedPath
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Group, Total
from ddrshell.analysis.locks.dependencies import UNNAMED_CLASS
from ddrshell.analysis.locks.wait_graph import Cycle, Queue, Starvation, WaitGraph
from ddrshell.javalib.collections.sampling import sampled
from ddrshell.javalib.direct_buffers import OWNING, THREAD_CACHE, cached_bytes
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import is_library
from ddrshell.javalib.frameworks.pools import awaited_pool
from ddrshell.javalib.frameworks.requests import http_request, jdbc_call
from ddrshell.model.incident import Reason
from ddrshell.model.locks import WorldStop
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vitals import MemoryArea, OutOfMemory
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import ShellError, Unsupported
from ddrshell.plumbing.problems import Method, remembered
from ddrshell.target.readings import Readings

Value = TypeVar("Value")

NOTABLE_SHARE = 0.1  # of the live objects, that a holder keeps to be listed
DOMINANT_SHARE = 0.25  # of the live objects, that it keeps to be an accumulation
LONG_QUEUE = 5  # threads that want one lock
SAMPLE_SIZE = 2000  # buffers or finalizable objects that are looked at
MAX_SAMPLED_FROM = 100_000  # finalizable objects
SAMPLED_THREADS = 30  # whose requests are read
FOLLOWED_PATHS = 4  # to buffers or class loaders
CONTENDED = re.compile(r"java\.util\.concurrent\.(Semaphore\$|locks\.\w+Lock)")  # what a thread parks on


class NeedsHeap(Unsupported):
    """A fact takes a walk of the whole heap, which was not asked for."""


class Accumulation(NamedTuple):
    holder: Holder
    contents: Mapping[Group, Total]
    consumption: Consumption | None = None  # if it is a queue
    buildup: Buildup | None = None

    @property
    def bound(self) -> Bound | None:
        return self.buildup.bound if self.buildup else None

    @property
    def container(self) -> Data:
        return self.buildup.container if self.buildup else self.holder.container

    @property
    def classes(self) -> list[str]:
        """Return the class that accumulates, then the others that it is made of, and those that own it."""
        element = [self.buildup.element] if self.buildup else []
        owner = [self.buildup.field.rpartition(".")[0]] if self.buildup and self.buildup.field else []
        return list(dict.fromkeys([*element, *main_classes(self.contents), *owner, self.holder.largest.class_name]))


class Retention(NamedTuple):
    """What some objects keep alive, and the commonest paths that keep them."""

    bytes: int
    paths: Sequence[tuple[int, KeptBy]] = ()  # each with the number of objects that it stands for
    other_paths: int = 0
    sample: int | None = None  # the number of objects whose paths were followed, if that is not all


class Finalization(NamedTuple):
    length: int  # of the queue
    classes: Sequence[str] = ()  # the commonest first
    judged_by: int = 0  # the newest objects that those were counted in
    bytes: int = 0  # that the queue keeps; 0 without a heap walk


class Borrowing(NamedTuple):
    """The connection pool that a thread waits for."""

    name: Data
    in_use: int
    maximum: int
    borrowers: Sequence[JavaThread]


class Requests(NamedTuple):
    """What some threads do for their clients."""

    urls: Mapping[Data, int]
    statements: Mapping[Data, int]
    sample: int | None = None  # the number of threads that were read, if that is not all


def fact_about(compute: Method) -> Method:
    """Remember a method's result and its problems, and list the result in `computed`."""

    @wraps(compute)
    def listed(facts: "Facts", *arguments: Hashable) -> Any:
        value = compute(facts, *arguments)
        facts.computed.append(value)
        return value

    return cast(Method, remembered(listed))


def fact(compute: Callable[[Any], Value]) -> Value:
    """Make a property of a fact that takes no argument."""
    return cast(Value, property(fact_about(compute)))


class Facts:
    def __init__(self, dump: DumpReader, graph: Callable[[], WaitGraph], walks_heap: bool) -> None:
        self._dump, self._graph, self.walks_heap = dump, graph, walks_heap
        self.problems = dump.problems
        self.computed: list[object] = []

    def is_whole(self, name: str) -> bool:
        """Return whether all that a fact rests on could be read."""
        with self.problems.held_back() as problems:
            getattr(self, name)
        return not problems

    def summary(self) -> dict[tuple[object, ...], Figures]:
        """Return the facts that the dump has as figures, for `changes`. A key starts with the kind of its subject."""
        rows: list[tuple[tuple[object, ...], Sequence[int]]] = []
        with suppress(Unsupported):
            for thread, doing in self.work.activities.items():
                frames = tuple((frame.method.full_name, frame.line) for frame in self.frames[thread])
                rows.append((("thread", thread.java_id, doing, frames), [1]))
        with suppress(Unsupported):
            rows += [(("area", name), [area.used]) for name, area in self.areas.items() if area.used is not None]
            for group in self.loader_groups:
                rows.append((("loaders", group.name), [len(group.loaders), sum(group.loaders.values())]))
            rows += [(("class", group.name), total) for group, total in self.live_classes.items()]
            for holder in self.holders:
                owner = holder.path.owner if holder.path else None
                rows.append((("holder", holder.largest.class_name, owner), [holder.retained]))
        return summed(rows)

    def has(self, service: Service) -> bool:
        return self._dump.vm.has(service)

    def _vm(self, service: Service) -> Vm:
        """Return the VM, or raise Unsupported if it lacks a service, as one that had not yet started does."""
        self._dump.vm.require(service)
        return self._dump.vm

    @property
    def earlier(self) -> Sequence["Facts"]:
        """Return the facts of the dumps that were taken of this process before, oldest first."""
        return ()

    # Over time

    @property
    def is_series(self) -> bool:
        """Return whether earlier dumps or light looks show the process at another time too."""
        return bool(self.earlier) or len(self._readings.looks) > 1

    @property
    def process_id(self) -> int | None:
        return self._dump.vm.pid

    @property
    def _readings(self) -> Readings:
        target = self._dump.vm.get(Service.PROCESS)
        return target.readings if target else Readings()

    def _series(self, read: Callable[["Facts"], Value]) -> list[tuple[Value, float | None]]:
        """Return a fact of each earlier dump that has it and then of this one, each with its age in seconds."""
        series, present = [], read(self)
        for facts in self.earlier:
            with suppress(Unsupported):
                series.append((read(facts), seconds_between(stamp_of(facts._dump.vm), stamp_of(self._dump.vm))))
        return [*series, (present, 0)]

    @fact
    def progress(self) -> Mapping[JavaThread, Progress]:
        """Return what each thread has done since the earlier dumps or the light looks; with one moment, nothing."""
        if not self.is_series:
            return {}
        idle = {thread for thread, doing in self.work.activities.items() if doing == "idle"}
        in_dumps = progress_in_dumps(self._series(lambda facts: facts.frames), idle)
        return in_dumps | progress_in_looks(self._dump.vm, self._readings.looks, self.frames, idle)

    @fact
    def loops(self) -> Sequence[Loop]:
        return loops_of(self._dump.vm, self.frames, self.progress)

    @fact
    def growth(self) -> Mapping[str, Growth]:
        """Return by name the growth of each area, and of "threads", "descriptors", "malloc", "resident memory"."""
        if not self.is_series:
            return {}
        growths: dict[str, Growth | None] = {}
        with suppress(Unsupported):
            series = self._series(lambda facts: facts.areas)
            for name, area in self.areas.items():
                sizes = ((areas[name].used, age) for areas, age in series if name in areas)
                growths[name] = growth_of(sizes, area.limit)
        with suppress(Unsupported):
            growths["threads"] = growth_of(self._series(lambda facts: len(facts._platform_threads)), None)
        with suppress(Unsupported):
            limit, malloc, total = self.memory_limit, self.footprint.malloc, self.footprint.total
            ceiling = limit.size - total + malloc if limit and total and malloc else None
            growths["malloc"] = growth_of(self._series(lambda facts: facts.footprint.malloc), ceiling)
        known = {name: growth for name, growth in growths.items() if growth}
        return known | growth_in_looks(self._readings.looks, self._readings.files)

    @property
    def _platform_threads(self) -> Sequence[JavaThread]:
        return self._vm(Service.THREADS).threads.platform()

    @fact
    def live_growth(self) -> Growth | None:
        """Return the growth of the live objects, or None if nothing tells it. It takes a walk of the heap."""
        live, limit = self.live_bytes, self.heap_area.limit
        in_dumps = growth_of(self._series(lambda facts: facts.live_bytes), limit)
        return in_dumps or live_growth_in_looks(self._readings.looks, live, limit - live if limit else None)

    @fact
    def holder_growth(self) -> Mapping[JavaObject, Growth]:
        """Return each holder's growth by its `point`. Light looks tell only that of the whole heap."""
        live = self.live_growth
        if live is None:
            return {}
        earlier = self._series(lambda facts: (facts.holders, int(facts.live_bytes * NOTABLE_SHARE)))[:-1]
        if not earlier:
            return presumed_growth(self.holders, live)
        known = [holders for holders, _ in earlier]
        return {holder.point: holder_growth(holder, known, live.seconds, live.room) for holder in self.holders}

    # Why the dump was taken

    @fact
    def trigger(self) -> Trigger:
        return trigger_of(self._dump.vm, self._dump.health.cause)

    @fact
    def failed_code(self) -> FailedCode | None:
        """Return the code that crashed, aborted, failed a check or ran out of native memory; or else None."""
        has_failed = self.trigger.reason in (*FATAL, Reason.NATIVE_MEMORY)
        return failed_code_of(self._dump.vm, self._dump.health.cause) if has_failed else None

    @fact
    def released_buffer(self) -> ReleasedBuffer | None:
        """Return the freed or unmapped buffer that a crash fell in, or None."""
        heap = self._heap if self.walks_heap and self.has(Service.HEAP) else None
        return released_buffer(self._dump.vm, self._dump.health.cause, heap)

    @fact
    def shortage(self) -> Shortage | None:
        """Return the limit that made native memory run out, if the VM wrote down the figures; or else None."""
        cause = self._dump.health.cause
        figures = self._dump.vm.resources() if cause.incident().reason == Reason.NATIVE_MEMORY else None
        return figures and shortage_of(figures, cause.incident().message or cause.exception_message() or "")

    @fact
    def out_of_memory(self) -> OutOfMemory | None:
        """Return the error that the dump was taken for. Its message is the `trigger`'s."""
        error = self._dump.health.out_of_memory()
        return error and error._replace(message=None)

    def ran_out_of(self, area: str) -> bool:
        return self.out_of_memory is not None and self.out_of_memory.area == area

    # Threads and waits

    @fact
    def stacks(self) -> Stacks:
        """Return each stack with the threads that have it. Virtual threads often share one, which is unwound once."""
        threads = self._vm(Service.THREADS).threads
        return [(threads.frames(group[0]), group) for group in threads.known_alike(threads.all())]

    @fact
    def frames(self) -> Mapping[JavaThread, Sequence[Frame]]:
        return {thread: frames for frames, threads in self.stacks for thread in threads}

    def own_frames(self, thread: JavaThread) -> list[Frame]:
        """Return a thread's frames that are not the library's, innermost first."""
        return [frame for frame in self.frames[thread] if not is_library(frame)]

    @fact
    def wait_graph(self) -> WaitGraph:
        self._vm(Service.THREADS)
        return self._graph()

    @fact
    def deadlocks(self) -> Sequence[Cycle | Starvation]:
        return self.wait_graph.deadlocks()

    @property
    def notable_queues(self) -> Sequence[Queue]:
        """Return the locks that many threads want, or whose owner has ended."""
        locks = (queue for queue in self.wait_graph.queues if queue.wait.what in ("lock", "turn", "class"))
        return [queue for queue in locks if queue.wait.lost_owner or len(queue.threads) >= LONG_QUEUE]

    @fact_about
    def lock_class(self, lock: JavaObject) -> str:
        """Return the name of a lock's class; or for a Class object, that of the class that it stands for."""
        if not lock.address and lock.class_name == UNNAMED_CLASS:
            return ""
        mirrored = lock.mirrored_class if self.has(Service.OBJECTS) else None
        return mirrored.name if mirrored else lock.class_name.removeprefix("class ")

    @fact
    def pools(self) -> Sequence[Executor]:
        self._vm(Service.THREADS)
        return self._dump.executors()

    @fact
    def pool_of(self) -> Mapping[JavaThread, Executor]:
        """Return the pool of each thread that is known to work for one."""
        return {worker: pool for pool in self.pools for worker in pool.workers}

    def with_pools(self, threads: Sequence[JavaThread]) -> list[JavaThread | Executor]:
        """Return these threads, and the pools that they work for."""
        return [*threads, *filter(None, map(self.pool_of.get, threads))]

    @fact
    def work(self) -> Work:
        doomed = {thread for deadlock in self.deadlocks for thread in [*deadlock.threads, *deadlock.stuck]}
        doomed.update(thread for queue in self.wait_graph.abandoned() for thread in queue.threads)
        clients = self._reach.clients(socket_readers(self.stacks))
        return survey_work(self.stacks, self.pool_of, self.wait_graph.wanted, doomed, clients)

    @fact
    def _reach(self) -> Reach:
        return Reach(self._dump, self.frames, self.has(Service.OBJECTS) and self.has(Service.FRAME_SLOTS))

    @fact
    def _waits(self) -> Waits:
        return Waits(self.stacks, self.work, self.wait_graph, self.pool_of, self._reach)

    @fact
    def stalls(self) -> Sequence[Stall]:
        return self._waits.stalls()

    @fact
    def full_queues(self) -> Sequence[FullQueue]:
        return self._waits.full_queues()

    @fact
    def unreturned(self) -> Sequence[Unreturned]:
        """Return what nobody will give back. A connection pool that has room lacks connections for another reason."""
        found = ((each, self.borrowing(each.threads[0])) for each in self._waits.unreturned())
        return [
            each._replace(holders=pool.borrowers) if pool else each
            for each, pool in found
            if not pool or (pool.in_use >= pool.maximum and set(pool.borrowers) <= set(each.threads))
        ]

    @fact
    def held_exit(self) -> HeldExit | None:
        return held_exit(self._waits)

    @fact_about
    def callers(self, thread: JavaThread) -> Sequence[str]:
        """Return the program's classes on a thread's stack: the innermost few, and the first of each other package."""
        return self._waits.callers(thread)

    def work_share(self, threads: Collection[JavaThread]) -> float:
        """Return these threads as a share of all that have work, themselves included."""
        members, working = set(threads), self.work.working
        return len(members) / (len(working) + len(members - working))

    @fact
    def thread_families(self) -> Sequence[ThreadFamily]:
        return thread_families((thread for thread in self.frames if not thread.virtual), self.pool_of)

    @fact_about
    def thread_class(self, thread: JavaThread) -> str | None:
        """Return the class of a thread's object, or None if it has no object."""
        if not self.has(Service.OBJECTS):
            return "java.lang.Thread" if self.frames[thread] and not thread.omits_frames else None
        return JavaObject(self._dump.vm.objects, thread.object).class_name if thread.object else None

    @fact
    def world_stop(self) -> WorldStop | None:
        """Return the safepoint or exclusive VM access that threads have yet to stop for."""
        stop = self._dump.vm.require(Service.MONITORS).world_stop()
        return stop._replace(requester=None, reason=None) if stop and not stop.reached and stop.unanswered else None

    @fact_about
    def requests(self, *threads: JavaThread) -> Requests:
        asked = sampled(threads, SAMPLED_THREADS)[0] if self.has(Service.OBJECTS) else []
        urls, statements = (
            Counter(Data(text) for thread in asked if (text := read(self._dump, thread)))
            for read in (http_request, jdbc_call)
        )
        return Requests(dict(urls.most_common()), dict(statements.most_common()), _part(asked, threads))

    @fact_about
    def borrowing(self, thread: JavaThread) -> Borrowing | None:
        pool = awaited_pool(self._dump, thread) if self.has(Service.OBJECTS) else None
        if pool is None:
            return None
        name = Data(f"the connection pool {pool.name}", "the connection pool")
        return Borrowing(name, len(pool.in_use), pool.maximum, list(pool.borrowers(self._dump, self.frames)))

    @fact
    def unlisted_waits(self) -> Mapping[JavaObject, int]:
        """Return, by lock, how many virtual threads wait that have only an object, as in an HPROF file of JDK 21."""
        heap, listed, counts = self._heap, {thread.object for thread in self.frames}, Counter[JavaObject]()
        if classes := self._dump.vm.classes.named("java.lang.VirtualThread"):
            for thread in heap.instances(classes, live=True):
                blocker = None if thread.address in listed else thread.field_of("java.lang.Thread", "parkBlocker")
                if isinstance(blocker, JavaObject) and CONTENDED.match(blocker.class_name):
                    counts[blocker] += 1
        return counts

    # Memory

    @fact
    def areas(self) -> Mapping[str, MemoryArea]:
        """Return the rows of `!memory` by name."""
        self._vm(Service.OBJECTS if Service.OBJECTS in self._dump.vm.kind.services else Service.VM_MEMORY)
        return {area.name: area for area in self._dump.health.areas()[0]}

    @fact
    def heap_area(self) -> MemoryArea:
        self._vm(Service.HEAP if Service.HEAP in self._dump.vm.kind.services else Service.VM_MEMORY)
        return self._dump.health.heap()

    @property
    def heap_is_nearly_full(self) -> bool | None:
        """Return whether it is, with its garbage; or None if its use or its limit is unknown."""
        heap = self.heap_area
        return None if heap.used is None or heap.fill is None else heap.fill >= NEARLY_FULL

    @property
    def code_cache(self) -> MemoryArea | None:
        self._vm(Service.VM_MEMORY)
        return self.areas.get("code cache")

    @fact
    def collector(self) -> CollectorHealth:
        self._vm(Service.VM_MEMORY)
        return self._dump.health.collector()

    @fact
    def region_ends(self) -> RegionEnds:
        return self._dump.health.region_ends()

    @fact
    def live_region_ends(self) -> RegionEnds:
        ends = self.region_ends
        live = set(self._heap.select(large for large, _ in ends.lost_behind))
        return ends._replace(lost_behind=[pair for pair in ends.lost_behind if pair[0] in live])

    @fact
    def finalization(self) -> Finalization:
        length, objects = self._vm(Service.OBJECTS).vitals.finalizer_queue()
        sample, drawn_from = sampled(islice(objects, MAX_SAMPLED_FROM), SAMPLE_SIZE)
        classes, size = Counter(each.class_name for each in sample).most_common(3), 0
        if length and self.walks_heap:  # OpenJ9's queue is a root, where HotSpot's holds references.
            rooted = self._heap.retained(self._heap.select(sample)).bytes * length // max(len(sample), 1)
            size = max(self._heap.totals()[Strength.FINALIZABLE].bytes, rooted)
        return Finalization(length, [name for name, _ in classes], drawn_from, size)

    @fact
    def loader_groups(self) -> Sequence[LoaderGroup]:
        """Return the groups of class loaders. A dead loader is among them until a collection unloads it."""
        vm = self._dump.vm
        return loader_groups(
            classes_by_loader(self._vm(Service.CLASS_NAMES if has_only_names(vm) else Service.CLASSES))
        )

    @fact
    def class_memory(self) -> Mapping[int, int] | None:
        """Return the committed metaspace by loader's address, with 0 for the boot loader; None if it is unknown."""
        with suppress(Unsupported):
            usages = self._vm(Service.CLASSES).vitals.class_memory()
            return {loader: usage.committed for loader, usage in usages.items()}
        return None

    @property
    def tracks_native_memory(self) -> bool:
        with suppress(ShellError):
            vm = self._dump.vm
            return bool(vm.native_blocks if vm.has(Service.PROCESS) else vm.native_categories())
        return False

    @fact
    def may_lack_roots(self) -> bool:
        return bool(self._dump.heap.unseen_roots())

    # The process

    @fact
    def footprint(self) -> Footprint:
        return footprint_of(self._vm(Service.PROCESS), self.areas)

    @fact
    def malloc_use(self) -> MallocUse | None:
        return malloc_use(self._vm(Service.PROCESS))

    @fact
    def memory_limit(self) -> MemoryLimit | None:
        return memory_limit(self._dump.vm)

    @fact
    def native_owners(self) -> Sequence[NativeOwners]:
        return native_owners(self._vm(Service.FIELDS), self._heap)

    @fact
    def descriptor_table(self) -> DescriptorTable | None:
        return descriptor_table(self._dump.vm)

    @fact
    def descriptors(self) -> Descriptors:
        return descriptors_of(self._vm(Service.FIELDS), self._heap)

    # What takes a walk of the heap

    @property
    def _heap(self) -> Heap:
        self._vm(Service.HEAP)
        if not self.walks_heap:
            raise NeedsHeap("that takes a walk of the heap; add --heap")
        return self._dump.heap

    @fact
    def live_bytes(self) -> int:
        return sum(total.bytes for strength, total in self._heap.totals().items() if strength.is_live)

    def heap_share(self, size: int) -> float:
        """Return a size as a share of the heap's limit; or if the dump does not tell that, of what is live."""
        return size / (self.heap_area.limit or max(self.live_bytes, 1)) if size else 0

    @fact
    def live_classes(self) -> Mapping[Group, Total]:
        return self._heap.histogram(live=True)

    @fact
    def holders(self) -> Sequence[Holder]:
        """Return the largest holders. Whether one is a leak is for a rule to say."""
        suspects = self._heap.suspects(max(int(self.live_bytes * NOTABLE_SHARE), 1))
        return [self._holder(suspect) for suspect in suspects]

    @fact
    def accumulations(self) -> Sequence[Accumulation]:
        """Return the holders that keep a dominant share of the live objects, with what they keep."""
        heap, accumulations = self._heap, []
        for suspect in heap.suspects(int(self.live_bytes * DOMINANT_SHARE)):
            holder, use = self._holder(suspect), None
            contents, buildup = heap.retained_classes(suspect), None
            with self.problems.guard("the elements of a large holder"):
                buildup = buildup_of(self._dump, suspect, contents)
            if isinstance(holder.subject, Executor) and holder.subject.is_scheduled and not holder.subject.busy:
                use = Consumption(False, sentence("the scheduler is idle, so none of these tasks is due"))
            elif holder.queue and buildup and buildup.is_history:
                use = Consumption(False, sentence("the method that adds to it also trims it, so it is a history"))
            elif holder.queue and self.has(Service.THREADS) and (path := heap.root_path(holder.point)):
                use = consumption(self._dump, self.stacks, holder.queue, path)
            accumulations.append(Accumulation(holder, contents, use, buildup))
        return accumulations

    def _holder(self, suspect: ObjectSet) -> Holder:
        return holder_of(self._dump, suspect, self.pools if self.has(Service.THREADS) else ())

    @fact_about
    def queue_bytes(self, pool: Executor) -> int:
        """Return what a pool's queue retains."""
        return self._heap.retained(pool.queue).bytes

    @fact_about
    def queue_contents(self, pool: Executor) -> Mapping[Group, Total]:
        return self._heap.retained_classes(pool.queue)

    @fact_about
    def largest_task_bytes(self, pool: Executor) -> int:
        return max((self._heap.retained(task).bytes for task in self._heap.select(pool.sample.tasks)), default=0)

    @property
    def _walked(self) -> DumpReader:
        """Return the dump, for a fact that reads fields of objects all over the heap."""
        self._vm(Service.FIELDS)
        _ = self._heap  # It raises NeedsHeap.
        return self._dump

    @fact
    def exceptions(self) -> garbage.Exceptions:
        return garbage.exceptions(self._walked, self.failed_futures)

    @fact
    def failed_futures(self) -> Sequence[garbage.FailedFuture]:
        return garbage.failed_futures(self._walked)

    @fact
    def ended_threads(self) -> Sequence[garbage.EndedThread]:
        return garbage.ended_threads(self._walked)

    @fact
    def uncaught(self) -> Mapping[Data, garbage.Failure | None]:
        return garbage.uncaught(self._walked)

    @fact
    def awaited_workers(self) -> Sequence[dead_workers.Orphaned]:
        """Return the ended workers that threads wait for. It takes no walk."""
        return dead_workers.awaited_workers(self._dump, self.stacks, self.full_queues)

    @fact
    def unattended_queues(self) -> Sequence[FullQueue]:
        """Return the full queues that no thread consumes."""
        dump = self._walked
        return [each for each in self.full_queues if dead_workers.is_unattended(dump, self.stacks, each)]

    @fact
    def orphaned_queues(self) -> Sequence[dead_workers.Orphaned]:
        """Return the queues, long or full, that only a walk shows to have lost their workers."""
        dump, ended, known = self._walked, self.ended_threads, {each.queue for each in self.awaited_workers}
        full = [dead_workers.lost_workers(dump, each, ended, lambda: self.uncaught) for each in self.unattended_queues]
        orphaned = filter(None, [*dead_workers.unconsumed_queues(dump, self.stacks, ended), *full])
        return list({each.queue: each for each in orphaned if each.queue not in known}.values())

    @fact
    def dead_tasks(self) -> Sequence[dead_workers.DeadTask]:
        dump = self._walked
        tasks = [
            *dead_workers.dead_tasks(dump),
            *dead_workers.dead_timers(dump, self.ended_threads, lambda: self.uncaught),
        ]
        queues = [each.queue for each in self.unattended_queues]
        queues += (
            each.holder.queue for each in self.accumulations if each.consumption and not each.consumption.threads
        )
        if any(queues):
            others = [each for each in self.failed_futures if each.future not in {task.future for task in tasks}]
            tasks += dead_workers.dead_consumers(dump, filter(None, dict.fromkeys(queues)), others)
        return tasks

    @fact_about
    def classes_above(self, target: JavaObject) -> set[str]:
        return dead_workers.classes_above(self._walked, target)

    @fact_about
    def path_to(self, target: JavaObject) -> KeptBy | None:
        path = self._heap.root_path(target)
        return path and kept_by(self._dump, path)

    @property
    def _buffers(self) -> ObjectSet:
        """Return the live direct buffers that own memory, or all of them in a dump that has no fields."""
        classes = self._dump.vm.classes.named("java.nio.DirectByteBuffer")
        known = {field.name for field in classes[0].instance_fields} if self.has(Service.FIELDS) else ()
        return self._heap.instances(classes, live=True, where=[OWNING[name] for name in OWNING if name in known])

    @fact
    def cached_buffer_bytes(self) -> int:
        """Return the bytes of the direct buffers that the class library keeps for threads, to copy heap buffers to."""
        heap, classes = self._heap, self._vm(Service.FIELDS).classes.named(THREAD_CACHE)
        return sum(map(cached_bytes, heap.instances(classes, live=True))) if classes else 0

    @fact
    def live_buffer_bytes(self) -> int:
        """Return the native memory that live direct buffers own."""
        return sum(buffer.integer("capacity") for buffer in self._buffers if buffer.field("cleaner"))

    @fact
    def buffer_retention(self) -> Retention:
        buffers = self._buffers
        sample = buffers.sample(SAMPLE_SIZE)
        return self._retention(buffers.total.bytes, self._heap.merged_paths(sample))._replace(
            sample=_part(sample, buffers)
        )

    @fact
    def live_loader_groups(self) -> Sequence[LoaderGroup]:
        heap, defined = self._heap, classes_by_loader(self._dump.vm)
        live = list(heap.select(defined))
        if not self.has(Service.ROOTS):  # An inferred root may be a dead loader.
            live = [loader for loader in live if heap.strength(loader) == Strength.STRONG]
        return loader_groups({loader: defined[loader] for loader in live})

    @fact_about
    def loader_retention(self, *loaders: JavaObject) -> Retention:
        """Return what would be freed with these loaders, and the paths that keep them from being unloaded."""
        pins, freed = self._heap.unloading(loaders)
        return self._retention(freed.bytes, pins)

    def _retention(self, size: int, paths: Sequence[MergedPath]) -> Retention:
        followed = [(len(targets), kept_by(self._dump, example)) for example, targets in paths[:FOLLOWED_PATHS]]
        return Retention(size, followed, len(paths) - len(followed))


def _part(sample: Sized, whole: Sized) -> int | None:
    """Return the size of a sample, or None if it is the whole."""
    return len(sample) if len(sample) < len(whole) else None
