"""What both ZGC layouts share: pages, forwardings, and the way from a stored word to its object."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from ddrshell.backends.hotspot.gc.collector import Collector
from ddrshell.backends.hotspot.gc.z import private_fields
from ddrshell.backends.hotspot.gc.z.forwarding import Forwarding, GranuleMap
from ddrshell.layout.types import Struct
from ddrshell.model.heap_shape import Relocation, Space
from ddrshell.model.zgc.heap import Move, Page, ZHeap
from ddrshell.model.zgc.layouts import GRANULE, GRANULE_SHIFT, padded
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD

# set_medium_page_size in gc/z/zHeuristics.cpp, JDK 14 to 25.
MEDIUM_PAGE_PLACES_SHIFT = 13  # A medium page of the greatest size has this many places for objects.
MAX_MEDIUM_PAGE = 32 << 20
MEDIUM_PAGE_SHARE = 32  # of the heap, at most
SIZE_CLASSES = ("small", "medium", "large")  # by the number of a page's type, in gc/z/zPage.hpp, JDK 11 to 28


class ZCollector(Collector, ZHeap):
    """Pages and forwardings speak in heap offsets; `layout.address_at` makes an address of one."""

    prefix = "Z"  # of the names of its types
    has_generations = False

    def __post_init__(self) -> None:
        super().__post_init__()
        universe = self.types.view("Universe")
        self.heap = universe.follow("_collectedHeap", as_type=f"{self.prefix}CollectedHeap").follow("_heap")
        self.globals = self.types.view(f"{self.prefix}GlobalsForVMStructs").follow("_instance_p")
        self._page, self._forwarding = cache(self._page_in_use), cache(self._checked_forwarding)

    @abstractmethod
    def forwardings(self) -> Iterator[Forwarding]:
        """Yield the forwarding of every page in a relocation set."""

    @abstractmethod
    def forwardings_at(self, offset: int) -> list[Forwarding]: ...

    def contains(self, address: int) -> bool:
        offset = self.layout.offset_of(address)
        return self.layout.address_at(offset) == address and self.page_at(offset) is not None

    def spaces(self) -> Iterator[Space]:
        for page in self.pages():
            kind = f"{page.generation} {page.size_class}" if page.generation else page.size_class
            start = self.layout.address_at(page.start)
            yield Space(kind, start, start + page.end - page.start, page.top - page.start)

    def capacity(self) -> int:
        return self.max_capacity

    def unwalkable(self) -> str:
        return "ZGC leaves gaps and dead objects whose classes may be gone among the live ones"

    def relocations(self, generations: Sequence[str | None]) -> list[list[Relocation]]:
        """Return the relocation set of each of these generations."""
        sets: dict[str | None, list[Relocation]] = {generation: [] for generation in generations}
        with self.problems.guard("ZGC forwarding table"):
            for page in self.forwardings():
                place = page.start, page.end, page.alignment_shift, page.table, page.length
                sets[page.generation].append(Relocation(*place, *page.format, bool(page.page_retained)))
        return list(sets.values())

    def stored_form(self, address: int) -> int:
        return self.layout.coloured(self.layout.offset_of(address) if address else None) or 0

    def pages(self) -> Iterator[Page]:
        """Yield the pages in use, in address order."""
        for entry in self.page_table.entries():
            with self.problems.guard("ZGC page table"):
                if page := self._page(entry):
                    yield page

    def page_at(self, offset: int) -> Page | None:
        entry = self.page_table.at(offset)
        page = self._page(entry) if entry else None
        if page and not page.start <= offset < page.end:
            raise Damaged(f"the ZGC page at {page.address:#x} does not cover the offset {offset:#x}", page.address)
        return page

    def alignment_shift(self, page: Page) -> int:
        if page.size_class == "small":
            where = self.globals[f"_{self.prefix}ObjectAlignmentSmallShift"]
            return bounded(self.memory.u32(where), GRANULE_SHIFT, "the alignment shift of small pages", where)
        if page.size_class == "large":
            return GRANULE_SHIFT
        # Medium pages may differ in size, but all have the alignment of the largest that this heap allows.
        largest = max(page.end - page.start, min(MAX_MEDIUM_PAGE, self.max_capacity // MEDIUM_PAGE_SHARE))
        return max(largest.bit_length() - 1 - MEDIUM_PAGE_PLACES_SHIFT, 0)

    def moves_from(self, offset: int) -> list[Move]:
        return [self._move(forwarding, offset) for forwarding in self.forwardings_at(offset)]

    @cached_property
    def page_table(self) -> GranuleMap:
        table = self.heap.follow("_page_table").follow("_map")
        return GranuleMap(self.memory, table["_map"], private_fields.map_length(table))

    @cached_property
    def max_capacity(self) -> int:
        size = self.flags.value("MaxHeapSize")
        if not isinstance(size, int):
            raise Damaged("the VM's flags do not give MaxHeapSize")
        return size

    def _global(self, name: str) -> int:
        return self.memory.u64(self.globals[f"_{self.prefix}{name}"])

    def _heap_base(self) -> int:
        mask = self._global("AddressOffsetMask")
        if (mask + 1).bit_count() != 1 or not GRANULE <= mask < 1 << 48:
            raise Damaged(f"ZGC's offset mask is {padded(mask)}", self.globals.address)
        return mask + 1

    def _view(self, name: str, address: int) -> Struct:
        return self.types.view(self.prefix + name, address)

    def _page_in_use(self, entry: int) -> Page | None:
        page = self._view("Page", entry & ~private_fields.RELOCATING_TAG)
        return self._read_page(page) if private_fields.page_in_use(page) else None

    def _read_page(self, page: Struct) -> Page:
        start, end = self._virtual_start_and_end(page)
        kind, top = self.memory.u8(page.address_of("_type")), self.memory.u64(private_fields.top_address(page))
        if kind >= len(SIZE_CLASSES) or not start <= top <= end or start == end or (start | end) % GRANULE:
            values = f"type {kind}, start {start:#x}, top {top:#x}, end {end:#x}"
            raise Damaged(f"the ZGC page at {page.address:#x} makes no sense: {values}", page.address)
        generation, age = private_fields.generation_and_age(page) if self.has_generations else (None, None)
        return Page(page.address, SIZE_CLASSES[kind], start, top, end, generation, age)

    def _virtual_start_and_end(self, owner: Struct) -> tuple[int, int]:
        virtual = owner.follow("_virtual")
        start = self.memory.u64(virtual.address_of("_start"))
        return start, start + virtual["_size"] if virtual.has("_size") else self.memory.u64(virtual.address_of("_end"))

    def _checked_forwarding(self, address: int, generation: str | None = None) -> Forwarding:
        return self._read_forwarding(address, generation).checked()

    def _read_forwarding(self, address: int, generation: str | None) -> Forwarding:
        record = self._view("Forwarding", address)
        count = private_fields.ref_count_address(record, self.target.arch.mutex_size)
        return Forwarding(
            address,
            generation,
            *self._virtual_start_and_end(record),
            alignment_shift=record["_object_alignment_shift"],
            table=address + -(-self.types.size(record.type) // WORD) * WORD,
            length=record.follow("_entries")["_length"],
            format=private_fields.ENTRY,
            page_retained=None if count is None else self.memory.i32(count) != 0,
            in_place=count is not None and private_fields.compacted_in_place(self.memory, count, self.has_generations),
        )

    def _move(self, forwarding: Forwarding, offset: int) -> Move:
        address = forwarding.address
        if not forwarding.start <= offset < forwarding.end:
            raise Damaged(f"the ZGC forwarding at {address:#x} does not cover the offset {offset:#x}", address)
        to_offset = forwarding.find(self.memory, offset)
        return Move(address, forwarding.generation, to_offset, forwarding.page_retained, forwarding.in_place)

    def _after(self, move: Move | None, offset: int, word: int) -> int:
        """Return the address of the object that `word` found at an offset."""
        if move and move.to_offset is not None:
            return self.layout.address_at(move.to_offset)
        if move and move.page_retained is None:
            raise MissingLayout(f"vmStructs has no field ZForwarding._ref_count, which {padded(word)} needs")
        if move and not move.page_retained:
            message = f"the ZGC reference {padded(word)} dangles: its page was freed, and its object was not moved"
            raise Damaged(message, self.layout.address_at(offset))
        return self.layout.address_at(offset)

    def _pointer_error(self, word: int) -> Damaged:
        return Damaged(f"broken ZGC pointer: {next(self.layout.pointer_violations(word))}", word)
