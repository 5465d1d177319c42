"""Real servers and their clients on loopback, and the snapshots that `make test-applications` keeps of them."""

import hashlib
import inspect
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from functools import cache, wraps
from pathlib import Path

import pytest

import ddrshell
from ddrshell.target.live.snapshot import take
from ddrshell.target.sources import Sampling
from support.cores import ROOT, captured, java_home, recipe
from support.programs import debian_jar

PROGRAMS = ROOT / "tests" / "applications"
JDK = os.environ.get("DDRSHELL_APPLICATIONS_JDK", "17")
LOOPBACK = "127.0.0.1"
PATIENCE = 120  # seconds, for a machine that is busy
SAMPLING = Sampling(samples=4, interval=1)


class Stage(ExitStack):
    """The processes and sockets of one state. All of them end with it."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start(self, name, command, **options):
        """Return a process whose output goes to `NAME.txt`."""
        log = self.folder / f"{name}.txt"
        with log.open("wb") as output:
            # The environment is empty, because a snapshot holds every variable of its process.
            options = {"cwd": self.folder, "env": {}, "stdout": output, "stderr": output} | options
            process = self.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.callback(process.kill)
        process.log = log
        return process

    def java(self, main, *arguments, jars, heap="96m", descriptors=4096, options=(), ready="ready"):
        """Return a JVM that has printed `ready`. Its main class is one of our programs, or is in the jars."""
        path = [debian_jar(name) for name in jars]
        if (PROGRAMS / f"{main}.java").exists():
            path.append(_compiled(PROGRAMS / f"{main}.java", path))
        java = [java_home(JDK) / "bin" / "java", f"-Xmx{heap}", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", *options]
        command = ["prlimit", f"--nofile={descriptors}", "--core=0", *java, "-cp", ":".join(map(str, path)), main]
        jvm = self.start(main, [*command, *arguments])
        await_output(jvm, ready)
        return jvm

    def freeze(self, process):
        process.send_signal(signal.SIGSTOP)

    def snapshot(self, **jvms):
        """Keep what `--pid --samples` takes of each as `NAME/core`."""
        for name, jvm in jvms.items():
            (self.folder / name).mkdir(exist_ok=True)
            with (self.folder / name / "core").open("w+b") as core:
                take(jvm.pid, core.fileno(), None, SAMPLING)


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def await_output(process, words, times=1):
    deadline = time.monotonic() + PATIENCE
    while (output := process.log.read_text(errors="replace")).count(words) < times:
        assert process.poll() is None and time.monotonic() < deadline, f"no '{words}' in: {output[-3000:]}"
        time.sleep(0.1)


def _compiled(source, path):
    def compile_to(folder):
        javac = [java_home(17) / "bin" / "javac", "-J-XX:TieredStopAtLevel=1", "-g", "-nowarn", "-proc:none"]
        subprocess.run([*javac, "-cp", ":".join(map(str, path)), "-d", folder, source], check=True)

    return captured(f"application-{source.stem}-{hashlib.sha256(source.read_bytes()).hexdigest()[:10]}", compile_to)


def state(*programs):
    """Decorate a function that stages a state. Calling it returns the folder of the snapshots, which are taken once.

    They are taken again when that function or one of the programs changes.
    """

    def decorate(staging):
        @cache
        @wraps(staging)
        def folder():
            if os.environ.get("DDRSHELL_TIER") != "applications":
                pytest.skip("left to 'make test-applications'")
            sources = [PROGRAMS / f"{name}.java" for name in programs]
            key = recipe(java_home(JDK), sources, inspect.getsource(staging))
            application = Path(inspect.getfile(staging)).stem.removeprefix("test_")
            return captured(f"application-{application}-{staging.__name__}-{key}", capture)

        def capture(folder):
            with Stage(folder) as stage:
                staging(stage)

        return folder

    return decorate


def opened(core, watched):
    """Return a session on a snapshot. Unless it is `watched`, it has only what `--pid` reads without `--samples`."""
    session = ddrshell.open(core)
    if not watched:
        last = session.core.readings.looks[-1]
        threads = {number: thread._replace(states=(), sp=0, stack="") for number, thread in last.threads.items()}
        session.core.readings = session.core.readings._replace(looks=[last._replace(threads=threads)])
    return session


def findings(staged, jvm, watched):
    found = ddrshell.run(opened(staged() / jvm / "core", watched), "!analyze --heap")
    return [record for record in found if record["kind"] == "finding"]


def told(finding):
    """Return all that a finding says, short of its remedy."""
    return "\n".join([finding["summary"], *finding["evidence"]])


def only(found, *causes):
    """Return the one finding, which has one of these causes."""
    assert len(found) == 1 and found[0]["cause"] in causes, [(each["cause"], each["summary"]) for each in found]
    return found[0]
