"""Crash logs of real JVMs, with no core, and what commands make of a log."""

import hashlib
import resource
import shutil
import subprocess
import warnings
from collections import defaultdict

import ddrshell
from support.cores import ROOT, captured, compiled, java_home

SOURCE = ROOT / "tests" / "crash_log" / "Fails.java"


def log_in(folder):
    (log,) = folder.rglob("hs_err_pid*.log")
    return log


def failed(how, jdk, *options, address_limit=None):
    """The folder of a JVM that has failed: its log, and its console in `output.txt`."""
    home = java_home(jdk)
    key = hashlib.sha256(repr((SOURCE.read_text(), options, address_limit)).encode()).hexdigest()[:10]

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if address_limit:
            resource.setrlimit(resource.RLIMIT_AS, (address_limit, address_limit))

    def capture(folder):
        shutil.copytree(compiled(home, [SOURCE]), folder, dirs_exist_ok=True)
        command = [home / "bin" / "java", "-Xmx32m", "-cp", ".", *options, "Fails", how]
        with (folder / "output.txt").open("wb") as output:
            subprocess.run(command, cwd=folder, env={}, stdout=output, stderr=output, preexec_fn=limit, timeout=120)
        log_in(folder)

    return captured(f"Fails-{how}-{jdk}-{key}", capture)


def answers(path, *commands, snapshot=None):
    """The records of commands, by kind."""
    kinds = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):
        session = ddrshell.open(path, snapshot=snapshot)
        for command in commands or ["!analyze"]:
            for record in ddrshell.run(session, command):
                kinds[record["kind"]].append(record)
    return kinds
