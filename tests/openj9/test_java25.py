"""Java 25 on OpenJ9 0.60, against the cores' README, their javacores, and jdmpview's answers."""

import os
import re
import shlex
import struct
import subprocess
import sys

import pytest

from ddrshell.api.session import Session
from ddrshell.backends.openj9 import info
from support.altered import altered
from support.cores import OPENJ9_25, OPENJ9_BUSY_FOLDER, core_of, folder_of
from support.endings import analysed
from support.matrix import topics_of
from support.running import DDRSHELL, records, session_of, text
from support.sample import ask
from support.scenario import check_scenario

CORES = [f"j9-{name}" for name in OPENJ9_25]
SCENARIO, DEADLOCK, HEAP_LEAK, JIT_CRASH, VIRTUAL = CORES
CARRIER = "ForkJoinPool-1-worker-1"


def javacore(name):
    return (folder_of(name) / "javacore.txt").read_text(errors="replace")


def current_thread(name):
    return javacore(name).partition("1XMCURTHDINFO")[2].partition("1XMTHDINFO")[0]


def jdmpview(command):
    answers = (folder_of(SCENARIO) / "jdmpview.txt").read_text()
    return answers.partition(f"\n> {command}\n")[2].partition("\n> ")[0]


def answer(name, line, kind=None):
    found = ask(line, session=session_of(name), as_json=True)
    assert found.status == 0, found.out
    return [record for record in found.records if kind in (None, record["kind"])]


def test_the_scenario_matches_its_truth():
    check_scenario(folder_of(SCENARIO), topics_of(SCENARIO))


def test_frames_and_locks_are_those_of_each_javacore():
    command = [sys.executable, OPENJ9_BUSY_FOLDER / "check", *map(folder_of, CORES)]
    done = subprocess.run(command, env=os.environ | {"DDRSHELL": shlex.join(DDRSHELL)}, capture_output=True, text=True)
    assert done.stdout.endswith(f"{len(CORES)} passed, 0 failed\n"), done.stdout + done.stderr


@pytest.mark.parametrize("name", CORES)
def test_no_command_meets_a_problem(name):
    for line in ("!stack --all", "!monitors", "!roots", "!mappings", "!memory", "!heapcheck"):
        assert answer(name, line, "heap_fault") == []


def test_the_histogram_is_jdmpviews():
    rows = re.findall(r"^(\S+)\s+\d+\s+\d+\s+\d+\s+(\d+)\s", jdmpview("!objectsizeinfo"), re.MULTILINE)
    expected = {name.replace("/", "."): int(count) for name, count in rows if re.fullmatch(r"[a-z][\w/$]+", name)}
    counts = {row["class"]: row["count"] for row in answer(SCENARIO, "!histogram --all", "class_count")}
    assert len(expected) > 50
    assert {name: counts.get(name) for name in expected} == expected


def test_a_leak_and_two_deadlocks_are_found():
    first, *_ = answer(HEAP_LEAK, "!analyze --heap", "finding")
    assert first["cause"] == "heap_leak" and "scenario.Incidents$HeapLeak$Session" in first["classes"]
    found = analysed(DEADLOCK)
    cycles = sorted(sorted(cycle["threads"]) for cycle in found["deadlock"])
    assert cycles == [["archiver", "auditor"], ["transfer-0", "transfer-1"]]
    assert found["cause"][0]["reason"] == "request"
    assert not found["compilation"] and not found["caller"]


def test_an_out_of_memory_error_is_the_mounted_virtual_threads():
    found = analysed(VIRTUAL)
    (cause,) = found["cause"]
    (refused,) = [each for each in answer(VIRTUAL, "!analyze", "finding") if each["cause"] == "heap_exhausted"]
    assert (cause["reason"], cause["thread"], refused["threads"]) == ("Java out of memory", "v-hog", ["v-hog"])
    assert "scenario.Virtual$Chunk.<init>" in refused["summary"]
    expected = re.findall(r"4XESTACKTRACE +at ([^(]+)", current_thread(VIRTUAL))
    shown = [frame["method"].replace("/", ".") for frame in found["native_frame"]]
    assert shown == [method.replace("/", ".") for method in expected]


def test_a_carriers_address_gives_its_virtual_thread_first():
    address = re.search(r'"v-hog" J9VMThread:(\w+)', current_thread(VIRTUAL))[1]

    def threads(line):
        return list(dict.fromkeys(frame["thread"] for frame in answer(VIRTUAL, line, "frame")))

    assert threads(f"!stack {address}") == threads(f"!stackslots {address}") == ["v-hog", CARRIER]
    assert threads(f"!stack {CARRIER}") == threads(f"!threads {CARRIER} | !stack") == [CARRIER]


def test_threads_that_wait_for_a_carrier_do_not_look_mounted():
    lines = text(VIRTUAL, "!threads --virtual").splitlines()
    waiting = [line.split()[0] for line in lines if "waiting for a carrier" in line]
    assert (waiting, len(lines)) == (["v-unblocked", "v-unparked", "v-started"], 18)


def test_the_locks_of_unmounted_threads():
    session = session_of(VIRTUAL)
    found = answer(VIRTUAL, "!threadmonitors", "thread_monitor")

    def users(lock):
        address = hex(session.evaluate(f"scenario.Virtual.{lock}").as_address())
        return {(each["thread"], each["relation"]) for each in found if each["object"] == address}

    blocked = {(name, "blocked") for name in ("p-blocked", "v-blocked-0", "v-blocked-1")}
    assert users("held") == {("v-owner", "holds"), *blocked}
    assert users("condition") == {("v-waiter", "waiting"), ("v-timed-waiter", "waiting")}
    assert users("juc.sync") == {("v-juc-owner", "holds"), ("v-juc-waiter", "parked")}
    assert (users("hogs"), users("released")) == ({("v-hog", "holds")}, set())
    assert [cycle["threads"] for cycle in answer(VIRTUAL, "!deadlock", "deadlock")] == [["v-ring-0", "v-ring-1"]]


def test_a_crash_in_the_compiler_names_the_method_and_its_exclusion():
    found = analysed(JIT_CRASH)
    (compilation,), (finding,) = found["compilation"], found["finding"]
    method = re.search(r"Compiling method: (\S+)", javacore(JIT_CRASH))[1]
    assert (compilation["method"] + compilation["signature"]).replace("scenario.", "scenario/") == method
    assert (compilation["level"], compilation["exclude"]) == ("level cold", f"-Xjit:exclude={{{method}}}")
    assert "JIT compiler was compiling scenario.Pricing.margin at level cold" in finding["summary"]
    assert compilation["exclude"] in finding["remedy"]
    assert "libc" not in finding["summary"] + finding["remedy"]


def test_idle_compilation_threads_compile_nothing():
    session = session_of(JIT_CRASH)
    busy = [thread.name for thread in session.threads() if session.vm.code.compilation(thread)]
    assert busy == ["JIT Compilation Thread-000"]


@pytest.mark.parametrize("name", [JIT_CRASH, VIRTUAL, "j9-8-crash", "j9-11-tomcat-aot"])
def test_native_stacks_and_segments_are_the_javacores(name):
    areas = list(session_of(name).vm.code.areas())
    extents = {(area.start, area.end) for area in areas}
    pattern = r"J9VMThread:(\w+),(?:.*\n){1,6}?.*native stack address range from:(\w+), to:(\w+)"
    stacks = re.findall(pattern, javacore(name))
    ours = {area.thread.address: (area.start, area.end) for area in areas if area.stack_kind == "native stack"}
    listed = {int(thread, 16): (int(start, 16), int(end, 16)) for thread, start, end in stacks}
    both = ours.keys() & listed.keys()
    assert len(both) > 15
    assert [ours[thread] for thread in both] == [listed[thread] for thread in both]
    if name == JIT_CRASH:  # The others went on loading classes until the javacore was written.
        segments = re.findall(r"^1STSEGMENT +\w+ (\w+) \w+ (\w+)", javacore(name), re.MULTILINE)
        assert len(segments) > 100
        assert {(int(start, 16), int(end, 16)) for start, end in segments} <= extents


@pytest.mark.parametrize(
    ("address", "what", "words", "use"),
    [
        (0x7FBDCE4055F0, "segment", "JIT compiler's scratch space", "JIT compiler's scratch space"),
        (
            0x7FBDDD5FAA20,
            "stack",
            'native stack of "JIT Compilation Thread-000"',
            "stack of JIT Compilation Thread-000",
        ),
        (0x7FBDCF600100, "segment", "JIT data cache", "JIT data cache"),
    ],
)
def test_whatis_mappings_and_nativememinfo_agree(address, what, words, use):
    first, *_ = answer(JIT_CRASH, f"!whatis {address:#x}", "meaning")
    assert first["what"] == what and words in first["meaning"]
    assert answer(JIT_CRASH, f"!mappings {address:#x}", "mapping")[0]["uses"] == [use]
    found = answer(JIT_CRASH, "!nativememinfo")
    assert not any(int(each["address"], 16) <= address < int(each["end"], 16) for each in found if "zeros" in each)
    assert {each["use"]: each["bytes"] for each in found if "use" in each}["JIT compiler's scratch space"] == 0x1000000


@pytest.mark.parametrize("name", ["v-hog", "v-owner", CARRIER])
def test_whatis_finds_each_java_stack(name):
    slot = answer(VIRTUAL, f"!stackslots {name} --frame 1", "slot")[0]["slot"]
    assert answer(VIRTUAL, f"!whatis {slot}", "meaning")[0]["meaning"].startswith(f'Java stack of "{name}", ')


def test_threads_flags_are_jdmpviews():
    rows = re.findall(
        r"(0x\w+) publicFlags=(\w+) privateFlags=(\w+) inNative=(\w+) // (.*)", jdmpview("!threads flags")
    )
    expected = [(address, [int(number, 16) for number in numbers], name) for address, *numbers, name in rows]
    found = answer(SCENARIO, "!threads flags", "thread_fields")
    assert [(each["address"], list(each["fields"].values()), each["name"]) for each in found] == expected
    assert len(found) == 34


def test_the_other_subcommands_of_threads():
    address, os_thread, tid = re.search(
        r"!j9vmthread (\w+)\s+!j9thread (\w+)\s+tid (\w+)", jdmpview("!threads")
    ).groups()
    (found,) = answer(SCENARIO, f"!threads search {tid}")
    assert (found["name"], int(found["address"], 16)) == ("main", int(address, 16))
    assert answer(SCENARIO, "!threads trace")[0]["fields"]["osThread"] == int(os_thread, 16)
    assert len(answer(SCENARIO, "!threads debugEventData")[0]["fields"]) == 8
    assert ask("!threads help").out == ask("help !threads").out
    assert "no field JavaThread.publicFlags" in ask("!threads --fields publicFlags").err


@pytest.mark.parametrize("address", ["0x180B00", "0x17E800"])
def test_the_statics_of_a_j9class_are_jdmpviews(address):
    expected = re.findall(r"\w+ (\S+) \S+ \(.*\) = (?:!j9object )?(\w+)", jdmpview(f"!j9statics {address}"))
    (found,) = answer(SCENARIO, f"!j9statics {address}", "element")
    values = {field["name"]: field["value"] for field in found["statics"]}
    numbers = {name: int(value, 16) if isinstance(value, str) else int(value) for name, value in values.items()}
    assert numbers == {name: int(value, 16) for name, value in expected} != {}


@pytest.mark.parametrize("name", [*CORES, "j9-8-memtag-abort"])
def test_coreinfo_gives_the_jvms_pid_and_the_dump_event(name):
    (found,) = answer(name, "!coreinfo")
    assert found["pid"] == int(re.search(r"1TIFILENAME.*\.(\d+)\.\d+\.txt", javacore(name))[1])
    assert found["event"] == re.search(r'Dump Event "(\w+)"', javacore(name))[1]
    assert found["signal"] == ("SIGTRAP" if name == JIT_CRASH else None)


def test_an_unchecked_release_is_named(monkeypatch):
    vm = Session(core_of(SCENARIO)).vm
    assert list(vm.opening_remarks()) == []
    monkeypatch.setattr(info, "CHECKED_OPENJ9", ("0.59",))
    assert next(vm.opening_remarks()).startswith("OpenJ9 0.60 has not been checked")
    monkeypatch.setattr(info, "CHECKED_JAVA", (21,))
    assert next(vm.opening_remarks()).startswith("OpenJ9 for Java 25 has not been checked")


def damaged_continuation(name, thread, field, tmp_path):
    """Return a copy of a core in which a field of a virtual thread's Continuation is zero."""
    session = session_of(name)
    slot = session.evaluate(f"({session.thread(thread).object:#x}).cont.{field}").slot
    return altered(name, tmp_path, {slot.address: struct.pack("<Q" if slot.signature == "J" else "<I", 0)})


def test_a_continuation_that_lost_its_thread_is_reported_and_still_listed(tmp_path):
    found = records(damaged_continuation("j9-21-balanced", "virtual-0", "vthread", tmp_path), "!vthreads", status=4)
    assert [each["name"] for each in found if each["kind"] == "thread"] == ["virtual-0", "virtual-1", "virtual-2"]
    assert ["vthread field is null" in each["message"] for each in found if each["kind"] == "problem"] == [True]


@pytest.mark.parametrize("cut", ["link", "head"])
def test_a_list_of_continuations_that_keeps_no_count_and_is_cut_short_loses_no_thread(cut, tmp_path):
    session = session_of(VIRTUAL)
    whole = [thread["name"] for thread in records(VIRTUAL, "!vthreads", kind="thread")]
    lists = session.vm.gc_extensions.cast("MM_GCExtensions").follow("continuationObjectLists").linked("_nextList")
    holder = next(
        each for each in lists if each["_head"] and session.evaluate(f"({each['_head']:#x}).continuationLink")
    )
    assert not holder["_objectCount"]
    link = session.evaluate(f"({holder['_head']:#x}).continuationLink").slot.address
    changes = {link: bytes(4)} if cut == "link" else {holder.address_of("_head"): bytes(8)}
    found = records(altered(VIRTUAL, tmp_path, changes), "!vthreads", status=4)
    assert [each["name"] for each in found if each["kind"] == "thread"] == whole
    assert ["the collector's lists lack" in each["message"] for each in found if each["kind"] == "problem"] == [True]


@pytest.mark.parametrize(
    ("name", "thread", "field", "command", "words"),
    [
        ("j9-21-gencon", "virtual-1", "continuationLink", "!vthreads", "ends after 2 of its 3 members"),
        ("j9-21-balanced", "virtual-0", "vmRef", "!stack virtual-0", "its continuation has no stack"),
        (VIRTUAL, "v-ring-0", "blocker", "!deadlock", "names no monitor"),
    ],
)
def test_other_damage_to_a_continuation_is_a_problem(name, thread, field, command, words, tmp_path):
    problems = records(damaged_continuation(name, thread, field, tmp_path), command, kind="problem", status=4)
    assert any(words in problem["message"] for problem in problems), problems
