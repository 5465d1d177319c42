"""Memory tags in the OpenJ9 cores as they are, against the scenario's truth and jdmpview."""

import re

import pytest

from ddrshell_plugins import nativememinfo
from support.cores import folder_of, truth_of
from support.matrix import OPENJ9_CORES
from support.running import records, session_of, text

CALL_SITE_ROW = re.compile(r"^ *(\d+) +(\d+) +\d+ (.+)$", re.MULTILINE)
CATEGORY_ROW = re.compile(r"^([|+ -]*)(.+): ([\d,]+) bytes / (\d+) allocations?$", re.MULTILINE)


def staged(name, verdict):
    return next(block for block in truth_of(name)["native_blocks"] if block["verdict"] == verdict)


@pytest.mark.parametrize("name", [name for name in OPENJ9_CORES if name != "j9-8-big"])
def test_live_blocks_are_jdmpviews_and_the_damaged_ones(name):
    report = (folder_of(name) / "jdmpview.txt").read_text().partition("> !findallcallsites\n")[2].partition("\n> ")[0]
    expected = {}
    for count, size, site in CALL_SITE_ROW.findall(report):
        earlier = expected.get(site, (0, 0))
        expected[site] = (earlier[0] + int(count), earlier[1] + int(size))
    blocks = session_of(name).vm.native_blocks
    found = {site.name: (site.blocks, site.bytes) for site in blocks.call_sites()}
    for block in truth_of(name)["native_blocks"]:
        if block["verdict"] != "VALID_TAG":  # jdmpview leaves these out.
            site = blocks.at(int(block["address"], 16)).callsite
            found[site] = (found[site][0] - 1, found[site][1] - block["size"])
    assert len(expected) > 100
    assert found == expected


@pytest.mark.parametrize("name", [name for name in OPENJ9_CORES if name != "j9-8-big"])
def test_categories_are_jdmpviews(name):
    report = (folder_of(name) / "jdmpview.txt").read_text().partition("> !nativememinfo\n")[2].partition("\n> ")[0]
    expected = [
        (len(indent) // 3, title, int(size.replace(",", "")), int(count))
        for indent, title, size, count in CATEGORY_ROW.findall(report)
    ]
    session = session_of(name)
    shown = list(nativememinfo.run(session))
    found = [record.fields for record in shown if record.kind == "native_category"]
    assert len(expected) > 15
    assert [(len(f["path"]) - 1, f["category"], f["bytes"], f["blocks"]) for f in found] == expected
    uses = [record.fields["bytes"] for record in shown if record.kind == "core_use"]
    assert sum(uses) == sum(region.dumped for region in session.core.regions)
    assert not session.problems.drain()


def test_a_call_site_lists_its_blocks_as_jdmpview_is_asked():
    truth = sorted(truth_of("j9-8-gencon")["native_blocks"], key=lambda block: int(block["address"], 16))
    first, last = truth[0]["address"], truth[-1]["address"]
    found = records("j9-8-gencon", f"!findcallsite unsafe_mem.c*,{first},{last} sort:allocsize", kind="native_block")
    truth.sort(key=lambda block: -block["size"])
    assert [(r["address"], r["size"]) for r in found] == [(block["address"], block["size"]) for block in truth]
    (inside,) = records("j9-8-gencon", f"!findheader {last}+100")
    assert (inside["address"], inside["offset"], inside["owner"]) == (last, 100, None)


def test_owners_point_back_at_their_blocks():
    found = records("j9-8-gencon", "!findcallsite unsafe_mem.c", kind="native_block")
    owned = {int(r["address"], 16): int(r["owner"], 16) for r in found if r["owner"]}
    assert owned
    for block, owner in owned.items():
        assert session_of("j9-8-gencon").vm.objects.identify(owner).integer("address") == block + 16


def test_freed_call_sites_list_freed_blocks():
    blocks = session_of("j9-8-gencon").vm.native_blocks
    *listed, total = records("j9-8-gencon", "!findfreedcallsite * --all")
    assert records("j9-8-gencon", "!findfreedcallsites", kind="total")[0]["bytes"] == total["bytes"] > 0
    assert all(blocks.at(int(record["address"], 16)).freed for record in listed)


def test_a_header_address_gives_the_same_block():
    for block in truth_of("j9-8-gencon")["native_blocks"]:
        by_data, by_header = records("j9-8-gencon", f"!memtag {block['address']}", f"!memtag {block['address']}-32")
        assert by_header | {"command": 1} == by_data
        assert (by_data["address"], by_data["freed"]) == (block["address"], False)
        assert "unsafe_mem.c:" in by_data["callsite"]
        assert "Unsafe" in by_data["category"] or "Other" in by_data["category"]


def test_bare_memtag_explains_the_abort():
    block = staged("j9-8-memtag-abort", "FOOTER_TAG_CORRUPTED")
    (found,) = records("j9-8-memtag-abort", "!memtag")
    assert (found["address"], found["aborted_on"], found["cause"]) == (block["address"], True, "overrun")
    assert found["written"] == [{"address": hex(int(block["address"], 16) + block["size"]), "bytes": "4141"}]
    assert [(d["field"], d["expected"], d["found"]) for d in found["damage"]] == [
        ("eyeCatcher", "0xb7654321", "0xb7654141")
    ]
    assert found["after"]["address"] == staged("j9-8-memtag-abort", "HEADER_TAG_CORRUPTED")["address"]
    shown = text("j9-8-memtag-abort", "!memtag")
    assert "|AA|" in shown
    assert f"!memtag {found['after']['address']}" in shown


def test_an_unsafe_pointer_leads_to_its_block():
    block = staged("j9-17-gencon", "VALID_TAG")
    (found,) = records("j9-17-gencon", f"!memtag {block['address']}+16")
    assert (found["verdict"], found["inside"]["address"]) == ("NOT_A_TAG", block["address"])
    assert "Unsafe.allocateMemory" in text("j9-17-gencon", f"!memtag {block['address']}+16")


@pytest.mark.parametrize(
    ("name", "command", "words"),
    [
        ("j9-8-gencon", "!memtag", "--corrupt"),
        ("j9-8-gencon", "!memtag 0x10", "0x10"),
        ("j9-8-gencon", "!memtag 0xffffffffffffffff", "0xffffffffffffffff"),
        ("j9-8-gencon", "!memtag --corrupt 0x1234", "0x1234"),
        ("j9-8-gencon", "!findheader 0x10", "0x10"),
        ("j9-8-gencon", "!findcallsite a,2,1", "0x2"),
        ("j9-8-gencon", "!findcallsite a,1,2,3", "a,1,2,3"),
        ("j9-8-gencon", "!findcallsite a sort:age", "sort:age"),
        ("j9-8-gencon", "!findallcallsites --diff /no/such/core", "/no/such/core"),
        ("25-zgc", "!memtag --corrupt", "-XX:NativeMemoryTracking=summary"),
        ("17-g1-ask", "!nativememinfo", "-XX:NativeMemoryTracking=summary"),
        ("8-g1-ask", "!findallcallsites", "JDK 21"),
    ],
)
def test_refusals_name_the_cause(name, command, words):
    (error,) = records(name, command, kind="error", status=1)
    assert words in error["message"]
