"""The code cache: which blob of generated code a pc is in."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.code.nmethod import NMethod
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded

# free_sentinel in memory/heap.hpp, JDK 8 to 25.
FREE_SEGMENT = 0xFF
MAX_HEAPS = 64
MAX_CODELETS = 5000
NMETHOD_NAMES = ("nmethod", "native nmethod")


class CodeHeap(NamedTuple):
    start: int
    end: int
    segment_map: int  # a byte for each segment: how far back to go towards the start of its block
    segment_shift: int


class Codelet(NamedTuple):
    """A piece of the interpreter."""

    description: str
    is_bytecode: bool
    extent: range


class CodeCache:
    def __init__(self, types: VmStructs, problems: Problems, classes: Lazy[HotSpotClasses]) -> None:
        self._memory, self._types, self.problems, self._classes = types.memory, types, problems, classes
        self.heaps = [_code_heap(heap) for heap in self._heaps()]
        self._queue = types.view("AbstractInterpreter").follow("_code")
        start = self._queue["_stub_buffer"]
        self.interpreter = range(start, start + self._queue["_buffer_limit"])
        self._blob = cache(self._read_blob)

    @cached_property
    def call_stub_return(self) -> int:
        """Return the return address of every Java method that the VM itself calls."""
        return self._types.view("StubRoutines")["_call_stub_return_address"]

    def blob_at(self, pc: int) -> Blob | None:
        """Return the blob whose code holds a pc, or None. That of a compiled method is an NMethod."""
        heap = next((heap for heap in self.heaps if heap.start <= pc < heap.end), None)
        if heap is None or (address := self._blob_address(heap, pc)) is None:
            return None
        blob = self._blob(address)
        return blob if blob.code_start <= pc < blob.end else None

    def codelet_at(self, pc: int) -> Codelet | None:
        codelet = self._types.view("InterpreterCodelet", self.interpreter.start + self._queue["_queue_begin"])
        for _ in range(bounded(self._queue["_number_of_stubs"], MAX_CODELETS, "the codelet count", codelet.address)):
            end = codelet.address + codelet["_size"]
            if codelet.address <= pc < end:
                is_bytecode = self._memory.i32(codelet.address_of("_bytecode")) >= 0
                return Codelet(codelet.text("_description") or "", is_bytecode, range(codelet.address, end))
            codelet = self._types.view(codelet.type, end)
        return None

    def blocks(self, heap: CodeHeap) -> Iterator[tuple[int, int]]:
        """Yield the address and the size of each block that is in use."""
        length_at, used_at = (self._types.offset("HeapBlock::Header", name) for name in ("_length", "_used"))
        memory, block = self._memory, heap.start
        read_length = memory.u32 if used_at - length_at == 4 else memory.u64
        # Each block starts a segment. From where none does, the heap was never used.
        while block < heap.end and memory.u8(heap.segment_map + ((block - heap.start) >> heap.segment_shift)) == 0:
            size = read_length(block + length_at) << heap.segment_shift
            if not 0 < size <= heap.end - block:
                raise Damaged(f"the code cache's block at {block:#x} claims {size:,} bytes", block)
            if memory.u8(block + used_at):
                yield block, size
            block += size

    def nmethods(self) -> Iterator[Struct]:
        """Yield the header of every compiled method, even of one that is no longer entered."""
        for heap in self.heaps:
            with self.problems.guard(f"the code heap at {heap.start:#x}"):
                for block, _ in self.blocks(heap):
                    header = self._types.view("nmethod", block + self._types.size("HeapBlock"))
                    if header.text("_name") in NMETHOD_NAMES:
                        yield header

    def _heaps(self) -> list[Struct]:
        types, memory = self._types, self._memory
        statics = types.view("CodeCache")
        if statics.has("_heap"):
            return [statics.follow("_heap")]
        array = statics["_heaps"]
        base = "GrowableArrayBase" if types.has("GrowableArrayBase") else "GenericGrowableArray"
        count = bounded(types.view(base, array)["_len"], MAX_HEAPS, "the number of code heaps", array)
        first = types.view("GrowableArray<int>", array)["_data"]
        return [types.view("CodeHeap", address) for address in memory.words(first, count)]

    def _blob_address(self, heap: CodeHeap, pc: int) -> int | None:
        segment = (pc - heap.start) >> heap.segment_shift
        while hop := self._memory.u8(heap.segment_map + segment):
            if hop == FREE_SEGMENT:
                return None
            segment -= hop
            if segment < 0:
                raise Damaged(f"the code heap's map at {heap.segment_map:#x} leads out of the heap", heap.segment_map)
        block = self._types.view("HeapBlock", heap.start + (segment << heap.segment_shift))
        return block.address + self._types.size("HeapBlock") if block.follow("_header")["_used"] else None

    def _read_blob(self, address: int) -> Blob:
        types = self._types
        header = types.view("CodeBlob", address)
        if header.has("_kind") and "Nmethod" in types.constants("CodeBlobKind"):
            compiled = self._memory.u8(header.address_of("_kind")) == types.constant("CodeBlobKind", "Nmethod")
        else:
            compiled = header.text("_name") in NMETHOD_NAMES
        return NMethod(self._classes(), header.cast("nmethod")) if compiled else Blob(types, header)


def _code_heap(heap: Struct) -> CodeHeap:
    space = heap.follow("_memory")
    shift = bounded(heap["_log2_segment_size"], 20, "the segment shift of the code heap", heap.address)
    return CodeHeap(space["_low"], space["_high"], heap.follow("_segmap")["_low"], shift)
