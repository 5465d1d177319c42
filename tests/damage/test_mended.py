"""One small case for each kind of fault that the seeded damage has found."""

import tracemalloc
from collections import Counter

import pytest

from damage.aiming import at_blob_entry, changed, field, outcome, vmstructs_value
from damage.harm import Harm
from ddrshell.analysis.heap.description import HeapLayout
from ddrshell.layout import ddr
from ddrshell.model.heap_shape import MarkMap
from ddrshell.target import elf_format as elf
from support.running import session_of

J9, HOTSPOT = "j9-8-gencon", "8-g1-ask"


def note_offset(name, wanted):
    image = session_of(name).core.image
    (header,) = (header for header in elf.program_headers(image) if header.type == elf.PT_NOTE)
    offset = header.offset
    for kind, whole, _ in elf.notes_in(image[offset : offset + header.file_size]):
        if kind == wanted:
            return offset, len(whole)
        offset += len(whole)
    raise LookupError(wanted)


@pytest.mark.parametrize("line", ["!methods wait", "!whatis 0x10000"])
def test_a_core_cut_before_its_vm_says_so(line):
    found = outcome(J9, Harm(length=1 << 20), line)
    assert found.status
    assert "cut off" in found.output


def test_notes_that_claim_the_whole_core_are_not_copied():
    core = session_of(J9).core
    (number,) = (at for at, header in enumerate(elf.program_headers(core.image)) if header.type == elf.PT_NOTE)
    size_field = elf.table_offset(core.image) + number * elf.PROGRAM_HEADER.size + 32
    tracemalloc.start()
    try:
        assert outcome(J9, Harm([(size_field, "ffffffff")]), "!print 1").status == 0
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < len(core.image) / 2


def test_a_command_line_need_not_be_utf8():
    offset, size = note_offset(HOTSPOT, 3)
    assert outcome(HOTSPOT, Harm([(offset + size - 70, "aa")]), "!threads").status == 0


def test_a_note_with_only_some_registers_is_left_out():
    offset, _ = note_offset(J9, 1)
    found = outcome(J9, Harm([(offset + 4, "1001")]), "!nativestack")
    assert "no thread's registers" in found.output


def test_a_stack_that_claims_address_zero_needs_no_registers():
    vm = session_of(J9).vm
    stack = vm.types.view("J9VMThread", vm.threads.platform()[0].address).follow("stackObject")
    assert '"frame"' in outcome(J9, changed(J9, field(stack, "size", 1 << 40)), "!stack --all").output


def test_a_trace_ends_at_a_class_that_cannot_be_described():
    session = session_of(HOTSPOT)
    order = session.evaluate("scenario.Stage.leak.elementData[7]").as_object(session.vm)
    klass = session.vm.types.view("Klass", session.vm.classes.named("scenario.Specimen")[0].address)
    harm = changed(HOTSPOT, {order.address: b"\x40" * 16} | field(klass, "_super", 8))
    found = outcome(HOTSPOT, harm, "!dominators")
    assert found.status == 4
    assert '"dominator"' in found.output


def test_a_short_cut_in_the_ring_of_threads_loses_none():
    vm = session_of(J9).vm
    threads = vm.threads.platform()
    harm = changed(J9, field(vm.types.view("J9VMThread", threads[1].address), "linkNext", threads[5].address))
    found = outcome(J9, harm, "!threads")
    assert found.status == 4
    assert all(hex(thread.address) in found.output for thread in threads)


def test_a_list_of_threads_that_ends_early_is_not_shown_as_whole():
    vm = session_of(HOTSPOT).vm
    harm = changed(HOTSPOT, field(vm.types.view("JavaThread", vm.threads.platform()[5].address), "_next", 0))
    assert "and the VM counts" in outcome(HOTSPOT, harm, "!threads").output


def test_wrong_heap_bounds_hide_no_native_blocks():
    heap = session_of(J9).vm.gc_extensions.follow("heap").cast("MM_HeapVirtualMemory").follow("_vmemHandle")
    harm = changed(J9, field(heap, "_memoryTop", 1 << 62))
    assert outcome(J9, harm, "!findallcallsites").output == outcome(J9, Harm(), "!findallcallsites").output


def test_a_signature_is_checked_where_it_is_read():
    vm = session_of(HOTSPOT).vm
    symbol = vm.classes.metadata
    table = vm.types.offset("vmSymbols", "_symbols[0]")
    number = next(number for number in range(1, 1000) if symbol.vm_symbol(number) == "I")
    length = vm.memory.u64(table + 8 * number) + vm.types.offset("Symbol", "_length")
    found = outcome(HOTSPOT, changed(HOTSPOT, {length: b"\x20\0"}), "!classinfo scenario.Specimen")
    assert "is not the signature of a value" in found.output


@pytest.mark.parametrize("part", ["_size", "_code_end"])
def test_a_blob_that_does_not_hold_its_code_is_refused(part):
    name = "17-g1-ask"
    session = session_of(name)
    # Which of the scenario's methods have code of their own varies from run to run.
    (method,) = (method for method in session.classes("java.lang.String")[0].methods if method.name == "hashCode")
    blob = session.vm.types.view("Method", method.address).follow("_code", as_type="CodeBlob")
    assert outcome(name, changed(name, field(blob, part, 8)), "!disassemble java.lang.String.hashCode").status


@pytest.mark.parametrize(
    ("constant", "value", "said"),
    [
        ("Klass::_lh_header_size_shift", -1, "which it cannot be"),
        ("Klass::_lh_log2_element_size_shift", 99, "is 99"),
        ("FieldInfo::low_packed_offset", 4000, "a field's parts at [0, 1, 2, 4000, 5]"),
    ],
)
def test_an_impossible_vmstructs_constant_is_named(constant, value, said):
    harm = changed(HOTSPOT, {vmstructs_value(HOTSPOT, constant): value.to_bytes(4, "little", signed=True)})
    assert said in outcome(HOTSPOT, harm, "!print scenario.Stage.specimen.ints").output


def test_a_structure_of_no_size_is_named():
    harm = changed(J9, {at_blob_entry(J9, "J9ThreadMonitor") + 8: bytes(4)})
    assert "a J9ThreadMonitor has 0 bytes" in outcome(J9, harm, "!monitors").output


def test_a_list_of_class_segments_that_ends_early_is_not_shown_as_whole():
    first = session_of(J9).vm.java_vm.follow("classMemorySegments").follow("nextSegment")
    assert "in its pool" in outcome(J9, changed(J9, field(first, "nextSegment", 0)), "!classes").output


def test_a_list_of_loaders_that_ends_early_is_not_shown_as_whole():
    first = session_of(HOTSPOT).vm.types.view("ClassLoaderDataGraph").follow("_head")
    assert (
        "end before java.lang.Object" in outcome(HOTSPOT, changed(HOTSPOT, field(first, "_next", 0)), "!classes").output
    )


def test_an_owner_whose_frames_have_lost_the_monitor_is_reported():
    vm = session_of(J9).vm
    (owner,) = (thread for thread in vm.threads.platform() if thread.name == "ring-0")
    harm = changed(J9, field(vm.types.view("J9VMThread", owner.address), "monitorEnterRecords", 0))
    assert "but no frame shows it" in outcome(J9, harm, "!threadmonitors").output


def test_a_list_of_monitors_that_ends_early_is_not_shown_as_whole():
    monitors = session_of("17-g1-ask").vm.types.view("ObjectSynchronizer").follow("_in_use_list")
    found = outcome("17-g1-ask", changed("17-g1-ask", field(monitors, "_head", 0)), "!monitors")
    assert "which a thread waits for" in found.output


def test_a_count_of_segments_that_is_too_high_adds_none():
    assert outcome(J9, Harm([(56, "2333")]), "!mappings").output == outcome(J9, Harm(), "!mappings").output


def test_a_table_of_regions_that_is_too_short_is_not_an_empty_heap():
    table = session_of(HOTSPOT).vm.collector.heap.follow("_hrm").follow("_regions")
    assert "has 0 regions" in outcome(HOTSPOT, changed(HOTSPOT, field(table, "_length", 0)), "!histogram").output


def test_millions_of_regions_are_not_walked():
    manager = session_of(J9).vm.gc_extensions.follow("heapRegionManager")
    assert "between its edges" in outcome(J9, changed(J9, field(manager, "_tableRegionCount", 10**7)), "!heap").output


def test_millions_of_methods_are_not_walked():
    vm = session_of(HOTSPOT).vm
    methods = vm.types.view("InstanceKlass", vm.classes.named("scenario.Locks")[0].address)["_methods"]
    harm = changed(HOTSPOT, {methods + vm.types.offset("Array<int>", "_length"): (10**6).to_bytes(4, "little")})
    assert "is 1,000,000, outside" in outcome(HOTSPOT, harm, "!methods scenario.Locks.*").output


def test_a_mark_map_that_misses_its_objects_is_not_given_to_a_kernel(monkeypatch):
    monkeypatch.setattr(
        "ddrshell.backends.openj9.gc.heap_shape.MarkMap", lambda bits, _, shift: MarkMap(bits, 1 << 63, shift)
    )
    assert "after the objects that it should mark" in outcome("j9-8-balanced", Harm(), "!histogram").output


def test_a_heap_larger_than_the_address_space_is_refused():
    reserved = session_of(HOTSPOT).vm.collector.heap.follow("_reserved")
    found = outcome(HOTSPOT, changed(HOTSPOT, field(reserved, "_word_size", 1 << 62)), "!heap")
    assert "the size of the memory region" in found.output


def test_a_flag_table_that_runs_off_its_mapping_is_walked_once():
    table = session_of(HOTSPOT).vm.types.view("Flag")
    harm = changed(HOTSPOT, field(table, "flags", table["flags"] + 4) | field(table, "numFlags", 20_000))
    found = outcome(HOTSPOT, harm, "!classloaders")
    assert found.status and found.seconds < 5


def test_each_broken_stack_does_not_ask_anew_for_the_virtual_threads(monkeypatch):
    vm, asked = session_of("sample").vm, []
    virtual = type(vm.threads).virtual
    monkeypatch.setattr(type(vm.threads), "virtual", lambda threads: asked.append(1) or virtual(threads))
    anchors = [vm.types.view("JavaThread", thread.address).follow("_anchor") for thread in vm.threads.platform()]
    harm = {at: data for anchor in anchors for at, data in field(anchor, "_last_Java_pc", 8).items()}
    assert outcome("sample", changed("sample", harm), "!stack --all").output.count("the stack of") > 20
    assert 0 < len(asked) < 5


def test_other_data_is_not_taken_for_thousands_of_threads():
    vm = session_of("sample").vm
    threads = vm.types.view("ThreadsSMRSupport").follow("_java_thread_list")
    code = vm.code_cache.interpreter.start
    harm = changed(
        "sample", field(threads, "_threads", code) | field(threads, "_length", 5000) | {code: b"\x91" * 4096}
    )
    found = outcome("sample", harm, "!threads")
    assert "is not a list of threads" in found.output
    assert found.output.count('"kind": "thread"') < 50


def test_a_base_of_references_that_no_array_can_hold_takes_the_long_way():
    base = session_of(HOTSPOT).vm.types.offset("Universe", "_narrow_oop._base")
    harm = changed(HOTSPOT, {base: b"\xf0" * 8})
    harm.short_cuts = True
    assert outcome(HOTSPOT, harm, "!dominators").status


def test_a_field_outside_its_constant_pool_entry_is_named():
    harm = changed(J9, {at_blob_entry(J9, "J9RAMConstantPoolItem") + 8: (8).to_bytes(4, "little")})
    assert "outside a constant pool entry" in outcome(J9, harm, "!roots").output


def test_a_walk_does_not_ask_for_unreadable_classes_at_every_word(monkeypatch):
    name = "j9-11-metronome"
    harm = changed(name, {at_blob_entry(name, "J9ArrayClass") + ddr.STRUCTURE.size: b"\xff" * 4})
    learn, asked = HeapLayout.learn, Counter()

    def counted(layout, address):
        asked[layout.key_at(address)] += 1
        return learn(layout, address)

    monkeypatch.setattr(HeapLayout, "learn", counted)
    assert "lies outside the blob" in outcome(name, harm, "!histogram").output
    assert asked[0] == 1  # Zero is the commonest word, and never an object's header.
