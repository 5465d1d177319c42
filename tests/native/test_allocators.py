"""Tracked blocks under allocators that keep no size before a block."""

import re

import pytest

from ddrshell.backends.hotspot.malloc.lone_guards import Half, accounted_for
from ddrshell.model.native_blocks import Amount
from support.altered import altered
from support.cores import folder_of, truth_of
from support.running import records, session_of, text
from support.scenario import check_scenario

JEMALLOC, TCMALLOC = "25-g1-detail-damage-jemalloc", "21-g1-nmt-damage-free-tcmalloc"


@pytest.mark.parametrize(("name", "library"), [(JEMALLOC, "libjemalloc"), (TCMALLOC, "libtcmalloc")])
def test_damaged_blocks_are_found(name, library):
    assert any(module.name.startswith(library) for module in session_of(name).core.modules)
    check_scenario(folder_of(name), ["memtag"])


def test_call_sites_are_named():
    sites = [site["callsite"] for site in records(JEMALLOC, "!findallcallsites", kind="callsite")]
    assert any("StringTable::create_table" in site for site in sites)


def test_a_block_that_has_lost_both_tags_is_not_passed_over(tmp_path):
    (sound,) = (block for block in truth_of(JEMALLOC)["native_blocks"] if block["verdict"] == "VALID_TAG")
    address = int(sound["address"], 16)
    core = altered(JEMALLOC, tmp_path, {address - 16: bytes(16), address + sound["size"]: bytes(2)})
    # A compiler thread may be making a block of another category at the same moment.
    assert re.search(r"blocks that were not found: [^.]*\b1 in Other", text(core, "!memtag --corrupt"))


@pytest.mark.parametrize("counted", [3, 1 << 40, 1 << 63])
def test_a_count_above_the_candidates_takes_only_those_that_name_their_category(counted):
    named, nameless = Half(0x1000, 24, 7), Half(0x2000, 40, None)
    assert list(accounted_for([named, nameless], {7: Amount(counted, 64)})) == [(named, 7)]
