"""Generational ZGC: fields hold shifted, coloured pointers, and stacks hold plain addresses."""

from collections.abc import Iterator

from ddrshell.backends.hotspot.gc.z.collector import ZCollector
from ddrshell.backends.hotspot.gc.z.forwarding import Forwarding
from ddrshell.backends.hotspot.gc.z.private_fields import GENERATIONS, chunk_colour, generations
from ddrshell.backends.hotspot.gc.z.watermarks import Watermarks
from ddrshell.backends.hotspot.threads.platform import stack_extent, thread_addresses
from ddrshell.model.heap_shape import Colour, Colouring
from ddrshell.model.zgc.heap import Move
from ddrshell.model.zgc.layouts import COLOUR, GRANULE_SHIFT, REMAPPED, REMEMBERED, RESERVED, Generational, padded
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD


class GenerationalCollector(ZCollector):
    name = "ZGC (generational)"
    layout: Generational
    has_generations = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.generations = generations(self.heap)
        good = self._global("PointerStoreGoodMask")
        offset_max = self.generations["young"].granules << GRANULE_SHIFT
        inverted = (good & REMAPPED).bit_count() > 1
        self.layout = Generational(
            self._heap_base(), offset_max, self.max_capacity, good, "aarch64" if inverted else "x86"
        )
        if good > COLOUR or any(self.layout.colour_violations(good)):
            raise Damaged(f"ZGC's good mask is {padded(good)}", self.globals.address)
        self.watermarks = Watermarks(self.types, self.layout)
        self._shifts: dict[int, int] = {}  # by colour, for the valid colours met so far

    def resolve(self, word: int) -> int:
        """Return where a coloured pointer's object is now, or 0 for a null, which has a colour too."""
        layout = self.layout
        shift = self._shifts.get(word & COLOUR)
        offset = (word >> shift) - layout.heap_base if shift else -1
        if not 0 <= offset < layout.offset_max or offset % WORD:
            if any(layout.pointer_violations(word)):
                raise self._pointer_error(word)
            if layout.is_null(word):
                return 0
            shift = self._shifts[word & COLOUR] = word.bit_length() - layout.heap_base.bit_length()
            offset = (word >> shift) - layout.heap_base
        return self._after(self._move_since(word, offset), offset, word)

    def is_left_over(self, word: int) -> bool:
        return not any(self.layout.address_violations(word))  # The visit has coloured every reference.

    def resolve_in_frame(self, word: int, thread: int = 0, sp: int = 0, chunk_end: int = 0) -> int:
        if not word or any(self.layout.address_violations(word)):
            return self.resolve(word)  # A stack chunk that the collector has visited holds coloured words.
        if not self.forwardings_at(self.layout.offset_of(word)):
            return word
        if chunk_end:
            return self.resolve_uncoloured(word, chunk_colour(self.memory, chunk_end))
        if thread:
            return self.resolve_uncoloured(word, self.watermarks.colour(thread, sp))
        return self._resolve_without_holder(word)

    def resolve_uncoloured(self, address: int, colour: int) -> int:
        """Return the object for a root whose colour is kept apart from it, as in a stack chunk or a compiled method."""
        if colour > COLOUR or any(self.layout.colour_violations(colour)):
            raise Damaged(f"the colour {padded(colour)} that goes with {address:#x} is broken", address)
        offset = self.layout.offset_of(address)
        return self._after(self._move_since(colour, offset), offset, address)

    def interpretations(self, word: int) -> Iterator[int]:
        if not any(self.layout.address_violations(word)):
            if word:
                yield from self._meanings(word)
        elif not self.layout.is_null(word) and not any(self.layout.pointer_violations(word)):
            yield self.resolve(word)

    def colouring(self) -> Colouring:
        layout, names = self.layout, GENERATIONS
        colours = {
            colour: Colour(shift, [names.index(name) for name in self._missed(colour)])
            for colour in range(0, COLOUR, RESERVED + 1)
            if (shift := layout.shift(colour)) and not any(layout.colour_violations(colour))
        }
        base = layout.heap_base
        return Colouring(0, colours, True, base, layout.offset_max, base, self.relocations(names))

    def move_of(self, pointer: int) -> Move | None:
        offset = self.layout.offset_in(pointer)
        return None if offset is None else self._move_since(pointer, offset)

    def forwardings(self) -> Iterator[Forwarding]:
        for name, generation in self.generations.items():
            for entry in generation.forwardings.entries():
                with self.problems.guard(f"ZGC {name} forwarding table"):
                    yield self._forwarding(entry, name)

    def forwardings_at(self, offset: int) -> list[Forwarding]:
        entries = ((generation.forwardings.at(offset), name) for name, generation in self.generations.items())
        return [self._forwarding(entry, name) for entry, name in entries if entry]

    def _missed(self, colour: int) -> list[str]:
        """Return the generations in whose relocation sets a pointer of this colour must be looked up, in order."""
        if not self.layout.is_stale(colour):
            return []
        young, old = self.layout.missed_relocations(colour)
        # A field that points to a young object is healed by every young marking, which leaves one remembered bit.
        if young and old and (colour & REMEMBERED) == REMEMBERED:
            young = False
        return [name for name, missed in (("young", young), ("old", old)) if missed]

    def _move_since(self, colour: int, offset: int) -> Move | None:
        for name in self._missed(colour):
            if entry := self.generations[name].forwardings.at(offset):
                return self._move(self._forwarding(entry, name), offset)
        return None

    def _meanings(self, address: int) -> list[int]:
        """Return the places in use that an address with no colour may stand for: its own, and where it was moved to."""
        offset = self.layout.offset_of(address)
        moves, page = self.moves_from(offset), self.page_at(offset)
        moved = [self.layout.address_at(move.to_offset) for move in moves if move.to_offset is not None]
        in_use = page is not None and (offset < page.top or any(move.waits for move in moves))
        stays = in_use and not any(move.left_a_copy for move in moves)
        return list(dict.fromkeys([address, *moved] if stays else moved))

    def _resolve_without_holder(self, word: int) -> int:
        """Return the one object that an address with no colour stands for, when its holder is not known."""
        meanings = self._meanings(word)
        if len(meanings) > 1:
            meanings = [address for address in meanings if self.objects().is_object(address)]
        if len(meanings) > 1:
            meanings = list({self.resolve_uncoloured(word, colour) for colour in self._colours_of_holders(word)})
        if len(meanings) != 1:
            raise Damaged(f"{padded(word)} is in a page that ZGC relocated, and cannot be tied to one object", word)
        return meanings[0]

    def _colours_of_holders(self, word: int) -> set[int]:
        """Return the colours of the threads that hold a word in their stack, registers or own record."""
        types, needle = self.types, self.memory.order.bytes_of(word)
        holders: set[int] = set()
        if any(word in native.registers.values() for native in self.target.threads.values()):
            holders.add(self.layout.good)  # A thread catches up with the collector before it runs.
        for address in thread_addresses(self.types):
            stack = stack_extent(self.types, address)
            innermost = types.view("JavaThread", address).follow("_anchor")["_last_Java_sp"] or stack.start
            if any(self.memory.find(needle, innermost, stack.stop)):
                holders |= {stretch.colour for stretch in self.watermarks.stretches(address)}
            elif any(self.memory.find(needle, address, address + types.size("JavaThread"))):
                holders.add(self.watermarks.colour(address, 0))
        return holders
