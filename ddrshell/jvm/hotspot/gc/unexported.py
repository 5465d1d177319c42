"""What vmStructs leaves out about allocation buffers, each fact with what confirms it on a dump."""

from typing import TYPE_CHECKING

from ddrshell.dump.memory import WORD
from ddrshell.jvm.hotspot.unexported import feature_release
from ddrshell.layout.table import Struct

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot

PREFETCH_RESERVE = "_reserve_for_allocation_prefetch"
LAST_WITH_ARRAY_RESERVE = 11


def allocation_end(buffer: Struct) -> int:
    """Allocation sampling pulls `_end` in. Releases that can sample keep the true end in the one word after it."""
    end = buffer.address_of("_end")
    return buffer.types.memory.u64(end + WORD if buffer.address_of("_desired_size") == end + 2 * WORD else end)


def buffer_reserve(vm: "HotSpot") -> int:
    """The bytes past a buffer's end that are kept for a filler and for prefetching. The next object confirms it."""
    types, objects = vm.types, vm.objects
    owner = "ThreadLocalAllocBuffer" if types.has("ThreadLocalAllocBuffer", PREFETCH_RESERVE) else "Abstract_VM_Version"
    if types.has("CollectedHeap", "_lab_alignment_reserve"):
        filler = types.view("CollectedHeap")["_lab_alignment_reserve"] * WORD
    elif feature_release(types) <= LAST_WITH_ARRAY_RESERVE:
        filler = objects.header_size + 4  # an empty int[]
    else:
        filler = 2 * WORD if objects.alignment < 2 * WORD else 0  # an Object, unless any gap has room for one
    reserve = max(filler, types.view(owner)[PREFETCH_RESERVE] * WORD)
    return reserve + -reserve % objects.alignment


def linear_block(block: Struct) -> range:
    """CMS cuts small objects off this. Its start is the one word before its size; the caller checks its place."""
    start = block.types.memory.u64(block.address_of("_word_size") - WORD)
    return range(start, start + block["_word_size"] * WORD)
