"""OpenJ9's spaces and the objects in them, against jdmpview and the VM's own free lists."""

import re
from collections import Counter

import pytest

from ddrshell.analysis.heap.histogram import histogram
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.backends.openj9.gc.spaces import SPLIT_POOL
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.problems import chain
from support.cores import OPENJ9
from support.openj9_model import DETAILED, class_counts, jdmpview, poke, vm_of, writable_vm
from support.running import records

ROOM, STEP = 1 << 15, 256  # for copies, in memory that is free
KINDS = {
    "ADDRESS_ORDERED": {"eden", "allocate", "survivor", "tenured"},
    "ADDRESS_ORDERED_MARKED": {"old"},
    "ADDRESS_ORDERED_IDLE": {"free"},
    "FREE": {"free"},
    "ARRAYLET_LEAF": {"arraylet leaf", "off-heap array"},
}


def totals(vm, live=False):
    found = Counter()
    for group, total in histogram(HeapStages(vm), live, "class").items():
        found.update({(group.name, "count"): total.objects, (group.name, "bytes"): total.bytes})
    return found


def exact_roots(vm):
    return {address for group in HeapStages(vm).roots() if group.exact for address in group.objects}


def messages(vm):
    return " ".join(problem.message for problem in vm.problems.drain())


def allocating_thread(vm):
    views = (vm.types.view("J9VMThread", thread.address) for thread in vm.threads.platform())
    return max(views, key=lambda view: view["heapTop"] - view["heapAlloc"])


def region_of(vm, kind):
    start = next(space.start for space in vm.heap_shape.spaces() if space.kind == kind)
    return next(region for region in vm.objects.regions.committed() if region.start == start)


@pytest.mark.parametrize("name", OPENJ9)
def test_every_class_has_the_count_and_bytes_of_jdmpview(name):
    found, expected = Counter(), Counter()
    for row in records(f"j9-{name}", "!histogram --all"):
        assert row["kind"] != "problem"
        if row["kind"] == "class_count":
            key = row["class"].replace("/", ".")
            found.update({(key, "count"): row["count"], (key, "bytes"): row["bytes"]})
    for internal, count, size in class_counts(name):
        expected.update({(class_name(internal), "count"): count, (class_name(internal), "bytes"): size})
    assert found == +expected and found["scenario.Order", "count"] >= 5000


@pytest.mark.parametrize("name", DETAILED)
def test_spaces_are_the_regions_of_jdmpview(name):
    listed = re.findall(r"^ \w+ (\w+) (\w+) \w+ (\w+) +\w+ (\w+)", jdmpview(name, "!dumpallregions"), re.MULTILINE)
    spaces = vm_of(name).heap_shape.spaces()
    assert [(space.start, space.end) for space in spaces] == [(int(row[0], 16), int(row[1], 16)) for row in listed]
    for space, (_, _, flags, kind) in zip(spaces, listed, strict=True):
        assert space.kind in KINDS[kind]
        assert (space.kind in ("allocate", "survivor")) == (flags == "0000000a")


@pytest.mark.parametrize("name", OPENJ9)
def test_what_is_not_used_is_on_the_free_lists(name):
    vm = vm_of(name)

    def listed(pool):
        view = vm.types.view("MM_MemoryPoolAddressOrderedList", pool)
        if children := list(chain(view["_children"], lambda child: vm.types.view(view.type, child)["_next"])):
            return sum(map(listed, children))
        return sum(vm.memory.u64(hole + 8) for hole in chain(view["_heapFreeList"], lambda at: vm.memory.u64(at) & -4))

    for space, region in zip(vm.heap_shape.spaces(), vm.objects.regions.committed(), strict=True):
        if region.holds_objects:
            subspace = region.view.follow("_memorySubSpace", as_type="MM_MemorySubSpaceGeneric")
            assert space.end - space.start - space.used == listed(region.view["_memoryPool"] or subspace["_memoryPool"])
            assert (space.used == 0) == (space.kind == "survivor")


def test_the_lists_of_a_split_pool_are_added_up():
    """A VM on many processors splits the free list. None of the dumps did, so this rewrites a pool."""
    vm, healthy = writable_vm("8-fullrefs"), vm_of("8-fullrefs")
    (space,), region = healthy.heap_shape.spaces(), region_of(healthy, "tenured")
    pool = region.view.follow("_memorySubSpace", as_type="MM_MemorySubSpaceGeneric").follow("_memoryPool")
    small = pool.cast("MM_MemoryPoolLargeObjects").follow("_memoryPoolSmallObjects", as_type=SPLIT_POOL)
    lists = allocating_thread(healthy)["heapAlloc"]
    poke(vm.memory, vm.gc_extensions.address_of("splitFreeListSplitAmount"), 2)
    for field, value in (("_heapFreeListCount", 2), ("_heapFreeLists", lists), ("_freeMemorySize", 0)):
        poke(vm.memory, small.address_of(field), value)
    for index, size in enumerate((small["_freeMemorySize"] - 512, 512)):
        entry = vm.types.view("J9ModronFreeList", lists + index * vm.types.size("J9ModronFreeList"))
        poke(vm.memory, entry.address_of("_freeSize"), size)
    assert vm.heap_shape.spaces() == [space]


def test_a_buffer_that_is_made_to_look_full_is_still_skipped():
    vm = writable_vm("17-gencon")
    thread = allocating_thread(vm)
    poke(vm.memory, thread.follow("allocateThreadLocalHeap").address_of("realHeapTop"), thread["heapTop"])
    poke(vm.memory, thread.address_of("heapTop"), thread["heapAlloc"])
    assert totals(vm) == totals(vm_of("17-gencon")) and not messages(vm)


def test_the_buffer_for_memory_that_is_not_zeroed_is_skipped():
    vm = writable_vm("17-gencon")
    thread = allocating_thread(vm)
    for usual, other in (("heapAlloc", "nonZeroHeapAlloc"), ("heapTop", "nonZeroHeapTop")):
        poke(vm.memory, thread.address_of(other), thread[usual])
        poke(vm.memory, thread.address_of(usual), 0)
    assert totals(vm) == totals(vm_of("17-gencon")) and not messages(vm)


def test_a_buffer_outside_the_heap_is_a_problem():
    vm = writable_vm("8-gencon")
    poke(vm.memory, allocating_thread(vm).address_of("heapTop"), 1 << 60)
    assert totals(vm)["scenario.Order", "count"] >= 5000
    assert "0x1000000000000000 is no part of the heap" in messages(vm)


def test_a_damaged_region_costs_only_itself():
    vm, eden = writable_vm("8-balanced"), region_of(vm_of("8-balanced"), "eden")
    poke(vm.memory, eden.view.address_of("_regionType"), 99, 4)
    assert vm.heap_shape.spaces() == [one for one in vm_of("8-balanced").heap_shape.spaces() if one.start != eden.start]
    assert "99 is no kind of region" in messages(vm)


def test_dead_objects_of_an_unloaded_class_are_stepped_over():
    vm, healthy = writable_vm("8-gencon"), totals(vm_of("8-gencon"))
    (unloaded,) = vm_of("8-gencon").classes.named("scenario.Order")
    dying = unloaded.view["classDepthAndFlags"] | vm.classes.rom.access_flag("J9AccClassDying")
    poke(vm.memory, unloaded.view.address_of("classDepthAndFlags"), dying)
    poke(vm.memory, unloaded.view.address_of("romClass"), 0xDEAD0)
    renamed = {(name.replace("scenario.Order", "(unloaded class)"), what): n for (name, what), n in healthy.items()}
    assert totals(vm) == renamed and not messages(vm)


def start_scavenge(vm, healthy, *, running=True):
    """Looks things up in the healthy VM, so that the other remembers nothing from before."""
    source = region_of(healthy, "allocate")
    nursery = source.view.follow("_memorySubSpace").follow("_parent", as_type="MM_MemorySubSpaceSemiSpace")
    poke(vm.memory, nursery.address_of("_memorySubSpaceEvacuate"), source.view["_memorySubSpace"])
    thread = allocating_thread(healthy)
    poke(vm.memory, vm.gc_extensions.address_of("gcExclusiveAccessThreadId"), thread["omrVMThread"])
    if running:
        cycle = vm.gc_extensions.follow("scavenger").address_of("_cycleState")
        poke(vm.memory, thread.follow("gcExtensions", as_type="MM_EnvironmentBase").address_of("_cycleState"), cycle)


@pytest.mark.parametrize("name", ["8-gencon", "17-fullrefs-jit", "17-balanced-jit"])
def test_inside_a_copying_collection_references_are_forwarded(name):
    """No real dump of one is at hand, so this copies the roots out of one region as a collector would."""
    healthy, vm, before = vm_of(name), writable_vm(name), writable_vm(name)
    if "balanced" in name:
        source, copy = region_of(healthy, "old"), allocating_thread(healthy)["heapAlloc"]
        flag = source.view.cast("MM_HeapRegionDescriptorVLHGC").address_of("_copyForwardData._evacuateSet")
        for each in (vm, before):
            poke(each.memory, flag, 1, 1)
    else:
        source, copy = region_of(healthy, "allocate"), region_of(healthy, "tenured").end - ROOM
        for each in (vm, before):
            start_scavenge(each, healthy)
    moved = sorted(root for root in exact_roots(healthy) if source.start <= root < source.end)
    moved = [old for old in moved if healthy.objects.extent_of(old) <= STEP][-ROOM // STEP :]
    copies = range(copy, copy + STEP * len(moved), STEP)
    for old, new in zip(moved, copies, strict=True):
        poke(vm.memory, new, vm.memory.read(old, healthy.objects.extent_of(old)))
        poke(vm.memory, old, new | vm.objects.forwarded)
    assert "copying" in vm.heap_shape.unwalkable()
    assert moved and exact_roots(vm) == exact_roots(healthy).difference(moved).union(copies)
    # With no walk to check it by, a stale word on a stack can lead to what an earlier collection left behind.
    assert totals(vm, live=True) == totals(before, live=True) >= totals(healthy, live=True)
    assert not messages(vm)


def test_a_scavenge_that_was_undone_leaves_the_heap_walkable():
    vm = writable_vm("8-gencon")
    start_scavenge(vm, vm_of("8-gencon"), running=False)
    assert vm.heap_shape.unwalkable() is None and not messages(vm)


def test_a_compaction_in_progress_is_a_problem():
    vm = writable_vm("8-fullrefs")
    thread = allocating_thread(vm).follow("omrVMThread")
    poke(vm.memory, vm.gc_extensions.address_of("gcExclusiveAccessThreadId"), thread.address)
    poke(vm.memory, thread.address_of("vmState"), 0x20004)
    totals(vm)
    assert "compacting the heap" in messages(vm)
