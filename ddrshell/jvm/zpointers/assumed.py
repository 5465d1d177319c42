"""The layout for a value that comes with no dump: what the user says, and the usual for the rest."""

from dataclasses import replace
from typing import NamedTuple

from ddrshell.errors import ShellError
from ddrshell.jvm.zpointers.layouts import (
    COLOUR,
    GRANULE,
    HEAP_BASES,
    MARKED_OLD,
    MARKED_YOUNG,
    REMAPPED,
    REMEMBERED,
    Generational,
    Layout,
    Legacy,
    padded,
)

LOWEST_HEAP_BASE = 1 << 32
HIGHEST_HEAP_BASE = 1 << 47
ANY_MARKS = 0x0500
ANY_REMEMBERED = 0x0010


class Given(NamedTuple):
    """None where the user said nothing."""

    layout: str | None = None
    cpu: str | None = None
    heap_base: int | None = None
    maximum: int | None = None
    backing_maximum: int | None = None
    good: int | None = None


def assume(given: Given, value: int) -> tuple[Layout, list[str]]:
    """The layout, and the names of the things in it that are assumed."""
    base = _usual_heap_base(given, value) if given.heap_base is None else given.heap_base
    if base.bit_count() != 1 or not LOWEST_HEAP_BASE <= base <= HIGHEST_HEAP_BASE:
        limits = f"{LOWEST_HEAP_BASE:#x} to {HIGHEST_HEAP_BASE:#x}"
        raise ShellError(f"the heap base {padded(base)} is not a power of two from {limits}")
    offset_max = _limit("maximum", given.maximum, base)
    backing_max = _limit("backing maximum", given.backing_maximum, offset_max)
    layout: Layout = (
        Legacy(base, offset_max, backing_max)
        if given.layout == Legacy.name
        else Generational(base, offset_max, backing_max, aarch64=given.cpu == "aarch64")
    )
    if given.good is not None:
        layout = replace(layout, good=_checked_good(layout, given.good))
    said = {"layout": given.layout, "CPU": given.cpu, "heap base": given.heap_base, "maximum": given.maximum}
    if given.layout == Legacy.name:
        del said["CPU"]
    return layout, [name for name, answer in said.items() if answer is None]


def _usual_heap_base(given: Given, value: int) -> int:
    """The one that the good mask or the value points to, or else the smallest that holds the maximum."""
    bases = [base for base in HEAP_BASES if base >= (given.maximum or 0)] or [HEAP_BASES[-1]]
    if given.layout == Legacy.name:
        word = given.good or value
        return next((base for base in bases if base <= word < base << 4 and word & base * 0b111), bases[0])
    shift = Generational(0, 0, 0, aarch64=given.cpu == "aarch64").shift(value) or 0
    return next(
        (base for base in bases if base.bit_length() in (value.bit_length(), value.bit_length() - shift)), bases[0]
    )


def _limit(name: str, value: int | None, ceiling: int) -> int:
    if value is not None and (value % GRANULE or not 0 < value <= ceiling):
        raise ShellError(f"the {name} {value:#018x} is not a multiple of {GRANULE:#x} from that to {padded(ceiling)}")
    return value or ceiling


def _checked_good(layout: Layout, good: int) -> int:
    if isinstance(layout, Legacy):
        if good not in layout.views.values():
            raise ShellError(f"{padded(good)} is not a good mask for the heap base {padded(layout.heap_base)}")
        return good
    # LoadGood and MarkGood are StoreGood with groups left off its low end.
    whole = good
    if not good & ~REMAPPED:
        whole |= ANY_MARKS
    if not good & REMEMBERED:
        whole |= ANY_REMEMBERED
    marks_once = (whole & (MARKED_OLD | MARKED_YOUNG | REMEMBERED)).bit_count() == 3
    if not 0 < good <= COLOUR or not marks_once or any(layout.colour_violations(whole)):
        raise ShellError(f"{padded(good)} is not a LoadGood, MarkGood or StoreGood mask ({layout.title})")
    return good
