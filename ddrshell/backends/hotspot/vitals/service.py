"""HotSpot's vital signs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import reduce

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, words_pushed_by_vm
from ddrshell.backends.hotspot.vitals.counters import counters
from ddrshell.backends.hotspot.vitals.event_logs import events
from ddrshell.backends.hotspot.vitals.gc_counters import gc_totals
from ddrshell.backends.hotspot.vitals.metaspace import Metaspace
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.backends.text.heap_history import heap_history
from ddrshell.javalib.statics import queued_finalizers
from ddrshell.model.gc_history import GcHistory, GcTotal
from ddrshell.model.threads import JavaThread
from ddrshell.model.vitals import MAX_MILLISECONDS, Backlog, Clock, Event, MemoryArea, Usage, Vitals
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems, bounded, remembered
from ddrshell.target.memory import WORD

MAX_LIMIT = 1 << 60  # Above it, a flag means that there is no limit.
MIN_FREE_CODE = 0.03  # With less than this share free, the code cache counts as full.
MIN_FREE_CODE_IF_STOPPED = 0.3  # A VM that has given up compiling frees the compilers' buffers.


@dataclass(eq=False, repr=False)
class HotSpotVitals(Vitals):
    _types: VmStructs
    problems: Problems
    _flags: FlagTable
    _libjvm: Libjvm
    _native_thread: FindNativeThread
    _classes: Lazy[HotSpotClasses]
    _objects: Lazy[HotSpotObjects]
    _code_cache: Lazy[CodeCache]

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
        """Return the code cache's use. If it is segmented, compiled methods cannot spill into the heap of the stubs."""
        cache = self._code_cache()
        used = {heap: sum(size for _, size in cache.blocks(heap)) for heap in cache.heaps}
        limit, committed = self._limit("ReservedCodeCacheSize"), sum(heap.end - heap.start for heap in used)
        total = sum(used.values())
        room = (limit or 0) - total - (self._limit("CodeCacheMinimumFreeSpace") or 0)
        if len(used) > 1:
            stubs = sum(size for heap, size in used.items() if heap.start <= cache.interpreter.start < heap.end)
            room -= (self._limit("NonNMethodCodeHeapSize") or 0) - stubs
        # A VM that has given up compiling clears the flag.
        least = MIN_FREE_CODE if self._flags.value("UseCompiler") else MIN_FREE_CODE_IF_STOPPED
        exhausted = limit is not None and room < limit * least
        return MemoryArea("code cache", total, committed, limit, None, "-XX:ReservedCodeCacheSize", exhausted)

    def finalizer_queue(self) -> Backlog:
        return queued_finalizers(self._objects())

    def clock(self) -> Clock:
        """Return the start time and uptime. After JDK 24 the uptime is only the time of the last event."""
        counted, started = dict[str, int](), None
        with suppress(Unsupported), self.problems.guard("the VM's start time"):
            counted = counters(self._types)
            began = bounded(counted.get("sun.rt.createVmBeginTime", -1), MAX_MILLISECONDS, "the VM's start time", 0)
            started = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=began)
        frequency = max(counted.get("sun.os.hrt.frequency", 0), 1)
        times = [ticks / frequency for name, ticks in counted.items() if name.endswith((".lastExitTime", "hrt.ticks"))]
        is_sampled = bool(counted.get("sun.os.hrt.ticks"))
        if not is_sampled:
            with suppress(Unsupported):
                times += [event.time or 0 for event in self.events()]
        plausible = [time for time in times if 0 < time < MAX_MILLISECONDS / 1000]
        return Clock(started, max(plausible, default=None), not is_sampled)

    @remembered
    def events(self) -> Sequence[Event]:
        if not self._flags.value("LogEvents"):
            raise Unsupported("this JVM ran with -XX:-LogEvents")
        return events(self._types, self.problems, self._libjvm)

    def gc_history(self) -> GcHistory:
        """Return what the event log and the counters have. Either may be switched off."""
        history = None
        with suppress(Unsupported):
            history = heap_history(self.events(), self.clock())
        try:
            totals = gc_totals(counters(self._types))
        except Unsupported:
            if history is None:
                raise
            return history
        if history and self._flags.value("UseConcMarkSweepGC"):  # Its second counter has the cycles' pauses too.
            return history
        if self._flags.value("UseZGC") or self._flags.value("UseShenandoahGC"):  # They count only short pauses.
            pauses = sum(total.collections for total in totals), sum(total.seconds or 0 for total in totals)
            return history if history and history.totals else GcHistory([GcTotal("concurrent", *pauses)])
        return (history or GcHistory())._replace(totals=totals)

    def refused_allocation(self, thread: JavaThread) -> int | None:
        """Return the size from the outermost allocator on the stack. Deeper frames may hold remains of earlier ones.

        ObjArrayAllocator holds the thread, the class, the size in words and the length, in that order. JDK 8 has none.
        Source: gc/shared/memAllocator.hpp, JDK 11 to 25.
        """
        thread = thread.carrier or thread
        words = words_pushed_by_vm(self._types, self._native_thread, thread)
        for at in (at for at in reversed(range(len(words) - 3)) if words[at] == thread.address):
            with suppress(Damaged):
                java_class, size = self._classes().at(words[at + 1]), words[at + 2] * WORD
                if size == java_class.instance_size:
                    return size
                length = self._types.memory.order.leading(words[at + 3])
                content = java_class.array_base + length * java_class.element_size
                if java_class.is_array and 0 <= size - content < self._objects().alignment:
                    return size
        return None

    def _limit(self, flag: str) -> int | None:
        value = self._flags.value(flag)
        return value if isinstance(value, int) and 0 < value < MAX_LIMIT else None

    @remembered
    def _metaspace(self) -> tuple[dict[int, Usage], Usage]:
        """Return the metaspace in use by loader, and the part of all that which is in the class space."""
        metaspace, loaders = Metaspace(self._types, self.problems, self._classes()), self._classes().loaders
        by_loader, classes = {0: Usage()}, Usage()
        for data in loaders.all():
            with self.problems.guard(f"the metaspace of the loader data at {data:#x}"):
                loader = loaders.loader_object(data)
                for of_classes in (False, True):
                    for chunk in metaspace.chunks(data, of_classes):
                        usage = Usage(chunk.used, chunk.committed)
                        by_loader[loader] = by_loader.get(loader, Usage()).plus(usage)
                        if of_classes:
                            classes = classes.plus(usage)
        return by_loader, classes
