"""Where ZGC keeps the colour and the address in a 64-bit word, and what makes such a word valid."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

GRANULE_SHIFT = 21
GRANULE = 1 << GRANULE_SHIFT
OBJECT_ALIGNMENT = 8
HEAP_BASES = (1 << 42, 1 << 43, 1 << 44)  # The VM picks one by the size of the heap.

# The low 16 bits of a generational pointer: RRRR MM mm FF rr 0000.
COLOUR = 0xFFFF
REMAPPED = 0xF000
MARKED_OLD = 0x0C00
MARKED_YOUNG = 0x0300
FINALIZABLE = 0x00C0
REMEMBERED = 0x0030
RESERVED = 0x000F
FIRST_REMAP_BIT = 12
X86_SHIFTS = {0x1000: 13, 0x2000: 14, 0x4000: 15, 0x8000: 16}
FIXED_SHIFT = 16  # on every other CPU: ZPointerLoadShift in cpu/*/gc/z/zAddress_*.hpp, JDK 21 to 25

BY_FINALIZER = "marked through a finalizer"

Cpu = Literal["x86", "aarch64", "ppc", "riscv"]
CPU_NAMES: dict[Cpu, str] = {"x86": "x86", "aarch64": "AArch64", "ppc": "PowerPC", "riscv": "RISC-V"}


def padded(value: int) -> str:
    return f"{value:#018x}"


def violation(value: int, complaint: str) -> str:
    """Return the message of a failed check. All are worded here, so that none can leave its value out."""
    return f"{padded(value)} {complaint}"


def bits_of(word: int, mask: int) -> str:
    """Return the bits of a word under a contiguous mask, in binary."""
    return f"{(word & mask) // (mask & -mask):0{mask.bit_count()}b}"


class ColourGroup(NamedTuple):
    """Some of a pointer's colour bits, beside what is good now."""

    name: str
    bits: str
    good: str | None
    state: str | None  # "good", "stale", "broken", ...; None where that takes a mask that is not known


@dataclass(frozen=True)
class ZLayout(ABC):
    name: ClassVar[str]

    heap_base: int
    offset_max: int
    backing_max: int  # the largest heap: -Xmx
    good: int = 0  # the good colour, or as many of its groups as are known

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def is_null(self, word: int) -> bool: ...

    @abstractmethod
    def colour_violations(self, word: int) -> Iterator[str]: ...

    @abstractmethod
    def pointer_violations(self, word: int) -> Iterator[str]:
        """Yield all that is wrong with a zpointer, its colour included."""

    @abstractmethod
    def address_violations(self, word: int) -> Iterator[str]: ...

    @abstractmethod
    def offset_in(self, word: int) -> int | None:
        """Return the heap offset in a pointer, whatever its colour, or None if its other bits hold none."""

    @abstractmethod
    def address_at(self, offset: int) -> int: ...

    @abstractmethod
    def coloured(self, offset: int | None) -> int | None:
        """Return the good pointer to an offset, or to null. Return None unless the good colour is known."""

    @abstractmethod
    def groups(self, word: int) -> list[ColourGroup]: ...

    @abstractmethod
    def bad_masks(self) -> dict[str, int]:
        """Return, for each barrier whose mask is known, the bits that send a pointer down its slow path."""

    @abstractmethod
    def is_stale(self, word: int) -> bool | None:
        """Return whether a valid pointer predates a relocation, or None unless the good colour is known."""

    def offset_of(self, address: int) -> int:
        return address & (self.heap_base - 1)


@dataclass(frozen=True)
class Generational(ZLayout):
    """The colour is in the low 16 bits. On x86 the remap bit says how far the address is shifted."""

    name = "generational"

    cpu: Cpu = "x86"

    @property
    def title(self) -> str:
        return f"generational, {CPU_NAMES[self.cpu]}"

    def remap_bits(self, word: int) -> int:
        """Return the remap bits as x86 has them. AArch64 stores them inverted."""
        return (~word if self.cpu == "aarch64" else word) & REMAPPED

    def shift(self, word: int) -> int | None:
        """Return how far the address is shifted, or None if the remap bits are too broken to say."""
        return X86_SHIFTS.get(word & REMAPPED) if self.cpu == "x86" else FIXED_SHIFT

    def is_null(self, word: int) -> bool:
        return word <= COLOUR

    def colour_violations(self, word: int) -> Iterator[str]:
        if self.remap_bits(word).bit_count() != 1:
            wanted = "clear" if self.cpu == "aarch64" else "set"
            yield violation(word, f"has remap bits {bits_of(word, REMAPPED)}; exactly one must be {wanted}")
        if (word & MARKED_YOUNG).bit_count() != 1:
            yield violation(word, f"has marked-young bits {bits_of(word, MARKED_YOUNG)}; exactly one must be set")
        if (word & (MARKED_OLD | FINALIZABLE)).bit_count() != 1:
            bits = f"marked-old bits {bits_of(word, MARKED_OLD)} and finalizable bits {bits_of(word, FINALIZABLE)}"
            yield violation(word, f"has {bits}; exactly one of the four must be set")
        if not word & REMEMBERED:
            yield violation(word, "has remembered bits 00; at least one must be set")
        if word & RESERVED:
            yield violation(word, f"has reserved bits {bits_of(word, RESERVED)}; none may be set")

    def pointer_violations(self, word: int) -> Iterator[str]:
        if word:  # A field that was never written is all zeros.
            yield from self.colour_violations(word)
        if self.is_null(word):
            return
        if shift := self.shift(word):
            for complaint in self._address_complaints(word >> shift):
                yield violation(word, f"holds the address {word >> shift:#x}, which {complaint}")
        elif self.offset_in(word) is None:
            yield violation(word, f"holds no heap address at any shift (heap base {padded(self.heap_base)})")

    def address_violations(self, word: int) -> Iterator[str]:
        return (violation(word, complaint) for complaint in self._address_complaints(word) if word)

    def _address_complaints(self, address: int) -> Iterator[str]:
        if address % OBJECT_ALIGNMENT:
            yield f"is not aligned to {OBJECT_ALIGNMENT} bytes"
        if not address & self.heap_base:
            yield f"lacks the heap base bit {padded(self.heap_base)}"
        if address >= self.heap_base + self.offset_max:
            yield f"is outside the heap: it must be below the maximum {padded(self.heap_base + self.offset_max)}"

    def offset_in(self, word: int) -> int | None:
        # The heap base is the top bit of every address, so it gives the shift without the remap bits' help.
        shift = word.bit_length() - self.heap_base.bit_length()
        if shift not in (X86_SHIFTS.values() if self.cpu == "x86" else [FIXED_SHIFT]):
            return None
        address = (word & ~COLOUR) >> shift
        return None if any(self._address_complaints(address)) else self.offset_of(address)

    def address_at(self, offset: int) -> int:
        return self.heap_base | offset

    def coloured(self, offset: int | None) -> int | None:
        shift = self.shift(self.good)
        if shift is None or not self.good & REMEMBERED:
            return None
        return self.good | (REMEMBERED if offset is None else self.address_at(offset) << shift)

    def missed_relocations(self, colour: int) -> tuple[bool, bool]:
        """Return whether the young and the old generation have each begun to relocate since a colour was good."""
        # The position of the remap bit is a two-bit number: the young epoch, and above it the old one.
        then, now = (self.remap_bits(word).bit_length() - 1 - FIRST_REMAP_BIT for word in (colour, self.good))
        return bool((then ^ now) & 1), bool((then ^ now) & 2)

    def is_stale(self, word: int) -> bool | None:
        return bool((word ^ self.good) & REMAPPED) if self.good else None

    def groups(self, word: int) -> list[ColourGroup]:
        def group(name: str, mask: int, sound: bool, state: str | None = None) -> ColourGroup:
            good = bits_of(self.good, mask) if self.good & (MARKED_OLD if mask == FINALIZABLE else mask) else None
            if state is None and good is not None:
                state = "good" if good == bits_of(word, mask) else "stale"
            return ColourGroup(name, bits_of(word, mask), good, state if sound else "broken")

        one_old_mark = (word & (MARKED_OLD | FINALIZABLE)).bit_count() == 1
        finalizable = word & FINALIZABLE
        both_remembered = "both set: the next store takes the slow path" if (word & REMEMBERED) == REMEMBERED else None
        return [
            group("remapped", REMAPPED, self.remap_bits(word).bit_count() == 1, self._remap_state(word)),
            group("marked old", MARKED_OLD, one_old_mark, "finalizable instead" if finalizable else None),
            group("marked young", MARKED_YOUNG, (word & MARKED_YOUNG).bit_count() == 1),
            group("finalizable", FINALIZABLE, one_old_mark or not finalizable, BY_FINALIZER if finalizable else None),
            group("remembered", REMEMBERED, bool(word & REMEMBERED), both_remembered),
            ColourGroup("reserved", bits_of(word, RESERVED), "0000", "broken" if word & RESERVED else "good"),
        ]

    def _remap_state(self, word: int) -> str | None:
        if not self.is_stale(word):
            return None
        missed = (name for name, flag in zip(("young", "old"), self.missed_relocations(word), strict=True) if flag)
        return f"stale: predates the last {' and '.join(missed)} relocation"

    def bad_masks(self) -> dict[str, int]:
        marks = REMAPPED | MARKED_OLD | MARKED_YOUNG | FINALIZABLE
        stores = marks | REMEMBERED
        tested = (("load", REMAPPED, REMAPPED), ("mark", marks, MARKED_YOUNG), ("store", stores, REMEMBERED))
        return {barrier: mask & ~self.good for barrier, mask, needed in tested if self.good & needed}


@dataclass(frozen=True)
class Legacy(ZLayout):
    """The colour is above the offset, so each colour is a view of the heap at an address of its own."""

    name = "legacy"

    view: int = 0  # the view in which addresses are given, if not the good one

    @property
    def title(self) -> str:
        return "legacy, colours above the address"

    @property
    def views(self) -> dict[str, int]:
        return {"marked 0": self.heap_base, "marked 1": self.heap_base << 1, "remapped": self.heap_base << 2}

    @property
    def view_mask(self) -> int:
        return self.heap_base * 0b111

    @property
    def finalizable(self) -> int:
        return self.heap_base << 3

    def is_null(self, word: int) -> bool:
        return not word

    def colour_violations(self, word: int) -> Iterator[str]:
        if (word & self.view_mask).bit_count() != 1:
            bits = bits_of(word, self.view_mask)
            yield violation(word, f"has remapped and marked bits {bits}; exactly one must be set")

    def pointer_violations(self, word: int) -> Iterator[str]:
        if not word:
            return
        yield from self.colour_violations(word)
        if word % OBJECT_ALIGNMENT:
            yield violation(word, f"is not aligned to {OBJECT_ALIGNMENT} bytes")
        if word >= (self.finalizable << 1):
            yield violation(word, f"has bits above the colour: the maximum is {padded((self.finalizable << 1) - 1)}")
        if self.offset_of(word) >= self.offset_max:
            limit = padded(self.offset_max)
            yield violation(word, f"is outside the heap: its offset must be below the maximum {limit}")

    def address_violations(self, word: int) -> Iterator[str]:
        yield from self.pointer_violations(word)
        if word & self.finalizable:
            yield violation(word, f"has the finalizable bit {padded(self.finalizable)}, where no view is mapped")

    def offset_in(self, word: int) -> int | None:
        offset = self.offset_of(word)
        is_broken = word >= (self.finalizable << 1) or word % OBJECT_ALIGNMENT or offset >= self.offset_max
        return None if is_broken else offset

    def address_at(self, offset: int) -> int:
        return (self.view or self.good or self.views["remapped"]) | offset

    def coloured(self, offset: int | None) -> int | None:
        if offset is None:
            return 0
        return self.good | offset if self.good else None

    def is_stale(self, word: int) -> bool | None:
        return bool(word & self.view_mask & ~(self.good | self.views["remapped"])) if self.good else None

    def groups(self, word: int) -> list[ColourGroup]:
        def group(name: str, bit: int, state_if_set: str | None) -> ColourGroup:
            good = bits_of(self.good, bit) if self.good else None
            return ColourGroup(name, bits_of(word, bit), good, state_if_set if word & bit else None)

        state: str | None = None
        if any(self.colour_violations(word)):
            state = "broken"
        elif self.is_stale(word):
            state = "stale: predates the last relocation"
        elif self.good:
            state = "good" if word & self.good else "not yet marked in this cycle"
        views = [group(name, bit, state) for name, bit in reversed(self.views.items())]
        return [group("finalizable", self.finalizable, BY_FINALIZER), *views]

    def bad_masks(self) -> dict[str, int]:
        if not self.good:
            return {}
        bad = self.view_mask & ~self.good
        return {"load": bad | self.finalizable, "weak load": bad & ~self.views["remapped"]}
