"""!leaks under a limit on its data, and on heaps near the machine's memory. Their cores take up to 19 GB."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peer import shape
from benchmarks.timing import DDRSHELL, Command, Result, empty_cache, first_open, seconds

MB = 1_000_000
MILLIONS = 20  # of objects in `regular`


def measure() -> Iterator[Result]:
    regular = first_open(shape("regular"), "!leaks", rounds=1)
    yield Result(_title(1, 600 * MB), _leaks(shape("regular"), 600 * MB), "the same with no limit", regular, None)
    for scale in (10, 25):
        core = shape("regular", scale)
        try:
            free = _leaks(core)
            yield Result(f"{_title(scale)}, for each {MILLIONS} million", free / scale, "`regular`", regular, 1.5)
            if scale == 10:
                yield Result(_title(scale, 4000 * MB), _leaks(core, 4000 * MB), "the same with no limit", free, 4)
        finally:
            shutil.rmtree(core.parent)


def _title(scale: int, limit: int | None = None) -> str:
    return f"`!leaks`, {MILLIONS * scale} million objects" + (f" in {limit // MB:,} MB" if limit else "")


def _leaks(core: Path, limit: int | None = None) -> float:
    command: Command = [*(["prlimit", f"--data={limit}"] if limit else []), DDRSHELL, core, "-c", "!leaks"]
    with empty_cache() as cache:
        return seconds(command, DDRSHELL_CACHE=cache)
