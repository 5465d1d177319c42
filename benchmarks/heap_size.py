"""Lock commands and !analyze must not slow down with the heap: 8 million objects against few, on OpenJ9."""

from collections.abc import Iterator

from benchmarks.timing import DDRSHELL, Result, medians
from support.cores import core_of


def measure() -> Iterator[Result]:
    for command in ("!threadmonitors", "!deadlock", "!analyze"):
        big, small = medians(
            *([DDRSHELL, core_of(name), "-c", command] for name in ("j9-8-big", "j9-8-gencon")), rounds=11
        )
        yield Result(f"`{command}` on `8-big`", big, "the same on `8-gencon`", small, limit=1.3)
