"""OpenJ9's native blocks, each rebuilt from whichever of its two tags is sound."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.malloc.categories import category_tree, port_globals
from ddrshell.backends.openj9.malloc.tags import Eyecatchers, MemTag, TagFormat
from ddrshell.backends.openj9.structures import gc_extensions
from ddrshell.layout.types import Struct
from ddrshell.model.native_blocks import Block, Category, NativeBlocks
from ddrshell.plumbing.problems import Problems, remembered

if TYPE_CHECKING:
    from ddrshell.backends.openj9.malloc.scan import TagIndex
    from ddrshell.model.block_table import BlockTable

MAX_NAME = 4096
UNSAFE_SOURCE = "unsafe_mem.c"
REUSED_BY_MALLOC = "free() keeps its own data where a part of the tags was; that is not damage"


class TaggedBlocks(NativeBlocks):
    def __init__(self, java_vm: Struct, problems: Problems) -> None:
        super().__init__(java_vm.types.memory, problems)
        self._java_vm, self._types, self._form = java_vm, java_vm.types, TagFormat(java_vm.types)
        self._index = cache(self._scan)

    def at(self, address: int) -> Block | None:
        headers = [tag for tag in map(self._form.peek, (address - self._form.size, address)) if tag]
        if not headers:
            self._memory.read(address, 1)  # An address that the dump lacks is an error, not a verdict.
        # The strongest evidence comes first, whichever way the address was meant.
        for find in (self._by_live_header, self._by_live_footer, self._by_freed_tags, self._by_eyecatcher):
            for header in headers:
                if block := find(header):
                    return block
        return None

    def aborted_on(self) -> int | None:
        return port_globals(self._java_vm)["corruptedMemoryBlock"] or None

    def categories(self) -> Category:
        return category_tree(port_globals(self._java_vm), self.problems)

    def unsafe_pointer(self, block: Block) -> int | None:
        types = self._types
        from_unsafe = UNSAFE_SOURCE in (block.callsite or "") and types.has("J9UnsafeMemoryBlock", "data")
        return block.address + types.offset("J9UnsafeMemoryBlock", "data") if from_unsafe and not block.freed else None

    def describe_inside(self, block: Block, address: int) -> str:
        place = super().describe_inside(block, address)
        return f"what Unsafe.allocateMemory returned, {place}" if address == self.unsafe_pointer(block) else place

    def _java_heap(self) -> range:
        heap = gc_extensions(self._java_vm).follow("heap")
        memory = heap.cast("MM_HeapVirtualMemory").follow("_vmemHandle")
        bounds = range(memory["_memoryBase"], memory["_memoryTop"])
        # Wrong bounds would hide blocks. These two are blocks themselves, one in low memory if any is.
        return range(0) if self._java_vm.address in bounds or self._java_vm["mainThread"] in bounds else bounds

    def _table(self, stretch: range) -> "BlockTable":
        return self._index(stretch).live

    def tables(self, freed: bool = False) -> Iterator["BlockTable"]:
        return (index.freed() if freed else index.live for index in map(self._index, self._searched()))

    def _suspects(self) -> Iterator[int]:
        return (header for stretch in self._searched() for header in self._index(stretch).suspects)

    def _by_live_header(self, header: MemTag) -> Block | None:
        sound = header.eyecatcher == self._form.live.header and not header.residue
        return self._rebuild(header, self._form.live) if sound else None

    def _by_live_footer(self, header: MemTag) -> Block | None:
        return self._live(header.address)

    def _by_freed_tags(self, header: MemTag) -> Block | None:
        """Return the freed block here. free() overwrites the header, and the footer's last word."""
        freed, index = self._form.freed, self._index_at(header.address)
        if header.eyecatcher == freed.header and not header.residue:
            sound_tag: MemTag | None = header
        elif index.live.containing(header.address) is not None:
            return None  # The memory belongs to a live block again.
        else:
            footers = index.freed_footers(header.address)
            categories = index.categories() if footers else []
            mended = (tag._replace(category=category) for tag in footers for category in (tag.category, *categories))
            sound_tag = next((tag for tag in mended if not tag.residue), None)
        if sound_tag is None:
            return None
        block = self._rebuild(sound_tag, freed)
        damage = [d for d in block.damage if d.part != "header" and (d.part, d.field) != ("footer", "category")]
        return replace(block, damage=damage, remark=REUSED_BY_MALLOC if len(damage) < len(block.damage) else None)

    def _by_eyecatcher(self, header: MemTag) -> Block | None:
        """Return the block with no sound tag whose header's size still leads to a footer's eyecatcher."""
        footer = self._form.peek(header.address + self._form.span(header.size))
        for eyecatchers in (self._form.live, self._form.freed):
            if footer and footer.eyecatcher == eyecatchers.footer:
                block = self._rebuild(header._replace(eyecatcher=eyecatchers.header), eyecatchers, trusted=False)
                is_copy = header.eyecatcher == eyecatchers.header and header.body == footer.body
                return replace(block, is_copy=is_copy, remark="neither tag is sound, so the size may be wrong")
        return None

    def _live(self, header: int) -> Block | None:
        sound_tag = self._index_at(header).sound_tag(header)
        return self._rebuild(sound_tag, self._form.live) if sound_tag else None

    def _rebuild(self, sound_tag: MemTag, eyecatchers: Eyecatchers, trusted: bool = True) -> Block:
        """Return the block that one of its tags describes, with all that differs from that in the dump."""
        form = self._form
        span = form.span(sound_tag.size)
        header = sound_tag.address - (span if sound_tag.eyecatcher == eyecatchers.footer else 0)
        address, footer = header + form.size, header + span
        damage = [
            *form.differences("header", sound_tag.remade(header, eyecatchers.header)),
            *form.padding_differences(address + sound_tag.size, footer),
            *form.differences("footer", sound_tag.remade(footer, eyecatchers.footer)),
        ]
        names = (self.site_name(sound_tag.callsite), self._category(sound_tag.category)) if trusted else (None, None)
        freed = eyecatchers == form.freed
        return Block(header, address, sound_tag.size, footer, footer + form.size, *names, freed, damage)

    @remembered
    def site_name(self, pointer: int) -> str | None:
        read = partial(self._memory.c_string, pointer, MAX_NAME)
        return self.problems.attempt("the name of a call site", read) if pointer else None

    @remembered
    def _category(self, pointer: int) -> str | None:
        category = self._types.view("OMRMemCategory", pointer)
        return self.problems.attempt("the name of a memory category", lambda: category.text("name"))

    def _index_at(self, address: int) -> "TagIndex":
        return self._index(self._stretch_at(address))

    def _scan(self, stretch: range) -> "TagIndex":
        from ddrshell.backends.openj9.malloc.scan import TagIndex

        return TagIndex(self._form, self._memory.held(stretch.start, stretch.stop))
