"""!isobjectalive, !objectsizeinfo, the string table and !rootpaths."""

import re
from itertools import pairwise

import pytest

from ddrshell.analysis.heap import all_paths
from support.cores import truth_of, wide
from support.running import session_of
from support.sample import SPECIMEN, refusal
from support.transcript import RECORDED, answer, pointer, recorded

CORES = [
    RECORDED,
    "j9-8-jit",
    "sample",
    "8-g1-ask",
    *wide("j9-17-fullrefs-jit", "j9-21-balanced", "11-g1-ask", "27-g1-ask"),
]


def paths(line, core):
    """Return each path's strength and steps."""
    grouped = []
    for record in answer(line, core=core):
        if record["kind"] == "root_path":
            grouped.append((record["strength"], []))
        elif record["kind"] == "path_step":
            grouped[-1][1].append(record)
    return grouped


def has_way_round(heap, holder, target):
    """Return whether a strong path leads to the holder without the target, by a plain search backwards."""
    pending, seen = [holder], {holder, target}
    for obj in pending:
        if any(not group.weak for group in heap.roots_of(obj)):
            return True
        for reference in heap.referrers(obj, live=True):
            if reference.strength.is_live and reference.holder not in seen:
                seen.add(reference.holder)
                pending.append(reference.holder)
    return False


def test_what_jdmpview_calls_live_is_live():
    for line, theirs in recorded("!isobjectalive"):
        assert theirs == "Object is live\n" and answer(line, "liveness")[0]["live"]


def test_garbage_is_not_live():
    every, live = (
        {each["address"] for each in answer(f"!instances java.lang.StringBuilder {option} | head 5000", "object")}
        for option in ("", "--live")
    )
    dead = min(every - live)
    assert [answer(f"!isobjectalive {dead}", "liveness")[0][key] for key in ("live", "reachability")] == [
        False,
        "unreachable",
    ]
    assert paths(f"!anyrootpathfindall {dead}", RECORDED) == []


def test_the_sizes_are_jdmpviews():
    """Its counts of primitive fields, and so its data sizes, are wrong: it takes an int for a byte."""
    for line, theirs in recorded("!objectsizeinfo"):
        ours = {each["class"]: each for each in answer(f"{line} --all", "object_size")}
        rows = re.findall(
            r"^([\w/$]+[\[\]]*) +(\d+|N/A)\*? +\S+ +(\d+) +(\d+)(?: +\d+){8} +(\d+)", theirs, re.MULTILINE
        )
        assert rows
        for name, size, total, count, references in (row for row in rows if row[0] != "void[]" and "/0x" not in row[0]):
            sizes = ours[name.replace("/", ".")]
            # Here, unlike in `info class`, it counts the word that a hashed object gains when it moves.
            assert sizes["count"] == int(count) and 0 <= int(total) - sizes["bytes"] <= 8 * int(count), name
            assert sizes["size"] == (None if size == "N/A" else max(int(size), 16))  # The heap has none smaller.
            assert name == "java/lang/Class" or sizes["fields"].get("object", 0) + sizes["hidden"] >= int(references)


@pytest.mark.parametrize("core", CORES)
def test_an_orders_data_is_its_three_fields(core):
    (sizes,) = answer("!objectsizeinfo scenario.Order", "object_size", core)
    assert (sizes["fields"], sizes["inherited"]) == ({"object": 2, "int": 1}, 0)
    assert sizes["data"] == 4 + 2 * session_of(core).vm.objects.reference_size == sizes["size"] - sizes["overhead"]
    assert sizes["count"] == truth_of(core)["instances"]["scenario.Order"]
    assert any(not each["count"] for each in answer("!objectsizeinfo -a --all", "object_size", core))


def test_the_interned_string_is_jdmpviews():
    ((line, theirs),) = recorded("!searchstringtable")
    address, text = re.match(r"!j9object (\w+) <(.*)>", theirs).groups()
    assert [(each["address"], each["text"]) for each in answer(line, "interned_string")] == [(pointer(address), text)]


@pytest.mark.parametrize("core", CORES)
def test_literals_are_interned_and_built_strings_are_not(core):
    literals = {each["object"] for each in answer("!constantpool scenario.Order", "pool_entry", core) if each["object"]}
    table = answer("!dumpstringtable --all", "interned_string", core)
    assert literals and literals <= {each["address"] for each in table}
    assert len({each["text"] for each in table}) == len(table)
    assert answer("!searchstringtable scenario.Stage.leak[7].customer", "interned_string", core) == []
    copy = answer("!print scenario.Locks.contended", core=core)
    assert "!dumpstringtable" in answer(f"!searchstringtable {copy[0]['address']}", "error", core, 1)[0]["message"]


@pytest.mark.parametrize("core", [RECORDED, "sample"])
def test_each_reference_with_a_way_round_the_object_has_a_path(core):
    session = session_of(core)
    heap, detours = session.heap, 0
    loader = session.loader_of(session.class_of("scenario.Order"))
    for target in (session.value(SPECIMEN), session.value("java.lang.System.bootLayer"), loader, loader.parent):
        ours = paths(f"!rootpathfindall {target.address:#x} --limit 0 --all", core)
        holders = [each.holder for each in heap.referrers(target, live=True) if each.strength.is_live]
        expected = [hex(each.address) for each in holders if each != target and has_way_round(heap, each, target)]
        assert [steps[-2]["address"] for _, steps in ours if len(steps) > 1] == expected
        for _, steps in ours:
            objects = [session.wrap(int(step["address"], 16)) for step in steps]
            assert objects.index(target) == len(objects) - 1 and heap.roots_of(objects[0])
            assert all(
                any(each.holder == holder for each in heap.referrers(held)) for holder, held in pairwise(objects)
            )
            if objects[1:] and (usual := heap.root_path(objects[-2])):
                detours += target in [usual.first, *(each.target for each in usual.references)]
    assert detours


@pytest.mark.parametrize("core", [RECORDED, "sample"])
def test_weak_paths_are_told_from_strong_ones(core):
    literal = f"{SPECIMEN}.origin"
    ((strength, (root,)),) = paths(f"!weakrootpathfindall {literal}", core)
    assert (strength, root["detail"], root["weak"]) == ("weak", "string table", True)
    assert paths(f"!weakrootpathfind {literal}", core) == [(strength, [root])]
    strong = paths(f"!strongrootpathfindall {literal}", core)
    assert {strength for strength, _ in strong} == {"strong"}
    assert len(paths(f"!anyrootpathfindall {literal}", core)) == len(strong) + 1
    referent = answer(
        "!instances java.lang.ref.WeakReference --live --where referent!=null | head 1 | !print .referent", core=core
    )
    weak = paths(f"!weakrootpathfindall {referent[0]['address']} --limit 0", core)
    assert any(steps[-1]["strength"] == "weak" for _, steps in weak)


def test_a_search_that_is_given_up_says_so(monkeypatch):
    monkeypatch.setattr(all_paths, "MAX_DETOUR_STEPS", 0)
    notes = answer(f"!rootpaths {SPECIMEN}", "note", "sample")
    assert any("the search for another way was given up" in note["message"] for note in notes)
    assert "negative" in refusal(f"!rootpaths {SPECIMEN} --limit -1")
