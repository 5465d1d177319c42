"""Writing HPROF against jhsdb, and OpenJ9's walk against G1's."""

import tempfile
from collections.abc import Iterator

from benchmarks.peer import jhsdb, shape
from benchmarks.timing import Result, first_open, first_opens, seconds
from ddrshell.api import Session
from support.cores import core_of


def measure() -> Iterator[Result]:
    regular = shape("regular")
    with tempfile.TemporaryDirectory() as scratch:
        heapdump = f"!heapdump {scratch}/ours --overwrite"
        big = Session(core_of("j9-8-big"))
        openj9, g1 = first_opens([big.core.plain_path, "-c", "!histogram"], [regular, "-c", "!histogram"])
        yield Result("`!histogram`, `8-big`", openj9, "the same on `regular`", g1, limit=1)
        ours = first_open(regular, heapdump)
        theirs = seconds([*jhsdb("jmap", regular), "--binaryheap", "--dumpfile", f"{scratch}/theirs"])
        yield Result("`!heapdump`, `regular`", ours, "`jhsdb jmap --binaryheap`", theirs, limit=1 / 80)
