"""HotSpot's vital signs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import reduce

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread
from ddrshell.backends.hotspot.vitals.allocation import refused_array
from ddrshell.backends.hotspot.vitals.counters import counters
from ddrshell.backends.hotspot.vitals.event_logs import EventLogs
from ddrshell.backends.hotspot.vitals.metaspace import Metaspace
from ddrshell.javalib.finalizers import queued_finalizers
from ddrshell.layout.types import Types
from ddrshell.model.threads import JavaThread
from ddrshell.model.vitals import MAX_MILLISECONDS, Backlog, Clock, Event, MemoryArea, Usage, Vitals
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import Problems, bounded, remembered
from ddrshell.target.modules import Module

MAX_LIMIT = 1 << 60  # Above it, a flag means that there is no limit.
MIN_FREE_CODE, MIN_FREE_CODE_IF_STOPPED = 0.03, 0.3


class HotSpotVitals(Vitals):
    def __init__(
        self,
        types: Types,
        problems: Problems,
        flags: FlagTable,
        libjvm: Module,
        native_thread: FindNativeThread,
        classes: Lazy[HotSpotClasses],
        objects: Lazy[HotSpotObjects],
        code_cache: Lazy[CodeCache],
    ) -> None:
        self._types, self._flags, self._libjvm, self._native_thread = types, flags, libjvm, native_thread
        self._classes, self._objects, self._code_cache = classes, objects, code_cache
        self.problems = problems

    def class_memory(self) -> Mapping[int, Usage]:
        return self._metaspace()[0]

    def class_areas(self) -> Sequence[MemoryArea]:
        by_loader, classes = self._metaspace()
        whole = reduce(Usage.plus, by_loader.values())
        areas = [MemoryArea("metaspace", *whole, self._limit("MaxMetaspaceSize"), option="-XX:MaxMetaspaceSize")]
        if classes.committed:
            limit = self._limit("CompressedClassSpaceSize")
            areas.append(MemoryArea("class space", *classes, limit, option="-XX:CompressedClassSpaceSize"))
        return areas

    @remembered
    def code_cache(self) -> MemoryArea:
        """Where it is segmented, compiled methods cannot spill into the heap that has the interpreter and the stubs."""
        cache = self._code_cache()
        used = {heap: sum(size for _, size in cache.blocks(heap)) for heap in cache.heaps}
        limit, committed = self._limit("ReservedCodeCacheSize"), sum(heap.end - heap.start for heap in used)
        room = (limit or 0) - sum(used.values()) - (self._limit("CodeCacheMinimumFreeSpace") or 0)
        if len(used) > 1:
            stubs = sum(size for heap, size in used.items() if heap.start <= cache.interpreter.start < heap.end)
            room -= (self._limit("NonNMethodCodeHeapSize") or 0) - stubs
        # A VM that has given up compiling clears the flag, and then frees the compilers' buffers.
        least = MIN_FREE_CODE if self._flags.value("UseCompiler") else MIN_FREE_CODE_IF_STOPPED
        exhausted = limit is not None and room < limit * least
        return MemoryArea(
            "code cache", sum(used.values()), committed, limit, None, "-XX:ReservedCodeCacheSize", exhausted
        )

    def finalizer_queue(self) -> Backlog:
        return queued_finalizers(self._objects())

    def clock(self) -> Clock:
        """Until JDK 24 a sampler keeps a counter of the uptime. Later, the VM only dates its events."""
        counted, started = dict[str, int](), None
        with suppress(Unsupported), self.problems.guard("the VM's start time"):
            counted = counters(self._types)
            began = bounded(counted.get("sun.rt.createVmBeginTime", -1), MAX_MILLISECONDS, "the VM's start time", 0)
            started = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=began)
        frequency = max(counted.get("sun.os.hrt.frequency", 0), 1)
        times = [ticks / frequency for name, ticks in counted.items() if name.endswith((".lastExitTime", "hrt.ticks"))]
        is_sampled = bool(counted.get("sun.os.hrt.ticks"))
        with suppress(Unsupported):
            times += [] if is_sampled else [event.time for event in self.events()]
        plausible = [time for time in times if 0 < time < MAX_MILLISECONDS / 1000]
        return Clock(started, max(plausible, default=None), not is_sampled)

    @remembered
    def events(self) -> Sequence[Event]:
        return EventLogs(self._types, self.problems, self._flags, self._libjvm).events()

    def refused_allocation(self, thread: JavaThread) -> int | None:
        return refused_array(self._types, self._native_thread, self._classes(), self._objects, thread.carrier or thread)

    def _limit(self, flag: str) -> int | None:
        value = self._flags.value(flag)
        return value if isinstance(value, int) and 0 < value < MAX_LIMIT else None

    @remembered
    def _metaspace(self) -> tuple[dict[int, Usage], Usage]:
        """By loader, and the part of all that which is in the class space."""
        metaspace, loaders = Metaspace(self._types, self.problems, self._classes()), self._classes().loaders
        by_loader, classes = {0: Usage()}, Usage()
        for data in loaders.all():
            with self.problems.guard(f"the metaspace of the loader data at {data:#x}"):
                loader = loaders.loader_object(data)
                for of_classes in (False, True):
                    for chunk in metaspace.chunks(data, of_classes):
                        usage = Usage(chunk.used, chunk.committed)
                        by_loader[loader] = by_loader.get(loader, Usage()).plus(usage)
                        classes = classes.plus(usage) if of_classes else classes
        return by_loader, classes
