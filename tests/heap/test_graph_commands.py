"""The commands over the object graph, on a program whose heap is known from its source."""

import os
from pathlib import Path

import pytest

from support.cores import core_of
from support.programs import program
from support.running import records, shell, text

SESSIONS = 10_000


def leaky(sessions=SESSIONS, collector="-XX:+UseG1GC"):
    return program(Path(__file__).with_name("Leaky.java"), 25, collector, "-Xmx128m", arguments=(str(sessions),))


@pytest.fixture(params=["-XX:+UseG1GC", "-XX:+UseZGC"])
def core(request):
    return leaky(collector=request.param)


def address_of(core, path):
    return records(core, f"!print {path}")[0]["address"]


def test_leaks_names_the_table_and_the_path_to_it(core):
    found = records(core, "!leaks")
    (leak,) = (record for record in found if record["kind"] == "leak")
    assert {"class": "Leaky$Session", "count": SESSIONS}.items() <= next(
        part for part in leak["contents"] if part["class"] == "Leaky$Session"
    ).items()
    assert leak["share"] > 0.8
    found = records(core, "!dominators Leaky")
    assert [record["class"] for record in found[:2]] == ["Leaky$Holder", "Leaky$Link"]
    assert found[1]["retained_objects"] == 300_000


def test_leaks_goes_down_to_where_the_memory_piles_up():
    core = leaky(40_000)
    found = records(core, "!leaks")
    assert found[1]["accumulation_point"] == address_of(core, "Leaky.holder.sessions.table")
    assert [step["via"] for step in found[2:]] == [None, "static holder", ".sessions", ".table"]
    assert found[2]["root"] == "class"


def test_a_long_path_is_elided_in_the_middle(core):
    steps = records(core, "!rootpath Leaky.chain" + ".next" * 50, kind="path_step")
    assert [step["depth"] for step in steps] == [*range(10), *range(42, 52)]
    assert steps[-1]["address"] == address_of(core, "Leaky.chain" + ".next" * 50)
    assert len(records(core, "!rootpath --all Leaky.chain" + ".next" * 50)) == 52


def test_a_soft_referent_is_told_apart(core):
    *steps, last, element = (
        record
        for record in records(core, "!rootpath Leaky.cache.referent", "!elementinfo --reach Leaky.cache.referent")
        if record["kind"] != "note"
    )
    assert (steps[-1]["via"], last["via"], last["strength"]) == ("static cache", ".referent", "soft")
    assert (element["live"], element["reachability"], element["retained"]) == (False, "soft", None)
    live, everything = (records(core, f"!histogram {flag} long[]")[0]["bytes"] for flag in ("--live", ""))
    assert everything - live >= 800_000


def test_referrers_of_an_object_with_two(core):
    found = records(core, "!referrers --live Leaky.twice.first.item")
    assert sorted((record["class"], record["via"]) for record in found) == [
        ("java.util.HashMap$Node", ".value"),
        ("java.util.LinkedList$Node", ".item"),
    ]


def test_all_locks_adds_one_that_nobody_waits_for(core):
    assert records(core, "!threadmonitors main", kind="thread_monitor") == []
    (hold,) = records(core, "!threadmonitors main --all-locks", kind="thread_monitor")
    assert (hold["object"], hold["count"]) == (address_of(core, "Leaky.lonely.sync"), 2)


def test_the_histogram_says_whether_garbage_is_included(core):
    (total,) = records(core, "!histogram", kind="total")
    assert total["includes_garbage"] == ("ZGC" not in text(core, "!coreinfo"))
    assert not total["partial"]


def test_a_trace_loses_nothing_that_hangs_off_a_chain():
    """It is longer than a round of the trace, and not a whole number of batches."""
    core = program(Path(__file__).with_name("Chained.java"), 25, "-XX:+UseZGC", "-Xmx256m", arguments=("300001",))
    found = records(core, "!histogram Chained$", kind="class_count")
    assert {row["class"]: row["count"] for row in found} == {
        f"Chained${name}": 300_001 for name in ("Item", "Part", "Link")
    }


def test_a_diff_shows_what_grew():
    found = records(leaky(40_000), f"!histogram --live --diff {core_of(leaky())}", kind="class_change")
    changes = {record["class"]: record["count_change"] for record in found}
    assert changes["Leaky$Session"] == 30_000
    assert "Leaky$Link" not in changes


@pytest.mark.parametrize("by", ["package", "loader"])
def test_groupings_add_up_to_the_same_total(by):
    found = records(leaky(), f"!histogram --all --by {by}", "!histogram")
    assert sum(record["bytes"] for record in found if record["kind"] == f"{by}_count") == found[-1]["bytes"]


@pytest.mark.parametrize("name", ["j9-8-balanced", "j9-17-balanced-jit", "25-zgc-seed7", "8-serial-ask"])
def test_an_interior_address_names_the_object_and_the_field(name):
    (specimen,) = records(name, "!elementinfo scenario.Stage.specimen")
    slot = next(field["slot"] for field in specimen["fields"] if field["name"] == "huge")
    (found,) = records(name, f"!elementinfo {slot}+1")
    assert (found["address"], found["inside"]) == (specimen["address"], "field huge")


def test_file_backed_arrays_give_the_same_answer(own_cache):
    command = core_of(leaky()), "-c", "!leaks", "-c", "!referrers Leaky.holder"
    assert shell(*command, env=os.environ | {"DDRSHELL_ARRAY_MB": "0"}).stdout == shell(*command).stdout
    assert list((own_cache / "scratch").iterdir()) == []
