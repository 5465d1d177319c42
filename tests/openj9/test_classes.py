import re

import pytest

from ddrshell.model.signatures import class_name, parameter_signatures
from ddrshell.plumbing.errors import Damaged
from support.cores import OPENJ9, SCENARIO
from support.openj9_model import DETAILED, class_counts, jdmpview, poke, vm_of, writable_vm

FIELD = re.compile(r"^\t(\S+) (\w+) = .*\(offset = (\d+)\) \((\S+)\)( <hidden>)?", re.MULTILINE)


def only(vm, name):
    (found,) = vm.classes.named(name)
    return found


@pytest.mark.parametrize("name", OPENJ9)
def test_the_classes_are_those_that_jdmpview_lists(name):
    vm = vm_of(name)
    found = sorted(java_class.name.replace("/", ".") for java_class in vm.classes.all())
    assert found == sorted(class_name(internal) for internal, _, _ in class_counts(name))
    assert vm.problems.drain() == []


@pytest.mark.parametrize("name", OPENJ9)
def test_every_layout_agrees_with_the_vm(name):
    """Reading the fields confirms sizes, back-fill and reference maps."""
    vm = vm_of(name)
    for java_class in vm.classes.all():
        offsets = [field.offset for field in java_class.instance_fields]
        assert len(set(offsets)) == len(offsets), java_class
        assert all(0 < offset < java_class.instance_size for offset in offsets), java_class
        statics = [field.offset for field in java_class.declared_fields if field.is_static]
        assert sorted(statics) == list(range(0, 8 * len(statics), 8))
        assert not java_class.mirror or vm.objects.mirrored_class(java_class.mirror) is java_class


@pytest.mark.parametrize("name", DETAILED)
def test_field_offsets_are_those_of_jdmpview(name):
    vm = vm_of(name)
    expected = {
        (signature, field, int(offset) + vm.objects.reference_size, class_name(owner), bool(hidden))
        for signature, field, offset, owner, hidden in FIELD.findall(jdmpview(name, "!j9object"))
    }
    fields = only(vm, "scenario.Specimen").instance_fields
    assert {(f.signature, f.name, f.offset, f.declared_in.name, f.hidden) for f in fields} == expected


@pytest.mark.parametrize("name", ["8-fullrefs", "17-gencon", "21-balanced"])
def test_looking_up_a_name_agrees_with_the_whole_list(name):
    vm = vm_of(name)
    for java_class in vm.classes.all():
        assert set(vm.classes.named(java_class.name)) == set(vm.classes.by_name()[java_class.name])
    assert vm.classes.named("no.such.Class") == vm.classes.named("") == vm.classes.named("[I") == []


def test_looking_up_a_name_reads_no_class_segment():
    vm = writable_vm("17-gencon")
    poke(vm.memory, vm.java_vm.address_of("classMemorySegments"), 0x10)
    assert only(vm, "scenario.Specimen$Colour[]").component is only(vm, "scenario.Specimen$Colour")
    assert vm.problems.drain() == []


def test_the_segments_answer_when_the_class_tables_are_damaged():
    vm = writable_vm("17-gencon")
    poke(vm.memory, vm.java_vm.follow("systemClassLoader").follow("classHashTable").address_of("nodes"), 0x10)
    assert only(vm, "java.lang.String").source_file == "String.java"


@pytest.mark.parametrize("name", ["8-gencon", "21-gencon"])
def test_every_rom_method_is_where_its_ram_method_says(name):
    vm = vm_of(name)
    for java_class in vm.classes.all():
        if java_class.is_array:
            continue
        walked = [method.address for method in vm.classes.rom.methods(java_class.rom_class)]
        assert walked == [method.rom_method.address for method in java_class.methods], java_class
        for method in java_class.methods:
            slots = sum(2 if part in "JD" else 1 for part in parameter_signatures(method.signature))
            assert method.argument_slots == slots + (not method.modifiers & 8), method
            assert method.line_at(0) != 0
            assert all(variable.end <= method.bytecode_size for variable in method.local_variables()), method


def descend(vm):
    return next(method for method in only(vm, "scenario.Locks").methods if method.name == "descend")


def test_lines_and_variables_match_the_source():
    method = descend(vm_of("17-gencon"))
    source = (SCENARIO / "scenario" / "Locks.java").read_text()
    argument = re.search(r"void descend\(int (\w+)", source)[1]
    assert method.local_variables()[0][:4] == (argument, "I", 0, 0)
    assert method.line_at(method.bytecode_size) is None
    lines = {method.line_at(bci) for bci in range(method.bytecode_size)}
    assert None not in lines
    assert 3 < len(lines) <= max(lines) - min(lines) + 1 < 20


def test_debug_information_may_lie_apart_from_its_method():
    """As in a shared class cache: the same tables, reached through relative pointers."""
    expected, vm = descend(vm_of("17-gencon")), writable_vm("17-gencon")
    method = descend(vm)
    info = vm.classes.rom.debug_info(method.rom_method)
    size = vm.types.size(info.type) + (info["lineNumberCount"] >> 16)
    elsewhere = vm.classes.named("java.lang.Thread")[0].methods[0].rom_method.address
    if abs(elsewhere - info.address) >= 1 << 31:
        elsewhere = only(vm, "scenario.Locks").methods[0].rom_method.address
    poke(vm.memory, elsewhere, vm.memory.read(info.address, size))
    poke(vm.memory, elsewhere, (info.address + size - elsewhere).to_bytes(4, "little", signed=True))
    poke(vm.memory, info.address, (elsewhere - info.address).to_bytes(4, "little", signed=True))
    if (info.address + size) % 2:  # A pointer to variables must be even, as an odd one means inline tables.
        pytest.fail("pick a method whose line table has an even size")
    assert method.local_variables() == expected.local_variables()
    assert method.line_at(method.bytecode_size - 1) == expected.line_at(method.bytecode_size - 1)


def test_kinds_of_class():
    vm = vm_of("21-gencon")
    specimen, grid = only(vm, "scenario.Specimen"), only(vm, "int[][]")
    assert [owner.name for owner in specimen.lineage] == ["scenario.Specimen", "scenario.Ancestor", "java.lang.Object"]
    assert vm.objects.class_of(specimen.loader).name.endswith("AppClassLoader")
    assert (grid.element_signature, grid.component.element_signature, grid.component.component) == ("[I", "I", None)
    assert (grid.loader, grid.instance_size, grid.methods) == (0, None, [])
    assert only(vm, "java.util.List") in only(vm, "java.util.ArrayList").interfaces
    hidden = [java_class for java_class in vm.classes.all() if "/" in java_class.name]
    assert hidden
    assert all(re.fullmatch(r"[^/]+/0x[0-9a-f]+", java_class.name) for java_class in hidden)


@pytest.mark.parametrize(
    ("field", "complaint"),
    [("totalInstanceSize", "instance size"), ("backfillOffset", "back-fill"), ("instanceDescription", "reference")],
)
def test_a_layout_that_disagrees_is_damage(field, complaint):
    vm = writable_vm("8-gencon")
    specimen = only(vm, "scenario.Specimen")
    poke(vm.memory, specimen.view.address_of(field), specimen.view[field] + 8)
    with pytest.raises(Damaged, match=complaint):
        specimen.instance_field("count")


def test_a_redefined_class_is_not_listed():
    vm = writable_vm("8-gencon")
    view = only(vm_of("8-gencon"), "scenario.Order").view
    replaced = vm.types.constant("J9JavaAccessFlags", "J9AccClassHotSwappedOut")
    poke(vm.memory, view.address_of("classDepthAndFlags"), view["classDepthAndFlags"] | replaced)
    assert vm.classes.named("scenario.Order") == []
    assert len(vm.classes.all()) == len(vm_of("8-gencon").classes.all()) - 1


def test_a_loop_in_one_segment_costs_only_that_segment():
    vm = writable_vm("8-gencon")
    view = only(vm, "scenario.Order").view
    poke(vm.memory, view.address_of("nextClassInSegment"), view.address)
    assert "java.lang.String" in vm.classes.by_name()
    (problem,) = vm.problems.drain()
    assert "loops back" in problem.message


@pytest.mark.parametrize("offset", [-(1 << 40), 8, 256])
def test_other_addresses_are_no_class_and_no_method(offset):
    vm = vm_of("8-gencon")
    with pytest.raises(Damaged):
        vm.classes.at(only(vm, "scenario.Order").address + offset)
    with pytest.raises(Damaged):
        vm.classes.method_at(descend(vm).address + offset + 8)
