"""Why a dump exists, against what the VM itself wrote at the time: hs_err, javacore, jdmpview's !gpinfo."""

import re
import struct
import subprocess
import sys

import pytest

from ddrshell.api.session import Session
from ddrshell.arch.x86_64 import FPU_STATE
from ddrshell.target.signals import apparent_contexts
from support.altered import altered
from support.cores import core_of, folder_of, truth_of
from support.endings import analysed, crash_log, ending, native_ending, stripped_crash
from support.matrix import CRASHES, OPENJ9_CORES
from support.running import records, session_of, text


def registers_of(found):
    return {register["name"]: int(register["value"], 16) for register in found["register"]}


def logged_registers(log):
    return {name.lower(): int(value, 16) for name, value in re.findall(r"\b(R\w\w?) ?=(?:0x)?([0-9A-Fa-f]{16})", log)}


def causes(found):
    return [finding["cause"] for finding in found["finding"]]


def methods(found):
    return [frame["method"] for frame in found["native_frame"] if frame["method"]]


@pytest.mark.parametrize("name", [*CRASHES, "stripped"])
def test_a_crash_is_the_first_fault_with_the_registers_that_the_vm_logged(name):
    folder = stripped_crash() if name == "stripped" else folder_of(name)
    found = analysed(folder)
    (crash,) = found["crash"]
    assert (crash["signal"], crash["fault_address"], crash["thread"]) == ("SIGSEGV", "0x1230", "main")
    assert (crash["symbol"], crash["module"]) == ("Java_scenario_Natives_writeTo", "libscenario.so")
    if name.startswith("j9-"):
        log = (folder / "jdmpview.txt").read_text(errors="replace").partition("> !gpinfo")[2].partition("\n> ")[0]
    else:
        log = crash_log(folder).partition("Registers:")[2].partition("EFLAGS")[0]
    assert registers_of(found) == logged_registers(log)
    assert len(found["register"]) == 17
    (marked,) = [instruction for instruction in found["instruction"] if instruction["marked"]]
    assert (marked["address"], marked["operands"]) == (crash["pc"], "dword ptr [rdx], 0x2a")
    assert found["native_frame"][0]["symbol"] == crash["symbol"]
    assert methods(found) == ["scenario.Natives.writeTo", "scenario.Stage.main"]
    assert len(found["deadlock"]) == 2
    assert causes(found) == ["crash", "deadlock", "deadlock"]


def test_the_stripped_library_has_no_symbols_to_help():
    core = session_of(stripped_crash()).core
    assert not core.symbols.of(core.modules.named("libjvm.so")[0]).has_locals


def test_a_crash_is_found_by_unwinding_if_the_vm_noted_nothing(monkeypatch):
    session = Session(core_of("25-g1-crash"))
    monkeypatch.setattr(session.vm, "incident", lambda: None)
    (crash,) = analysed(session)["crash"]
    assert (crash["fault_address"], crash["symbol"]) == ("0x1230", "Java_scenario_Natives_writeTo")


@pytest.mark.parametrize("jdk", [8, 25])
def test_a_crash_in_compiled_code_names_the_java_method(jdk):
    folder = ending("unsafe", jdk)
    found, log = analysed(folder), crash_log(folder)
    (crash,) = found["crash"]
    assert re.search(r"^# J \d+ [cC]2 Dies\.peek\(", log, re.MULTILINE)
    assert (crash["method"], crash["symbol"], crash["fault_address"]) == ("Dies.peek", "Dies.peek", "0x4560")
    assert int(crash["pc"], 16) == int(re.search(r"at pc=(\w+)", log)[1], 16)
    assert methods(found) == ["Dies.peek", "Dies.main"]


def test_a_native_stack_overflow_that_the_vm_never_saw():
    folder = native_ending("overflow", 21)
    assert "the stack overflowed" in text(folder, "!analyze")
    found = analysed(folder)
    assert (found["crash"][0]["symbol"], found["crash"][0]["thread"]) == ("descend", "main")
    assert methods(found) == ["Dies.overflow", "Dies.main"]
    assert len(found["native_frame"]) < 15


def test_a_crash_in_a_thread_that_the_vm_does_not_know():
    folder = native_ending("foreign", 21)
    found = analysed(folder)
    (crash,) = found["crash"]
    assert (crash["symbol"], crash["thread"], crash["fault_address"]) == ("write_nowhere", None, "0x8")
    assert f"tid={crash['native_id']}" in crash_log(folder)
    assert found["native_frame"][0]["symbol"] == "write_nowhere"


def test_the_signals_of_null_checks_and_safepoint_polls_are_no_crash():
    found = analysed(ending("handled", 8))
    assert (found["cause"][0]["reason"], found["crash"]) == ("request", [])


def test_a_left_over_signal_frame_does_not_turn_an_abort_into_a_crash(tmp_path):
    """Whether a real one survives is chance, so a real fault's frame is put in the aborting thread's stack."""
    crashed, aborted = session_of("21-g1-crash").vm, session_of(ending("free", 21))
    source = crashed.incident().trap.context
    target = (next(iter(aborted.core.threads.values())).registers["rsp"] & -64) - 4096
    frame, link = (
        bytearray(crashed.memory.read(source, 512)),
        crashed.target.arch.context_registers_offset + FPU_STATE * 8,
    )
    struct.pack_into("<Q", frame, link, crashed.memory.u64(source + link) - source + target)
    folder = altered(ending("free", 21), tmp_path, {target: bytes(frame)})
    (planted,) = apparent_contexts(session_of(folder).target, range(target, target + 512))
    assert planted.info.name == "SIGSEGV"
    found = analysed(folder)
    assert (found["cause"][0]["reason"], found["crash"]) == ("abort", [])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *((name, "through com.ibm.jvm.Dump.SystemDump") for name in OPENJ9_CORES if not re.search("crash|abort", name)),
        *((name, "sent SIGABRT") for name in ("8-g1-ask", "11-zgc", "25-g1-churn", "25-zgc-churn", "sample")),
        ("21-g1-gcore", "gcore"),
    ],
)
def test_a_requested_dump_is_no_crash(name, words):
    found = analysed(name)
    (cause,) = found["cause"]
    assert cause["reason"] == "request"
    assert words in cause["message"]
    assert not found["crash"]
    assert not found["register"]
    assert sorted(sorted(cycle["threads"]) for cycle in found["deadlock"]) == sorted(
        map(sorted, truth_of(name)["deadlocks"])
    )
    assert found["heap_pressure"][0]["nearly_full"] is False


def test_openj9_names_the_assertion_and_the_damaged_block():
    found = analysed("j9-8-memtag-abort")
    (cause,), (block,) = found["cause"], found["damaged_block"]
    assert (cause["reason"], cause["message"]) == ("bad memory tag", "((memoryCorruptionDetected))")
    assert cause["source"].startswith("omrmemtag.c:")
    assert {key: block[key] for key in ("address", "size", "verdict")} in truth_of("j9-8-memtag-abort")["native_blocks"]
    assert (block["verdict"], block["cause"]) == ("FOOTER_TAG_CORRUPTED", "overrun")
    assert methods(found)[:2] == ["sun.misc.Unsafe.freeMemory", "scenario.NativeBlocks.freeOverrunBlock"]
    assert causes(found) == ["memory_tag", "deadlock", "deadlock"]
    assert not found["crash"]


@pytest.mark.parametrize("name", ["21-g1-nmt-damage-free", "25-g1-nmt-damage-free"])
def test_hotspot_names_the_damaged_block(name):
    found, log = analysed(name), crash_log(folder_of(name))
    (cause,), (block,) = found["cause"], found["damaged_block"]
    assert cause["reason"] == "bad memory tag"
    assert f"fatal error: {cause['message']}" in log
    assert f"Internal Error ({cause['source']})" in log
    assert int(block["address"], 16) == int(re.search(r"Block at (0x\w+)", log)[1], 16)
    assert causes(found) == ["memory_tag", "deadlock", "deadlock"]
    assert not found["crash"]


@pytest.mark.parametrize("jdk", [8, 25])
def test_an_abort_for_a_full_heap_is_named_as_that(jdk):
    folder = ending("heap", jdk)
    found = analysed(folder, heap=True)
    (cause,) = found["cause"]
    assert (cause["reason"], cause["message"], cause["thread"]) == ("Java out of memory", "Java heap space", "main")
    assert "OutOfMemory encountered: Java heap space" in crash_log(folder)
    assert found["heap_pressure"][0]["nearly_full"]
    assert found["leak"][0]["share"] > 0.9
    assert causes(found) == ["heap_leak", "heap_exhausted"]
    assert methods(found) == ["Dies.main"]
    assert not found["crash"]


def test_a_failed_malloc_is_named_though_kill_wrote_the_core():
    folder = ending("native", 25)
    (cause,) = analysed(folder)["cause"]
    size = int(re.search(r"\(malloc\) failed to allocate (\d+) bytes", crash_log(folder))[1])
    assert cause["reason"] == "native out of memory"
    assert cause["message"].startswith(f"malloc of {size:,} bytes failed")
    assert f"Out of Memory Error ({cause['source']})" in crash_log(folder)


def test_a_fatal_error_has_its_message_and_source():
    folder = ending("exception", 17)
    (cause,) = analysed(folder)["cause"]
    assert (cause["reason"], cause["message"]) == ("fatal error", "Saw java.lang.IllegalStateException, aborting")
    assert f"Internal Error ({cause['source']})" in crash_log(folder)


def test_an_abort_in_the_c_library_has_its_message():
    folder = ending("free", 21)
    found = analysed(folder)
    (cause,) = found["cause"]
    assert (cause["reason"], cause["message"]) == ("abort", (folder / "output.txt").read_text().strip())
    assert methods(found)[-1] == "Dies.main"
    assert causes(found) == ["crash"]


def test_openj9s_event_for_a_thrown_out_of_memory_error(tmp_path):
    """No such core is at hand, so a real request is rewritten into that event, with the thread's spare error."""
    vm = session_of("j9-8-gencon").vm
    context = vm.types.view("J9RASdumpContext", int(vm.incident().evidence[0].split()[-1], 16))
    changes = {
        context.address_of("eventFlags"): vm.types.constant("J9RASdumpAgent", "J9RAS_DUMP_ON_EXCEPTION_SYSTHROW"),
        context.follow("eventData").address_of("exceptionRef"): context.follow("onThread").address_of(
            "outOfMemoryError"
        ),
    }
    folder = altered("j9-8-gencon", tmp_path, {at: struct.pack("<Q", word) for at, word in changes.items()})
    (cause,) = analysed(folder)["cause"]
    assert (cause["reason"], cause["thread"]) == ("Java out of memory", "main")


def test_a_part_that_fails_costs_a_problem_and_not_the_rest(tmp_path):
    vm = session_of("j9-8-crash").vm
    folder = altered("j9-8-crash", tmp_path, {vm.ras.address_of("crashInfo"): struct.pack("<Q", 8)})
    found = records(folder, "!analyze", status=4)
    assert [record["message"] for record in found if record["kind"] == "problem"] == [
        "the VM's crash information: cannot read 0x18: not mapped"
    ]
    (crash,) = [record for record in found if record["kind"] == "crash"]  # from the thread's own signal context
    assert crash["fault_address"] == "0x1230"
    assert {"deadlock", "heap_pressure", "next_step"} <= {record["kind"] for record in found}


@pytest.mark.parametrize("name", ["j9-8-crash", "25-zgc-crash", "j9-8-memtag-abort"])
def test_it_is_short_and_what_it_suggests_runs(name):
    lines = text(name, "!analyze").splitlines()
    assert len(lines) <= (94 if "Last tracepoints" in lines else 80)
    records(name, *{line[line.rindex("  !") :] for line in lines if "  !" in line})


@pytest.mark.parametrize("name", ["j9-8-crash", "j9-8-big", "25-g1-crash", "25-zgc-crash"])
def test_it_loads_no_heap_kernels(name):
    command = [sys.executable, "-X", "importtime", "-m", "ddrshell", core_of(name), "-c", "!analyze"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert ".analyze.state" in done.stderr
    assert not re.search(r"\| +(numpy|numba)$", done.stderr, re.MULTILINE)
