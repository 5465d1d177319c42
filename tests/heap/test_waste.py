"""`!waste`, against a program's own mended objects, a plain computation on a random graph, and other kinds of dump."""

from collections import Counter, defaultdict
from functools import cache

import pytest

import ddrshell
from ddrshell.api import JavaObject, ShellError, entries_of, items_of, string_text
from support.cores import core_of, folder_of
from support.running import records, session_of, text
from support.wasteful import wasteful

DUMPS = [(25, "core"), (25, "heap.hprof"), (8, "core"), (8, "heap.hprof")]
VALUE_BYTES = {"java.lang.Integer": 4, "java.lang.Long": 8, "java.lang.Double": 8}


@cache
def opened(jdk, file):
    return ddrshell.open(wasteful(jdk) / file)


@pytest.fixture(params=DUMPS, ids=str)
def session(request):
    return opened(*request.param)


def run(session, line, kind="waste"):
    found = ddrshell.run(session, line)
    assert not [record for record in found if record["kind"] in ("error", "problem")]
    return [record for record in found if record["kind"] == kind]


def waste(session, pattern):
    """The objects and the bytes of each kind, holder and class, among the holders whose names start so."""
    rows = (row for row in run(session, "!waste --all") if row["holder"].startswith(pattern))
    return {(row["waste"], row["holder"], row["class"]): (row["count"], row["saves"]) for row in rows}


@pytest.mark.parametrize(
    ("field", "kind", "count"),
    [
        ("strings", "duplicate_string", 27),
        ("arrays", "duplicate_array", 27),
        ("constant", "constant_array", 4),
        ("empty", "empty_collection", 11),
        ("sparse", "sparse_collection", 7),
        ("colliding", "colliding_map", 4),
    ],
)
def test_it_saves_what_the_program_saved_by_mending_it(session, field, kind, count):
    wasted, mended = (session.heap.retained(session.value(f"Wasteful.pairs.{field}{end}")) for end in ("", "Mended"))
    rows = {key: figures for key, figures in waste(session, f"Wasteful$Pairs.{field}").items() if key[0] == kind}
    assert {holder for _, holder, _ in rows} == {f"Wasteful$Pairs.{field}"}
    assert tuple(map(sum, zip(*rows.values(), strict=True))) == (count, wasted.bytes - mended.bytes)


def test_what_is_shared_needed_or_not_alive_is_no_waste(session):
    assert waste(session, ("Wasteful.harmless", "Wasteful.garbage")) == {}
    names = ("sharing[0]", "sharing[0].value", "none[0]")
    string, characters, array = (session.value(f"Wasteful.{name}").shallow_size for name in names)
    assert list(waste(session, "Wasteful.sharing").values()) == [(3, 3 * string + characters)]  # The constant stays.
    assert list(waste(session, "Wasteful.none").values()) == [(3, 3 * array)]


def test_classes_that_several_loaders_define(session):
    (row,) = run(session, "!waste --kind duplicate_class --each", "wasted_object")
    classes = [hex(each.address) for each in session.value("Wasteful.plugins")]
    assert (row["holder"], row["count"], row["original"]) == ("Wasteful$PluginLoader", 2, classes[0])
    assert row["address"] in classes[1:]


def reference(session):
    """Walk the random graph from the top, an object at a time. It is a tree, but for the JDK's own boxes."""
    found, copies = defaultdict(list), defaultdict(list)
    pending = [(session.value("Wasteful.graph"), "Wasteful.graph")]
    while pending:
        obj, holder = pending.pop()
        if not isinstance(obj, JavaObject):
            continue
        name, size = obj.class_name, obj.shallow_size
        if name == "Wasteful$Node":
            pending += [(obj.field(field), f"{name}.{field}") for field in ("a", "b", "next")]
        elif name == "java.lang.String":
            copies["duplicate_string", name, string_text(obj)].append((holder, size + obj.value.shallow_size))
        elif name == "char[]" and len(obj) >= 8 and len(set(obj)) == 1:
            found["constant_array", holder, name].append(size)
        elif name == "char[]":
            copies["duplicate_array", name, tuple(obj)].append((holder, size))
        elif name in VALUE_BYTES:
            if name != "java.lang.Integer" or obj.value > 127:
                found["box", holder, name].append(size - VALUE_BYTES[name])
        elif name == "java.lang.Object[]":
            pending += [(item, holder) for item in obj]
        else:
            members = [value for _, value in entries_of(obj) or ()] + list(items_of(obj) or ())
            pending += [(member, holder) for member in members]
            if name == "Wasteful$Labelled":
                pending.append((obj.label, f"{name}.label"))
            for kind, saves in collection_waste(obj, len(members)):
                found[kind, holder, name].append(saves)
    for (kind, name, _), equals in copies.items():
        for holder, size in sorted(equals)[1:]:
            found[kind, holder, name].append(size)
    return {key: (len(sizes), sum(sizes)) for key, sizes in found.items()}


def collection_waste(obj, size):
    layers = [obj, obj.c] if obj.has_field("c") else [obj]
    field = next(filter(layers[-1].has_field, ("table", "elementData")), None)
    array = field and layers[-1].field(field)
    if not size and obj.class_name != "Wasteful$Labelled":
        yield "empty_collection", sum(each.shallow_size for each in filter(None, [*layers, array]))
    elif size and array:
        needed = size if field == "elementData" else next(2**n for n in range(31) if size < 0.75 * 2**n)
        least = -(-(16 + 4 * needed) // 8) * 8  # with compressed references
        if len(array) >= 2 * needed and array.shallow_size > least:
            yield "sparse_collection", array.shallow_size - least


def test_a_random_graph_has_what_a_plain_walk_finds(session):
    expected = reference(session)
    assert len({kind for kind, _, _ in expected}) == 6 and sum(count for count, _ in expected.values()) > 800
    assert waste(session, ("Wasteful$Node", "Wasteful$Labelled")) == expected


@pytest.mark.parametrize("jdk", [8, 25])
def test_a_core_and_an_hprof_file_agree(jdk):
    in_core, in_hprof = (waste(opened(jdk, file), "Wasteful") for file in ("core", "heap.hprof"))
    for rows in (in_core, in_hprof):  # The file does not have the size of a Class object.
        assert rows.pop(("duplicate_class", "Wasteful$PluginLoader", "java.lang.Class"))
    assert len(in_core) > 50 and in_core == in_hprof


@pytest.mark.parametrize("name", ["8-parallel-wide-ask", "25-g1-compact-ask"])
def test_they_agree_on_the_scenario(name):
    holders = ("scenario.Order", "scenario.Specimen")
    in_core, in_hprof = (waste(session_of(each), holders) for each in (name, f"{name}-hprof"))
    assert len(in_core) > 2 and in_core == in_hprof


@pytest.mark.parametrize("name", ["sample", "j9-8-balanced", "j9-17-gencon"])
def test_the_scenarios_orders(name):
    session = session_of(name)
    orders = [*session.instances("scenario.Order", live=True)]
    customers = Counter(string_text(order.customer) for order in orders)
    rows = waste(session, "scenario.Order")
    assert rows["duplicate_string", "scenario.Order.customer", "java.lang.String"][0] == len(orders) - len(customers)
    payloads = sum(order.payload.shallow_size for order in orders)
    assert rows["constant_array", "scenario.Order.payload", "byte[]"] == (len(orders), payloads)


def test_sql_has_a_row_for_each_object(session):
    query = "SELECT kind, holder, _class, count(*), sum(saves) FROM waste WHERE holder LIKE 'Wasteful%' GROUP BY ALL"
    rows = [tuple(row.values()) for row in session.sql.query(query)]
    assert {row[:3]: row[3:] for row in rows} == waste(session, "Wasteful")
    query = (
        "SELECT DISTINCT _text = original._text AND _address <> original AS same FROM waste WHERE kind LIKE '%string'"
    )
    assert list(session.sql.query(query)) == [{"same": True}]
    query = "SELECT DISTINCT members, slots FROM waste WHERE kind = 'colliding_map' AND holder LIKE 'Wasteful%'"
    assert list(session.sql.query(query)) == [{"members": 200, "slots": 3}]


def test_each_row_pipes_an_object_and_the_totals_add_up():
    folder, session = wasteful(), opened(25, "core")
    assert text(folder, "!waste Session.locale | !print") == '"en_GB"\n'
    # The constant in the program's code is the copy that stays.
    assert "5,000 needless copies, held by Wasteful$Session.locale" in text(folder, "!waste Session.locale --each")
    *kinds, whole = run(session, "!waste", "total")
    assert len(kinds) == 8 and whole["saves"] == sum(row["saves"] for row in run(session, "!waste --all"))
    assert run(session, "!waste no.such.field", "note")[0]["message"] == "No waste matches."


def test_what_grew_between_two_dumps():
    later, earlier = opened(25, "core"), wasteful(25, 1000) / "heap.hprof"
    rows = run(later, f"!waste Wasteful$Session --diff {earlier}", "waste_change")
    attributes = next(items_of(later.value("Wasteful.sessions"))).attributes
    assert {(row["holder"], row["count_change"]) for row in rows} == {
        (f"Wasteful$Session.{field}", 4000) for field in ("locale", "attributes")
    }
    assert [row["saves_change"] for row in rows if row["waste"] == "empty_collection"] == [
        4000 * attributes.shallow_size
    ]
    assert run(later, f"!waste Wasteful$Node --diff {earlier}", "waste_change") == []


def test_a_phd_file_has_what_needs_no_fields():
    folder = folder_of("j9-25-heap-leak")
    session = ddrshell.open(folder / "heapdump.phd")
    assert {"box", "constant_array"} <= {row["waste"] for row in run(session, "!waste --all")}
    assert any("were not looked at" in note["message"] for note in run(session, "!waste", "note"))
    with pytest.raises(ShellError, match="cannot be compared"):
        ddrshell.run(session, f"!waste --diff {core_of('sample')}")


def test_a_broken_collection_is_left_out_and_said_to_be():
    found = records(wasteful(), "!set Wasteful.pairs.empty[0].size -5", "!waste Pairs.empty --kind empty_collection")
    assert [record["count"] for record in found if record["kind"] == "total"][-1] == 10
    assert any("sizes are unknown: 1 collection" in record.get("message", "") for record in found)
