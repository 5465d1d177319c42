"""OpenJ9's vital signs."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import reduce
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.roots.vm_globals import MAX_QUEUED, finalizer_queue
from ddrshell.backends.openj9.segments import segments_in
from ddrshell.layout.types import Struct
from ddrshell.model.objects import JavaObject
from ddrshell.model.vitals import MAX_MILLISECONDS, Backlog, Clock, MemoryArea, Usage, Vitals
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded, remembered
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_CODE_CACHES, MAX_CODE_CACHE = 10_000, 1 << 32


class OpenJ9Vitals(Vitals):
    def __init__(self, vm: "OpenJ9") -> None:
        self._vm, self.problems = vm, vm.problems

    @remembered
    def class_memory(self) -> Mapping[int, Usage]:
        """ROM and RAM classes. Those in a shared class cache are not the process's own, and are left out."""
        vm, by_loader = self._vm, {0: Usage()}
        allocated = vm.types.constant("J9MemorySegment", "MEMORY_TYPE_ALLOCATED")
        of_the_vm = 0, vm.java_vm["systemClassLoader"], vm.java_vm["anonClassLoader"]
        for segment in segments_in(vm.java_vm.follow("classMemorySegments")):
            with self.problems.guard(f"the class segment at {segment.address:#x}"):
                if segment["type"] & allocated:
                    owner = segment.follow("classLoader")
                    loader = 0 if owner.address in of_the_vm else vm.objects.current(owner["classLoaderObject"])
                    used = bounded(segment["heapAlloc"] - segment["heapBase"], segment["size"], "use", segment.address)
                    by_loader[loader] = by_loader.get(loader, Usage()).plus(Usage(used, segment["size"]))
        return by_loader

    def class_areas(self) -> Sequence[MemoryArea]:
        whole = reduce(Usage.plus, self.class_memory().values())
        return [MemoryArea("metaspace", whole.used, whole.committed)]

    def code_cache(self) -> MemoryArea:
        config = self._vm.java_vm.follow("jitConfig")
        if not config:
            return MemoryArea("code cache", 0, 0)
        caches = list(self._code_caches(config.follow("translationArtifacts")))
        committed, gaps = sum(map(len, caches)), [self._gap_in(cache) for cache in caches]
        used = None if None in gaps else committed - sum(filter(None, gaps))
        is_full = bool(config["runtimeFlags"] & self._vm.types.constant("J9JITConfig", "J9JIT_CODE_CACHE_FULL"))
        limit = config["codeCacheTotalKB"] << 10
        return MemoryArea("code cache", used, committed, limit, None, "-Xcodecachetotal", is_full)

    def finalizer_queue(self) -> Backlog:
        extensions = self._vm.gc_extensions.cast("MM_GCExtensions")
        queues = extensions.follow("finalizeListManager")
        length = queues["_systemFinalizableObjectCount"] + queues["_defaultFinalizableObjectCount"]
        objects = (JavaObject(self._vm.objects, address) for address in finalizer_queue(self._vm, extensions))
        return Backlog(bounded(length, MAX_QUEUED, "the length of the finalizer queue", queues.address), objects)

    def clock(self) -> Clock:
        """The VM notes the time only when it takes a dump itself."""
        ras = self._vm.ras
        began = bounded(ras["startTimeMillis"], MAX_MILLISECONDS, "the VM's start time", ras.address)
        elapsed = ras["dumpTimeMillis"] - began
        uptime = elapsed / 1000 if 0 <= elapsed < MAX_MILLISECONDS else None
        started = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=began)
        return Clock(started, uptime, is_lower_bound=not self._vm.is_fork)

    def _code_caches(self, tree: Struct) -> Iterator[range]:
        types, memory = self._vm.types, self._vm.memory
        balance = types.constant("J9AVLConsts", "AVL_BALANCEMASK")
        nodes = [root] if tree and (root := tree["rootNode"] & ~balance) else []
        for node in nodes:
            bounded(len(nodes), MAX_CODE_CACHES, "the number of code caches", tree.address)
            cache = types.view("J9JITHashTable", node)
            size = bounded(cache["end"] - cache["start"], MAX_CODE_CACHE, "the size of the code cache", node)
            yield range(cache["start"], cache["start"] + size)
            for link in (types.view("J9AVLTreeNode", node).address_of(side) for side in ("leftChild", "rightChild")):
                nodes += [link + distance] if (distance := memory.i64(link) & ~balance) else []

    def _gap_in(self, cache: range) -> int | None:
        """A cache starts with a pointer to the two ends of its free gap. None if the dump lacks the cache's content.

        Source: compiler/runtime/OMRCodeCache.hpp; OpenJ9 0.46 to 0.59.
        """
        memory = self._vm.memory
        if not memory.readable(cache.start, WORD) or not (ends := memory.u64(cache.start)):
            return None
        warm, cold = memory.words(ends, 2)
        if not cache.start <= warm <= cold <= cache.stop:
            raise Damaged(f"the free gap of the code cache at {cache.start:#x} lies outside it", ends)
        return cold - warm
