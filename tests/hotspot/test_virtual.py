"""Virtual threads, held against what the JVM told Virtual.java about them."""

import json
from functools import cache
from pathlib import Path

import pytest

from ddrshell.api.session import Session
from support.cores import JVM_OPTIONS
from support.programs import program
from support.running import shell
from support.thread_dump import comparable, differences

CORES = ["21-g1", "21-zgc-generational", "25-g1", "25-zgc"]
OPTIONS = [
    *("-Xbatch", "-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames"),
    *("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Virtual::bottom"),
    "-Djdk.virtualThreadScheduler.parallelism=12",  # In 21, each thread in a monitor keeps its carrier.
]


def folder(name):
    jdk, *words = name.split("-")
    options = " ".join(JVM_OPTIONS[word] for word in words).split()
    return program(
        Path(__file__).with_name("Virtual.java"),
        int(jdk),
        *options,
        *OPTIONS,
        ask=() if "zgc" in name else ("Thread.print",),
    )


def shown(frames):
    """The JVM has enterSpecial only under a mounted thread, and 21 leaves out an unmounted one's yield0."""
    return [frame for frame in frames if not frame[0].endswith(("Continuation.yield0", "Continuation.enterSpecial"))]


@cache
def vm_of(name):
    return Session(folder(name) / "core").vm


@pytest.mark.parametrize("name", CORES)
def test_state_carrier_and_stack(name):
    vm = vm_of(name)
    truth = {row[0]: row[1:] for row in (line.split("\t") for line in (folder(name) / "truth.txt").open())}
    threads = {thread.name: thread for thread in vm.threads.virtual()}
    assert threads.keys() == truth.keys()
    for label, thread in threads.items():
        java_id, state, carrier, *reported = (cell.strip() for cell in truth[label])
        assert (thread.java_id, thread.state) == (int(java_id), state), label
        assert (thread.carrier.name if thread.carrier else "") == carrier, label
        ours = [(comparable(frame.method.full_name), frame.line) for frame in vm.threads.frames(thread)]
        places = (frame.rpartition(":") for frame in reported)
        theirs = [(comparable(method), int(line) if int(line) > 0 else None) for method, _, line in places]
        assert shown(ours) == shown(theirs), label
    assert threads["pinned"].activity == "parked, pinned"
    assert (threads["holder"].carrier is None) == name.startswith("25")
    assert vm.problems.drain() == []


@pytest.mark.parametrize("name", CORES)
def test_a_carrier_has_only_its_own_frames(name):
    vm = vm_of(name)
    carriers = [thread.carrier for thread in vm.threads.virtual() if thread.carrier]
    assert carriers
    for carrier in carriers:
        methods = [frame.method.full_name for frame in vm.threads.frames(carrier)]
        assert methods[0] == "jdk.internal.vm.Continuation.run"
        assert methods[-1] == "java.util.concurrent.ForkJoinWorkerThread.run"


@pytest.mark.parametrize("name", ["21-g1", "25-g1"])
def test_carriers_are_as_the_jvm_reported(name):
    report = (folder(name) / "Thread.print.txt").read_text()
    assert "Carrying virtual thread" in report
    assert differences(vm_of(name), report, moved=("Attach Listener",)) == []


@pytest.mark.parametrize("name", CORES)
def test_frozen_frames_keep_their_objects(name):
    vm = vm_of(name)
    threads = {thread.name: thread for thread in vm.threads.virtual()}
    for label, depth in (("compiled", 40), ("thawed", 300), ("fresh", 3)):
        objects = {reference.object for reference in vm.threads.stack_references(threads[label])}
        kept = {address for address in objects if vm.objects.class_of(address).name == "Virtual$Kept"}
        frames = [frame for frame in vm.threads.frames(threads[label]) if frame.method.name == "deep"]
        named = {slot.value.address for frame in frames for slot in vm.threads.slots(frame) if slot.name == "kept"}
        assert {frame.kind for frame in frames} & {"compiled", "inlined"}
        assert len(named) == depth + 1
        assert kept == named
    assert vm.problems.drain() == []


@pytest.mark.parametrize("name", CORES)
def test_monitors_and_the_deadlock(name):
    done = shell(folder(name) / "core", "--json", "-c", "!threadmonitors", "-c", "!deadlock")
    assert done.returncode == 0, done.stdout
    records = [json.loads(line) for line in done.stdout.splitlines()]
    vm = vm_of(name)
    found = {
        (record["thread"], record["relation"], vm.objects.class_of(int(record["object"], 16)).name): record["count"]
        for record in records
        if record["kind"] == "thread_monitor"
    }
    assert {key for key in found if key[2].startswith("Virtual$")} == {
        *(("holder", "holds", "Virtual$Held"), ("blocked", "blocked", "Virtual$Held")),
        *(("left", "holds", "Virtual$Left"), ("left", "blocked", "Virtual$Right")),
        *(("right", "holds", "Virtual$Right"), ("locker", "blocked", "Virtual$Left")),
        ("waiter", "waiting", "Virtual$Waited"),
    }
    assert found["holder", "holds", "Virtual$Held"] == 2
    cycles = [sorted(record["threads"]) for record in records if record["kind"] == "deadlock"]
    assert cycles == [["left", "locker", "right"]]
