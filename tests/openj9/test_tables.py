"""Pools, hash tables and segments, against jdmpview and the javacore, whole and damaged."""

import re

import pytest

from support.altered import altered
from support.cores import OPENJ9, OPENJ9_25, OPENJ9_BUSY, wide
from support.openj9_model import javacore
from support.running import session_of
from support.sample import ask, refusal
from support.transcript import RECORDED, answer, pointer, recorded

FEW = ["8-jit", "11-tomcat-aot", "17-fullrefs-jit", "25-scenario"]
CORES = [f"j9-{name}" for name in FEW + wide(*sorted({*OPENJ9, *OPENJ9_BUSY, *OPENJ9_25} - {*FEW, "8-big"}))]
WILD = b"\x48" * 8
J9 = "j9-8-jit"


def addresses(line, core=RECORDED, status=0):
    return [each["address"] for each in answer(f"{line} --all", "table_entry", core, status)]


def test_the_elements_are_jdmpviews_in_its_order():
    for line, theirs in [*recorded("!walkj9pool"), *recorded("!walkj9hashtable")]:
        links = [f"{command} {pointer(address)}" for command, address in re.findall(r"(!\w+) (0x\w+)", theirs)]
        assert re.findall(r"!\w+ 0x\w+", ask(f"{line} --all", session=session_of(RECORDED)).out) == links


@pytest.mark.parametrize("core", CORES)
def test_the_tables_hold_what_other_ways_find(core):
    session = session_of(core)
    java_vm = f"J9JavaVM({session.vm.java_vm.address:#x})"
    classes = set(addresses(f"!walkj9hashtable {java_vm}->systemClassLoader->classHashTable J9Class*", core))
    boot = [each for each in session.classes() if each.view["classLoader"] == session.vm.java_vm["systemClassLoader"]]
    assert {
        hex(each.address) for each in boot if "." in each.name and not each.is_array and "/" not in each.name
    } <= classes
    loaders = {hex(each.view["classLoader"]) for each in session.classes()}
    assert loaders <= set(addresses(f"!walkj9pool {java_vm}->classLoaderBlocks J9ClassLoader", core))
    assert "No two of" in answer("!findoverlappingsegments", "note", core)[0]["message"]


def test_the_segments_and_their_totals_are_jdmpviews():
    ((line, theirs),) = recorded("!dumpallsegments")
    records = answer(line)
    ours = {each["address"]: each for each in records if each["kind"] == "segment"}
    rows = re.findall(r"^ (\w{16}) (\w{16}) (\w{16}) (\w{16}) (\w{8}) +(\w+)$", theirs, re.MULTILINE)
    assert len(rows) > 100
    for address, start, top, end, kind, size in ([int(cell, 16) for cell in row] for row in rows):
        segment = ours[hex(address)]
        assert [segment[key] for key in ("start", "end", "used", "type", "size")] == [
            hex(start),
            hex(end),
            top - start,
            kind,
            size,
        ]
    totals = re.findall(r"Total memory: +(\d+) .*\n.*in use: +(\d+)", theirs)
    assert {(each["bytes"], each["used"]) for each in records if each["kind"] == "note"} == {
        (int(size), int(used)) for size, used in totals
    }
    listed = pointer(re.search(r"memorySegments - !j9memorysegmentlist (\w+)", theirs)[1])
    assert answer(f"!dumpsegmentsinlist {listed}", "segment") == [
        each for each in ours.values() if each["list"] == "memorySegments"
    ]


@pytest.mark.parametrize("name", ["25-scenario", *wide(*OPENJ9_25[1:])])
def test_the_class_segments_are_the_javacores(name):
    section = javacore(name).partition("Class Memory")[2].partition("1STSEGTOTAL")[0]
    theirs = {tuple(map(pointer, row)) for row in re.findall(r"1STSEGMENT +(\w+) (\w+) \w+ (\w+)", section)}
    ours = [
        each for each in answer("!segments --all", "segment", f"j9-{name}") if each["list"] == "classMemorySegments"
    ]
    assert {(each["address"], each["start"], each["end"]) for each in ours} == theirs


def test_each_loaders_segments_are_jdmpviews():
    ((line, theirs),) = recorded("!classloaderssummary segs")
    rows = [row.split(",")[3:7] for row in re.findall(r"^ +\d\) .*", theirs, re.MULTILINE)]
    ours = answer(line, "loader_segments")
    keys = ("ram_segments", "ram_bytes", "rom_segments", "rom_bytes")
    assert sorted([each[key] for key in keys] for each in ours) == sorted(list(map(int, row)) for row in rows)
    assert ours[0]["name"] == "boot"


def test_a_tagged_word_is_not_shown_as_a_pointer():
    table = "J9Class(scenario.Order)->classLoader->classHashTable"
    entries = answer(f"!walkj9hashtable {table} J9Class*", "table_entry")
    assert {each["name"] for each in entries if int(each["address"], 16) % 8} == {"tagged, so no J9Class"}


def test_the_shared_caches_metadata_overlaps_only_when_asked_for():
    (overlap,) = answer("!findoverlappingsegments all", "segment_overlap")
    assert (
        "SHARED_META"
        in next(each for each in answer("!segments", "segment") if each["address"] == overlap["address"])["flags"]
    )


def test_segments_behind_a_broken_link_are_found_and_so_is_an_overlap(tmp_path):
    types, whole = session_of(J9).vm.types, answer("!segments --all", "segment", J9)
    first, second, third = [
        types.view("J9MemorySegment", int(each["address"], 16))
        for each in whole
        if each["list"] == "classMemorySegments"
    ][:3]
    moved = {
        second.address_of(field): third[field].to_bytes(8, "little")
        for field in ("heapBase", "heapAlloc", "heapTop", "size")
    }
    core = altered(J9, tmp_path, {first.address_of("nextSegment"): WILD, **moved})
    assert {each["address"] for each in answer("!segments --all", "segment", core, 4)} == {
        each["address"] for each in whole
    }
    (overlap,) = answer("!findoverlappingsegments", "segment_overlap", core, 4)
    assert {overlap["address"], overlap["other"]} == {hex(second.address), hex(third.address)}


def test_entries_behind_a_broken_chain_are_found(tmp_path):
    session = session_of(J9)
    strings = session.vm.gc_extensions.cast("MM_GCExtensions").follow("stringTable")
    table = session.vm.types.view("J9HashTable", session.memory.u64(strings["_table"]))
    line = f"!walkj9hashtable {table.address:#x} J9Object*"
    whole, buckets = addresses(line, J9), session.memory.words(table["nodes"], table["tableSize"])
    used = [table["nodes"] + 8 * number for number, bucket in enumerate(buckets) if bucket]
    core = altered(J9, tmp_path, {used[0]: WILD, used[1]: bytes(8)})
    assert len(whole) == table["numberOfNodes"] and sorted(addresses(line, core, 4)) == sorted(whole)


def test_puddles_behind_a_broken_link_are_found(tmp_path):
    vm = session_of("j9-11-tomcat-aot").vm
    pool = vm.java_vm.follow("classMemorySegments").follow("segmentPool")
    lists = vm.types.view("J9PoolPuddleList", pool.address_of("puddleList") + pool["puddleList"])
    line = f"!walkj9pool {pool.address:#x}"
    core = altered("j9-11-tomcat-aot", tmp_path, {lists.address_of("nextPuddle"): WILD})
    whole = addresses(line, "j9-11-tomcat-aot")
    assert len(whole) > pool["elementsPerPuddle"] and sorted(addresses(line, core, 4)) == sorted(whole)


@pytest.mark.parametrize("command", ["!walkj9pool", "!walkj9hashtable", "!segments"])
def test_what_is_no_container_is_refused(command):
    session = session_of(J9)
    for address in (0, 0x1230, session.thread("main").address):
        refused = ask(f"{command} {address:#x}", session=session)
        assert (refused.status, refused.out) == (1, ""), refused
    assert "only OpenJ9" in refusal(f"{command} 0x1230")
