"""ZGC with one generation, whose heap is mapped once for each colour."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ddrshell.backends.hotspot.gc.z.collector import ZCollector
from ddrshell.backends.hotspot.gc.z.forwarding import Forwarding, GranuleMap, forwarding_map
from ddrshell.backends.hotspot.gc.z.private_fields import ENTRY_IN_PAGE, RELOCATING_TAG, map_length, page_in_use
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.heap_shape import Colour, Colouring
from ddrshell.model.zgc.heap import Move, Page
from ddrshell.model.zgc.layouts import GRANULE_SHIFT, Legacy, padded
from ddrshell.plumbing.errors import Damaged


class LegacyCollector(ZCollector):
    """Words in frames carry their colour too, so stack watermarks make no difference here."""

    name = "ZGC"
    layout: Legacy

    def __post_init__(self) -> None:
        super().__post_init__()
        base = self._heap_base()
        layout = Legacy(base, base, self.max_capacity, self._global("AddressGoodMask"))
        if layout.good not in layout.views.values():
            raise Damaged(f"ZGC's good mask is {padded(layout.good)}", self.globals.address)

        def held(view: int) -> int:
            return sum(extent.end - extent.start for extent in self.memory.held(view, view + base))

        # An object has one address for us: in the good view, unless the core holds more of another.
        self.layout = replace(layout, view=max((layout.good, *layout.views.values()), key=held))

    def resolve(self, word: int) -> int:
        if any(self.layout.pointer_violations(word)):
            raise self._pointer_error(word)
        return word and self._after(self.move_of(word), self.layout.offset_of(word), word)

    def interpretations(self, word: int) -> Iterator[int]:
        if self.contains(word):
            yield word
        if word and not any(self.layout.pointer_violations(word)) and (address := self.resolve(word)) != word:
            yield address

    def colouring(self) -> Colouring:
        layout = self.layout
        shift = layout.heap_base.bit_length() - 1
        words = [view | finalizable for view in layout.views.values() for finalizable in (0, layout.finalizable)]
        colours = {word >> shift: Colour(0, (0,) if layout.is_stale(word) else ()) for word in words}
        return Colouring(shift, colours, False, 0, layout.offset_max, layout.address_at(0), self.relocations([None]))

    def move_of(self, pointer: int) -> Move | None:
        moves = self.moves_from(self.layout.offset_of(pointer)) if self.layout.is_stale(pointer) else []
        return moves[0] if moves else None

    def forwardings(self) -> Iterator[Forwarding]:
        for entry in self._forwarding_table.entries():
            with self.problems.guard("ZGC forwarding table"):
                yield self._forwarding(entry)

    def forwardings_at(self, offset: int) -> list[Forwarding]:
        entry = self._forwarding_table.at(offset)
        return [self._forwarding(entry)] if entry else []

    @cached_property
    def _forwarding_table(self) -> GranuleMap:
        table = self.heap.follow("_forwarding_table").follow("_map")
        return forwarding_map(self.memory, table["_map"], map_length(table))


class XCollector(LegacyCollector):
    """Releases that have both collectors name the legacy one's types with an X."""

    prefix = "X"


class PageForwardingCollector(LegacyCollector):
    """The first ZGC, where each page holds its own forwarding and the page table tags those that have one."""

    @cached_property
    def page_table(self) -> GranuleMap:
        table = self.heap.follow("_pagetable").follow("_map")
        return GranuleMap(self.memory, table["_map"], self.layout.offset_max >> GRANULE_SHIFT)

    def forwardings(self) -> Iterator[Forwarding]:
        for entry in self.page_table.entries():
            with self.problems.guard("ZGC page table"):
                yield from self._forwarding_if_relocating(entry)

    def forwardings_at(self, offset: int) -> list[Forwarding]:
        return self._forwarding_if_relocating(self.page_table.at(offset))

    def _forwarding_if_relocating(self, entry: int) -> list[Forwarding]:
        return [self._forwarding(entry ^ RELOCATING_TAG)] if entry & RELOCATING_TAG else []

    def _heap_base(self) -> int:
        return 1 << self.types.constant(GLOBAL, "ZAddressOffsetBits")

    def _read_forwarding(self, address: int, generation: str | None) -> Forwarding:
        record = self._view("Page", address)
        page, table = self._read_page(record), record.follow("_forwarding")
        place = page.start, page.end, self.alignment_shift(page), table["_table"], table["_size"]
        return Forwarding(address, generation, *place, ENTRY_IN_PAGE, page_in_use(record), in_place=False)

    def alignment_shift(self, page: Page) -> int:
        if page.size_class == "medium":
            return self.types.constant(GLOBAL, "ZObjectAlignmentMediumShift")
        return super().alignment_shift(page)
