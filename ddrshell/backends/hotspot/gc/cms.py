"""The concurrent mark-sweep collector. Its young generation is Serial's, and its sweep moves nothing."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from ddrshell.backends.hotspot.gc.contiguous import space_range
from ddrshell.backends.hotspot.gc.scavenging import Serial
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import FreeRule, Space, Span
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

FREE_LIST = "AdaptiveFreeList<FreeChunk>"
# gc/cms/compactibleFreeListSpace.hpp, JDK 8 and 11.
FREE_LISTS = 257  # one for each small size; JDK 11 exports this as IndexSetSize


class ConcurrentMarkSweep(Serial):
    name = "CMS"

    def old_space(self) -> Space:
        space, types = self._space, self.types
        first = space.address_of("_indexedFreeList[0]")
        lists = (types.view(FREE_LIST, first + index * types.size(FREE_LIST)) for index in range(FREE_LISTS))
        words = sum(chunks["_size"] * chunks["_count"] for chunks in lists)
        words += space.follow("_dictionary", as_type="AFLBinaryTreeDictionary")["_total_size"]
        whole, free = space_range(space), words * WORD + len(self._linear_block)
        if not self.reserved.start <= whole.start <= whole.stop - free <= whole.stop <= self.reserved.stop:
            values = f"bottom {whole.start:#x}, end {whole.stop:#x}, {free:,} bytes free"
            raise Damaged(f"the CMS space at {space.address:#x} makes no sense: {values}", space.address)
        return Space("old", whole.start, whole.stop, len(whole) - free)

    def filled_spans(self, spaces: Sequence[Space]) -> Iterator[Span]:
        yield from super().filled_spans([space for space in spaces if space.kind != "old"])
        smallest = self.types.size("FreeChunk")
        smallest += -smallest % self.objects().alignment
        for old in (space for space in spaces if space.kind == "old"):
            block = self._linear_block or range(old.end, old.end)
            if not old.start <= block.start <= block.stop <= old.end:
                raise Damaged(f"CMS's linear block at {block.start:#x} is outside its space", block.start)
            for start, end in ((old.start, block.start), (block.stop, old.end)):
                yield Span(start, end, [self._free_rule()], smallest)

    @cached_property
    def _space(self) -> Struct:
        return self.generation("ConcurrentMarkSweepGeneration", old=True).follow("_cmsSpace")

    @cached_property
    def _linear_block(self) -> range:
        """Return the block that CMS cuts small objects off. Its start lies before its size; the caller checks it."""
        block = self._space.follow("_smallLinearAllocBlock")
        start = self.memory.u64(block.address_of("_word_size") - WORD)
        return range(start, start + block["_word_size"] * WORD)

    def _free_rule(self) -> FreeRule:
        """Return how a free chunk is tagged: in the word of a class, or in the mark if references are compressed."""
        types, objects = self.types, self.objects()
        size = types.offset("FreeChunk", "_size")
        if not objects.narrow_references:
            return FreeRule(types.low_offset("FreeChunk", "_prev", 4), 1, 1, size_offset=size, size_scale=WORD)
        constant = objects.marks.constant
        free, tag = 1 << constant("cms_shift"), types.low_offset("FreeChunk", "_size", 4)
        mask, value = free | constant("biased_lock_mask_in_place"), free | constant("unlocked_value")
        return FreeRule(tag, mask, value, size_offset=size, size_shift=constant("size_shift"), size_scale=WORD)
