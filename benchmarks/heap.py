"""Whole-heap work on 20 million objects, against jhsdb, against a tenth of the objects, and against OpenJ9."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peer import jhsdb, scenario_core
from benchmarks.timing import DDRSHELL, Command, Result, medians, seconds
from support.cores import core_of

ORDERS, OBJECTS = 5_000_000, 20_000_000
MB = 1_000_000


def measure() -> Iterator[Result]:
    large, small = scenario_core(ORDERS), scenario_core(ORDERS // 10)
    jmap = jhsdb("jmap", large)
    with tempfile.TemporaryDirectory() as scratch:
        work = {"histogram": "!histogram", "leaks": "!leaks", "heapdump": f"!heapdump {scratch}/ours --overwrite"}
        everything: Command = [DDRSHELL, core_of("25-zgc"), *(f"--command={line}" for line in work.values())]
        first, second = (seconds(everything, DDRSHELL_CACHE=f"{scratch}/cache") for _ in range(2))
        yield Result("compiling, once, for all three", first - second, "the limit", 20, limit=1)
        times = {}
        for name, line in work.items():
            times[name], tenth = medians(
                *([DDRSHELL, core, "-c", line] for core in (large, small)), rounds=5, output=Path(scratch, "ours")
            )
            yield Result(f"`!{name}`", times[name], "the same on a tenth of the objects", tenth, limit=12)
        openj9, g1 = medians(
            *([DDRSHELL, core, "-c", "!histogram"] for core in (core_of("j9-8-big"), large)), rounds=11
        )
        yield Result("`!histogram` on `8-big`", openj9, "the same on the G1 core", g1, limit=1)
        yield Result("memory of `!histogram`", _peak(large, "!histogram") / MB, "the limit", 300, 1, unit="MB")
        yield Result("memory of `!leaks`", _peak(large, "!leaks") / OBJECTS, "the limit", 64, 1, unit="B/object")
        histo = seconds([*jmap, "--histo"])
        yield Result("`!histogram`", times["histogram"], "`jhsdb jmap --histo`", histo, limit=1 / 120)
        yield Result("`!leaks`", times["leaks"], "`jhsdb jmap --histo`", histo, limit=1 / 15)
        binary = seconds([*jmap, "--binaryheap", "--dumpfile", f"{scratch}/theirs"])
        yield Result("`!heapdump`", times["heapdump"], "`jhsdb jmap --binaryheap`", binary, limit=1 / 80)


def _peak(core: Path, line: str) -> int:
    """The most resident memory, less the core's own pages. Arrays are kept out of files, so that they count."""
    environment = os.environ | {"DDRSHELL_ARRAY_MB": "1000000"}
    peak = 0
    with subprocess.Popen([DDRSHELL, core, "-c", line], stdout=subprocess.DEVNULL, env=environment) as shell:
        while shell.poll() is None:
            counts, resident = True, 0
            for row in Path(f"/proc/{shell.pid}/smaps").read_text().splitlines():
                label, _, rest = row.partition(" ")
                counts = counts if label.endswith(":") else not row.endswith(str(core.resolve()))
                resident += int(rest.split()[0]) * 1024 if counts and label == "Rss:" else 0
            peak = max(peak, resident)
            time.sleep(0.005)
    return peak
