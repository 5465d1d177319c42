"""Times commands side by side."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

DDRSHELL = Path(sys.executable).with_name("ddrshell")
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed package has its bytecode.
Command = list[str | Path]


class Result(NamedTuple):
    what: str
    ours: float
    peer: str
    theirs: float
    limit: float  # The largest ratio that meets the target.
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


def medians(*commands: Command, rounds: int, output: Path | None = None) -> list[float]:
    """The commands take turns, so that a busy machine slows all alike. A first, untimed round fills the caches."""

    def timed(command: Command) -> float:
        elapsed = seconds(command)
        if output:
            output.unlink(missing_ok=True)
        return elapsed

    times = [[timed(command) for command in commands] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def seconds(command: Command, **variables: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, env=ENVIRONMENT | variables)
    elapsed = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {done.returncode}: {done.stderr.decode()}")
    return elapsed
