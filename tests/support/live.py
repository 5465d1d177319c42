"""JVMs that run while a test looks at them."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.cores import compiled, java_home


@contextmanager
def running(source, *arguments, jdk=17, options=("-Xmx1g",), launcher=(), cwd=None):
    """The process, once it has printed `ready`. Its `printed` has the `KEY=VALUE` lines before that."""
    home, classes = java_home(jdk), compiled(java_home(8), [source])
    java = [*launcher, home / "bin" / "java", *options, "-cp", classes, source.stem, *map(str, arguments)]
    with subprocess.Popen(java, env={}, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as jvm:
        try:
            jvm.printed = {}
            while (line := jvm.stdout.readline()) != "ready\n":
                assert line, f"{source.name} ended before it was ready"
                jvm.printed |= dict(re.findall(r"(\w+)=(.*)", line))
            yield jvm
        finally:
            jvm.kill()


def status(pid, name, file="status"):
    return re.search(rf"{name}:\s+(\S+)", Path(f"/proc/{pid}/{file}").read_text())[1]
