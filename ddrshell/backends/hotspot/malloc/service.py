"""HotSpot's native blocks, which have guards under native memory tracking."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.malloc import guards
from ddrshell.backends.hotspot.malloc.chunks import UnknownChunks, chunks_of
from ddrshell.backends.hotspot.malloc.guards import HEADER
from ddrshell.backends.hotspot.malloc.statics import Counters, SiteNames, counters, refused_pointer
from ddrshell.backends.hotspot.malloc.summary import TURN_ON, category_tree, tracking_level
from ddrshell.backends.hotspot.threads.platform import thread_addresses
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.classes import Classes
from ddrshell.model.code import Code
from ddrshell.model.native_blocks import Amount, Block, Category, Damage, NativeBlocks
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems, remembered
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.malloc.scan import NmtIndex
    from ddrshell.model.block_table import BlockTable

NAMELESS = guards.UNKNOWN_CATEGORY << 32
IN_FLIGHT = "a thread was making or freeing this block, so its guards are half written; that is not damage"
NO_WITNESS = "the allocator is not glibc's and the VM's counters were not found, so damaged blocks cannot be told apart"
PROBED_THREADS = 16
SIZE_LOST = "free() has reused the header's size and the footer, so the size is the most that the chunk could hold"


class TrackedBlocks(NativeBlocks):
    def __init__(
        self,
        types: VmStructs,
        problems: Problems,
        flags: FlagTable,
        libjvm: Libjvm,
        classes: Lazy[Classes],
        code: Lazy[Code],
    ) -> None:
        self._libjvm, self._types, self.problems, self._classes = libjvm, types, problems, classes
        super().__init__(types.memory, problems)
        if types.release < guards.FIRST_RELEASE:
            raise Unsupported(f"HotSpot's native blocks are read from JDK {guards.FIRST_RELEASE} on; there, {TURN_ON}")
        level = tracking_level(flags)
        self._chunks, self._detail = chunks_of(types.memory, _os_threads(types)), level == "detail"
        self._sites = SiteNames(problems, libjvm, code, self._detail)
        self._index = cache(self._scan)

    def at(self, address: int) -> Block | None:
        self._memory.read(address, 1)  # An address that the dump lacks is an error, not a verdict.
        headers = [at for at in (address - HEADER.size, address) if self._memory.readable(at, HEADER.size)]
        for find in (self._live, self._freed_block, self._wiped):
            for header in headers:
                if block := find(header):
                    return block
        return None

    def aborted_on(self) -> int | None:
        return self._refused_pointer

    def categories(self) -> Category:
        counted = dict(enumerate(self._counters())) or {
            number: Counters(amount, Amount()) for number, amount in self._amounts_by_category().items()
        }
        return category_tree({self._sites.category(number): each for number, each in counted.items()})

    def unsearched(self) -> str | None:
        self._recover_lost()
        if not self._counters():
            if isinstance(self._chunks, UnknownChunks):
                self.problems.report(NO_WITNESS)
            return "the VM's own counters were not found, so a block that has lost its whole header would be missed"
        missing = [f"{blocks:,} in {self._sites.category(number)}" for number, (blocks, _) in self._missing().items()]
        if not missing:
            return None
        cause = "They were being made or freed, or too little is left of their tags"
        return f"the VM counts blocks that were not found: {', '.join(missing)}. {cause}"

    def unsafe_pointer(self, block: Block) -> int | None:
        possible = block.category in (None, "Other") or not self._sites.categories
        return block.address if possible and not block.freed else None

    def class_metadata(self) -> Iterator[int]:
        for java_class in self._classes().all():
            yield java_class.address
            if not java_class.is_array:
                yield self._types.view("InstanceKlass", java_class.address)["_constants"]

    def tables(self, freed: bool = False) -> Iterator["BlockTable"]:
        self._recover_lost()
        for stretch in self._searched():
            index = self._index(stretch)
            yield index.freed(self._freed_size) if freed else index.live

    def _java_heap(self) -> range:
        reserved = self._types.view("Universe").follow("_collectedHeap").follow("_reserved")
        return range(reserved["_start"], reserved["_start"] + reserved["_word_size"] * WORD)

    def _table(self, stretch: range) -> "BlockTable":
        return self._index(stretch).live

    def _suspects(self) -> Iterator[int]:
        self._recover_lost()
        return (header for stretch in self._searched() for header in self._index(stretch).suspects)

    def site_name(self, key: int) -> str | None:
        return ": ".join(filter(None, self._names(key))) or None

    def _names(self, key: int) -> tuple[str | None, str | None]:
        """Return the category and call stack of a key: a header's second word, with a canary if its site is whole."""
        category = (key >> 32) & 0xFF
        if category == guards.UNKNOWN_CATEGORY:
            return None, None
        # The memory of a freed block may have been reused, so a site that is not in the table is no damage there.
        with self.problems.held_back() if key >> 48 == guards.DEAD_CANARY else nullcontext():
            return self._sites.category(category), self._sites.stack(key & 0xFFFFFFFF) if key >> 48 else None

    @cached_property
    def _refused_pointer(self) -> int | None:
        return refused_pointer(self._libjvm)

    def _live(self, header: int) -> Block | None:
        table = self._table(self._stretch_at(header))
        position = table.position(header)
        if position is None:
            return None
        block = self._block(header, int(table.sizes[position]), int(table.keys[position]))
        return replace(block, damage=(), remark=IN_FLIGHT) if block.damage and self._is_in_flight(block) else block

    def _is_in_flight(self, block: Block) -> bool:
        """Return whether a thread is between writing a block's two guards, which on a fresh page takes a while."""
        running = (thread.registers for thread in self._libjvm.target.threads.values())
        return any(registers.pc in self._libjvm and block.header in registers.values() for registers in running)

    def _freed_block(self, header: int) -> Block | None:
        if self._table(self._stretch_at(header)).containing(header) is not None:
            return None
        size, sizes, key = self._freed_size(header), self._chunks.sizes(header), guards.key_at(self._memory, header)
        has_canary = (key >> 48) == guards.DEAD_CANARY
        if size is not None:
            return self._block(header, size, key if has_canary else NAMELESS, freed=True)
        if has_canary and isinstance(self._chunks, UnknownChunks) and (size := self._dead_footer_after(header)):
            return self._block(header, size, key, freed=True)
        if sizes and has_canary:
            return replace(self._block(header, sizes[-1], key, freed=True), remark=SIZE_LOST)
        return None

    def _dead_footer_after(self, header: int) -> int | None:
        """Return the size of a freed block whose first word the allocator has reused, as tcmalloc does."""
        _, after = self._table(self._stretch_at(header)).beside(header)
        data = header + HEADER.size
        footer = next(self._memory.find(guards.DEAD_FOOTER, data, after or self._stretch_at(header).stop), None)
        return None if footer is None else footer - data

    def _freed_size(self, address: int) -> int | None:
        """Return a freed block's size. free() writes its links over the header, and maybe a size over the footer."""
        header = guards.read_header(self._memory, address)
        has_footer = self._chunks.has_footer(address, header.size, guards.DEAD_FOOTER)
        if header.canary == guards.DEAD_CANARY and (has_footer or header.size in self._chunks.sizes(address)):
            return header.size
        return max(self._chunks.sizes_with_footer(address, guards.DEAD_FOOTER), default=None)

    def _wiped(self, header: int) -> Block | None:
        """Return a block whose header is gone. Its footer proves little, so the VM's error or counters must agree."""
        if self._table(self._stretch_at(header)).containing(header) is not None:
            return None
        sizes = self._chunks.sizes_with_footer(header, guards.LIVE_FOOTER)
        if sizes and header + HEADER.size == self._refused_pointer:
            return self._block(header, sizes[-1], NAMELESS)
        before, _ = self._table(self._stretch_at(header)).beside(header)
        follows_block = before is not None and self._chunks.following(before) == header
        if sizes or follows_block or isinstance(self._chunks, UnknownChunks):
            self._recover_lost()
        return self._live(header)

    def _block(self, header: int, size: int, key: int, freed: bool = False) -> Block:
        stored, address = guards.read_header(self._memory, header), header + HEADER.size
        footer = address + size
        damage = [] if freed else list(self._damage(header, stored, size))
        category, stack = self._names(key)
        return Block(header, address, size, footer, footer + guards.FOOTER_SIZE, stack, category, freed, damage)

    def _damage(self, address: int, stored: guards.MallocHeader, size: int) -> Iterator[Damage]:
        expected = {"size": size, "site": stored.site if self._detail else 0, "unused": 0, "canary": guards.LIVE_CANARY}
        for (name, (offset, length)), value in zip(guards.HEADER_FIELDS.items(), stored, strict=True):
            raw = self._memory.order.bytes_of(value, length)
            if name == "category" and value >= self._category_count:
                yield Damage("header", name, address + offset, None, raw)
            elif expected.get(name, value) != value:
                yield Damage("header", name, address + offset, self._memory.order.bytes_of(expected[name], length), raw)
        footer = address + HEADER.size + size
        if (raw := self._memory.read(footer, guards.FOOTER_SIZE)) != guards.LIVE_FOOTER:
            yield Damage("footer", "canary", footer, guards.LIVE_FOOTER, raw)

    @property
    def _category_count(self) -> int:
        return len(self._sites.categories) or guards.MAX_CATEGORIES

    def _amounts_by_category(self) -> dict[int, Amount]:
        amounts: dict[int, Amount] = {}
        for stretch in self._searched():
            for key, blocks, size, _ in self._table(stretch).totals():
                amounts[(key >> 32) & 0xFF] = amounts.get((key >> 32) & 0xFF, Amount()).plus(Amount(blocks, size))
        return amounts

    @remembered
    def _counters(self) -> Sequence[Counters]:
        return counters(self._libjvm, self._amounts_by_category(), len(self._sites.categories))

    @remembered
    def _recover_lost(self) -> None:
        """Add the blocks whose header is gone. A footer counts if it alone gives the size that the counters miss."""
        missing = self._missing()
        if missing and isinstance(self._chunks, UnknownChunks):
            self._recover_halves(missing)
        for category, (blocks, size) in missing.items():
            if blocks == 1:
                indexes = map(self._index, self._searched())
                places = [(index, at) for index in indexes for at in index.places_for(size)]
                if len(places) == 1:
                    index, header = places[0]
                    index.add([(header, size, category << 32)])

    def _recover_halves(self, missing: dict[int, Amount]) -> None:
        from ddrshell.backends.hotspot.malloc.lone_guards import accounted_for, halves

        largest = max(amount.bytes for amount in missing.values())
        candidates = [
            half for part in self._searched() for half in halves(self._memory, part, self._table(part), largest)
        ]
        for half, category in accounted_for(candidates, missing):
            index = self._index(self._stretch_at(half.header))
            index.add([(half.header, half.size, category << 32 if half.category is None else index.key(half.header))])

    def _missing(self) -> dict[int, Amount]:
        """Return, by category, what the VM counts and the search has not found."""
        amounts = self._amounts_by_category()
        counts = enumerate(self._counters())
        lacking = (counted.malloc.minus(amounts.get(number, Amount())) for number, counted in counts)
        return {number: amount for number, amount in enumerate(lacking) if amount.blocks > 0 and amount.bytes >= 0}

    def _scan(self, stretch: range) -> "NmtIndex":
        from ddrshell.backends.hotspot.malloc.scan import NmtIndex

        plain_bits = (0xFF << 40) | (0 if self._detail else 0xFFFFFFFF)
        return NmtIndex(self._memory, self._chunks, stretch, plain_bits, self._category_count)


def _os_threads(types: VmStructs) -> Iterator[int]:
    """Yield some OSThreads. Each is a tracked block, so they show which allocator made such blocks."""
    with suppress(Damaged):
        for address in islice(thread_addresses(types), PROBED_THREADS):
            yield types.view("JavaThread", address)["_osthread"]
