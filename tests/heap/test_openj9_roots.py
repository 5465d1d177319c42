"""OpenJ9's roots, against what its own collections left alive and its own counts."""

from collections import Counter
from functools import cache

import pytest

from ddrshell.analysis.heap.histogram import histogram
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.javalib.strings import string_text
from support.openj9_model import DETAILED, poke, static, vm_of, writable_vm

COLLECTOR_LINKS = {"finalizeLink", "gcLink", "ownableSynchronizerLink", "continuationLink"}


@cache
def heap_of(name):
    return HeapStages(vm_of(name))


def table(vm, kind, detail=None, weak=False):
    groups = (group for group in vm.roots.of_vm() if (group.kind, group.detail, group.weak) == (kind, detail, weak))
    return [address for group in groups for address in group.objects]


def counts(heap, live):
    return Counter({group.name: total.objects for group, total in histogram(heap, live, "class").items()})


@pytest.mark.parametrize("name", DETAILED)
def test_every_exact_root_is_an_object_that_the_walk_found(name):
    heap = heap_of(name)
    roots = {address for group in heap.roots() if group.exact for address in group.objects}
    assert len(roots) > 1000 and [hex(root) for root in roots if heap.index().node_at(root) is None] == []
    live, everything = counts(heap, live=True), counts(heap, live=False)
    classes = heap.vm.classes.all()
    assert everything["java.lang.Class"] == len(classes)
    # The class library caches lambda forms through soft references.
    assert live["java.lang.Class"] >= sum("LambdaForm$" not in one.name for one in classes)
    assert heap.problems.drain() == []


@pytest.mark.parametrize("name", DETAILED)
def test_the_links_of_the_collectors_lists_are_no_references(name):
    fields = [field for owner in vm_of(name).classes.all() for field in owner.declared_fields]
    links = [field for field in fields if field.name in COLLECTOR_LINKS]
    assert len(links) >= 3 and not any(field.is_reference for field in links)


@pytest.mark.parametrize("name", DETAILED)
def test_the_string_table_is_weak_and_has_as_many_strings_as_it_counts(name):
    vm = vm_of(name)
    (group,) = (group for group in vm.roots.of_vm() if group.detail == "string table")
    strings = vm.gc_extensions.cast("MM_GCExtensions").follow("stringTable")
    parts = vm.memory.words(strings["_table"], strings["_tableCount"])
    texts = {string_text(vm.objects.wrap(address)) for address in group.objects}
    assert group.weak and len(texts) == sum(vm.types.view("J9HashTable", part)["numberOfNodes"] for part in parts)


@pytest.mark.parametrize("name", DETAILED)
def test_a_class_keeps_the_literals_that_it_has_used(name):
    vm = vm_of(name)
    (stage,) = vm.classes.named("scenario.Stage")
    kept = [vm.objects.wrap(found.object) for found in vm.roots.vm_references(vm.objects.wrap(stage.mirror))]
    texts = {string_text(one) for one in kept if one.java_class.name == "java.lang.String"}
    assert {"java.vm.name", "native_blocks", ".partial"} <= texts


@pytest.mark.parametrize("name", ["21-gencon", "21-balanced"])
def test_a_continuation_keeps_what_its_frames_hold(name):
    vm = vm_of(name)
    unmounted = [thread for thread in vm.threads.virtual() if not thread.carrier]
    assert unmounted
    for thread in unmounted:
        continuation = vm.objects.wrap(thread.object).required("cont")
        assert vm.roots.holds_vm_references(continuation.java_class)
        kept = vm.roots.vm_references(continuation)
        assert ("frame of java.lang.VirtualThread.run", thread.object) in kept
        exact = {address for group in vm.roots.of_thread(thread) if group.exact for address in group.objects}
        assert exact <= {found.object for found in kept}


def test_only_a_hidden_class_that_is_not_strong_can_be_unloaded_before_its_loader():
    """The class library defines lambdas as strong, and lambda forms as not."""
    vm = vm_of("21-gencon")
    for part, kept in (("$$Lambda/", True), ("LambdaForm$MH/", False)):
        hidden = [one for one in vm.classes.all() if part in one.name]
        assert {(vm.roots.is_permanent(one), vm.roots.kept_by_loader(one)) for one in hidden} == {(kept, kept)}
    assert all(map(vm.roots.is_permanent, vm.classes.named("scenario.Stage") + vm.classes.named("long[]")))


def test_objects_that_wait_for_the_finalizer_are_roots():
    """The queue is empty in every dump, so this moves a list of objects with finalizers to it."""
    vm = writable_vm("8-gencon")
    listed = table(vm, "VM", "objects with finalizers", weak=True)
    assert "java.io.FileOutputStream" in {vm.objects.class_of(address).name for address in listed}
    queues = vm.gc_extensions.cast("MM_GCExtensions").follow("finalizeListManager")
    poke(vm.memory, queues.address_of("_defaultFinalizableObjects"), listed[0])
    queued = table(vm, "VM", "finalizer queue")
    assert len(queued) > 1 and queued == listed[: len(queued)]


def test_a_pending_exception_is_a_root_of_its_thread():
    vm = writable_vm("17-gencon")
    thread, held = vm.threads.platform()[0], static(vm, "scenario.Stage", "specimen").address
    poke(vm.memory, vm.types.view("J9VMThread", thread.address).address_of("currentException"), held)
    assert [group.objects for group in vm.roots.of_thread(thread) if group.detail == "pending exception"] == [[held]]


def test_a_damaged_table_costs_only_itself():
    vm, healthy = writable_vm("21-gencon"), vm_of("21-gencon")
    poke(vm.memory, vm.java_vm.address_of("jniGlobalReferences"), 0x10)
    assert table(healthy, "JNI global") and not table(vm, "JNI global")
    assert table(vm, "JNI global", weak=True) == table(healthy, "JNI global", weak=True) != []
    assert "the JNI global roots: cannot read" in vm.problems.drain()[0].message
