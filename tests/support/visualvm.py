"""Reads HPROF files with VisualVM's heap library."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path

from support.cores import java_home, missing

VISUALVM = Path(os.environ.get("DDRSHELL_VISUALVM", "/usr/share/visualvm"))
LIBRARY = VISUALVM / "visualvm" / "modules" / "org-graalvm-visualvm-lib-jfluid-heap.jar"


def visualvm_reader(built):
    """Gives the reader's lines by their first word."""
    if not LIBRARY.exists():
        missing(f"no VisualVM in {VISUALVM}; install Debian's visualvm or set DDRSHELL_VISUALVM")
    tools = java_home(17) / "bin"
    source = Path(__file__).with_name("ReadHprof.java")
    subprocess.run([tools / "javac", "-cp", LIBRARY, "-d", built, source], check=True)

    def lines_of(file, *paths):
        java = [tools / "java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", f"{LIBRARY}:{built}"]
        done = subprocess.run([*java, "ReadHprof", file, *paths], capture_output=True, encoding="utf-8", timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        found = defaultdict(list)
        for kind, *words in (line.split("\t") for line in done.stdout.split("\n")):
            found[kind].append(words)
        return found

    return lines_of
