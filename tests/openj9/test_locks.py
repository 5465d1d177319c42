import re

import pytest

from ddrshell.backends.openj9.locks.exclusive_access import seconds_since_request
from ddrshell.backends.openj9.locks.monitors import decode_lock_word
from ddrshell.plumbing.errors import Damaged
from support.cores import OPENJ9, truth_of
from support.openj9_model import DETAILED, javacore, jdmpview, poke, static, vm_of, writable_vm


def lock(vm, path):
    field, index = re.fullmatch(r"scenario\.Locks\.(\w+)(?:\[(\d)\])?", path).groups()
    found = static(vm, "scenario.Locks", field)
    return (found if index is None else found[int(index)]).address


def thread(vm, name):
    return next(found for found in vm.threads.all() if found.name == name)


def vm_thread(vm, name):
    return vm.types.view("J9VMThread", thread(vm, name).address)


@pytest.mark.parametrize("name", OPENJ9)
def test_owners_counts_and_waits_are_as_the_scenario_wrote(name):
    vm = vm_of(name)
    for thread_name, truth in truth_of(f"j9-{name}")["threads"].items():
        found = thread(vm, thread_name)
        for path, count in truth["holds"].items():
            if not path.endswith(".sync"):
                assert vm.locks.state(lock(vm, path))[1:3] == (found, count), path
        waits = truth["relation"] in ("blocked", "waiting")
        assert vm.locks.awaited(found) == ((truth["relation"], lock(vm, truth["target"])) if waits else None)
        through_jni = {lock(vm, path): count for path, count in truth["holds"].items() if path.endswith(".jni")}
        assert vm.locks.entered_outside_frames(found) == through_jni
    assert vm.problems.drain() == []


@pytest.mark.parametrize("name", DETAILED)
def test_inflated_monitors_and_queues_are_those_of_jdmpview(name):
    vm, inflated, queued = vm_of(name), {}, set()
    for entry in jdmpview(name, "!monitors").split("Object monitor for !j9object ")[1:]:
        address = int(entry.split()[0], 16)
        if entry.split()[1] == "Inflated":
            inflated[address] = int(re.search(r"!j9objectmonitor (\w+)", entry)[1], 16)
        queued |= {(int(waiter, 16), address) for waiter in re.findall(r"\t\t!j9vmthread (\w+)", entry)}
    assert {address: vm.locks.state(address).address for address in vm.locks.inflated()} == inflated
    waits = {found.address: vm.locks.awaited(found) for found in vm.threads.platform()}
    assert {(address, wait.object) for address, wait in waits.items() if wait} == queued


@pytest.mark.parametrize("name", OPENJ9)
def test_mutexes_are_those_of_the_javacore(name):
    """The javacore was written a moment apart, so a few may have come or gone."""
    listed = re.findall(r"^2LKREGMON +(.*) lock \((0x\w+)\)", javacore(name), re.MULTILINE)
    expected = {(text, int(address, 16)) for text, address in listed}
    found = {(mutex.name, mutex.address) for mutex in vm_of(name).locks.mutexes()}
    assert len(expected) > 100
    assert len(expected ^ found) <= 2


def test_mutex_owners_and_waiters():
    mutexes = {mutex.name: mutex for mutex in vm_of("21-balanced").locks.mutexes()}
    assert mutexes["VM thread list"].owner == "main"
    assert mutexes["MM_MainGCThread::_collectorControlMutex"].waiting == ["Dedicated GC Main"]


def test_exclusive_access_is_held_only_where_the_dump_asked_for_it():
    assert vm_of("21-balanced").locks.world_stop()[:3] == ("exclusive VM access", True, "main")
    assert vm_of("21-gencon").locks.world_stop() is None


@pytest.mark.parametrize("name", ["8-gencon", "21-balanced"])
def test_the_age_of_a_request_is_on_the_clock_of_the_dump(name, monkeypatch):
    """The VM asked for exclusive access just before it wrote this dump."""
    vm = vm_of(name)
    assert seconds_since_request(vm.java_vm, vm.target) is None
    monkeypatch.setattr(vm.target, "snapshot_time", vm.ras["dumpTimeMillis"] / 1000 + 5)
    assert 4.9 < seconds_since_request(vm.java_vm, vm.target) < 5.1


def test_a_thread_that_keeps_vm_access_has_not_answered():
    vm = writable_vm("21-balanced")
    poke(vm.memory, vm.java_vm.address_of("exclusiveAccessState"), vm.types.constant("J9Consts", "J9_XACCESS_PENDING"))
    holder = vm_thread(vm, "holder")
    access = vm.types.constant("J9Consts", "J9_PUBLIC_FLAGS_VM_ACCESS")
    poke(vm.memory, holder.address_of("publicFlags"), holder["publicFlags"] | access)
    stop = vm.locks.world_stop()
    assert (stop.reached, stop.requester, [found.name for found in stop.unanswered]) == (False, "main", ["holder"])


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (0, ("unlocked", 0, 0)),
        (0x8, ("unlocked", 0, 0)),
        (0x4, ("unlocked", 0, 0)),
        (0x12300, ("flat", 0x12300, 1)),
        (0x12322, ("flat", 0x12300, 3)),
        (0x12304, ("reserved", 0, 0)),
        (0x12324, ("reserved", 0x12300, 2)),
        (0x12338, ("learning", 0, 0)),
        (0x12398, ("learning", 0x12300, 2)),
        (0x11319, ("inflated", 0x11318, 0)),
    ],
)
def test_monitors(word, expected):
    assert decode_lock_word(word, vm_of("17-gencon").types.constants("J9Object")) == expected


def test_an_object_with_no_lock_word_keeps_its_lock_in_the_monitor_table():
    vm, healthy = writable_vm("8-gencon"), vm_of("8-gencon")
    text = static(vm, "scenario.Stage", "specimen").latin
    assert text.java_class.lock_offset is None
    assert healthy.locks.state(text.address).kind == "unlocked"
    monitor = vm.types.view("J9ObjectMonitor", healthy.locks.state(lock(vm, "scenario.Locks.condition")).address)
    poke(vm.memory, monitor.follow("monitor").address_of("userData"), text.address)
    poke(vm.memory, monitor.address_of("alternateLockword"), thread(vm, "holder").address | 0x10, 4)
    assert vm.locks.state(text.address)[:3] == ("flat", thread(vm, "holder"), 2)
    with pytest.raises(Damaged, match="not its monitor"):
        vm.locks.state(lock(vm, "scenario.Locks.condition"))


def test_the_owner_of_an_inflated_monitor():
    vm = writable_vm("8-gencon")
    condition = lock(vm, "scenario.Locks.condition")
    monitor = vm.types.view("J9ObjectMonitor", vm.locks.state(condition).address).follow("monitor")
    poke(vm.memory, monitor.address_of("count"), 300)
    poke(vm.memory, monitor.address_of("owner"), vm_thread(vm, "holder")["osThread"])
    assert vm.locks.state(condition)[:3] == ("inflated", thread(vm, "holder"), 300)
    poke(vm.memory, monitor.address_of("owner"), 0x1230)
    assert (vm.locks.state(condition).owner, vm.locks.state(condition).lost_owner) == (None, 0x1230)


def test_a_notified_thread_is_blocked():
    vm = writable_vm("8-gencon")
    blocked = vm.types.constant("J9AbstractThread", "J9THREAD_FLAG_BLOCKED")
    poke(vm.memory, vm_thread(vm, "waiter-0").follow("osThread").address_of("flags"), blocked)
    assert vm.locks.awaited(thread(vm, "waiter-0")) == ("blocked", lock(vm, "scenario.Locks.condition"))


def test_a_broken_record_is_reported_and_the_jni_list_is_still_walked():
    vm = writable_vm("8-gencon")
    first, *_ = vm.locks.records(thread(vm, "holder"))
    assert vm.memory.u64(first.slot) == first.object == lock(vm, "scenario.Locks.quiet")
    jni = vm_thread(vm, "jni-holder")["jniMonitorEnterRecords"]
    poke(vm.memory, vm_thread(vm, "holder").address_of("jniMonitorEnterRecords"), jni)
    poke(vm.memory, first.address + vm.types.offset("J9MonitorEnterRecord", "next"), 0x40)
    records = vm.locks.records(thread(vm, "holder"))
    assert [(record.list_name, record.count) for record in records] == [("ordinary", 1), ("JNI", 2)]
    (problem,) = vm.problems.drain()
    assert "ordinary monitor records of holder" in problem.message
