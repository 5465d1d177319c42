"""Runs the shell as a user does."""

import json
import re
import subprocess
import sys
from functools import lru_cache

from ddrshell.api.session import Session
from support.cores import core_of, options_for, sources_beside
from support.forking import forked

DDRSHELL = [sys.executable, "-m", "ddrshell"]


def without_compiling(errors):
    """A kernel that was edited since the build is compiled by whichever test comes first."""
    return re.sub(r"note: compiling heap kernels.*kept for next time\n", "", errors)


def shell(*arguments, tells_of_compiling=False, **options):
    """The finished process, which must not have printed a traceback."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([*DDRSHELL, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    done.stderr = done.stderr if tells_of_compiling else without_compiling(done.stderr)
    return done


def _answered(name, commands, *options):
    """The finished run of commands on a named core. Tests of the process itself use `shell`."""
    done = forked([core_of(name), *options_for(name), *options], "\n".join(commands))
    assert "Traceback" not in done.stderr, done.stderr
    return done


def records(name, *commands, kind=None, status=0):
    """The JSON records of commands on a named core."""
    done = _answered(name, commands, "--json")
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == status, [r for r in found if r["kind"] in ("error", "problem")] or done.stderr
    return [record for record in found if kind in (None, record["kind"])]


def text(name, *commands, status=0):
    done = _answered(name, commands)
    assert done.returncode == status, done.stderr
    return done.stdout


@lru_cache(maxsize=4)
def session_of(name):
    return Session(core_of(name), sources_beside(core_of(name)))
