"""The memory that threads have taken to allocate from, and have not used yet. It holds anything."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

THREAD_LOCAL_HEAPS = (
    ("heapAlloc", "heapTop", "allocateThreadLocalHeap"),
    ("nonZeroHeapAlloc", "nonZeroHeapTop", "nonZeroAllocateThreadLocalHeap"),
)


def unused_buffers(vm: "OpenJ9") -> list[range]:
    """In address order."""
    found = []
    buffers_of = _cell_caches if vm.gc_extensions["_isSegregatedHeap"] else _thread_local_heaps
    for thread in vm.threads.platform():
        with vm.problems.guard(f"the allocation buffers of {thread.name}"):
            for start, end in buffers_of(vm.types.view("J9VMThread", thread.address)):
                if start == end:
                    continue
                if not (start < end and vm.objects.regions.contains(start) and vm.objects.regions.contains(end - 1)):
                    raise Damaged(f"{start:#x} to {end:#x} is no part of the heap", thread.address)
                found.append(range(start, end))
    return sorted(found, key=lambda buffer: buffer.start)


def _thread_local_heaps(thread: Struct) -> Iterator[tuple[int, int]]:
    """To see allocations, the VM makes a buffer look full, and keeps the true value of the end that it moved."""
    for start, end, record in THREAD_LOCAL_HEAPS:
        if thread.has(start):
            saved = thread.follow(record)
            if saved.has("realHeapTop"):
                yield thread[start], saved["realHeapTop"] or thread[end]
            else:
                yield saved["realHeapAlloc"] or thread[start], thread[end]


def _cell_caches(thread: Struct) -> Iterator[tuple[int, int]]:
    """Metronome gives a thread a run of cells of each size."""
    types, first = thread.types, thread.follow("segregatedAllocationCache")
    sizes = types.offset("OMR_SizeClasses", "smallNumCells") - types.offset("OMR_SizeClasses", "smallCellSizes")
    for index in range(sizes // WORD):
        cache = types.view(first.type, first.address + index * types.size(first.type))
        yield cache["current"], cache["top"]
