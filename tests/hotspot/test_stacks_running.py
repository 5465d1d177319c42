"""Threads that were stopped at any instruction. Busy.java fixes which method can call which."""

from pathlib import Path

import pytest

from support.frames import BUSY_OPTIONS, check_busy_threads
from support.programs import program
from support.running import records, session_of

THREADS = 50


@pytest.mark.parametrize("jdk", [8, 25])
def test_running_threads_walk_to_their_first_frame(jdk):
    options = [*BUSY_OPTIONS, "-XX:+UseSerialGC"]
    vm = session_of(program(Path(__file__).with_name("Busy.java"), jdk, *options, arguments=("1", str(THREADS)))).vm
    check_busy_threads(vm, THREADS)


@pytest.mark.parametrize("jdk", [17, 25])
def test_a_running_thread_that_holds_an_inflated_monitor(jdk):
    folder = program(Path(__file__).with_name("Holding.java"), jdk, "-XX:TieredStopAtLevel=1", "-Xbatch")
    found = records(folder, "!stack holder", "!elementinfo Holding.LOCK")
    assert found[0]["method"] == "Holding.spin"
    monitor = found[-1]["monitor"]
    assert (monitor["owner"], monitor["count"], monitor["blocked"]) == ("holder", 2, ["wanter"])
