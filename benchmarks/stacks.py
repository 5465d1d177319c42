"""Every thread's stack, against the JDK's own reader of cores."""

import resource
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peer import jhsdb, peer_tools, scenario_core
from benchmarks.timing import DDRSHELL, Result, medians
from support.cores import captured

THREADS = 2000


def measure() -> Iterator[Result]:
    cores = {
        "the scenario": scenario_core(5000),
        f"{THREADS:,} threads": captured(f"{peer_tools().parent.name}-crowd", _capture_crowd) / "core",
    }
    for title, core in cores.items():
        ours, theirs = medians([DDRSHELL, core, "-c", "!stack --all"], jhsdb("jstack", core), rounds=1)
        yield Result(f"`!stack --all`, {title}", ours, "`jhsdb jstack`", theirs, limit=1)


def _capture_crowd(folder: Path) -> None:
    tools = peer_tools()
    subprocess.run([tools / "javac", "-g", "-d", folder, Path(__file__).with_name("Crowd.java")], check=True)
    command = [tools / "java", "-Xmx128m", "-Xss256k", "-XX:+UseG1GC", "Crowd", str(THREADS)]
    with subprocess.Popen(command, cwd=folder, env={}, stdout=subprocess.PIPE) as jvm:
        resource.prlimit(jvm.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        jvm.stdout.readline()
        jvm.send_signal(signal.SIGABRT)
    core = next(folder.glob("core*"), None)
    if core is None:
        raise SystemExit(f"no core was written to {folder}: check core_pattern")
    core.rename(folder / "core")
