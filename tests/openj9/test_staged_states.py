"""States of the collector, of VM access and of the dump's event that no sample core has, staged on a real one."""

import pytest

from ddrshell.backends.openj9.gc.spaces import COMPACTING
from ddrshell.model.incident import Reason
from ddrshell.model.objects import JavaObject
from support.openj9_model import fresh_threads, poke, static, vm_of, writable_vm


def thread(vm, name):
    return next(found for found in vm.threads.platform() if found.name == name)


def vm_thread(vm, name):
    return vm.types.view("J9VMThread", thread(vm, name).address)


def fill(view, **values):
    for field, value in values.items():
        poke(view.types.memory, view.address_of(field), value)


def set_flag(view, name):
    fill(view, publicFlags=view["publicFlags"] | view.types.constant("J9Consts", f"J9_PUBLIC_FLAGS_{name}"))


def test_a_collection_that_is_queued_behind_a_dump_has_not_stopped_the_world():
    vm = writable_vm("21-balanced")
    allocator = vm_thread(vm, "holder")
    fill(vm.gc_extensions, gcExclusiveAccessThreadId=allocator["omrVMThread"])
    assert vm.locks.world_stop().reason == "garbage collection"  # It may hand its access to the collector's thread.
    assert vm.gc_cycle().name == "pause of the collector"
    fill(allocator.follow("omrVMThread"), exclusiveCount=1)
    set_flag(allocator, "QUEUED_FOR_EXCLUSIVE")
    stop = vm.locks.world_stop()
    assert (stop.requester, stop.reason) == ("main", "writing this dump")
    assert vm.gc_cycle() is None


def test_the_thread_of_another_dump_did_not_write_this_one():
    vm = writable_vm("21-balanced")
    fill(vm.ras, pid=vm.target.pid)
    stop = vm.locks.world_stop()
    assert (stop.requester, stop.reason) == ("main", None)


def test_a_safe_point_is_held_by_the_thread_that_it_has_not_halted():
    vm = writable_vm("21-gencon")
    fill(vm.java_vm, safePointState=vm.types.constant("J9Consts", "J9_XACCESS_EXCLUSIVE"))
    for name in ("main", "holder"):
        fill(vm_thread(vm, name), safePointCount=1)
    set_flag(vm_thread(vm, "main"), "HALTED_AT_SAFE_POINT")
    assert vm.locks.world_stop()[:3] == ("safepoint", True, "holder")


def test_a_pending_safe_point_waits_for_the_threads_that_it_counts():
    vm = writable_vm("21-gencon")
    fill(vm.java_vm, safePointState=vm.types.constant("J9Consts", "J9_XACCESS_PENDING"))
    fill(vm_thread(vm, "main"), safePointCount=1)
    set_flag(vm_thread(vm, "main"), "HALTED_AT_SAFE_POINT")
    for name in ("holder", "jni-holder"):
        set_flag(vm_thread(vm, name), "REQUEST_SAFE_POINT")
    set_flag(vm_thread(vm, "jni-holder"), "NOT_COUNTED_BY_SAFE_POINT")
    stop = vm.locks.world_stop()
    assert (stop.reached, stop.requester, stop.unanswered) == (False, "main", [thread(vm, "holder")])


@pytest.mark.parametrize(
    ("name", "collection"), [("21-gencon", "global collection"), ("21-balanced", "partial or global collection")]
)
def test_a_compaction_is_called_global_only_where_it_must_be(name, collection):
    vm = writable_vm(name)
    own = vm_thread(vm, "main").follow("omrVMThread")
    fill(vm.gc_extensions, gcExclusiveAccessThreadId=own.address)
    fill(own, vmState=vm.types.constant("J9VMThread", "J9VMSTATE_GC") | COMPACTING)
    assert vm.gc_cycle() == (collection, "compacting", True)


def test_a_spine_holds_no_elements_where_leaves_are_mapped_twice():
    vm, healthy = writable_vm("8-balanced"), vm_of("8-balanced")
    huge = static(healthy, "scenario.Stage", "specimen").huge.address
    poke(vm.memory, vm.gc_extensions.follow("indexableObjectModel").address_of("_enableDoubleMapping"), 1, 1)
    arrays = vm.objects.arrays
    hybrid, shape = healthy.objects.arrays.shape(huge, 8), arrays.shape(huge, 8)
    rest = arrays.length(huge) * 8 % arrays.leaf_size
    assert shape == ("discontiguous", hybrid.spine_size - rest, hybrid.leaf_bytes + arrays.leaf_size)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Java heap space", Reason.JAVA_MEMORY),
        ("Failed to create a thread: retVal -1073741830, errno 11", Reason.NATIVE_MEMORY),
        ("Failed to fork OS thread", Reason.NATIVE_MEMORY),
        ("Failed to allocate JNIEnv", Reason.NATIVE_MEMORY),
        ("Failed to allocate monitor", Reason.NATIVE_MEMORY),
    ],
)
def test_an_out_of_memory_error_is_native_by_its_message(message, reason, monkeypatch):
    vm = writable_vm("8-gencon")
    context = vm.types.view("J9RASdumpContext", int(vm.incident().evidence[0].split()[-1], 16))
    dumper = context.follow("onThread")
    fill(context, eventFlags=vm.types.constant("J9RASdumpAgent", "J9RAS_DUMP_ON_EXCEPTION_SYSTHROW"))
    fill(context.follow("eventData"), exceptionRef=dumper.address_of("outOfMemoryError"))
    monkeypatch.setattr("ddrshell.backends.openj9.incident.simple_value", lambda _: message)
    assert vm.incident().reason == reason


def test_a_thread_that_waits_for_a_class_names_the_thread_that_initialises_it():
    vm = writable_vm("8-gencon")
    (owner,) = vm.classes.named("scenario.Stage")
    (lock_class,) = vm.classes.named("java.lang.J9VMInternals$ClassInitializationLock")
    locks = (
        JavaObject(vm.objects, found.mirror).field_of("java.lang.Class", "initializationLock")
        for found in vm.classes.all()
    )
    lock = next(found for found in locks if found is not None and found.java_class is lock_class)
    poke(vm.memory, lock.field_slot("theClass").address, owner.mirror >> vm.objects.shift, vm.objects.reference_size)
    fill(vm_thread(vm, "waiter-0"), blockingEnterObject=lock.address)
    fill(vm.types.view("J9Class", owner.address), initializeStatus=thread(vm, "holder").address)
    assert vm.locks.initialisation_awaited(thread(vm, "waiter-0")) == (owner, thread(vm, "holder"))


def mount(vm, carrier, continuation):
    """Only the links: the two stacks stay where they are."""
    slot = JavaObject(vm.objects, thread(vm, carrier).object).field_slot("cont")
    poke(vm.memory, slot.address, continuation.address >> vm.objects.shift, vm.objects.reference_size)
    fill(vm_thread(vm, carrier), currentContinuation=continuation.vmRef)


@pytest.mark.parametrize(("bare", "activity"), [(False, "carrying a virtual thread"), (True, "parked")])
def test_a_thread_that_runs_a_bare_continuation_carries_no_virtual_thread(bare, activity, monkeypatch):
    vm = writable_vm("21-gencon")
    continuation = JavaObject(vm.objects, vm.threads.virtual()[0].object).cont
    mount(vm, "holder", continuation)
    if bare:  # No core has one, so a virtual thread's is no longer known by its class.
        monkeypatch.setattr("ddrshell.backends.openj9.threads.service.THREAD_CONTINUATION", "another class")
        poke(vm.memory, continuation.field_slot("vthread").address, 0, vm.objects.reference_size)
    assert next(found for found in fresh_threads(vm).platform() if found.name == "holder").activity == activity


@pytest.mark.parametrize("yields_when_pinned", [False, True])
def test_java_24_swaps_monitor_records_only_where_a_pinned_thread_may_yield(yields_when_pinned, monkeypatch):
    vm = writable_vm("21-gencon")
    mount(vm, "holder", JavaObject(vm.objects, vm.threads.virtual()[0].object).cont)
    has, of_java_24 = vm.types.has, ("J9VMContinuation", "monitorEnterRecords")
    monkeypatch.setattr(vm.types, "has", lambda *names: names == of_java_24 or has(*names))
    flag = vm.types.constant("J9Consts", "J9_EXTENDED_RUNTIME3_YIELD_PINNED_CONTINUATION")
    poke(vm.memory, vm.java_vm.address_of("extendedRuntimeFlags3"), flag * yields_when_pinned, 4)
    assert vm.threads._shares_records(vm_thread(vm, "holder")) != yields_when_pinned


def method_of(vm, class_name, name):
    (owner,) = vm.classes.named(class_name)
    return next(method for method in owner.methods if method.name == name)


def traced(vm, methods):
    return [method for method, _ in vm.backtrace([method.bytecode_start for method in methods])]


def test_a_backtrace_has_hidden_frames_only_if_the_vm_shows_them():
    vm = writable_vm("21-gencon")
    plain, marked = (method_of(vm, "java.lang.Thread", name) for name in ("run", "runWith"))
    of_lambda = next(found for found in vm.classes.all() if "$$Lambda" in found.name).methods[-1]
    assert traced(vm, [of_lambda, marked, plain]) == [plain]
    flags = vm.java_vm["runtimeFlags"] | vm.types.constant("J9Consts", "J9_RUNTIME_SHOW_HIDDEN_FRAMES")
    poke(vm.memory, vm.java_vm.address_of("runtimeFlags"), flags, 4)
    assert traced(vm, [of_lambda, marked, plain]) == [of_lambda, marked, plain]


def test_a_backtrace_keeps_the_constructor_of_another_throwable():
    vm = vm_of("21-gencon")
    methods = [method_of(vm, "java.lang.Exception", "<init>"), method_of(vm, "java.lang.Thread", "run")]
    assert traced(vm, methods) == methods
