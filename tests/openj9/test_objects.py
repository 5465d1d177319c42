from collections import Counter

import pytest

from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject
from ddrshell.model.signatures import class_name
from ddrshell.plumbing.errors import Damaged
from support.cores import OPENJ9, truth_of
from support.openj9_model import DETAILED, class_counts, poke, static, vm_of, writable_vm


def specimen_of(vm):
    return static(vm, "scenario.Stage", "specimen")


def unused_allocation_buffers(vm):
    ends = {}
    for thread in vm.threads.platform():
        view = vm.types.view("J9VMThread", thread.address)
        for start, end in (("heapAlloc", "heapTop"), ("nonZeroHeapAlloc", "nonZeroHeapTop")):
            if view[start] < view[end]:
                ends[view[start]] = view[end]
    return ends


def heap_objects(vm):
    """One wrong size would derail this walk. Balanced leaves what lies between marked objects as it was."""
    objects, skips = vm.objects, unused_allocation_buffers(vm)
    classes = {java_class.address for java_class in vm.classes.all()}
    for span in (range(each.start, each.end) for each in objects.regions.committed() if each.holds_objects):
        address = span.start
        while address < span.stop:
            header = objects.read_word(address)
            if address in skips:
                address = skips[address]
            elif header & 3 == 1:
                address += vm.types.view("MM_HeapLinkedFreeHeader", address)["_size"]
            elif header & 3 == 3 or (objects.arrays.has_leaves and header & ~0xFF not in classes):
                address += 8
            else:
                yield address
                address += objects.extent_of(address)


@pytest.mark.parametrize("name", DETAILED)
def test_counts_and_sizes_are_those_of_jdmpview(name):
    vm, found, expected = vm_of(name), Counter(), Counter()
    for address in heap_objects(vm):
        key = vm.objects.class_of(address).name.replace("/", ".")
        found.update({(key, "count"): 1, (key, "bytes"): vm.objects.size_of(address)})
    for internal, count, size in class_counts(name):
        expected.update({(class_name(internal), "count"): count, (class_name(internal), "bytes"): size})
    if name == "8-balanced":  # Only the mark map tells its few dead objects from the rest, and this walk has none.
        with_dead = {key for key, what in found if what == "count" and found[key, what] > expected[key, what]}
        assert not expected - found and len(with_dead) < len(found) // 20
        found, expected = (Counter({k: n for k, n in c.items() if k[0] not in with_dead}) for c in (found, expected))
    assert found == +expected


@pytest.mark.parametrize("name", OPENJ9)
def test_the_specimen_is_as_the_scenario_wrote(name):
    vm, truth = vm_of(name), truth_of(f"j9-{name}")["scenario.Stage.specimen"]
    specimen = specimen_of(vm)
    assert vm.objects.identity_hash(specimen.address) == truth["identity_hash"]
    for field in ("inherited", "flag", "tiny", "small", "letter", "shadowed", "count", "big", "ratio", "precise"):
        assert specimen.field(field) == truth["values"][f".{field}"]
    assert string_text(specimen.wide) == truth["values"][".wide"]
    elements = {path: value for path, value in truth["values"].items() if path.startswith(".huge[")}
    huge = list(specimen.huge)
    assert (len(huge), list(specimen.empty)) == (400_000, [])
    assert elements
    for path, value in elements.items():
        index = int(path[6:-1])
        assert specimen.huge[index] == huge[index] == value


@pytest.mark.parametrize(
    ("name", "kind"), [("8-gencon", "contiguous"), ("8-balanced", "hybrid"), ("17-balanced-jit", "off-heap")]
)
def test_the_cores_cover_the_shapes_of_a_large_array(name, kind):
    vm = vm_of(name)
    assert vm.objects.arrays.shape(specimen_of(vm).huge.address, 8).kind == kind


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("8-fullrefs", "moved"), ("17-gencon", "moved"), ("21-balanced", "unmoved"), ("21-gencon", "unmoved")],
)
def test_hashes_are_those_that_java_maps_stored(name, wanted):
    vm, checked = vm_of(name), set()
    for node in (JavaObject(vm.objects, address) for address in heap_objects(vm)):
        if node.java_class.name in ("java.util.HashMap$Node", "java.util.concurrent.ConcurrentHashMap$Node"):
            key = node.reference("key")
            if key is None or any(m.name == "hashCode" for c in key.java_class.lineage[:-1] for m in c.methods):
                continue
            value = vm.objects.identity_hash(key.address) & 0xFFFFFFFF
            assert (value ^ value >> 16) & 0x7FFFFFFF == node.integer("hash") & 0x7FFFFFFF
            checked.add("moved" if vm.objects.read_word(key.address) & 2 else "unmoved")
    assert wanted in checked


def test_an_object_that_was_never_hashed_has_no_hash():
    vm = vm_of("8-gencon")
    assert vm.objects.identity_hash(specimen_of(vm).inner.address) is None


@pytest.mark.parametrize("name", ["17-gencon", "17-fullrefs-jit"])
def test_references_follow_an_object_that_the_scavenger_has_copied(name):
    vm = writable_vm(name)
    specimen = specimen_of(vm)
    old, new = specimen.latin.address, specimen.wide.address
    poke(vm.memory, old, new | 4)
    assert specimen.latin.address == vm.objects.identify(old).address == new


def test_an_object_that_a_failed_scavenge_left_in_place_is_read_there():
    vm = writable_vm("17-gencon")
    latin = specimen_of(vm).latin
    poke(vm.memory, latin.address, vm.memory.u32(latin.address) | 5, 4)
    assert string_text(specimen_of(vm).latin) == truth_of("j9-17-gencon")["scenario.Stage.specimen"]["values"][".latin"]


def test_shifted_references():
    """No core has a heap above 4 GB, so one field is rewritten as it would then be stored."""
    vm = writable_vm("17-gencon")
    specimen = specimen_of(vm_of("17-gencon"))
    latin = specimen.latin.address
    poke(vm.memory, vm.java_vm.follow("omrVM").address_of("_compressedPointersShift"), 3)
    poke(vm.memory, specimen.field_slot("latin").address, latin >> 3, 4)
    assert specimen_of(vm).latin.address == vm.objects.identify(latin >> 3).address == latin


@pytest.mark.parametrize("name", ["8-gencon", "8-balanced"])
def test_other_addresses_are_refused_with_a_reason(name):
    vm = vm_of(name)
    specimen = specimen_of(vm)
    for address, reason in [
        (0, "not on the Java heap"),
        (specimen.java_class.address, "not on the Java heap"),
        (1 << 63, "not on the Java heap"),
        (specimen.address + 4, "not aligned"),
        (specimen.empty.address + 8, "no class"),
    ]:
        with pytest.raises(Damaged, match=reason):
            vm.objects.identify(address)


def test_a_missing_leaf_is_damage():
    vm = writable_vm("8-balanced")
    huge = specimen_of(vm).huge
    poke(vm.memory, huge.address + vm.objects.arrays.split_header + 4, 0, 4)
    assert huge[0] == specimen_of(vm_of("8-balanced")).huge[0]
    with pytest.raises(Damaged, match="null pointer to its elements"):
        list(huge)
