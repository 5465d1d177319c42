"""Times commands side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

import psutil

DDRSHELL = Path(sys.executable).with_name("ddrshell")
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has its bytecode.
Command = list[str | Path]


class Result(NamedTuple):
    what: str
    ours: float
    peer: str
    theirs: float
    limit: float | None  # The largest ratio that meets the target; None if it is enough to finish.
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def medians(*commands: Command, rounds: int) -> list[float]:
    """Return each command's median time. They take turns, so that a busy machine slows all alike."""
    return _over_rounds(lambda: [seconds(command) for command in commands], rounds)


def _over_rounds(one_round: Callable[[], list[float]], rounds: int) -> list[float]:
    """Return the median of each of a round's times. A first, untimed round fills the caches."""
    times = [one_round() for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def seconds(command: Command, **variables: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, env=ENVIRONMENT | variables)
    elapsed = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}: {done.stderr.decode()}")
    return elapsed


@contextmanager
def empty_cache() -> Iterator[str]:
    """Yield a new cache folder, so that a dump is opened as for the first time."""
    with tempfile.TemporaryDirectory() as cache:
        yield cache


def private_peak(command: Command, **variables: str) -> int:
    """Return the most memory that a command has at once, in bytes, other than pages of files."""
    peak = 0
    with psutil.Popen(command, stdout=DEVNULL, env=ENVIRONMENT | variables) as run:
        while run.poll() is None:
            memory = run.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.01)
    return peak


def first_and_second(dump: Path, line: str, rounds: int = 3) -> tuple[float, float]:
    """Return the median times of a first open and of the next process."""

    def twice() -> list[float]:
        with empty_cache() as cache:
            return [seconds([DDRSHELL, dump, "-c", line], DDRSHELL_CACHE=cache) for _ in range(2)]

    first, second = _over_rounds(twice, rounds)
    return first, second


def first_opens(*arguments: Command, rounds: int = 3) -> list[float]:
    """Return the shell's median time with each list of arguments and an empty cache. They take turns."""

    def timed(given: Command) -> float:
        with empty_cache() as cache:
            return seconds([DDRSHELL, *given], DDRSHELL_CACHE=cache)

    return _over_rounds(lambda: [timed(given) for given in arguments], rounds)


def first_open(dump: Path, line: str, rounds: int = 3) -> float:
    return first_opens([dump, "-c", line], rounds=rounds)[0]
