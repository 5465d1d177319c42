"""The threads' allocation buffers. The heap counts a whole buffer as used, though objects fill only its start."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ddrshell.errors import Damaged
from ddrshell.jvm.hotspot.gc import unexported
from ddrshell.jvm.hotspot.threadlist import thread_addresses, vm_state

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot

ALLOCATING_STATES = ("_thread_in_Java", "_thread_in_vm")
CONVINCING_RUN = 64
MAX_OBJECTS = 1 << 20


def unused_parts(vm: "HotSpot") -> Iterator[range]:
    reserve = unexported.buffer_reserve(vm)
    with vm.problems.guard("the thread list"):
        for thread in thread_addresses(vm):
            with vm.problems.guard(f"the allocation buffer of the thread at {thread:#x}"):
                buffer = vm.types.view("JavaThread", thread).follow("_tlab")
                start, top, end = buffer["_start"], buffer["_top"], unexported.allocation_end(buffer)
                if not (start and top and end):  # The thread has none, or is just changing it.
                    continue
                if not (start <= top <= end and vm.collector.contains(start) and vm.collector.contains(end - 1)):
                    raise Damaged(f"it has start {start:#x}, top {top:#x} and end {end:#x}", buffer.address)
                yield range(_finished_top(vm, thread, start, top), end + reserve)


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
