"""Times commands side by side."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

DDRSHELL = Path(sys.executable).with_name("ddrshell")
Command = list[str | Path]


class Result(NamedTuple):
    what: str
    seconds: float
    peer: str
    peer_seconds: float
    limit: float  # The largest ratio that meets the target.

    @property
    def ratio(self) -> float:
        return self.seconds / self.peer_seconds


def medians(*commands: Command, rounds: int) -> list[float]:
    """The commands take turns, so that a busy machine slows all alike. A first, untimed round fills the caches."""
    times = [[_seconds(command) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def _seconds(command: Command) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    elapsed = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}: {done.stderr.decode()}")
    return elapsed
