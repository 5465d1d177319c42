"""What glibc's malloc has taken from the system, found with no symbols.

Source: heap_info in malloc/arena.c, and malloc_par, malloc_state and malloc_chunk in malloc/malloc.c, glibc 2.17 to
2.41 with 64-bit addresses. Check: a heap's chunks lead exactly to its end.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.target.memory import WORD, Memory
from ddrshell.target.process import Target

HEAP_ALIGNMENT = 64 << 20  # HEAP_MAX_SIZE
HEAP_HEADERS = (0x20, 0x30)  # sizeof(heap_info), before and from 2.35
ARENA_SIZES = (0x8A0, 0x890)  # sizeof(malloc_state) when aligned, from and before 2.27
ARENA_TEST = 8  # the default of malloc_par.arena_test
MAX_MAPPED = 65536  # the default of malloc_par.n_mmaps_max
MAPPED_FIELDS = ((20, 32), (40, 56))  # from arena_test to n_mmaps_max and to mmapped_mem, before and from 2.35
HEADER = 2 * WORD
IS_MAPPED = 2  # IS_MMAPPED, in a size
MIN_CHUNK = 32
FENCE = 48  # Up to this many bytes close a heap that another follows.
MAX_CHUNKS = 500_000  # that are walked, in under a second
OTHER_ALLOCATORS = ("libjemalloc", "libtcmalloc", "libmimalloc")


class Stretch(NamedTuple):
    """Memory that an arena cuts into chunks."""

    starts: Sequence[int]  # where the first chunk may be
    end: int
    size: int


class CHeap(NamedTuple):
    arenas: int
    stretches: Sequence[Stretch]
    mapped: int  # bytes of the large blocks that have a mapping each

    @property
    def committed(self) -> int:
        return self.mapped + sum(stretch.size for stretch in self.stretches)


class Chunks(NamedTuple):
    free: int  # bytes; the few that threads cache count as in use
    used: list[range]  # the blocks, as malloc returned them

    @property
    def sizes(self) -> Counter[int]:
        """Return the number of chunks in use, by size."""
        return Counter(len(block) + HEADER for block in self.used)


def c_heap(target: Target) -> CHeap | None:
    """Return None if the process has another allocator than glibc's, or if the core lacks that one's variables."""
    if any(module.name.startswith(OTHER_ALLOCATORS) for module in target.modules):
        return None
    parameters = next(_parameters(target), None)
    if parameters is None:
        return None
    mapped, base = parameters
    heaps = list(_heaps(target))
    stretches = [stretch for _, stretch in heaps]
    if region := target.region_at(base):
        stretches.append(Stretch([base + -base % (2 * WORD)], region.end, region.end - base))
    return CHeap(1 + len({arena for arena, _ in heaps}), stretches, mapped)


def chunks_of(memory: Memory, heap: CHeap) -> Chunks | None:
    """Return None if the chunks are too many, or if some do not fit together, as while a thread is in malloc."""
    free, used = 0, list[range]()
    for stretch in heap.stretches:
        walks = (_walk(memory, start, stretch.end, MAX_CHUNKS - len(used)) for start in stretch.starts)
        if (walked := next(filter(None, walks), None)) is None:
            return None
        free += walked.free
        used += walked.used
    return Chunks(free, used)


def blocks_of(target: Target, heap: CHeap) -> list[range] | None:
    """Return the blocks in use, the large ones included; or None if they cannot all be told."""
    chunks = chunks_of(target.memory, heap)
    large = [block for block in _mapped_blocks(target.memory) if not target.modules.at(block.start)]
    if chunks is None or sum(len(block) + HEADER for block in large) > heap.mapped:
        return None
    return [*chunks.used, *large]


def _mapped_blocks(memory: Memory) -> Iterator[range]:
    """Yield the blocks that have mappings of their own. The kernel joins those with whatever lies beside them."""
    import numpy as np

    kind, stride = np.dtype(memory.order.layout("Q").format), SMALLEST_PAGE // WORD
    for low, high, buffer, offset in memory.held():
        words, end = np.frombuffer(buffer, kind, (high - low) // SMALLEST_PAGE * stride, offset), low
        sizes = words[1::stride]
        for page in np.flatnonzero((words[::stride] == 0) & (sizes % SMALLEST_PAGE == IS_MAPPED)).tolist():
            start, size = low + page * SMALLEST_PAGE, int(sizes[page]) - IS_MAPPED
            if start >= end and size and memory.readable(start, size):
                end = start + size
                yield range(start + HEADER, end)


def _walk(memory: Memory, at: int, end: int, most: int) -> Chunks | None:
    if end - at < MIN_CHUNK or not memory.readable(at, end - at):
        return None
    free, previous, used = 0, 0, list[range]()
    for _ in range(most):
        word = memory.u64(at + WORD)
        size = word & -WORD
        if not word & 1:  # PREV_INUSE
            free += previous
        elif previous:
            used.append(range(at - previous + HEADER, at))
        if at + size == end or (size < MIN_CHUNK and end - at <= FENCE):
            return Chunks(free + end - at, used)
        if size < MIN_CHUNK or at + size + 2 * WORD > end:
            return None
        at, previous = at + size, size
    return None


def _parameters(target: Target) -> Iterator[tuple[int, int]]:
    """Yield mmapped_mem and sbrk_base of what looks like malloc_par in the C library's variables."""
    memory = target.memory
    libraries = (module for module in target.modules if module.name.startswith(("libc.so", "libc-")))
    for segment in (segment for module in libraries for segment in module.segments if "w" in segment.permissions):
        for at in memory.find(memory.order.bytes_of(ARENA_TEST), segment.start, segment.end):
            for most, total in MAPPED_FIELDS:
                if at % WORD or not memory.readable(at, total + 4 * WORD) or memory.i32(at + most) != MAX_MAPPED:
                    continue
                mapped, peak, base, after = memory.words(at + total, 4)
                if mapped <= peak and not mapped % SMALLEST_PAGE:
                    yield mapped, base or after  # Before 2.24, an unused member comes first.


def _heaps(target: Target) -> Iterator[tuple[int, Stretch]]:
    """Yield each heap of the arenas other than the main one, with the address of its arena."""
    memory = target.memory
    for low, high, _, _ in memory.extents:
        for start in range(low + -low % HEAP_ALIGNMENT, high - SMALLEST_PAGE + 1, HEAP_ALIGNMENT):
            arena, before, size, writable = memory.words(start, 4)
            header, is_first = arena % HEAP_ALIGNMENT, arena & -HEAP_ALIGNMENT == start
            if header not in HEAP_HEADERS or before % HEAP_ALIGNMENT or is_first == bool(before):
                continue
            if 0 < size <= writable <= HEAP_ALIGNMENT and not size % SMALLEST_PAGE:
                starts = [start + header + each for each in (ARENA_SIZES if is_first else [0])]
                yield arena, Stretch(starts, start + size, size)
