"""The JDK whose jhsdb is measured, and cores of each shape from that same JDK."""

import os
from pathlib import Path

from benchmarks.timing import Command
from support.cores import missing
from support.programs import program

SOURCE = Path(__file__).with_name("Shapes.java")
# Each one's count, and its heap in MB.
SHAPES = {
    "regular": (6_700_000, 1500),
    "tangled": (10_000_000, 2048),
    "threads": (5000, 256),
    "virtual": (100_000, 1024),
    "classes": (5000, 300),
    "map": (5_000_000, 1024),
}


def peer_home() -> Path:
    home = os.environ.get("DDRSHELL_PEER_JDK")
    if not home:
        missing("set DDRSHELL_PEER_JDK to a JDK 21 or later whose jhsdb can read its cores, such as Temurin 25")
    return Path(home)


def jhsdb(mode: str, core: Path) -> Command:
    tools = peer_home() / "bin"
    return [tools / "jhsdb", mode, "--exe", tools / "java", "--core", core]


def shape(name: str, scale: float = 1, collector: str = "G1GC", ask: tuple[str, ...] = ()) -> Path:
    """Return the core of a shape. `tangled` has so much young space that no collection puts its objects in order."""
    count, heap = SHAPES[name]
    options = [f"-XX:+Use{collector}", f"-Xmx{int(heap * max(scale, 1))}m"]
    options += ["-Xms2g", "-Xmn1500m"] if name == "tangled" else []
    return program(SOURCE, peer_home(), *options, arguments=[name, str(int(count * scale))], ask=ask) / "core"
