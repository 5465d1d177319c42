"""One heap as a core, as an HPROF file and as a running process."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.peer import SHAPES, SOURCE, peer_home, shape
from benchmarks.timing import DDRSHELL, Command, Result, first_opens
from ddrshell.target.live import looking
from ddrshell.target.live.status import status_of
from ddrshell.target.live.stopping import stopped
from support.cores import ROOT, missing
from support.live import running

ROUNDS, POLL = 5, 0.002


def measure() -> Iterator[Result]:
    core = shape("regular", ask=("GC.heap_dump heap.hprof",))
    for line, limit in (("!histogram", 3), ("!leaks", 1.5)):
        ours, theirs = first_opens([core.with_name("heap.hprof"), "-c", line], [core, "-c", line], rounds=ROUNDS)
        yield Result(f"`{line}` on a new HPROF file", ours, "the same on the new core", theirs, limit)
    yield from _pauses(core.parent)


def _pauses(folder: Path) -> Iterator[Result]:
    gcore = shutil.which("gcore") or missing("gdb is not installed")
    count, heap = SHAPES["regular"]
    java = [peer_home() / "bin" / "java", "-XX:+UseG1GC", f"-Xmx{heap}m", "-cp", folder / "app"]
    java += [SOURCE.stem, "regular", str(count)]
    rounds = []
    with subprocess.Popen(java, stdout=subprocess.PIPE) as jvm:
        try:
            assert jvm.stdout and b"ready\n" in iter(jvm.stdout.readline, b"")
            for _ in range(ROUNDS):
                with tempfile.TemporaryDirectory() as scratch:
                    ours = _traced(jvm.pid, [DDRSHELL, "--pid", str(jvm.pid), "-c", "help"])
                    rounds.append((ours, _traced(jvm.pid, [gcore, "-o", f"{scratch}/core", str(jvm.pid)])))
        finally:
            jvm.kill()
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    yield Result("the pause of `--pid`", ours, "that of `gcore`", theirs, limit=0.5)
    yield Result("the longest pause of a thread in a light look", _light_pause(), "the pause of `--pid`", ours, 0.1)


def _light_pause() -> float:
    """Return for how long a look stops a thread that spins, which is the only kind that it stops."""
    pauses: list[float] = []

    @contextmanager
    def timed(pid: int, only: int) -> Iterator[dict[int, bytes | None]]:
        began = time.perf_counter()
        with stopped(pid, only) as threads:
            yield threads
        by_thread[only] += time.perf_counter() - began

    with running(ROOT / "tests/live/Paces.java", "spinner") as jvm, patch.object(looking, "stopped", timed):
        for _ in range(ROUNDS):
            by_thread = defaultdict[int, float](float)
            looking.look_at(jvm.pid, probes=True)
            pauses.append(max(by_thread.values()))
    return statistics.median(pauses)


def _traced(pid: int, command: Command) -> float:
    """Return for how many seconds a command keeps a process stopped under ptrace."""
    moments = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            if status_of(pid)["State"].startswith("t"):
                moments.append(time.perf_counter())
            time.sleep(POLL)
    assert run.returncode == 0 and moments, f"{command} did not take a snapshot"
    return moments[-1] - moments[0]
