"""Runs the shell in forks of a server that has imported its modules, as importing is most of a short run.

Each run is still a new process that knows nothing of the others, and ends as the shell does.
"""

import atexit
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

PATIENCE = 300
AHEAD = ("analysis", "backends", "javalib", "target")
NOT_AHEAD = "ddrshell.analysis.sql"  # DuckDB starts a thread, which a fork would lack.
STREAMS = ("stdin", "stdout", "stderr")
_one_at_a_time = threading.Lock()


def forked(arguments, script):
    """Return the finished run of the shell with these arguments, and with `script` as its standard input."""
    arguments = [str(argument) for argument in arguments]
    with _one_at_a_time, tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in STREAMS)
        stdin.write_text(script)
        request = {"arguments": arguments, "streams": folder, "cwd": os.getcwd(), "variables": dict(os.environ)}
        server = _server(os.getpid())
        print(json.dumps(request), file=server.stdin, flush=True)
        return subprocess.CompletedProcess(
            arguments, int(server.stdout.readline()), stdout.read_text(), stderr.read_text()
        )


@cache
def _server(owner):
    """Return the server of one process. It ends when that closes its pipe."""
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", __file__], env=variables, text=True, **pipes)
    atexit.register(server.communicate)
    return server


def _import_ahead():
    root = Path(importlib.import_module("ddrshell").__file__).parent
    for file in sorted(file for package in AHEAD for file in (root / package).rglob("[a-z]*.py")):
        name = ".".join(file.relative_to(root.parent).with_suffix("").parts)
        if not name.startswith(NOT_AHEAD):
            importlib.import_module(name)
    for name in ("cli", "shell.run", "api.session", "compiled.loading"):
        importlib.import_module(f"ddrshell.{name}")
    gc.freeze()


def _next_request():
    """Serve requests. This returns only in a fork, with the request that is the fork's to run."""
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    os._exit(0)


def _run(request):
    from ddrshell.cli import main

    signal.alarm(PATIENCE)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["variables"])
    for number, name in enumerate(STREAMS):
        with open(Path(request["streams"], name), "w" if number else "r") as file:
            os.dup2(file.fileno(), number)
    return main(request["arguments"])


if __name__ == "__main__":
    _import_ahead()
    sys.exit(_run(_next_request()))
