"""The objects in the constant tables of compiled methods."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.code.blobs import MAX_ENTRIES
from ddrshell.backends.hotspot.code.cache import NMETHOD_NAMES, CodeHeap
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


def constants_of(vm: "HotSpot", nmethod: Struct) -> list[int]:
    """Code that waits to be freed still names dead objects, so a word counts only if it leads to a sound header."""
    found = []
    for word in filter(None, _table(vm, nmethod)):
        try:
            target = vm.collector.resolve_in_frame(word)
            vm.objects.class_of(target)
        except Damaged:
            continue
        found.append(target)
    return found


def all_constants(vm: "HotSpot") -> list[int]:
    found: dict[int, None] = {}
    for heap in vm.threads.unwinder.code.heaps:
        with vm.problems.guard(f"the code heap at {heap.start:#x}"):
            for nmethod in nmethods_in(vm, heap):
                found |= dict.fromkeys(constants_of(vm, nmethod))
    return list(found)


def _table(vm: "HotSpot", nmethod: Struct) -> Sequence[int]:
    start = nmethod["_oops_offset", "_data_offset"]
    if nmethod.has("_metadata_offset"):
        end = nmethod["_metadata_offset"] + (0 if nmethod.has("_oops_offset") else start)
    else:
        end = nmethod["_size"]
    count = bounded((end - start) // WORD, MAX_ENTRIES, "the number of compiled constants", nmethod.address)
    return vm.memory.words(nmethod.address + start, count)


def nmethods_in(vm: "HotSpot", heap: CodeHeap) -> Iterator[Struct]:
    types, address = vm.types, heap.start
    while address < heap.end:
        header = types.view("HeapBlock", address).follow("_header")
        if vm.memory.u8(heap.segment_map + ((address - heap.start) >> heap.segment_shift)):
            return  # No block starts here: the rest was never used.
        if not header["_length"]:
            raise Damaged(f"the block of code at {address:#x} has no length", address)
        blob = types.view("nmethod", address + types.size("HeapBlock"))
        if header["_used"] and blob.text("_name") in NMETHOD_NAMES:
            yield blob
        address += header["_length"] << heap.segment_shift
