"""The J9MemorySegments that the VM lists, as jdmpview's !dumpallsegments does, and the threads' native stacks."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.layout.types import Struct
from ddrshell.model.code import Area
from ddrshell.plumbing.problems import bounded, chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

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
    view = listed.types.view
    for address in chain(listed["nextSegment"] if listed else 0, lambda at: view("J9MemorySegment", at)["nextSegment"]):
        yield view("J9MemorySegment", address)


def segment_areas(vm: "OpenJ9") -> Iterator[Area]:
    """Yield the JIT's code and data caches, the VM's own segments, and those of classes."""
    lists: list[tuple[Struct, str, str | None]] = [
        (vm.java_vm, "memorySegments", None),
        (vm.java_vm, "classMemorySegments", None),
    ]
    if config := vm.java_vm.follow("jitConfig"):
        lists[:0] = [(config, "codeCacheList", "code cache"), (config, "dataCacheList", "JIT data cache")]
    flags = vm.types.constants("J9MemorySegment")
    for holder, field, use in lists:
        with vm.problems.guard(f"the VM's {field}"):
            for segment in segments_in(holder.follow(field)):
                with vm.problems.guard(f"the segment at {segment.address:#x}"):
                    start = segment["heapBase"]
                    size = bounded(segment["heapTop"] - start, segment["size"], "its extent", segment.address)
                    yield Area(start, start + size, use or _use_of(segment["type"], flags))


def native_stack(vm: "OpenJ9", os_thread: Struct) -> range:
    """Return the C stack of a J9Thread. It is empty if the thread has not started, or the core lacks its mapping.

    The VM records no bounds. glibc keeps a thread's descriptor, which is its pthread_t, in the last page of its stack.
    The process's first thread is the exception, and its stack is the one that holds the auxiliary vector.
    """
    is_first = os_thread["tid"] == vm.ras["pid"]
    inside = vm.target.auxiliary.get("RANDOM", 0) if is_first else os_thread["handle"]
    region = vm.target.region_at(inside)
    if region is None:
        return range(0)
    if is_first:
        return range(region.start, region.end)
    end, size = (inside | SMALLEST_PAGE - 1) + 1, os_thread["stacksize"]  # The size is 0 if the VM did not make it.
    return range(max(region.start, end - size) if size else region.start, end)


def _use_of(kind: int, flags: dict[str, int]) -> str:
    if kind & flags["MEMORY_TYPE_FROM_JXE"]:  # Those of arrays and primitives, in the VM's library.
        return "ROM classes"
    if kind & flags["MEMORY_TYPE_ROM_CLASS"] and not kind & flags["MEMORY_TYPE_ALLOCATED"]:
        return SHARED_CACHE
    return next((use for name, use in USES.items() if kind & flags.get(name, 0)), "VM's internal memory")
