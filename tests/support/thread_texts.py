"""Thread dumps of running programs, as the JDK's own tools write them."""

import signal
import subprocess
import time
from contextlib import contextmanager

from support.cores import ROOT, captured, compiled, java_home, recipe
from support.incidents import EXPECTED, KITS
from support.programs import PATIENCE, _await_ready, _tool

STUCK = ROOT / "tests" / "thread_dump" / "Stuck.java"
# By file: the JDKs that can write it, and the command.
TOOLS = {
    "jstack.txt": (range(8, 99), "jstack PID"),
    "jcmd-l.txt": (range(8, 99), "jcmd PID Thread.print -l"),
    "jstack-e.txt": (range(11, 99), "jstack -l -e PID"),
    "file.txt": (range(21, 99), "jcmd PID Thread.dump_to_file -overwrite FILE"),
    "file.json": (range(21, 99), "jcmd PID Thread.dump_to_file -overwrite -format=json FILE"),
    "jstack-F.txt": ([8], "jstack -F -l PID"),
    "jhsdb.txt": ([27], "jhsdb jstack --locks --pid PID"),
    "jhsdb-mixed.txt": ([27], "jhsdb jstack --mixed --pid PID"),
}


def stuck(jdk):
    """The folder with each tool's dump of Stuck.java, and with mxbean.txt and console.txt."""
    home = java_home(jdk)

    def capture(folder):
        with _running(home, folder, ["-cp", compiled(home, [STUCK]), "Stuck"]) as jvm:
            for name, (jdks, command) in TOOLS.items():
                if jdk in jdks:
                    tool, *words = command.replace("PID", str(jvm.pid)).split()
                    words = [folder / name if word == "FILE" else word for word in words]
                    done = subprocess.run([home / "bin" / tool, *words], capture_output=True, timeout=PATIENCE)
                    if "FILE" not in command and not done.returncode:  # Some builds cannot debug themselves.
                        (folder / name).write_bytes(done.stdout)

    return captured(f"texts-{jdk}-{recipe(home, [STUCK], TOOLS)}", capture)


def incident_text(name, jdk):
    """The console of a staged incident after `kill -3`. From JDK 21, file.json lies beside it if it has carriers."""
    home, (source,) = java_home(jdk), KITS[name].glob("*.java")
    classes = compiled(home, [source])
    options = ["-XX:+PrintConcurrentLocks", *EXPECTED[name].get("options", "").split()]

    def capture(folder):
        with _running(home, folder, [*options, "-cp", classes, f"scenario.{source.stem}", name]) as jvm:
            if "only" in EXPECTED[name]:
                command = ["Thread.dump_to_file", "-overwrite", "-format=json", folder / "file.json"]
                _tool(home / "bin" / "jcmd", str(jvm.pid), *command)

    return captured(f"{name}-text-{jdk}-{recipe(home, [source], options)}", capture) / "console.txt"


@contextmanager
def _running(home, folder, arguments):
    """Yield a JVM that is ready, and that has printed its threads to console.txt."""
    console, command = folder / "console.txt", [home / "bin" / "java", "-Xmx64m", "-Xss256k", "-XX:+UseSerialGC"]
    with console.open("wb") as output:
        jvm = subprocess.Popen([*command, *arguments], cwd=folder, env={}, stdout=output, stderr=output)
    try:
        _await_ready(jvm, console)
        jvm.send_signal(signal.SIGQUIT)
        deadline = time.monotonic() + PATIENCE
        while b"\nHeap" not in console.read_bytes():
            assert time.monotonic() < deadline, console.read_text(errors="replace")
            time.sleep(0.05)
        yield jvm
    finally:
        jvm.kill()
        jvm.wait()
