"""OpenJ9 with its JIT at work: Tomcat, several code caches, a concurrent scavenge, metronome, a redefined class."""

import os
import shlex
import subprocess
import sys

import pytest

from support.cores import OPENJ9_BUSY, OPENJ9_BUSY_FOLDER, OPENJ9_BUSY_SCENARIO, folder_of
from support.matrix import OPENJ9_BUSY_CORES, topics_of
from support.running import DDRSHELL, records, session_of
from support.scenario import check_scenario

TOMCAT, SCAVENGE = "j9-11-tomcat-aot", "j9-11-concurrent-scavenge"


def test_frames_and_locks_are_those_of_each_javacore():
    command = [sys.executable, OPENJ9_BUSY_FOLDER / "check", *map(folder_of, OPENJ9_BUSY_CORES)]
    done = subprocess.run(command, env=os.environ | {"DDRSHELL": shlex.join(DDRSHELL)}, capture_output=True, text=True)
    assert done.stdout.endswith(f"{len(OPENJ9_BUSY)} passed, 0 failed\n"), done.stdout + done.stderr


@pytest.mark.parametrize("name", [f"j9-{name}" for name in OPENJ9_BUSY_SCENARIO])
def test_answers_match_the_truth(name):
    check_scenario(folder_of(name), topics_of(name))


@pytest.mark.parametrize("name", OPENJ9_BUSY_CORES)
def test_no_command_meets_a_problem(name):
    survey = "!stack --all", "!threadmonitors", "!monitors", "!analyze", "!heap", "!roots", "!leaks", "!heapcheck"
    found = records(name, *survey)
    assert [record for record in found if record["kind"] in ("problem", "error", "heap_fault")] == []


def test_a_dead_local_keeps_nothing_alive():
    """The program keeps two lists of at most 60,000 nodes."""
    counts = {row["class"]: row["count"] for row in records(SCAVENGE, "!histogram --live", kind="class_count")}
    assert 60_000 < counts["scenario.Young$Node"] <= 120_000


def test_analyze_names_the_collection_in_progress():
    (cycle,) = records(SCAVENGE, "!analyze", kind="gc_cycle")
    assert (cycle["name"], cycle["moving"]) == ("concurrent scavenge", True)
    assert records(TOMCAT, "!analyze", kind="gc_cycle") == []


def test_a_lock_is_held_across_a_loop_that_was_compiled_while_it_ran():
    name = "j9-11-compiled-locks"
    (held,) = records(name, "!threadmonitors dlt", kind="thread_monitor")
    lock = session_of(name).value("scenario.Hot.dlt")
    assert (held["relation"], held["object"], held["count"]) == ("holds", hex(lock.address), 1)


def test_a_replaced_synchronized_method_holds_its_receiver():
    session = session_of("j9-11-redefined")
    frames = session.frames(session.thread("old-method"))
    (frame,) = (frame for frame in frames if frame.locks)
    held = {lock.how: session.object_at(lock.object).java_class.name for lock in frame.locks}
    assert held["synchronized method"] == frame.method.owner.name != held["bytecode"]


def test_code_from_the_shared_class_cache_is_called_aot():
    def compilers(name):
        session = session_of(name)
        frames = [frame for thread in session.threads() for frame in session.frames(thread)]
        return {session.vm.code.at(frame.pc - 1).compiler for frame in frames if frame.kind == "compiled"}

    assert "AOT" in compilers(TOMCAT)
    assert not any("AOT" in compiler for compiler in compilers("j9-17-balanced-jit"))
