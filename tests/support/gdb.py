"""Native stacks as gdb gives them."""

import json
import shutil
import subprocess
from pathlib import Path

from support.cores import missing


def gdb_stacks(java, core, sysroot=None):
    """For each kernel id, the pc of each frame; None for a signal's. A sysroot is that of another CPU."""
    name = "gdb-multiarch" if sysroot else "gdb"
    gdb = shutil.which(name) or missing(f"{name} is not installed")
    settings = ["set debuginfod enabled off", "set auto-load off", "set backtrace past-main on"]
    settings += [f"set sysroot {sysroot}", f"set solib-search-path {core.with_name('app')}"] if sysroot else []
    script = Path(__file__).with_name("gdb_frames.py")
    command = [gdb, "-batch", "-nx", *(f"-iex={setting}" for setting in settings), "-x", script, java, core]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    return dict(json.loads(output.splitlines()[-1]))
