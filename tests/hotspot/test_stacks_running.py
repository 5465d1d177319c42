"""Threads that were stopped at any instruction. Busy.java fixes which method can call which."""

from itertools import pairwise
from pathlib import Path

import pytest

from support.programs import program
from support.running import records, session_of

THREADS = 50
OPTIONS = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Busy::interpreted"]
# What `work` calls in each kind of thread.
KINDS = ["fib", "dispatch", "intrinsics", "collections", "throwing", "locking", "indirect", "interpreted"]
KINDS += ["trapping", "natives"]
CALLERS = {
    "work": {"run"},
    "fib": {"work", "fib", "locking", "indirect", "interpreted"},
    "fail": {"throwing", "fail"},
    "locking": {"work", "locking"},
    "compiled": {"interpreted"},
    "interpreted": {"work", "compiled"},
}


@pytest.mark.parametrize("jdk", [8, 25])
def test_running_threads_walk_to_their_first_frame(jdk):
    options = [*OPTIONS, "-XX:+UseSerialGC", "-XX:-OmitStackTraceInFastThrow"]
    vm = session_of(program(Path(__file__).with_name("Busy.java"), jdk, *options, arguments=("1", str(THREADS)))).vm
    busy = [thread for thread in vm.threads.platform() if thread.name.startswith("busy-")]
    assert len(busy) == THREADS
    for thread in busy:
        methods = [frame.method for frame in vm.threads.frames(thread)]
        own = [method.name for method in methods if method.owner.name == "Busy"]
        assert methods[-1].full_name == "Busy.run"
        assert own[-3:-2] in ([], [KINDS[int(thread.name.removeprefix("busy-")) % len(KINDS)]]), own
        assert all(caller in CALLERS.get(callee, {caller}) for callee, caller in pairwise(own)), own
        referred = {reference.object for reference in vm.threads.stack_references(thread)}
        assert thread.object in referred or vm.threads.frames(thread)[-1].approximate
    assert vm.problems.drain() == []


@pytest.mark.parametrize("jdk", [17, 25])
def test_a_running_thread_that_holds_an_inflated_monitor(jdk):
    folder = program(Path(__file__).with_name("Holding.java"), jdk, "-XX:TieredStopAtLevel=1", "-Xbatch")
    found = records(folder, "!stack holder", "!elementinfo Holding.LOCK")
    assert found[0]["method"] == "Holding.spin"
    monitor = found[-1]["monitor"]
    assert (monitor["owner"], monitor["count"], monitor["blocked"]) == ("holder", 2, ["wanter"])
