"""Real PHD files: against the cores that were written for the same event, and against what two other readers count."""

import gzip
import json
from collections import Counter

import pytest

from ddrshell.api.session import Session
from support.cores import folder_of
from support.phd_files import PUBLIC, public
from support.running import session_of
from support.sample import ask

OBJECT = "java.lang.Object"
CORES = ["j9-25-heap-leak", "j9-25-virtual-oom", "j9-25-scenario", "j9-25-deadlock"]


def phd_of(name):
    return Session(folder_of(name) / "heapdump.phd")


def answer(session, line, kind):
    found = ask(line, session=session, as_json=True)
    assert found.status == 0, found.out
    return [record for record in found.records if record["kind"] == kind]


def histogram(session):
    rows = answer(session, "!histogram --all", "class_count")
    return sorted((row["class"], row["count"], row["bytes"]) for row in rows)


@pytest.mark.parametrize("name", CORES)
def test_counts_and_bytes_by_class_are_those_of_the_core(name):
    ours, theirs = (histogram(session) for session in (phd_of(name), session_of(name)))
    if name in CORES[:2]:
        assert ours == theirs
        return
    # On SIGQUIT the VM ran on between the two files, and attached one thread.
    core, phd = ({each.address: each for each in s.instances(OBJECT)} for s in (session_of(name), phd_of(name)))
    later = [phd.pop(address).class_name for address in phd.keys() - core.keys()]
    assert len(later) == 7 and later.count("java.lang.Thread") == 1
    assert all((phd[at].class_name, phd[at].shallow_size) == (o.class_name, o.shallow_size) for at, o in core.items())


@pytest.mark.parametrize("name", CORES[:3])
def test_the_leak_is_that_of_the_core(name):
    ours, theirs = (answer(session, "!leaks", "leak")[0] for session in (phd_of(name), session_of(name)))
    assert ours["contents"][0]["class"] == theirs["contents"][0]["class"]
    assert ours["retained"] == pytest.approx(theirs["retained"], rel=0.002)
    assert ours["owner"] == (theirs["owner"] and theirs["owner"].rpartition(".")[0])
    query = "!sql SELECT _class, _size FROM objects WHERE _address = {accumulation_point}"
    buildups = [(phd_of(name), ours), (session_of(name), theirs)]
    first, second = (answer(session, query.format_map(leak), "sql_row")[0]["row"] for session, leak in buildups)
    assert first == second


def test_references_hashes_and_loaders_are_those_of_the_core():
    sessions = phd_of(CORES[0]), session_of(CORES[0])
    query = "!sql SELECT source._class, target._class, weak, count(*) FROM refs GROUP BY ALL"
    ours, theirs = ({tuple(row["row"].values()) for row in answer(each, query, "sql_row")} for each in sessions)
    ours, theirs = ({row for row in rows if "java.lang.Class" not in row[:2]} for rows in (ours, theirs))
    theirs = {row for row in theirs if "ClassLoaders$" not in row[0]}  # The VM keeps their modules for them.
    ours = {row for row in ours if "ClassLoaders$" not in row[0]}
    # A cleared reference whose class has only cleared ones cannot be told from one that is not.
    assert {row[0] for row in ours ^ theirs} <= {"java.lang.Class$ReflectRef"}
    assert len(ours) > 500 and any(row[2] for row in ours)

    def described(session):
        loaders = {each.name: session.loader_of(each) for each in session.classes() if "/" not in each.name}
        hashes = Counter(each.identity_hash for each in session.instances("java.lang.Module"))
        return {name: loader and loader.class_name for name, loader in loaders.items()}, hashes

    assert described(sessions[0]) == described(sessions[1])


@pytest.mark.parametrize("name", ["ibm7-linux", "ibm8-windows"])
def test_a_public_file_has_what_other_readers_count(name, tmp_path):
    packed = tmp_path / "heapdump.phd.gz"
    packed.write_bytes(gzip.compress(public(name).read_bytes()))
    expected, counts = json.loads((PUBLIC / "expected.json").read_text())[f"phd/{name}.phd"], Counter()
    for class_name, count, _ in histogram(Session(packed)):
        counts[class_name] += count
    assert counts.total() == expected["objects"] + expected["classes"]
    counts["java.lang.Class"] -= expected["classes"]
    assert {name: counts[name] for name in expected["counts"]} == expected["counts"]


def test_inferred_sizes_of_arrays_fill_the_gaps_between_objects():
    query = """!sql SELECT avg((gap = _size)::INT) AS exact, min(gap - _size) AS least FROM
        (SELECT _class, _size, lead(_address) OVER (ORDER BY _address) - _address AS gap FROM objects)
        WHERE _class LIKE '%[]'"""
    session = Session(public("ibm7-linux"))
    (found,) = answer(session, " ".join(query.split()), "sql_row")
    assert found["row"]["exact"] > 0.99 and found["row"]["least"] == 0
    assert "Sizes of arrays assume headers of 8 bytes and references of 4" in ask("!histogram", session=session).out


@pytest.mark.parametrize("name", CORES)
def test_alone_it_has_no_finding_and_points_at_what_dominates(name, tmp_path):
    found = ask(f"!analyze --heap --no-data --report {tmp_path}/page.html", session=phd_of(name), as_json=True)
    assert found.status == 0 and not [record for record in found.records if record["kind"] == "finding"]
    assert "Roots and weak references are inferred" in (tmp_path / "page.html").read_text()
    if name == CORES[0]:
        steps = [record["why"] for record in found.records if record["kind"] == "next_step"]
        assert "what keeps 98% of the heap, mostly for scenario.Incidents$HeapLeak$Session" in steps
