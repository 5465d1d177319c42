"""One heap as a core, as an HPROF file and as a running process."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import DDRSHELL, Command, Result, seconds
from ddrshell.target.cache import cache_folder
from ddrshell.target.live.status import status_of
from support.cores import java_home, missing
from support.programs import program

REGULAR, JDK, OPTIONS = Path(__file__).with_name("Regular.java"), 25, ("-XX:+UseG1GC", "-Xmx1500m")
ROUNDS, POLL = 5, 0.002


def measure() -> Iterator[Result]:
    folder = program(REGULAR, JDK, *OPTIONS, ask=["GC.heap_dump heap.hprof"])
    for line, limit in (("!histogram", 3), ("!leaks", 1.5)):
        rounds = [[_first_open(folder / name, line) for name in ("heap.hprof", "core")] for _ in range(ROUNDS + 1)]
        file, core = map(statistics.median, zip(*rounds[1:], strict=True))
        yield Result(f"`{line}` on a new HPROF file", file, "the same on the new core", core, limit)
    yield _pauses(folder)


def _first_open(dump: Path, line: str) -> float:
    """Its cache has only the kernels."""
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "kernels").symlink_to(cache_folder("kernels"))
        return seconds([DDRSHELL, dump, "-c", line], DDRSHELL_CACHE=cache)


def _pauses(folder: Path) -> Result:
    gcore = shutil.which("gcore") or missing("gdb is not installed")
    java = [java_home(JDK) / "bin" / "java", *OPTIONS, "-cp", folder / "app", REGULAR.stem]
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
    return Result("the pause of `--pid`", ours, "that of `gcore`", theirs, limit=0.5)


def _traced(pid: int, command: Command) -> float:
    """For how long the kernel shows the process as stopped by a tracer."""
    moments = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            if status_of(pid)["State"].startswith("t"):
                moments.append(time.perf_counter())
            time.sleep(POLL)
    assert run.returncode == 0 and moments, f"{command} did not take a snapshot"
    return moments[-1] - moments[0]
