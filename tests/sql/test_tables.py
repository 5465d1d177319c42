"""The tables of `!sql`, on both VMs and on an HPROF file. What is expected is the scenario's source and its truth."""

from collections import Counter
from functools import cache

import pytest

from ddrshell.api import JavaObject, Pointer, Session, Unsupported, entries_of, items_of, size_of
from support.cores import core_of, truth_of
from support.sample import SPECIMEN
from support.values_program import values_core

DUMPS = ["sample", "8-parallel-wide-ask", "25-g1-compact-ask", "j9-8-gencon", "j9-21-balanced", "17-g1-hprof"]


@cache
def opened(name):
    return Session(core_of(name))


@pytest.fixture(params=DUMPS)
def name(request):
    return request.param


def rows(session, query):
    found = [
        tuple(v.address if isinstance(v, Pointer) else v for v in row.values()) for row in session.sql.query(query)
    ]
    assert not session.problems.drain()
    return found


def test_every_kind_of_field_and_path_has_the_value_that_the_program_wrote_down(name):
    truth = truth_of(name)[SPECIMEN]
    expected = {path[1:].replace("inner", '"inner"'): value for path, value in truth["values"].items()}
    expected |= {'"shadowed:2"': truth["shadowed_in_ancestor"], "colour._text": truth["colour"]}
    expected |= {"list[3]": truth["list"][3], "map['key2']": truth["map"]["key2"], "map['none']": None}
    expected |= {"boxedLong._text": str(truth["values"][".boxedLong"]), "colour._class": "scenario.Specimen$Colour"}
    columns = ", ".join(f"s.{path}" for path in expected)
    assert rows(opened(name), f'SELECT {columns} FROM "scenario.Specimen" s') == [tuple(expected.values())]


def test_a_group_by_over_texts_and_lengths(name):
    query = "SELECT customer, sum(payload.length) FROM scenario.Order WHERE _live AND id >= 10 GROUP BY 1"
    expected = Counter()
    for number in range(10, truth_of(name)["instances"]["scenario.Order"]):
        expected[f"customer-{number % 1000}"] += 8 + 8 * (number % 5)
    assert dict(rows(opened(name), query)) == expected


def test_references_join_on_the_address(name):
    query = """SELECT o.id, o._retained - o._size - b._size - o.customer._retained, b._dominator = o._address, r.field
        FROM "scenario.Order" o JOIN "byte[]" b ON b._address = o.payload JOIN refs r ON r.target = b._address
        WHERE o._live AND o.id < 3 ORDER BY 1"""
    assert rows(opened(name), query) == [(number, 0, True, "payload") for number in range(3)]


def test_statics_and_elements_are_references(name):
    query = "SELECT field FROM refs JOIN Specimen ON target = _address WHERE source._class = 'java.lang.Class'"
    assert ("static specimen",) in rows(opened(name), query)
    query = "SELECT position, target._text FROM refs JOIN Specimen ON source = words ORDER BY 1"
    found = rows(opened(name), query)
    assert [found[0][0], found[1]] == [0, (2, truth_of(name)[SPECIMEN]["values"][".latin"])]


def test_subclasses_are_in_unless_it_is_exact(name):
    query = (
        "SELECT (SELECT count(*) FROM scenario.Ancestor), (SELECT count(*) FROM exact.Ancestor), shadowed FROM Ancestor"
    )
    assert rows(opened(name), query) == [(1, 0, truth_of(name)[SPECIMEN]["shadowed_in_ancestor"])]


def test_entries_and_sizes(name):
    session, truth = opened(name), truth_of(name)[SPECIMEN]
    found = rows(session, "SELECT key._text, value._text::INT FROM entries, Specimen s WHERE collection = s.map")
    assert dict(found) == truth["map"]
    found = rows(session, "SELECT value._text FROM entries, Specimen s WHERE collection = s.list ORDER BY position")
    assert [text for (text,) in found] == truth["list"]
    query = "SELECT size, capacity FROM collections c, Specimen s WHERE c._address IN (s.list, s.map) ORDER BY 2"
    assert rows(session, query) == [(5, 10), (5, 16)]


@pytest.mark.parametrize("dump", ["sample", "j9-11-tomcat-aot", 8, 25])
def test_collections_read_in_bulk_as_they_do_one_by_one(dump):
    session = opened(dump) if isinstance(dump, str) else Session(core_of(values_core(dump)))
    found = Counter(rows(session, "SELECT collection, key, value FROM entries"))
    expected, sizes = Counter(), dict(rows(session, "SELECT _address, size FROM collections"))
    for address, size in sizes.items():
        collection = session.wrap(address)
        pairs = list(entries_of(collection) or ((None, item) for item in items_of(collection) or ()))
        expected.update((address, *(v.address if isinstance(v, JavaObject) else None for v in pair)) for pair in pairs)
        is_read = items_of(collection) or entries_of(collection)  # An entry set has a size, but stores no members.
        assert size == (len(pairs) if is_read else size_of(collection)), collection
    assert len(expected) > 1000 and found == expected


def test_threads_frames_and_locks(name):
    session, threads = opened(name), truth_of(name)["threads"]
    query = "SELECT DISTINCT name FROM threads t JOIN frames f ON f.thread = t._address WHERE class LIKE 'scenario.%'"
    assert {"holder", "blocked-0", "waiter-0"} <= {thread for (thread,) in rows(session, query)}
    answer = session.sql.query("FROM locks")
    found = [(row["thread_name"], row["relation"], row["lock"].address, row["count"]) for row in answer]
    if name.endswith("hprof"):
        assert "no monitors" in answer.remarks[0] and ("juc-0", "parked") in [row[:2] for row in found]
        return
    for lock, count in threads["holder"]["holds"].items():
        assert ("holder", "holds", session.value(lock).address, count) in found
    assert ("blocked-0", "blocked", session.value(threads["blocked-0"]["target"]).address, None) in found


def test_classes_loaders_and_objects_agree_with_the_programs_count(name):
    query = """SELECT instances, l.name LIKE '%AppClassLoader%', (SELECT count(*) FROM objects WHERE _class = c.name)
        FROM classes c JOIN loaders l ON l._address = c.loader WHERE c.name = 'scenario.Order'"""
    count = truth_of(name)["instances"]["scenario.Order"]
    assert rows(opened(name), query) == [(count, True, count)]


@pytest.mark.parametrize("name", ["sample", "j9-8-gencon"])
def test_native_blocks(name):
    block = truth_of(name)["native_blocks"][0]
    query = f"SELECT size FROM native_blocks WHERE {block['address']} - address::HUGEINT BETWEEN 0 AND 32"
    ((size,),) = rows(opened(name), query)
    assert 0 <= size - block["size"] <= 32  # OpenJ9 links the blocks of Unsafe through a header of their own.


def test_an_hprof_file_says_that_it_has_no_native_blocks():
    with pytest.raises(Unsupported):
        rows(opened("17-g1-hprof"), "FROM native_blocks")
