"""A search of the whole dump for memory tags, against reading the file."""

from collections.abc import Iterator

from benchmarks.timing import DDRSHELL, Result, medians
from ddrshell.api.session import Session
from support.cores import core_of


def measure() -> Iterator[Result]:
    core = core_of("j9-8-big")
    ours, reading, startup = medians(
        [DDRSHELL, core, "-c", "!findallcallsites"],
        ["dd", f"if={Session(core).core.plain_path}", "bs=128K"],
        [DDRSHELL, core, "-c", "!print 1"],
        rounds=11,
    )
    yield Result("`!findallcallsites`, `8-big`", ours, "3 reads of the file, plus start-up", 3 * reading + startup, 1)
