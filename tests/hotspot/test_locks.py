"""Safepoints and the VM's own mutexes."""

from pathlib import Path

import pytest

from ddrshell.backends.hotspot.code.blobs import Place
from ddrshell.backends.hotspot.stacks.cpus.x86_64 import REGISTERS
from ddrshell.backends.hotspot.stacks.running import RunningStack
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


def test_a_thread_that_enters_the_safepoint_stub_keeps_its_registers(stalled):
    """The registers that the stub saved put the thread back at its first instruction, where a core seldom finds one."""
    vm = session_of(stalled).vm
    (poller,) = (thread for thread in vm.threads.platform() if thread.name == "poller")
    parked = vm.threads.frames(poller)[0].activation
    slots = {name: parked.address_of(Place(True, 2 * number)) for number, name in enumerate(REGISTERS)}
    registers = {name: vm.memory.u64(slot) for name, slot in slots.items() if slot}
    stub, sp = parked.cursor.stub[0], parked.cursor.sp
    registers |= {"rip": stub.code_start, "rsp": sp, "r15": poller.address}
    entering, *_ = RunningStack(vm.threads.unwinder, range(sp - 4096, sp + 4096)).walk(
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
