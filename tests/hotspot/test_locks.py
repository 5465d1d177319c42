"""Safepoints and the VM's own mutexes."""

import time
from pathlib import Path

import pytest

import ddrshell
from ddrshell.api.session import Session
from ddrshell.backends.hotspot.code.blobs import FrameLocation
from ddrshell.backends.hotspot.stacks.cpus.x86_64 import REGISTERS
from ddrshell.backends.hotspot.stacks.running import RunningStack
from support.live import running
from support.programs import program
from support.running import records, session_of

SOURCE = Path(__file__).parents[1] / "hangs" / "Safepoint.java"
NO_POLLS = ("-XX:+UseSerialGC", "-XX:-UseCountedLoopSafepoints", "-XX:-TieredCompilation", "-Xbatch")
# A safepoint of the VM's own would stall the program before it asks for the collection.
NO_OTHER_SAFEPOINTS = (
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0"),
    *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UseBiasedLocking"),
)


@pytest.fixture(params=[8, 25])
def stalled(request):
    return program(SOURCE, request.param, *NO_POLLS, *NO_OTHER_SAFEPOINTS)


def test_the_thread_that_has_not_answered_a_safepoint(stalled):
    (stop,) = records(stalled, "!deadlock", kind="world_stop")
    assert (stop["reached"], stop["requester"], stop["unanswered"]) == (False, "collector", ["spinner"])
    assert "Collect" in stop["reason"]


def delays(session):
    found = ddrshell.run(session, "!analyze")
    return [record for record in found if record["kind"] == "finding" and record["cause"] == "safepoint_delay"]


def test_a_core_has_no_clock_but_shows_the_loop(stalled):
    (finding,) = delays(session_of(stalled))
    assert finding["threads"] == ["spinner"] and "loop with no safepoint poll" in finding["evidence"][0]


@pytest.mark.parametrize("jdk", [8, 17, 25])
def test_a_snapshot_tells_how_long_the_vm_has_waited(jdk):
    with running(SOURCE, jdk=jdk, options=(*NO_POLLS, *NO_OTHER_SAFEPOINTS)) as jvm:
        began = time.monotonic()
        time.sleep(2)
        session = Session(pid=jvm.pid)
        assert 0.5 < session.locks.world_stop().seconds < time.monotonic() - began + 0.5
    assert [finding["threads"] for finding in delays(session)] == [["spinner"]]


def test_a_safepoint_that_has_just_begun_is_no_finding():
    """This JVM is nearly always waiting for a short loop to end."""
    with running(SOURCE, "brief", options=NO_POLLS) as jvm:
        sessions = (Session(pid=jvm.pid) for _ in range(20))
        waiting = next(each for each in sessions if (stop := each.locks.world_stop()) and stop.unanswered)
    assert delays(waiting) == []


def test_a_thread_that_enters_the_safepoint_stub_keeps_its_registers(stalled):
    """The registers that the stub saved put the thread back at its first instruction, where a core seldom finds one."""
    vm = session_of(stalled).vm
    (poller,) = (thread for thread in vm.threads.platform() if thread.name == "poller")
    parked = vm.threads.frames(poller)[0].activation
    slots = {name: parked.address_of(FrameLocation(True, 2 * number)) for number, name in enumerate(REGISTERS)}
    registers = {name: vm.memory.u64(slot) for name, slot in slots.items() if slot}
    stub, sp = parked.cursor.stub[0], parked.cursor.sp
    registers |= {"rip": stub.code_start, "rsp": sp, "r15": poller.address}
    entering, *_ = RunningStack(vm.target, vm.unwinder, range(sp - 4096, sp + 4096)).walk(
        vm.target.arch.registers(registers)
    )
    references = entering.code.oop_map_at(entering.cursor.pc).references
    found = [entering.decoded(vm, entering.live_register(place), narrow) for place, narrow in references]
    assert poller.object in found


def test_the_mutexes_of_a_stalled_collection(stalled):
    owners = {mutex["name"]: mutex["owner"] for mutex in records(stalled, "!monitors", kind="mutex")}
    assert (owners["Heap_lock"], owners["Threads_lock"]) == ("collector", "VM Thread")


@pytest.mark.parametrize("jdk", [8, 11, 17, 21, 25])
def test_an_idle_vm_has_no_safepoint_and_free_mutexes(jdk):
    locks = session_of(f"{jdk}-g1-ask").vm.locks
    owners = {mutex.name: mutex.owner for mutex in locks.mutexes()}
    assert locks.world_stop() is None
    assert (owners["Heap_lock"], owners["Threads_lock"], owners["Compile_lock"]) == (None, None, None)
