"""The threads' allocation buffers. The heap counts a whole buffer as used, though objects fill only its start."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.release import feature_release
from ddrshell.backends.hotspot.threads.platform import thread_addresses, vm_state
from ddrshell.layout.types import Struct, Types
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

ALLOCATING_STATES = ("_thread_in_Java", "_thread_in_vm")
CONVINCING_RUN = 64
MAX_OBJECTS = 1 << 20

# end_reserve in gc/shared/threadLocalAllocBuffer.cpp, JDK 8 to 28.
PREFETCH_RESERVE = "_reserve_for_allocation_prefetch"
LAST_WITH_PREFETCH_RESERVE = 26
LAST_WITH_ARRAY_RESERVE = 11
FIRST_WITH_SAMPLING = 11


def unused_parts(vm: "HotSpot") -> Iterator[range]:
    reserve = buffer_reserve(vm)
    with vm.problems.guard("the thread list"):
        for thread in thread_addresses(vm):
            with vm.problems.guard(f"the allocation buffer of the thread at {thread:#x}"):
                buffer = vm.types.view("JavaThread", thread).follow("_tlab")
                start, top, end = buffer["_start"], buffer["_top"], allocation_end(buffer)
                if not (start and top and end):  # The thread has none, or is just changing it.
                    continue
                if not (start <= top <= end and vm.collector.contains(start) and vm.collector.contains(end - 1)):
                    raise Damaged(f"it has start {start:#x}, top {top:#x} and end {end:#x}", buffer.address)
                with vm.problems.guard(f"the newest object of the thread at {thread:#x}"):
                    top = _finished_top(vm, thread, start, top)
                yield range(top, end + reserve)


def _finished_top(vm: "HotSpot", thread: int, start: int, top: int) -> int:
    """A running thread raises its top first and writes the header after. Until then a register holds the place."""
    if vm_state(vm, thread) not in ALLOCATING_STATES:
        return top
    native = vm.native_thread(vm.types.view("JavaThread", thread).follow("_osthread")["_thread_id"])
    held = {word for word in native.registers.values() if start <= word < top} if native else set()
    if not held:
        return top
    with vm.problems.held_back():
        run = list(islice(_boundaries(vm, max(held), top), CONVINCING_RUN))
        if run[-1] == top or len(run) == CONVINCING_RUN:
            return top
        # The register may only point into a finished object. The walk from the buffer's start settles that.
        places = list(islice(_boundaries(vm, start, top), MAX_OBJECTS))
    return top if places[-1] == top else max(held.intersection(places[-CONVINCING_RUN:]), default=top)


def _boundaries(vm: "HotSpot", address: int, top: int) -> Iterator[int]:
    """This address, then the end of each object from there on, as long as they make sense and stay below `top`."""
    while address <= top:
        yield address
        try:
            size = vm.objects.size_of(address)
        except Damaged:
            return
        if not size:
            return
        address += size


def allocation_end(buffer: Struct) -> int:
    """Allocation sampling pulls `_end` in. Releases that can sample keep the true end in the one word after it."""
    can_sample = feature_release(buffer.types) >= FIRST_WITH_SAMPLING
    return buffer.types.memory.u64(buffer.address_of("_end") + can_sample * WORD)


def buffer_reserve(vm: "HotSpot") -> int:
    """Return the bytes past a buffer's end that are kept for a filler and for prefetching.

    The next object confirms it.
    """
    types, objects = vm.types, vm.objects
    if types.has("CollectedHeap", "_lab_alignment_reserve"):
        filler = types.view("CollectedHeap")["_lab_alignment_reserve"] * WORD
    elif feature_release(types) <= LAST_WITH_ARRAY_RESERVE:
        filler = objects.header_size + 4  # an empty int[]
    else:
        # An Object, unless any gap has room for one.
        filler = objects.header_size if objects.header_size > objects.alignment else 0
    reserve = max(filler, _prefetch_reserve(types))
    return reserve + -reserve % objects.alignment


def _prefetch_reserve(types: Types) -> int:
    if feature_release(types) > LAST_WITH_PREFETCH_RESERVE:
        return 0
    owner = "Abstract_VM_Version" if types.has("Abstract_VM_Version", PREFETCH_RESERVE) else "ThreadLocalAllocBuffer"
    return types.view(owner)[PREFETCH_RESERVE] * WORD
