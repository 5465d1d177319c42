"""--pid, on JVMs that the tests start."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from ddrshell.api.session import Session
from ddrshell.plumbing.errors import CannotOpen
from support.cores import folder_of, java_home, missing, wide
from support.live import running, status
from support.matrix import topics_of
from support.running import DDRSHELL, shell, text
from support.scenario import check_scenario

RUNNING = Path(__file__).with_name("Running.java")


def ticks(jvm):
    print(file=jvm.stdin, flush=True)
    return int(jvm.stdout.readline())


@pytest.mark.parametrize("name", ["8-g1", "21-g1", "25-zgc", *wide("11-g1", "17-zgc")])
def test_a_snapshot_matches_the_truth_and_the_jvm_still_answers(name):
    folder = folder_of(f"{name}-pid")
    check_scenario(folder, topics_of(name))
    assert '"hot-holder"' in (folder / "after.txt").read_text()


def test_it_is_of_one_moment_and_says_how_long_it_took(own_cache):
    with running(RUNNING, 1) as jvm:
        for _ in range(3):
            before, done = (
                ticks(jvm),
                shell("--pid", jvm.pid, "-c", "!print Running.ticks", "-c", "!nativestack starter"),
            )
            assert before <= int(done.stdout.split()[0]) <= ticks(jvm)
            assert "Running.lambda$main" in done.stdout and re.search(r"was stopped for \d+\.\d\d s", done.stderr)
    assert list((own_cache / "scratch").iterdir()) == []


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGSTOP])
def test_the_jvm_runs_on_whatever_happens_to_the_shell(how):
    with running(RUNNING, 600) as jvm:
        command = [*DDRSHELL, "--pid", str(jvm.pid), "-c", "help"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as run:
            while status(jvm.pid, "TracerPid") == "0":
                assert run.poll() is None
                time.sleep(0.001)
            os.killpg(run.pid, how)
            first = ticks(jvm)
            while ticks(jvm) == first:
                time.sleep(0.01)
            run.kill()
        assert jvm.poll() is None


def test_a_jvm_that_does_not_answer():
    with running(RUNNING, 1) as jvm:
        jvm.send_signal(signal.SIGSTOP)
        assert "starter" in shell("--pid", jvm.pid, "-c", "!threads").stdout
        while status(jvm.pid, "State") != "T":  # It goes back to the stop that it was in.
            time.sleep(0.01)
        jvm.send_signal(signal.SIGCONT)
        assert ticks(jvm) >= 0


def test_it_says_who_took_it_even_from_a_pack():
    shown = text(folder_of("21-g1-pid"), "!analyze")
    assert "'ddrshell --pid' took it" in shown and "debugger" not in shown


def test_a_jvm_in_other_namespaces(tmp_path):
    """Its JDK is at a path that is empty on the host."""
    unshare = [shutil.which("unshare"), "--user", "--map-root-user", "--pid", "--mount", "--fork", "--kill-child"]
    if not unshare[0] or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("unshare cannot make namespaces here")
    (inside := tmp_path / "jdk").mkdir()
    home = java_home(8)
    mounting = ["/bin/sh", "-c", f'{shutil.which("mount")} --bind {home} {inside} && exec "$0" "$@"']
    subprocess.run([home / "bin" / "javac", "-d", tmp_path, RUNNING], check=True)
    java = [inside / "bin" / "java", "-cp", tmp_path, "Running", "1"]
    with subprocess.Popen([*unshare, *mounting, *java], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={}) as outer:
        try:
            assert outer.stdout.readline() == b"ready\n"
            inner = subprocess.check_output(["pgrep", "--parent", str(outer.pid)]).strip().decode()
            done = shell("--pid", inner, "-c", "!nativestack main", "-c", "!modules libjvm")
        finally:
            outer.kill()
    assert done.returncode == 0 and "JavaCalls::call_helper" in done.stdout and "Running.main" in done.stdout
    assert str(inside) in done.stdout and not list(inside.iterdir())


@pytest.mark.parametrize(("pid", "words"), [(0, "with no OpenJ9 or HotSpot VM"), (1 << 23, "no such process")])
def test_what_is_no_jvm_is_refused(pid, words):
    pid = pid or os.getpid()
    done = shell("--pid", pid, "-c", "help")
    assert done.returncode == 3 and f"process {pid}: " in done.stderr and words in done.stderr


def test_no_permission_and_no_room_are_found_before_it_is_stopped(monkeypatch):
    with running(RUNNING, 1) as jvm:
        # In a user namespace of its own, the shell has no rights over a process outside.
        done = subprocess.run(["unshare", "--user", *DDRSHELL, "--pid", str(jvm.pid)], capture_output=True, text=True)
        assert done.returncode == 3 and "permission to trace it is missing" in done.stderr
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1 << 20))
        monkeypatch.setattr("ddrshell.target.live.snapshot.take", None)
        with pytest.raises(CannotOpen, match=r"needs about .* 1\.0 MiB is left"):
            Session(pid=jvm.pid)
