"""The threads' allocation buffers. The heap counts a whole buffer as used, though objects fill only its start."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ddrshell.errors import Damaged
from ddrshell.jvm.hotspot.gc import unexported
from ddrshell.jvm.hotspot.threadlist import thread_addresses

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot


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
                yield range(top, end + reserve)
