"""HotSpot's blocks under native memory tracking, against jcmd and what the programs say of themselves."""

import re
from collections import Counter
from pathlib import Path

import pytest

from ddrshell.javalib.direct_buffers import QUICK
from support.cores import core_of, folder_of, truth_of
from support.matrix import TRACKED
from support.programs import printed, program
from support.running import records, session_of, text

SOURCE = Path(__file__).with_name("Buffers.java")
LEAKED, LEAKED_SIZE = QUICK + 500, 1000
STREAMS = LEAKED // 10
# Compilers and the jcmd request itself allocate after the report is made; these categories rest.
AT_REST = ("Other", "GC", "Module", "Metaspace", "Arguments", "Statistics", "String Deduplication")
SUMMARY_ROW = re.compile(r"^- +(.+?) \(reserved.*\n(?: +\(.*\n)*? +\(malloc=(\d+)[^#\n]*#(\d+)\)", re.MULTILINE)
DETAIL_ROW = re.compile(r"((?:^\[0x.*\n)+) +\(+malloc=(\d+) (?:type|tag)=(.+?) #(\d+)\)", re.MULTILINE)


def buffers(jdk, level, leaked=0, mode=""):
    ask = () if mode else (f"VM.native_memory {level} scale=1",)
    options = (f"-XX:NativeMemoryTracking={level}", "-XX:+UseG1GC", "-XX:MaxDirectMemorySize=128m")
    return program(SOURCE, jdk, *options, arguments=(str(leaked), mode), ask=ask)


@pytest.mark.parametrize("name", TRACKED)
def test_bare_memtag_starts_from_the_abort(name):
    (log,) = folder_of(name).glob("hs_err*.log")
    refused = re.search(r"Block at (0x\w+)", log.read_text(errors="replace"))[1]
    (found,) = records(name, "!memtag")
    assert int(found["address"], 16) == int(refused, 16)
    assert (found["verdict"], found["cause"], found["aborted_on"]) == ("FOOTER_TAG_CORRUPTED", "overrun", True)
    assert (found["category"], found["written"][0]["bytes"]) == ("Other", "4141")


def test_the_sample_needs_no_jdk():
    damaged = {b["address"]: b["verdict"] for b in truth_of("sample")["native_blocks"] if b["verdict"] != "VALID_TAG"}
    found = records("sample", "!memtag --corrupt", "!nativememinfo")
    assert {r["address"]: r["verdict"] for r in found if r["kind"] == "memtag"} == damaged
    (other,) = (r for r in found if r.get("path") == ["JVM", "Other"])
    assert other["bytes"] == sum(block["size"] for block in truth_of("sample")["native_blocks"])


@pytest.mark.parametrize(("jdk", "level"), [(21, "summary"), (25, "detail")])
def test_a_busy_program_has_no_damage(jdk, level, used_once):
    folder = used_once(buffers(jdk, level, 200, "busy"))
    found = records(folder, "!memtag --corrupt", "!findallcallsites", "!findfreedcallsites")
    assert [record for record in found if record["kind"] == "memtag"] == []
    assert next(record for record in found if record["kind"] == "total")["blocks"] > 20_000


@pytest.mark.parametrize("jdk", [21, 25])
def test_categories_and_call_stacks_are_jcmds(jdk):
    folder = buffers(jdk, "detail", LEAKED)
    report = (folder / "VM.native_memory.txt").read_text()
    expected = {name: (int(count), int(size)) for name, size, count in SUMMARY_ROW.findall(report)}
    found = records(folder, "!nativememinfo", "!findallcallsites")
    tree = {tuple(r["path"][1:]): (r["blocks"], r["bytes"]) for r in found if r["kind"] == "native_category"}
    for name in AT_REST:
        assert tree.get((name, "malloc"), tree[name,]) == expected[name], name
    theirs, ours = Counter(), Counter()
    for stack, size, category, _ in DETAIL_ROW.findall(report):
        if category in AT_REST:
            theirs[category, re.match(r"\S+?\] ?([^(+\n]*)", stack)[1]] += int(size)
    for site in (record for record in found if record["kind"] == "callsite"):
        category, _, stack = site["callsite"].partition(": ")
        if category in AT_REST:
            ours[category, stack.partition("+")[0] if "+" in stack else ""] += site["bytes"]
    assert len(theirs) > 30
    assert ours == theirs


def test_the_scan_finds_every_block_that_the_vm_counts():
    blocks = session_of(buffers(25, "detail", LEAKED)).vm.native_blocks
    assert blocks.categories().total == tuple(sum(site[n] for site in blocks.call_sites()) for n in (1, 2))


@pytest.mark.parametrize("jdk", [25, 26])
def test_owners_are_named(jdk):
    folder = buffers(jdk, "detail", LEAKED)
    newest, oldest = (hex(int(printed(folder)[name])) for name in ("newest", "oldest"))
    commands = ("!print Buffers.newest", f"!memtag {newest}", "!print Buffers.oldest")
    new, near, old, far = records(folder, *commands, f"!findheader --owners {oldest}+0x100000")
    assert (near["owner"], near["size"]) == (new["address"], 12344)
    assert (far["owner"], far["address"], far["size"]) == (old["address"], oldest, 40 << 20)
    assert "--owners" in text(folder, f"!memtag {oldest}")


def test_a_leak_shows_in_the_difference():
    later, earlier = buffers(25, "detail", LEAKED), core_of(buffers(25, "detail"))
    found = records(later, f"!findallcallsites --diff {earlier}", f"!nativememinfo --diff {earlier}")
    leak = (LEAKED, LEAKED * LEAKED_SIZE)
    sites = [r for r in found if r["kind"] == "callsite_change" and r["callsite"].startswith("Other")]
    assert (sum(r["blocks_change"] for r in sites), sum(r["bytes_change"] for r in sites)) == leak
    (category,) = (r for r in found if r.get("category") == "JVM / Other")
    assert (category["blocks_change"], category["bytes_change"]) == leak
    # Blank pages are not compared: G1's unused mark stack is in a core only if its mapping merged with a used one.
    (written,) = (r for r in found if r.get("use") == "untagged")
    assert written["bytes_change"] > STREAMS * 4096  # The state that zlib fills in is larger than a page.
    untagged = sum(r["bytes"] for r in records(later, "!nativememinfo") if r.get("use", "").startswith("untagged"))
    assert untagged > STREAMS * 256 * 1024  # zlib's documented need for each stream


@pytest.mark.parametrize("jdk", [21, 25])
def test_a_double_free_is_named(jdk):
    folder = buffers(jdk, "summary", mode="twice")
    (found,) = records(folder, "!memtag")
    assert int(found["address"], 16) == int(printed(folder)["freed"])
    assert (found["freed"], found["cause"], found["size"]) == (True, "double free", 776)


@pytest.mark.parametrize("jdk", [8, 11, 17])
def test_older_counters_are_jcmds(jdk):
    options, ask = ("-XX:NativeMemoryTracking=summary", "-XX:+UseG1GC"), ("VM.native_memory summary scale=KB",)
    folder = program(Path(__file__).with_name("Counted.java"), jdk, *options, ask=ask)
    report = (folder / "VM.native_memory.txt").read_text()
    expected = {name: int(size) for name, size, _ in SUMMARY_ROW.findall(report)}
    found = records(folder, "!nativememinfo")
    tree = {tuple(r["path"][1:]): r["bytes"] for r in found if r["kind"] == "native_category"}
    unsafe = "Internal" if jdk == 8 else "Other"
    assert expected[unsafe] >= 24 << 10
    for name in (unsafe, "GC", "Symbol", "Class"):
        assert tree.get((name, "malloc"), tree[name,]) / 1024 == pytest.approx(expected[name], rel=0.01, abs=4), name
    assert "counters" in found[-1]["message"]
