"""The scenario on other CPUs, against its truth, the JVM's thread dump, its crash log and gdb."""

import re

import pytest

from ddrshell.analysis.native.unwinder import Unwinder
from support.cores import folder_of, wide
from support.emulated import CPUS
from support.gdb import gdb_stacks
from support.matrix import SURVEY
from support.running import records, session_of
from support.scenario import check_scenario
from support.thread_dump import differences

# A core takes a minute or two. A crash has the whole scenario too, so CI rests only on the big-endian CPU.
RESTING_CPUS = ["s390x", *wide("arm64", "ppc64el")]
RESTING = [
    *(f"{cpu}-17-g1" for cpu in RESTING_CPUS),
    *wide("arm64-17-zgc", "arm64-25-zgc", "ppc64el-17-parallel", "s390x-17-serial"),
]
CRASHES = [f"{cpu}-17-g1-crash" for cpu in CPUS]
TOPICS = ["values", "elementinfo", "threadmonitors", "deadlock", "stacks", "histogram", "graph"]


@pytest.mark.parametrize("name", [*RESTING, *CRASHES])
def test_answers_match_the_truth_with_no_problem(name):
    applies = {"zaddr": "zgc" in name, "virtual": "-25-" in name, "crash": "crash" in name}
    check_scenario(folder_of(name), [*TOPICS, *filter(applies.get, applies)])
    found = records(name, *SURVEY, "!memory", "!events", "!mappings")
    assert [record for record in found if record["kind"] in ("problem", "error", "heap_fault")] == []


@pytest.mark.parametrize("name", RESTING)
def test_every_frame_and_lock_is_in_the_jvms_own_report(name):
    vm = session_of(name).vm
    report = (folder_of(name) / "threads.txt").read_text()
    assert differences(vm, report, moved=["Signal Dispatcher"]) == []
    assert vm.problems.drain() == []


@pytest.mark.parametrize("name", CRASHES)
def test_native_frames_agree_with_gdb_as_far_as_it_can_go(name):
    session = session_of(name)
    (java,) = folder_of(name).glob("sysroot/usr/lib/jvm/java-17-openjdk-*/bin/java")
    expected = gdb_stacks(java, session.path, folder_of(name) / "sysroot")
    assert expected.keys() == session.core.threads.keys()
    for number, theirs in expected.items():
        frames = session.service(Unwinder).stack(number).frames
        pcs = [None if frame.signal else frame.pc for frame in frames]
        native = next((at for at, frame in enumerate(frames) if frame.java or not frame.name.module), len(frames))
        if (
            "s390x" in name and None in pcs[len(theirs) : len(theirs) + 1]
        ):  # gdb 13 stops at that kernel's signal frame.
            native = len(theirs)
        assert native and pcs[:native] == theirs[:native]


@pytest.mark.parametrize("name", [*RESTING, *CRASHES])
def test_each_native_stack_ends_where_its_thread_began(name):
    session = session_of(name)
    unwinder, ends = session.service(Unwinder), set()
    for thread in unwinder.threads():
        stack = unwinder.stack(thread)
        assert stack.gap is None and not any(frame.guessed or frame.gap for frame in stack.frames), thread
        ends.add(stack.frames[-1].pc)
    assert len(ends) == 2 and not session.problems.drain()  # the program's start, and a thread's


@pytest.mark.parametrize("name", CRASHES)
def test_a_crash_has_the_registers_of_the_log(name):
    log = next(folder_of(name).glob("hs_err*.log")).read_text()
    found = records(name, "!analyze")
    registers = {record["name"]: int(record["value"], 16) for record in found if record["kind"] == "register"}
    logged = re.findall(
        r"\b[Rr](\d+) *= *(0x[0-9a-f]{16})", log.partition("Registers:")[2].partition("Top of Stack")[0]
    )
    prefix = "x" if "arm64" in name else "r"
    assert len(logged) >= 16 and all(registers[prefix + number] == int(value, 16) for number, value in logged)
    (marked,) = (record for record in found if record["kind"] == "instruction" and record["marked"])
    assert marked["mnemonic"] in ("str", "stw", "mvhi") and f"pc={int(marked['address'], 16):#018x}" in log


@pytest.mark.parametrize("names", wide(["arm64-17-g1", "arm64-17-g1-crash"]))
def test_return_addresses_in_the_aarch64_cores_are_really_signed(names):
    signatures = set()
    for session in map(session_of, names):
        frames = session.service(Unwinder).stack(session.thread("hot-holder")).frames
        signing = next(frame for frame in frames if frame.name and "passOrCall" in frame.name.name)
        signature, address = divmod(session.memory.u64(signing.registers.fp + 8), 1 << 48)
        assert address == frames[frames.index(signing) + 1].pc
        signatures.add(signature)
    assert signatures != {0}  # One of them may be, by chance.


@pytest.mark.parametrize("cpu", RESTING_CPUS)
def test_bytecodes_and_flags_read_as_on_x86(cpu):
    lines = [
        "!bytecodes scenario.Specimen.describe",
        "!bytecodes scenario.Locks.stageVirtualThreads",
        "!methods scenario.Locks.*",
    ]
    ours, theirs = (
        re.sub(r"0x[0-9a-f]+", "", str(records(name, *lines, kind="bytecode")))
        for name in (f"{cpu}-17-g1", "17-g1-ask")
    )
    assert ours == theirs and "invokestatic" in ours
    flags = {record["name"]: record["value"] for record in records(f"{cpu}-17-g1", "!flags", kind="flag")}
    assert (flags["MaxHeapSize"], flags["UseG1GC"]) == (64 << 20, True)


@pytest.mark.parametrize("cpu", RESTING_CPUS)
def test_texts_queries_and_a_heap_dump_in_bulk(cpu, tmp_path):
    name, query = f"{cpu}-17-g1", "!sql SELECT wide, letter, small, big, ratio, grid[1][1], boxedLong FROM Specimen"
    records(name, f"!heapdump {tmp_path}/core")
    (tmp_path / "truth.json").write_bytes((folder_of(name) / "truth.json").read_bytes())
    check_scenario(tmp_path, ["values", "histogram", "graph"])
    ours, theirs = (records(each, query, kind="sql_row") for each in (name, "17-g1-ask"))
    assert ours == theirs == records(tmp_path, query, kind="sql_row")
    assert session_of(tmp_path).value("java.lang.Integer.MAX_VALUE") == (1 << 31) - 1
    assert len(records(name, "!instances scenario.Specimen --where wide~\u65e5\u672c", kind="object")) == 1


@pytest.mark.parametrize("cpu", RESTING_CPUS)
def test_findings_and_a_typed_search_are_as_on_x86(cpu):
    name = f"{cpu}-17-g1"
    assert [record["cause"] for record in records(name, "!analyze", kind="finding")] == ["deadlock"] * 2
    count = session_of(name).value("scenario.Stage.specimen").field_slot("count").address
    (match,) = records(name, f"!find u32 {session_of(name).memory.u32(count):x} {count:x}", kind="match")
    assert int(match["address"], 16) == count
    asleep = {thread for record in records(name, "!monitors --all", kind="mutex") for thread in record["waiting"]}
    assert "Service Thread" in asleep and "holder" not in asleep
