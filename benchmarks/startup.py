"""How long the shell takes to start."""

import sys
from collections.abc import Iterator

from benchmarks.timing import DDRSHELL, Result, medians

ALLOWANCE = 0.050


def measure() -> Iterator[Result]:
    ours, bare = medians([DDRSHELL, "--help"], [sys.executable, "-c", "pass"], rounds=21)
    yield Result("`ddrshell --help`", ours, "3 x `python -c pass` + 50 ms", 3 * bare + ALLOWANCE, limit=1)
