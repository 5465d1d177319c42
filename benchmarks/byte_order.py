"""A histogram of one heap from a big-endian CPU and from a little-endian one."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Result, first_opens
from support.cores import options_for
from support.emulated import emulated
from support.programs import program

SOURCE, OPTIONS, ARGUMENTS = Path(__file__).with_name("Orders.java"), ("-XX:+UseG1GC", "-Xmx600m"), ("2500000",)


def measure() -> Iterator[Result]:
    folders = (
        emulated("s390x-17", *OPTIONS, source=SOURCE, arguments=ARGUMENTS),
        program(SOURCE, 17, *OPTIONS, arguments=ARGUMENTS),
    )
    big, little = first_opens(
        *([folder / "core", *options_for(folder), "-c", "!histogram"] for folder in folders), rounds=11
    )
    yield Result("`!histogram`, 10 million objects from s390x", big, "the same from x86-64", little, limit=1.3)
