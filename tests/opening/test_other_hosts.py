"""The shell with the names taken away that only POSIX or only Linux has. This is not a run on Windows or macOS."""

import subprocess
import sys

from support.sample import SAMPLE

WITHOUT_POSIX = """
import mmap, os, signal, sys, types
import filelock, lief, numpy, psutil, llvmlite.binding  # These choose by the host, and have their own Windows code.
for module in ("fcntl", "resource", "termios", "pwd", "grp", "pty", "tty"):
    sys.modules[module] = None
for owner, names in {
    os: "sysconf fork killpg pread pwrite posix_fallocate sched_getaffinity waitid statvfs_result getuid O_TMPFILE",
    mmap: "MAP_PRIVATE MAP_SHARED PROT_READ PROT_WRITE MAP_NORESERVE",
    signal: "SIGHUP SIGQUIT SIGKILL SIGALRM setitimer pthread_sigmask",
}.items():
    for name in names.split():
        vars(owner).pop(name, None)
sys.modules.pop("tempfile", None)  # It has seen O_TMPFILE.
import ddrshell.shell.run, ddrshell.compiled.naming
ddrshell.compiled.naming.sys = types.SimpleNamespace(platform=sys.platform, modules=sys.modules)  # No new kernels.
sys.platform = "other"
from ddrshell.cli import main
sys.exit(main(sys.argv[1:]))
"""


def without_posix(*arguments):
    command = [sys.executable, "-c", WITHOUT_POSIX, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300)


def test_cores_hprof_files_notes_and_changes_work(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    lines = [
        *("!analyze --heap", "!nativestack main", "!note scenario.Stage.specimen odd", "!cache"),
        *(f"!heapdump {tmp_path}/heap.hprof", "!set scenario.Stage.specimen.count 7", f"open {tmp_path}/heap.hprof"),
        *("!set scenario.Stage.specimen.count 41", "!print scenario.Stage.specimen.count", f"!pack {tmp_path}/case"),
    ]
    done = without_posix(SAMPLE, *(f"--command={line}" for line in lines))
    assert done.returncode == 0, done.stderr
    assert "are deadlocked" in done.stdout and "\n41\n" in done.stdout


def test_pid_says_what_to_do_instead():
    done = without_posix("--pid", 1)
    assert done.returncode == 3 and "only on Linux" in done.stderr
