"""The J9MemorySegments that the VM lists, as jdmpview's !dumpallsegments does, and the threads' native stacks."""

from collections.abc import Iterator

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.layout.types import Struct
from ddrshell.model.code import Area
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD, Memory
from ddrshell.target.process import Target

SHARED_CACHE = "shared class cache"
# By the first flag that a segment's type has.
USES = {
    "MEMORY_TYPE_JIT_SCRATCH_SPACE": "JIT compiler's scratch space",
    "MEMORY_TYPE_JIT_PERSISTENT": "JIT compiler's persistent memory",
    "MEMORY_TYPE_SHARED_META": SHARED_CACHE,
    "MEMORY_TYPE_RAM_CLASS": "RAM classes",
    "MEMORY_TYPE_ROM_CLASS": "ROM classes",
    "MEMORY_TYPE_UNDEAD_CLASS": "unloaded classes",
}


def segments_in(listed: Struct) -> Iterator[Struct]:
    """Yield the segments of a J9MemorySegmentList, which may be null."""
    return listed.follow("nextSegment", as_type="J9MemorySegment").linked("nextSegment") if listed else iter(())


def segment_lists(java_vm: Struct) -> list[tuple[Struct, str, str | None]]:
    """Return the holder and the field of each list, and the use of its segments unless their types tell it."""
    lists: list[tuple[Struct, str, str | None]] = []
    if config := java_vm.follow("jitConfig"):
        lists += [(config, "codeCacheList", "code cache"), (config, "dataCacheList", "JIT data cache")]
    return [*lists, (java_vm, "memorySegments", None), (java_vm, "classMemorySegments", None)]


def segment_areas(java_vm: Struct, problems: Problems) -> Iterator[Area]:
    """Yield the JIT's code and data caches, the VM's own segments, and those of classes."""
    flags = java_vm.types.constants("J9MemorySegment")
    for holder, field, use in segment_lists(java_vm):
        with problems.guard(f"the VM's {field}"):
            for segment in segments_in(holder.follow(field)):
                with problems.guard(f"the segment at {segment.address:#x}"):
                    start = segment["heapBase"]
                    size = bounded(segment["heapTop"] - start, segment["size"], "its extent", segment.address)
                    yield Area(start, start + size, use or use_of(segment["type"], flags))


def free_gap(memory: Memory, cache: range) -> int | None:
    """Return the size of a code cache's free gap, or None if the dump lacks the cache's content.

    A cache starts with a pointer to the gap's two ends (compiler/runtime/OMRCodeCache.hpp, OpenJ9 0.46 to 0.59).
    """
    if not memory.readable(cache.start, WORD) or not (ends := memory.u64(cache.start)):
        return None
    warm, cold = memory.words(ends, 2)
    if not cache.start <= warm <= cold <= cache.stop:
        raise Damaged(f"the free gap of the code cache at {cache.start:#x} lies outside it", ends)
    return cold - warm


def native_stack(target: Target, ras: Struct, os_thread: Struct) -> range:
    """Return the C stack of a J9Thread. It is empty if the thread has not started, or the core lacks its mapping.

    The VM records no bounds. glibc keeps a thread's descriptor, which is its pthread_t, in the last page of its stack.
    The process's first thread is the exception, and its stack is the one that holds the auxiliary vector.
    """
    is_first = os_thread["tid"] == ras["pid"]
    inside = target.auxiliary.get("RANDOM", 0) if is_first else os_thread["handle"]
    region = target.region_at(inside)
    if region is None:
        return range(0)
    if is_first:
        return range(region.start, region.end)
    end, size = (inside | SMALLEST_PAGE - 1) + 1, os_thread["stacksize"]  # The size is 0 if the VM did not make it.
    return range(max(region.start, end - size) if size else region.start, end)


def use_of(kind: int, flags: dict[str, int]) -> str:
    if kind & flags["MEMORY_TYPE_FROM_JXE"]:  # Those of arrays and primitives, in the VM's library.
        return "ROM classes"
    if kind & flags["MEMORY_TYPE_ROM_CLASS"] and not kind & flags["MEMORY_TYPE_ALLOCATED"]:
        return SHARED_CACHE
    return next((use for name, use in USES.items() if kind & flags.get(name, 0)), "VM's internal memory")
