"""The threads' allocation buffers. The heap counts a whole buffer as used, though objects fill only its start."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, native_id_of, thread_addresses, vm_state
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD

ALLOCATING_STATES = ("_thread_in_Java", "_thread_in_vm")
CONVINCING_RUN = 64
MAX_OBJECTS = 1 << 20

# end_reserve in gc/shared/threadLocalAllocBuffer.cpp, JDK 8 to 28.
PREFETCH = "_reserve_for_allocation_prefetch"
LAST_WITH_PREFETCH_RESERVE = 26
LAST_WITH_ARRAY_RESERVE = 11
FIRST_WITH_SAMPLING = 11


class Tlabs:
    def __init__(
        self, types: VmStructs, problems: Problems, native_thread: FindNativeThread, objects: HotSpotObjects
    ) -> None:
        self._types, self.problems, self._native_thread, self._objects = types, problems, native_thread, objects

    def unused_parts(self) -> Iterator[range]:
        """Yield the part of each thread's buffer that holds no object yet."""
        reserve = self._reserve()
        with self.problems.guard("the thread list"):
            for thread in thread_addresses(self._types):
                with self.problems.guard(f"the allocation buffer of the thread at {thread:#x}"):
                    buffer = self._types.view("JavaThread", thread).follow("_tlab")
                    # Sampling pulls `_end` in, and releases that can sample keep the true end in the next word.
                    true_end = buffer.address_of("_end") + WORD * (self._types.release >= FIRST_WITH_SAMPLING)
                    start, top, end = buffer["_start"], buffer["_top"], self._types.memory.u64(true_end)
                    if not (start and top and end):  # The thread has none, or is just changing it.
                        continue
                    if not (start <= top <= end and all(map(self._objects.collector.contains, (start, end - 1)))):
                        raise Damaged(f"it has start {start:#x}, top {top:#x} and end {end:#x}", buffer.address)
                    with self.problems.guard(f"the newest object of the thread at {thread:#x}"):
                        top = self._finished_top(thread, start, top)
                    yield range(top, end + reserve)

    def _finished_top(self, thread: int, start: int, top: int) -> int:
        """Return where the finished objects end. Until a thread writes its newest header, a register holds that."""
        if vm_state(self._types, thread) not in ALLOCATING_STATES:
            return top
        native = self._native_thread(native_id_of(self._types, thread))
        held = {word for word in native.registers.values() if start <= word < top} if native else set()
        if not held:
            return top
        with self.problems.held_back():
            run = list(islice(self._boundaries(max(held), top), CONVINCING_RUN))
            if run[-1] == top or len(run) == CONVINCING_RUN:
                return top
            # The register may only point into a finished object. The walk from the buffer's start settles that.
            places = list(islice(self._boundaries(start, top), MAX_OBJECTS))
        return top if places[-1] == top else max(held.intersection(places[-CONVINCING_RUN:]), default=top)

    def _boundaries(self, address: int, top: int) -> Iterator[int]:
        """Yield this address, then the end of each object from there, while they make sense and stay below `top`."""
        with suppress(Damaged):
            while address <= top:
                yield address
                if not (size := self._objects.size_of(address)):
                    return
                address += size

    def _reserve(self) -> int:
        """Return the bytes kept past a buffer's end for a filler and for prefetching. The next object confirms it."""
        types, objects = self._types, self._objects
        if types.has("CollectedHeap", "_lab_alignment_reserve"):
            filler = types.view("CollectedHeap")["_lab_alignment_reserve"] * WORD
        elif types.release <= LAST_WITH_ARRAY_RESERVE:
            filler = objects.header_size + 4  # an empty int[]
        else:
            # An Object, unless any gap has room for one.
            filler = objects.header_size if objects.header_size > objects.alignment else 0
        reserve = filler
        if types.release <= LAST_WITH_PREFETCH_RESERVE:
            owner = "Abstract_VM_Version" if types.has("Abstract_VM_Version", PREFETCH) else "ThreadLocalAllocBuffer"
            reserve = max(filler, types.view(owner)[PREFETCH] * WORD)
        return reserve + -reserve % objects.alignment
