"""Cores of small Java programs, for states that the scenario does not stage."""

import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

from support.cores import SHORT_LIVED, captured, compiled, java_home, missing, recipe

PATIENCE = 60


def program(source, jdk, *options, arguments=(), ask=(), dies=False, variables=None, contained=False, jars=()):
    """The folder of a core of a one-file program. `records`, `text` and `session_of` take it in place of a name.

    The program prints a line `ready` once its state is staged, and then stays alive. All that it prints is in
    `output.txt`. `ask` lists jcmd commands to run first: the answer to "VM.flags -all" is in `VM.flags.txt`.
    A program that `dies` prints no such line: it leaves a core by itself.
    One that is `contained` runs in a PID namespace of its own, and gcore takes its core from outside.
    """
    home = jdk if isinstance(jdk, Path) else java_home(jdk)
    key = recipe(home, [source], options, arguments, ask, variables, contained, jars)
    path = ":".join(["app", *(str(debian_jar(name)) for name in jars)])

    def capture(folder):
        preview = ["--enable-preview", "--release", str(jdk)] if "--enable-preview" in options else []
        shutil.copytree(compiled(home, [source], "-cp", path, *preview), folder / "app", dirs_exist_ok=True)
        command = [home / "bin" / "java", "-Xmx64m", "-Xss256k", "-cp", path, *options, source.stem, *arguments]
        if contained:
            command = [*_namespace(), *command]
        with (folder / "output.txt").open("wb") as output:
            # The environment is empty, because a core holds every variable of its process.
            jvm = subprocess.Popen(command, cwd=folder, env=variables or {}, stdout=output, stderr=output)
        try:
            _, most = resource.getrlimit(resource.RLIMIT_CORE)
            resource.prlimit(jvm.pid, resource.RLIMIT_CORE, (most, most))
            if not dies:
                _await_ready(jvm, folder / "output.txt")
                for question in ask:
                    words = question.split()
                    answer = _tool(home / "bin" / "jcmd", *SHORT_LIVED, str(jvm.pid), *words)
                    (folder / f"{words[0]}.txt").write_bytes(answer)
                time.sleep(0.2)  # Lets the main thread fall asleep.
                if contained:
                    _core_from_outside(jvm, folder)
                jvm.send_signal(signal.SIGKILL if contained else signal.SIGABRT)
            jvm.wait(PATIENCE)
        finally:
            jvm.kill()
        if (folder / f"core.{jvm.pid}").exists():
            (folder / f"core.{jvm.pid}").rename(folder / "core")
        if not (folder / "core").exists():
            missing(f"{source.name} left no core: check core_pattern")

    return captured(f"{source.stem}-{Path(str(jdk)).name}-{key}", capture)


def printed(folder, file="output.txt"):
    """The `KEY=VALUE` lines of a program's output."""
    lines = (folder / file).read_text(errors="replace").split("\n")
    return dict(line.split("=", 1) for line in lines if "=" in line)


def debian_jar(name):
    """Return one of Debian's jars. An absolute name stands for a jar elsewhere."""
    jar = Path("/usr/share/java", f"{name}.jar")
    return jar if jar.exists() else missing(f"no {jar}; .ci/run names the Debian packages")


def _tool(*command):
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def _await_ready(jvm, output):
    deadline = time.monotonic() + PATIENCE
    while b"ready" not in output.read_bytes().splitlines():
        assert jvm.poll() is None, output.read_text(errors="replace")
        assert time.monotonic() < deadline, f"not ready after {PATIENCE} s: {output.read_text(errors='replace')}"
        time.sleep(0.05)


def _namespace():
    command = [shutil.which("unshare"), "--user", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if not command[0] or subprocess.run([*command, "true"], capture_output=True).returncode:
        missing("unshare cannot make a PID namespace here")
    return command


def _core_from_outside(parent, folder):
    (inner,) = _tool("pgrep", "--parent", str(parent.pid)).decode().split()
    _tool(shutil.which("gcore") or missing("gdb is not installed"), "-o", folder / "core", inner)
    (folder / f"core.{inner}").rename(folder / "core")
