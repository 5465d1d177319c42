"""The JDK whose jhsdb is measured, and cores of the scenario from that same JDK."""

import os
import subprocess
from pathlib import Path

from benchmarks.timing import Command
from support.cores import SCENARIO, captured, missing


def peer_tools() -> Path:
    home = os.environ.get("DDRSHELL_PEER_JDK")
    if not home:
        missing("set DDRSHELL_PEER_JDK to a JDK whose jhsdb can read its cores, such as Temurin 25")
    return Path(home, "bin")


def jhsdb(mode: str, core: Path) -> Command:
    return [peer_tools() / "jhsdb", mode, "--exe", peer_tools() / "java", "--core", core]


def scenario_core(orders: int) -> Path:
    """Each order is four objects."""
    home = peer_tools().parent

    def capture(folder: Path) -> None:
        command = [SCENARIO / "capture", home, folder, "-XX:+UseG1GC", "-Xmx1500m"]
        subprocess.run(command, env=os.environ | {"ORDERS": str(orders)}, check=True, capture_output=True)

    return captured(f"{home.name}-orders{orders}", capture) / "core"
