"""The layouts that a value with no dump may be in: all that agree with what the user or a crash log says."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ddrshell.model.zgc import layouts as z
from ddrshell.model.zgc.layouts import CPU_NAMES, GRANULE, HEAP_BASES, Cpu, Generational, Legacy, ZLayout, padded
from ddrshell.plumbing.errors import ShellError

LOWEST_HEAP_BASE = 1 << 32
HIGHEST_HEAP_BASE = 1 << 47
# Other CPUs than x86 go by the size of the address space, and with 48 bits they may take one more.
# ZPlatformAddressOffsetBits in cpu/*/gc/z/zGlobals_*.cpp and zAddress_*.cpp, JDK 17 to 25.
PROBED_HEAP_BASES = (*HEAP_BASES, 1 << 45)
ANY_MARKS = 0x0500
ANY_REMEMBERED = 0x0010


class Given(NamedTuple):
    """What the user or a crash log says of the layout. What neither says is None."""

    layout: str | None = None
    cpu: Cpu | None = None
    heap_base: int | None = None
    maximum: int | None = None
    backing_maximum: int | None = None
    good: int | None = None

    def over(self, other: "Given") -> "Given":
        """Return these answers, with the other's where there are none."""
        return other._replace(**{name: answer for name, answer in self._asdict().items() if answer is not None})

    def left_open(self, layout: ZLayout) -> list[str]:
        """Return the names of the things in a layout that are only assumed."""
        said = {"layout": self.layout, "CPU": self.cpu, "heap base": self.heap_base, "maximum": self.maximum}
        if isinstance(layout, Legacy):
            del said["CPU"]
        return [name for name, answer in said.items() if answer is None]


def possible_layouts(given: Given) -> list[ZLayout]:
    """Return the layouts that agree with what is given, the commonest first. There is at least one."""
    layouts = list(_uncoloured_layouts(given))
    if not layouts:
        size = padded(given.maximum or given.backing_maximum or 0)
        raise ShellError(f"the maximum {size} is above every usual heap base; give that with --heap-base")
    if given.good is None:
        return layouts
    if fitting := [replace(layout, good=given.good) for layout in layouts if _can_be_good(layout, given.good)]:
        return fitting
    titles = "; ".join(dict.fromkeys(layout.title for layout in layouts))
    raise ShellError(f"{padded(given.good)} is not a Good, LoadGood, MarkGood or StoreGood mask ({titles})")


def _uncoloured_layouts(given: Given) -> Iterator[ZLayout]:
    if given.layout != Legacy.name:
        for cpu in (cpu for cpu in CPU_NAMES if given.cpu in (None, cpu)):
            yield from (Generational(base, *_limits(given, base), cpu=cpu) for base in _heap_bases(given, cpu))
    if given.layout != Generational.name:
        bases = _heap_bases(given, given.cpu)
        # A legacy VM's Offset Max is its heap base.
        yield from (Legacy(base, *_limits(given, base)) for base in bases if given.maximum not in set(bases) - {base})


def _heap_bases(given: Given, cpu: Cpu | None) -> list[int]:
    if given.heap_base is None:
        usual = HEAP_BASES if cpu == "x86" else PROBED_HEAP_BASES
        return [base for base in usual if base >= (given.maximum or given.backing_maximum or 0)]
    if given.heap_base.bit_count() != 1 or not LOWEST_HEAP_BASE <= given.heap_base <= HIGHEST_HEAP_BASE:
        limits = f"{LOWEST_HEAP_BASE:#x} to {HIGHEST_HEAP_BASE:#x}"
        raise ShellError(f"the heap base {padded(given.heap_base)} is not a power of two from {limits}")
    return [given.heap_base]


def _limits(given: Given, base: int) -> tuple[int, int]:
    offset_max = _limit("maximum", given.maximum, base)
    return offset_max, _limit("backing maximum", given.backing_maximum, offset_max)


def _limit(name: str, value: int | None, ceiling: int) -> int:
    if value is not None and (value % GRANULE or not 0 < value <= ceiling):
        raise ShellError(f"the {name} {value:#018x} is not a multiple of {GRANULE:#x} from that to {padded(ceiling)}")
    return value or ceiling


def _can_be_good(layout: ZLayout, good: int) -> bool:
    if isinstance(layout, Legacy):
        return good in layout.views.values()
    # LoadGood and MarkGood are StoreGood with groups left off its low end.
    whole = good
    if not good & ~z.REMAPPED:
        whole |= ANY_MARKS
    if not good & z.REMEMBERED:
        whole |= ANY_REMEMBERED
    marks_once = (whole & (z.MARKED_OLD | z.MARKED_YOUNG | z.REMEMBERED)).bit_count() == 3
    return 0 < good <= z.COLOUR and marks_once and not any(layout.colour_violations(whole))
