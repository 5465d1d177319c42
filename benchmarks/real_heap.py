"""A real program's heap as an HPROF file, plain and as the JVM compresses it: time, disk and memory."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peer import shape
from benchmarks.timing import DDRSHELL, Result, empty_cache, first_and_second, private_peak, seconds
from support.cores import OPENJ9_FOLDER, java_home, missing

CAPTURE = OPENJ9_FOLDER.with_name("real-heap") / "capture"
LINE = "!analyze --heap"
MIB = 1 << 20
PEER_MEMORY = 0.8e9 / MIB  # what hprof-analyzer takes, for a run without it


def measure() -> Iterator[Result]:
    if given := os.environ.get("DDRSHELL_REAL_HEAP"):
        yield from _rows(Path(given))
        return
    if not CAPTURE.exists():
        missing(f"no {CAPTURE}; set DDRSHELL_REAL_HEAP to a folder with javac.hprof and javac.hprof.gz")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([CAPTURE, java_home(25), folder], check=True)
        yield from _rows(Path(folder))


def _rows(folder: Path) -> Iterator[Result]:
    plain, packed = folder / "javac.hprof", folder / "javac.hprof.gz"
    unit, size = ("`gzip -t`", seconds(["gzip", "-t", packed])), plain.stat().st_size / MIB
    analyzer = [*shlex.split(peer), plain] if (peer := os.environ.get("DDRSHELL_HPROF_ANALYZER")) else None
    allowed = private_peak(analyzer) / MIB if analyzer else PEER_MEMORY
    regular = "the same on `regular`", first_and_second(shape("regular"), LINE, rounds=2)[1]
    for file, limit in ((plain, 0.45), (packed, 0.75)):
        title, (first, second) = f"`{LINE}`, `{file.name}`", first_and_second(file, LINE)
        yield Result(title, first, *unit, limit)
        if analyzer and file == plain:
            yield Result(title, first, "hprof-analyzer", seconds(analyzer), 1 / 8)
        yield Result(f"{title}, reopened", second, *regular, 1)
        with empty_cache() as cache:
            peak = private_peak([DDRSHELL, file, "-c", LINE], DDRSHELL_CACHE=cache) / MIB
            kept = sum(each.stat().st_blocks * 512 for each in Path(cache).rglob("*")) / MIB
        yield Result(f"{title}, disk", kept, "the unpacked dump", size, 0.5, "MiB")
        yield Result(f"{title}, private memory", peak, "hprof-analyzer", allowed, 1, "MiB")
