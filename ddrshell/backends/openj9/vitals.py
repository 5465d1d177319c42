"""OpenJ9's vital signs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.code.jit_metadata import code_caches
from ddrshell.backends.openj9.gc.statistics import gc_history
from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.roots.vm_globals import MAX_QUEUED, finalizer_queue
from ddrshell.backends.openj9.segments import free_gap, segments_in
from ddrshell.backends.openj9.shared_cache.layers import cache_areas
from ddrshell.backends.openj9.structures import Lazy, gc_extensions, is_fork, ras_of
from ddrshell.layout.types import Struct
from ddrshell.model.gc_history import GcHistory
from ddrshell.model.objects import JavaObject
from ddrshell.model.vitals import MAX_MILLISECONDS, Backlog, Clock, Event, MemoryArea, Usage, Vitals
from ddrshell.plumbing.problems import Problems, bounded, remembered
from ddrshell.target.process import Target

if TYPE_CHECKING:
    from ddrshell.backends.openj9.trace import CoreTrace


class OpenJ9Vitals(Vitals):
    def __init__(
        self,
        java_vm: Struct,
        target: Target,
        problems: Problems,
        objects: Lazy[OpenJ9Objects],
        trace: Lazy["CoreTrace"],
    ) -> None:
        self._java_vm, self._target, self.problems, self._objects = java_vm, target, problems, objects
        self._trace = trace

    @remembered
    def class_memory(self) -> Mapping[int, Usage]:
        """Return the use of ROM and RAM class segments by loader, but for those in a shared class cache."""
        java_vm, by_loader = self._java_vm, {0: Usage()}
        allocated = java_vm.types.constant("J9MemorySegment", "MEMORY_TYPE_ALLOCATED")
        built_in = 0, java_vm["systemClassLoader"], java_vm["anonClassLoader"]
        for segment in segments_in(java_vm.follow("classMemorySegments")):
            with self.problems.guard(f"the class segment at {segment.address:#x}"):
                if segment["type"] & allocated:
                    owner = segment.follow("classLoader")
                    loader = 0 if owner.address in built_in else self._objects().current(owner["classLoaderObject"])
                    used = bounded(segment["heapAlloc"] - segment["heapBase"], segment["size"], "use", segment.address)
                    by_loader[loader] = by_loader.get(loader, Usage()).plus(Usage(used, segment["size"]))
        return by_loader

    def class_areas(self) -> Sequence[MemoryArea]:
        whole = reduce(Usage.plus, self.class_memory().values())
        return [MemoryArea("metaspace", whole.used, whole.committed)]

    def code_cache(self) -> MemoryArea:
        config = self._java_vm.follow("jitConfig")
        if not config:
            return MemoryArea("code cache", 0, 0)
        caches = list(code_caches(config))
        committed, gaps = sum(map(len, caches)), [free_gap(self._target.memory, cache) for cache in caches]
        used = None if None in gaps else committed - sum(filter(None, gaps))
        is_full = bool(config["runtimeFlags"] & config.types.constant("J9JITConfig", "J9JIT_CODE_CACHE_FULL"))
        limit = config["codeCacheTotalKB"] << 10
        return MemoryArea("code cache", used, committed, limit, None, "-Xcodecachetotal", is_full)

    def finalizer_queue(self) -> Backlog:
        extensions = gc_extensions(self._java_vm, "MM_GCExtensions")
        queues = extensions.follow("finalizeListManager")
        length = queues["_systemFinalizableObjectCount"] + queues["_defaultFinalizableObjectCount"]
        objects = (JavaObject(self._objects(), address) for address in finalizer_queue(extensions, self._objects))
        return Backlog(bounded(length, MAX_QUEUED, "the length of the finalizer queue", queues.address), objects)

    def shared_cache_areas(self) -> Sequence[MemoryArea]:
        config = self._java_vm.follow("sharedClassConfig")
        return cache_areas(config) if config else ()

    def events(self) -> Sequence[Event]:
        return self._trace().events()

    def gc_history(self) -> GcHistory:
        return gc_history(gc_extensions(self._java_vm))

    def clock(self) -> Clock:
        # The VM notes the time only when it takes a dump itself.
        ras = ras_of(self._java_vm)
        began = bounded(ras["startTimeMillis"], MAX_MILLISECONDS, "the VM's start time", ras.address)
        elapsed = ras["dumpTimeMillis"] - began
        uptime = elapsed / 1000 if 0 <= elapsed < MAX_MILLISECONDS else None
        started = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=began)
        return Clock(started, uptime, is_lower_bound=not is_fork(self._target, self._java_vm))
