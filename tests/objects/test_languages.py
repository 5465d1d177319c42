"""The collections and values of other languages and of libraries, against what their own methods say."""

import re
from collections import Counter
from functools import cache

import pytest

import ddrshell
from ddrshell.api import JavaObject, entries_of, items_of, readable, size_of
from ddrshell.internal import simple_value
from ddrshell.javalib.library_names import library_name
from support.languages import libraries, scala
from support.running import records, text

SCALAS = ("2.11", "2.12.21", "2.13.18")
DUMPS = [("libraries", "core"), ("libraries", "heap.hprof"), *zip(SCALAS, ("core", "heap.hprof", "core"), strict=True)]
# These are read in the order of their tables, and iterate in another.
UNORDERED = re.compile(r"mutable\.(Hash|Map|AnyRef)|TrieMap|PersistentHash|LocalCache|MapMaker|ObjectHashMap")


def folder_of(name):
    return libraries() if name == "libraries" else scala(name, with_hprof=(name, "heap.hprof") in DUMPS)


@cache
def opened(name, file="core"):
    return ddrshell.open(folder_of(name) / file)


@pytest.fixture(params=DUMPS, ids="-".join)
def session(request):
    return opened(*request.param)


def static(session, name):
    return session.value(f"{'Scalas' if session.classes('Scalas') else 'Libraries'}.{name}")


def word(value):
    return "null" if value is None else str(simple_value(value))


def pairs_of(collection):
    entries = entries_of(collection)
    return [(None, item) for item in items_of(collection)] if entries is None else list(entries)


def test_each_has_the_size_and_the_members_that_it_says(session):
    expected, wrong = session.path.with_name("members.txt").read_text().splitlines(), []
    for collection, line in zip(items_of(static(session, "all")), expected, strict=True):
        size, *members = line.split()
        entries, items = entries_of(collection), items_of(collection)
        read = [f"{word(key)}={word(value)}" for key, value in entries or ()] + list(map(word, items or ()))
        order = sorted if UNORDERED.search(collection.class_name) else list
        if (entries or items) is None or (size_of(collection), order(read)) != (int(size), order(members)):
            wrong.append((collection, size_of(collection), read[:5], line[:50]))
    assert wrong == []


def test_what_is_lazy_or_has_no_reader_is_unknown(session):
    for each in items_of(static(session, "unknown")):
        assert (size_of(each), items_of(each), entries_of(each)) == (None, None, None), each


def test_each_value_reads_as_its_own_tostring(session):
    expected = session.path.with_name("texts.txt").read_text().splitlines()
    assert list(map(readable, items_of(static(session, "values")))) == expected
    owner = "Scalas" if session.classes("Scalas") else "Libraries"
    (values,) = ddrshell.run(session, f"!print {owner}.values")
    assert values["readable"] == expected
    query = (
        f"SELECT value._text t FROM entries WHERE collection = {static(session, 'values').address} ORDER BY position"
    )
    assert [row["t"] for row in session.sql.query(query)] == expected


def test_sql_has_the_same_sizes_and_members(session):
    staged = {each.address: each for each in items_of(static(session, "all"))}
    among = f"IN ({', '.join(map(hex, staged))})"
    sizes = {
        row["a"].address: row["size"]
        for row in session.sql.query(f"SELECT _address a, size FROM collections WHERE a {among}")
    }
    assert len(sizes) > 0.7 * len(staged) and sizes == {address: size_of(staged[address]) for address in sizes}
    rows = session.sql.query(f"SELECT collection, key, value FROM entries WHERE collection {among}")
    assert Counter(tuple(cell and cell.address for cell in row.values()) for row in rows) == Counter(
        (address, *(each.address if isinstance(each, JavaObject) else None for each in pair))
        for address in sizes
        for pair in pairs_of(staged[address])
    )


@pytest.mark.parametrize("dump", DUMPS[2:], ids="-".join)
def test_scala_at_the_prompt_and_in_paths(dump):
    session = opened(*dump)

    def value(expression):
        (record,) = ddrshell.run(session, f"!print Scalas.{expression}")
        return record["readable"] or record["value"]

    assert value("list") == ["AaAa", "AaBB", "BBAa", "BBBB", "k4", "k5"]
    assert (value("list[4]"), value("map['k5']"), value("range")) == ("k4", 5, [10, 7, 4, 1])
    assert value("nested") == "Some([AaAa, AaBB])"
    head = static(session, "list")
    tail = head.field("next" if head.has_field("next") else "tl")
    cells = f"_address IN ({head.address:#x}, {tail.address:#x})"
    query = f'SELECT size FROM "scala.collection.immutable.$colon$colon" WHERE {cells} ORDER BY 1'
    assert [row["size"] for row in session.sql.query(query)] == [5, 6]
    assert [row["size"] for row in session.sql.query(f"SELECT size FROM collections WHERE {cells}")] == [6]
    query = f"SELECT value[1] v FROM entries WHERE value._address = {static(session, 'range').address:#x}"
    assert [str(row["v"]) for row in session.sql.query(query)] == ["7"]
    (roomy,) = (each for each in ddrshell.run(session, "!waste Scalas.roomy --each") if each.get("slots"))
    assert (roomy["members"], roomy["slots"]) == (2, len(static(session, "roomy").array))


def test_clojure_and_netty_at_the_prompt():
    folder = folder_of("libraries")
    shown = text(folder, "!print Libraries.config", "!print Libraries.config[':port']", "!print Libraries.ports[8004]")
    assert shown.splitlines() == ['{:port 8080, :hosts ["a", "b"], :mode :fast}', "8080", '"k4"']
    (names,) = records(folder, "!waste names --kind duplicate_string", kind="waste")[:1]
    assert (names["holder"], names["count"]) == ("#'clojure.core/names", 98)


def test_a_bytebuf_gives_the_bytes_that_are_yet_to_be_read():
    folder, count = folder_of("libraries"), size_of(opened("libraries").value("Libraries.buffers"))
    found = records(folder, *(f"!print Libraries.buffers[{number}] --text" for number in range(count)))
    assert [record["text"] for record in found] == ["GET /orders"] * 48
    assert text(folder, "!print Libraries.buffers[0]").endswith("HeapByteBuf(ridx: 2, widx: 13)\n")
    assert "has been released" in records(folder, "!print Libraries.released --text", status=1)[0]["message"]


def test_a_list_that_loops_is_damage():
    folder = folder_of("2.11")
    found = records(
        folder,
        "!set Scalas.list.tl.tl Scalas.list",
        "!print Scalas.list",
        "!sql SELECT sum(size) FROM collections",
        status=4,
    )
    assert len([record for record in found if record["kind"] == "problem" and "loops back" in record["message"]]) == 1


@pytest.mark.parametrize(
    ("shaded", "original"),
    [
        ("org.sparkproject.guava.cache.LocalCache", "com.google.common.cache.LocalCache"),
        ("org.apache.hadoop.thirdparty.com.google.common.base.Present", "com.google.common.base.Present"),
        ("org.apache.flink.shaded.netty4.io.netty.util.AsciiString", "io.netty.util.AsciiString"),
        ("io.netty.util.internal.shaded.org.jctools.queues.MpscArrayQueue", "org.jctools.queues.MpscArrayQueue"),
        ("shop.common.collect.ImmutableList", None),
    ],
)
def test_a_shaded_class_has_its_original_name(shaded, original):
    assert library_name(shaded) == original
