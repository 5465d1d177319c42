"""Holds the shell's answers against what the scenario wrote down about itself."""

import os
import shlex
import subprocess
import sys

from support.cores import SCENARIO, options_for
from support.running import DDRSHELL


def check_scenario(folder, topics):
    """Runs the scenario's own `check`. Every topic must apply to the core, and pass."""
    command = [sys.executable, SCENARIO / "check", "--only", ",".join(topics), folder]
    environment = os.environ | {"DDRSHELL": shlex.join([*DDRSHELL, *options_for(folder)])}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert done.stdout == f"{len(topics)} passed, 0 failed\n", done.stdout + done.stderr
