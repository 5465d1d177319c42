"""The shapes that production has, from the first open, against jhsdb and against a tenth of each."""

import os
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peer import jhsdb, shape
from benchmarks.timing import (
    DDRSHELL,
    Result,
    empty_cache,
    first_and_second,
    first_open,
    first_opens,
    private_peak,
    seconds,
)

OBJECTS = 20_000_000
# A shape, its collector, a command, and how many times as fast as jhsdb's histogram it should be.
FIRST_OPENS = [
    ("regular", "G1GC", "!leaks", 30),
    ("tangled", "G1GC", "!leaks", 10),
    ("tangled", "ZGC", "!histogram", 30),
    ("classes", "G1GC", "!leaks", 20),
    ("virtual", "G1GC", "!leaks", 15),
    ("virtual", "G1GC", "!threads --group", 15),
]
REOPENED = [("regular", "!histogram", 300), ("regular", "!leaks", 120), ("map", '!print Shapes.map["k4999999"]', 200)]


def measure() -> Iterator[Result]:
    histogram = first_open(shape("regular"), "!histogram")  # This also brings the core into the page cache for jhsdb.
    peer = "`jhsdb jmap --histo` on `regular`", seconds([*jhsdb("jmap", shape("regular")), "--histo"])
    yield Result("`!histogram`, `regular`", histogram, *peer, None)
    with empty_cache() as cache:
        times = [
            seconds([DDRSHELL, shape("regular"), "-c", line], DDRSHELL_CACHE=cache)
            for line in ("!threads", "!histogram")
        ]
    yield Result("`!histogram`, `regular`, after `!threads`", times[1], *peer, 1 / 150)
    for name, line, factor in REOPENED:
        first, second = first_and_second(shape(name), line, rounds=5)
        yield Result(f"`{line}`, `{name}`, reopened (first {first:.2f} s)", second, *peer, 1 / factor)
    for name, collector, line, factor in FIRST_OPENS:
        title = f"`{line}`, `{name}`{', ZGC' * (collector == 'ZGC')}"
        whole, tenth = _whole_and_tenth(name, line, collector)
        yield Result(title, whole, *peer, 1 / factor)
        yield Result(title, whole, "a tenth of it", tenth, 13)
    title = "`!stack --all`, `threads`"
    whole, tenth = _whole_and_tenth("threads", "!stack --all")
    yield Result(title, whole, "`jhsdb jstack`", seconds(jhsdb("jstack", shape("threads"))), 1 / 5)
    yield Result(title, whole, "a tenth of it", tenth, 13)
    with empty_cache() as cache:
        peak = private_peak([DDRSHELL, shape("tangled"), "-c", "!leaks"], DDRSHELL_CACHE=cache) / OBJECTS
    yield Result("memory of `!leaks`, `tangled`", peak, "the limit", 56, 1, unit="B/object")
    yield from _against_mat()


def _whole_and_tenth(name: str, line: str, collector: str = "G1GC") -> list[float]:
    return first_opens(*([shape(name, scale, collector), "-c", line] for scale in (1, 0.1)))


def _against_mat() -> Iterator[Result]:
    """Yield a comparison with DDRSHELL_MAT, a command that indexes an HPROF file, such as MAT's ParseHeapDump.sh."""
    if mat := os.environ.get("DDRSHELL_MAT"):
        file = shape("regular", ask=("GC.heap_dump heap.hprof",)).with_name("heap.hprof")
        with tempfile.TemporaryDirectory() as folder:  # It writes its index beside the file.
            Path(folder, file.name).symlink_to(file)
            theirs = seconds([*shlex.split(mat), Path(folder, file.name)])
        yield Result("`!leaks`, `regular`, as HPROF", first_open(file, "!leaks"), "Eclipse MAT's indexing", theirs, 1)
