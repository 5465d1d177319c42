"""The memory that threads have taken to allocate from, and have not used yet. It holds anything."""

from collections.abc import Iterator

from ddrshell.backends.openj9.gc.regions import Regions
from ddrshell.backends.openj9.structures import vm_thread_of
from ddrshell.layout.types import Struct
from ddrshell.model.threads import Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

THREAD_LOCAL_HEAPS = (
    ("heapAlloc", "heapTop", "allocateThreadLocalHeap"),
    ("nonZeroHeapAlloc", "nonZeroHeapTop", "nonZeroAllocateThreadLocalHeap"),
)


def unused_buffers(extensions: Struct, regions: Regions, threads: Threads, problems: Problems) -> list[range]:
    """Return the unused part of each thread's allocation buffers, in address order."""
    buffers = []
    buffers_of = _cell_caches if extensions["_isSegregatedHeap"] else _thread_local_heaps
    for thread in threads.platform():
        with problems.guard(f"the allocation buffers of {thread.name}"):
            for start, end in buffers_of(vm_thread_of(extensions.types, thread)):
                if start == end:
                    continue
                if not (start < end and regions.contains(start) and regions.contains(end - 1)):
                    raise Damaged(f"{start:#x} to {end:#x} is no part of the heap", thread.address)
                buffers.append(range(start, end))
    return sorted(buffers, key=lambda buffer: buffer.start)


def _thread_local_heaps(thread: Struct) -> Iterator[tuple[int, int]]:
    # To see allocations, the VM makes a buffer look full, and keeps the true value of the end that it moved.
    for start, end, record in THREAD_LOCAL_HEAPS:
        if thread.has(start):
            saved = thread.follow(record)
            if saved.has("realHeapTop"):
                yield thread[start], saved["realHeapTop"] or thread[end]
            else:
                yield saved["realHeapAlloc"] or thread[start], thread[end]


def _cell_caches(thread: Struct) -> Iterator[tuple[int, int]]:
    """Yield the bounds of the run of cells that metronome has given a thread for each size."""
    types, first = thread.types, thread.follow("segregatedAllocationCache")
    sizes = types.offset("OMR_SizeClasses", "smallNumCells") - types.offset("OMR_SizeClasses", "smallCellSizes")
    return ((cache["current"], cache["top"]) for cache in first.array(sizes // WORD))
