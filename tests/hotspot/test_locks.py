"""Safepoints and the VM's own mutexes."""

from pathlib import Path

import pytest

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


def test_the_mutexes_of_a_stalled_collection(stalled):
    owners = {mutex["name"]: mutex["owner"] for mutex in records(stalled, "!monitors", kind="mutex")}
    assert (owners["Heap_lock"], owners["Threads_lock"]) == ("collector", "VM Thread")


@pytest.mark.parametrize("jdk", [8, 11, 17, 21, 25])
def test_an_idle_vm_has_no_safepoint_and_free_mutexes(jdk):
    locks = session_of(f"{jdk}-g1-ask").vm.locks
    owners = {mutex.name: mutex.owner for mutex in locks.mutexes()}
    assert locks.world_stop() is None
    assert (owners["Heap_lock"], owners["Threads_lock"], owners["Compile_lock"]) == (None, None, None)
