"""A ticket as users send one: dumps of two JVMs that the JDK's own tools took, among other files."""

import subprocess
import time

from support.cores import ROOT, captured, java_home, recipe
from support.live import running

TILL = ROOT / "tests" / "cases" / "Till.java"
JDK = 21


def ticket():
    """In node-a two threads are deadlocked, and until after threads-2.txt eight queue for a lock. node-b is healthy."""
    home = java_home(JDK)

    def capture(parent):
        folder = parent / "ticket"

        def jcmd(jvm, name, *words):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            printed = subprocess.check_output([home / "bin" / "jcmd", str(jvm.pid), *words])
            if words[0] == "Thread.print":
                (folder / name).write_bytes(printed)
                time.sleep(1)  # Their times have whole seconds.

        with running(TILL, "troubled", jdk=JDK, options=["-Xmx32m"]) as jvm:
            for name in ("node-a/threads-1.txt", "node-a/threads-2.txt"):
                jcmd(jvm, name, "Thread.print", "-l")
            print(file=jvm.stdin, flush=True)
            assert jvm.stdout.readline() == "ready\n"
            jcmd(jvm, "node-a/threads-3.txt", "Thread.print", "-l")
            jcmd(jvm, "node-a/heap.hprof", "GC.heap_dump", "-overwrite", folder / "node-a" / "heap.hprof")
        with running(TILL, jdk=JDK, options=["-Xmx32m", f"-Xlog:gc:{folder / 'gc.log'}"]) as jvm:
            for name in ("node-b/threads-1.txt", "node-b/threads-2.txt"):
                jcmd(jvm, name, "Thread.print", "-l")

    return captured(f"ticket-{recipe(home, [TILL])}", capture) / "ticket"
