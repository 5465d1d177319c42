"""OpenJ9's threads, frames and locks against the VM's own javacore."""

import re
from collections import Counter

import pytest

from ddrshell.api.session import Session
from support.cores import OPENJ9, core_of, folder_of, truth_of

STATES = {"R": {"RUNNABLE"}, "B": {"BLOCKED"}, "CW": {"WAITING", "TIMED_WAITING"}, "P": {"WAITING", "TIMED_WAITING"}}
THREAD = re.compile(r'"(.*)" J9VMThread:(\w+), omrthread_t:\w+, java/lang/Thread:(\w+), state:(\w+)')
FRAME = re.compile(r"at (\S+?)\((.*)\)")
LOCK = re.compile(r"entered lock: \S+@(\w+), entry count: (\d+)")


@pytest.fixture(scope="module", params=OPENJ9)
def name(request):
    return f"j9-{request.param}"


@pytest.fixture(scope="module")
def vm(name):
    return Session(core_of(name)).vm


@pytest.fixture(scope="module")
def javacore(name):
    """The text about each thread, by the address of its J9VMThread."""
    sections = (folder_of(name) / "javacore.txt").read_text().split("\n3XMTHREADINFO ")[1:]
    return {int(found[2], 16): text for text in sections if (found := THREAD.match(text.lstrip()))}


def reported_frames(text):
    frames = []
    for line in text.splitlines():
        if line.startswith("4XESTACKTRACE"):
            method, place = FRAME.search(line).groups()
            number = re.search(r":(\d+)", place)
            kind = "native" if "Native Method" in place else "compiled" if "Compiled Code" in place else "interpreted"
            frames.append((method.replace("/", "."), int(number[1]) if number else None, kind, {}))
        elif line.startswith("5XESTACKTRACE"):
            address, count = LOCK.search(line).groups()
            frames[-1][3][int(address, 16)] = int(count)
    return frames


def described(frames, awaited):
    """A javacore's entry count for a frame includes the entries of that frame's callers."""
    entries, found = Counter(), []
    for frame in reversed(frames):
        locked = [lock.object for lock in frame.locks if lock.object != awaited]
        entries.update(locked)
        kind = "compiled" if frame.kind == "inlined" else frame.kind
        found.insert(0, (frame.method.full_name, frame.line, kind, {address: entries[address] for address in locked}))
    return found


def test_threads_are_those_of_the_javacore(vm, javacore):
    threads = {thread.address: thread for thread in vm.threads.platform()}
    assert threads.keys() == javacore.keys()
    for address, text in javacore.items():
        thread = threads[address]
        name, _, java_thread, state = THREAD.search(text).groups()
        java_id, daemon = re.search(r"getId:(\w+), isDaemon:(\w+)", text).groups()
        assert (thread.name, thread.object) == (name, int(java_thread, 16))
        assert (thread.java_id, thread.daemon) == (int(java_id, 16), daemon == "true")
        assert thread.native_id == int(re.search(r"native thread ID:(\w+)", text)[1], 16)
        assert thread.state in STATES[state] or name == "JIT-SamplerThread", name  # It wakes between the dumps.
        assert (thread.activity == "parked") == (state == "P"), name
    assert not vm.problems.drain()


def test_every_frame_and_lock_is_that_of_the_javacore(vm, javacore):
    for thread in vm.threads.platform():
        text = javacore[thread.address]
        awaited = re.search(r"(?:Waiting|Blocked) on: \S+@(\w+)", text)
        found = described(vm.threads.frames(thread), int(awaited[1], 16) if awaited else None)
        expected = reported_frames(text)
        if expected and expected[0][0] == "com.ibm.jvm.Dump.JavaDumpImpl":
            # The thread that asks for the dumps has moved on by one statement; jdmpview's stack covers it.
            found, expected = ([frame for frame in side if "Dump" not in frame[0]][:-1] for side in (found, expected))
        assert found == expected, thread.name
    assert not vm.problems.drain()


def test_methods_are_those_of_jdmpview(vm, name):
    threads = {thread.address: thread for thread in vm.threads.platform()}
    answers = re.findall(r"^> !stack (\w+)\n((?:<.*\n)*)", (folder_of(name) / "jdmpview.txt").read_text(), re.M)
    assert answers or name == "j9-8-big"  # jdmpview was asked for no stack of that core.
    for address, text in answers:
        found = [frame.method.address for frame in vm.threads.frames(threads[int(address, 16)])]
        assert found == [int(method, 16) for method in re.findall(r"!j9method (\w+)", text)]


def test_virtual_threads_are_found_with_their_stacks(vm, name):
    threads = vm.threads.virtual()
    assert [thread.name for thread in threads] == [f"virtual-{n}" for n in range(truth_of(name)["virtual_threads"])]
    for thread in threads:
        assert (thread.state, thread.activity, thread.carrier) == ("WAITING", "parked", None)
        methods = [frame.method.full_name for frame in vm.threads.frames(thread)]
        assert "scenario.Locks.rest" in methods
        assert methods[-1] == "jdk.internal.vm.Continuation.enter"
    assert not vm.problems.drain()
