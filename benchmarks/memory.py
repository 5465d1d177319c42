"""!leaks under a limit on its data, against the same with none. The larger heap takes 8 GB to make."""

from collections.abc import Iterator

from benchmarks.peer import shape
from benchmarks.timing import DDRSHELL, Command, Result, empty_cache, first_open, seconds

MB = 1_000_000


def measure() -> Iterator[Result]:
    free = first_open(shape("regular"), "!leaks", rounds=1)
    for scale, limit in ((1, 600 * MB), (10, 4000 * MB)):
        command: Command = ["prlimit", f"--data={limit}", DDRSHELL, shape("regular", scale), "-c", "!leaks"]
        with empty_cache() as cache:
            title = f"`!leaks`, {20 * scale} million objects in {limit // MB:,} MB"
            yield Result(title, seconds(command, DDRSHELL_CACHE=cache), "20 million, with no limit", free, None)
