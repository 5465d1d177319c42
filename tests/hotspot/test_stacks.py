"""Every thread and frame, held against the JVM's own thread dump."""

import pytest

from ddrshell.model.objects import JavaObject
from support.cores import folder_of
from support.matrix import ASKED, HOTSPOT_CORES
from support.running import session_of, text
from support.thread_dump import differences


@pytest.mark.parametrize("name", ASKED)
def test_threads_and_frames_are_those_that_the_jvm_reported(name):
    vm = session_of(name).vm
    # The listener was making the report.
    assert differences(vm, (folder_of(name) / "threads.txt").read_text(), moved=("Attach Listener",)) == []
    assert vm.problems.drain() == []


@pytest.mark.parametrize("name", HOTSPOT_CORES)
def test_references_lead_to_objects_and_include_all_that_the_slots_show(name):
    vm = session_of(name).vm
    total = 0
    for thread in vm.threads.all():
        frames = vm.threads.frames(thread)
        referred = {reference.object for reference in vm.threads.stack_references(thread)}
        assert all(vm.objects.class_of(address) for address in referred)
        slots = (slot for frame in frames for slot in vm.threads.slots(frame))
        # A constant has no address: the code keeps it alive, not the frame.
        assert {slot.value.address for slot in slots if slot.address and isinstance(slot.value, JavaObject)} <= referred
        total += len(referred)
    assert total
    assert vm.problems.drain() == []


def test_frames_that_threads_share_read_as_when_each_thread_is_asked_alone():
    name = "25-g1-ask"
    alone = text(name, *(f"!stack {thread.address:#x}" for thread in session_of(name).threads()))
    together = text(name, "!stack --all")
    assert together.count("#0   jdk.internal.misc.Unsafe.park(") > 1
    assert together.replace("\n\n", "\n") == alone
