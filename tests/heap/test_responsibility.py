"""Who is responsible for the heap. The truth is a plain computation on the graph that a program printed, or that a
test wrote into a PHD file."""

import random
import re
import zipfile
from collections import Counter, defaultdict
from functools import cache

import pytest

from ddrshell.api.session import Session
from support import phd_files
from support.cores import ROOT, core_of, folder_of
from support.plain_graphs import PlainGraph
from support.programs import debian_jar, program
from support.sample import ask, refusal
from support.store import store

OWN = ["Tangle$Pair", "Tangle$Triple", "Tangle$Link", "Tangle$Leaf"]
FIELDS = ["Tangle$Pair.left", "Tangle$Pair.right", "Tangle$Triple.third", "Tangle$Link.next"]
FRAMES = ["outer", "middle", "inner"]
LOCALS = {"CONTEXT": "Tangle.CONTEXT", "buffer": "Tangle.buffer", "stale": None}
PLATFORM = ["keeper-1", "keeper-2", "keeper-3"]
VIRTUAL = "keeper-4"
ENTRY = "java.lang.ThreadLocal$ThreadLocalMap$Entry"
opened = cache(Session)


def tangle(seed=1, size=1200):
    questions = ["GC.heap_dump heap.hprof", "GC.class_histogram"]
    return program(ROOT / "tests/heap/Tangle.java", 25, "-XX:+UseG1GC", arguments=[str(seed), str(size)], ask=questions)


@cache
def sizes_in(folder):
    """An instance's size by the JVM's own histogram."""
    rows = re.findall(r"^ *\d+: +(\d+) +(\d+) +(\S+)", (folder / "GC.class_histogram.txt").read_text(), re.MULTILINE)
    return {re.sub(r"^\[L(.*);", r"\1[]", name): int(size) // int(count) for count, size, name in rows}


@cache
def graph_in(folder):
    lines = [line.split() for line in (folder / "output.txt").read_text().splitlines()]
    classes = {int(words[1]): words[2] for words in lines if words[0] == "node"}
    edges = [(int(words[1]), words[2], int(words[3])) for words in lines if words[0] == "edge"]
    roots = [((words[1], words[2]), int(words[3])) for words in lines if words[0] == "root"]
    roots += [(("static", "same"), target) for label, target in roots if label == ("static", "second")]
    return PlainGraph(classes, {node: sizes_in(folder)[name] for node, name in classes.items()}, edges, roots)


@cache
def dominators_in(folder):
    return graph_in(folder).dominators()


def answer(dump, line, kind):
    done = ask(line, session=opened(dump), as_json=True)
    assert done.status == 0, done.out[-500:]
    return [record for record in done.records if record["kind"] == kind]


def table(dump, line, kind, key, *fields):
    found = answer(dump, line, kind)
    return {each[key]: tuple(map(each.get, fields)) if fields[1:] else each[fields[0]] for each in found}


def sql(dump, query):
    return [tuple(record["row"].values()) for record in answer(dump, f"!sql {query}", "sql_row")]


def only(names, figures):
    return {name: figures[name] for name in names if name in figures}


@pytest.fixture(params=["core", "heap.hprof"])
def dump(request):
    return tangle() / request.param


@pytest.fixture
def graph():
    return graph_in(tangle())


def retained_by_class(graph, names=OWN):
    return {name: graph.total(graph.freed(graph.instances(name))) for name in names if graph.instances(name)}


def test_a_class_retains_what_its_instances_keep_together(dump, graph):
    found = table(dump, "!histogram --retained --all", "class_count", "class", "retained_objects", "retained")
    assert only(OWN, found) == retained_by_class(graph)
    sizes = [size for _, size in found.values()]
    assert sizes == sorted(sizes, reverse=True)
    assert only(OWN, dict(sql(dump, "SELECT name, retained FROM class_sizes"))) == {n: found[n][1] for n in OWN}
    pairs = graph.instances("Tangle$Pair")
    subtrees = {node for node, above in dominators_in(tangle()).items() if pairs & {node, *above}}
    assert len(subtrees) < found["Tangle$Pair"][0]


def test_the_retained_set_of_classes_patterns_conditions_and_pipes(dump, graph):
    def found(line):
        return table(dump, line, "class_count", "class", "count", "bytes")

    pairs, triples, links = map(graph.instances, OWN[:3])
    assert found("!retained Tangle$Pair") == graph.histogram(graph.freed(pairs | triples))
    assert found("!retained exact.Tangle$Pair *gle$Lin*") == graph.histogram(graph.freed(pairs | links))
    assert found("!histogram Tangle$Pair | !retained") == graph.histogram(graph.freed(pairs))
    freed = graph.freed(node for node in links if node < 600)
    assert found("!retained Tangle$Link --where id<600") == graph.histogram(freed)
    assert found("!instances Tangle$Link --where id<600 | !retained") == graph.histogram(freed)
    assert found('!sql SELECT _address FROM "Tangle$Link" WHERE id < 600 | !retained') == graph.histogram(freed)
    following = {target for holder, _, target in graph.edges if holder in links}
    assert found("!instances --live Tangle$Link | !retained .next") == graph.histogram(graph.freed(following))
    listed = answer(dump, "!retained Tangle$Link --where id<600 --list --all", "object")
    assert Counter(each["class"] for each in listed) == Counter(graph.classes[node] for node in freed)


def plain_keepers(graph, dominators, nodes, is_skipped):
    """The objects and bytes under each class of keeper, for those that have one in the graph."""
    kept = defaultdict(list)
    for node in nodes:
        if keeper := [above for above in dominators[node] if not is_skipped(above)][:1]:
            kept[graph.classes[keeper[0]]].append(node)
    return {name: graph.total(own) for name, own in kept.items()}


@pytest.mark.parametrize(("options", "stops"), [("", OWN[:2]), ("--skip *Triple", OWN[:1]), ("--immediate", None)])
def test_keepers_are_the_nearest_dominators_that_are_not_skipped(dump, graph, options, stops):
    links, dominators = graph.instances("Tangle$Link"), dominators_in(tangle())
    expected = plain_keepers(graph, dominators, links, lambda node: stops and graph.classes[node] not in stops)
    found = table(dump, f"!keepers Tangle$Link {options}", "keeper", "name", "count", "bytes")
    if options.startswith("--skip"):  # A skipped class is still named where it is the outermost.
        assert found["Tangle$Pair"] == expected["Tangle$Pair"]
    else:
        assert only(expected, found) == expected and len(expected) > 1
    assert sum(count for count, _ in found.values()) == len(links)


def test_the_dominator_tree_by_class_goes_down_by_name(dump, graph):
    dominators = dominators_in(tangle())

    def by_class(nodes):
        retained = {node: graph.total([n for n in dominators if node in (n, *dominators[n])])[1] for node in nodes}
        totals = graph.histogram(nodes).items()
        return {name: (*own, sum(retained[n] for n in nodes if graph.classes[n] == name)) for name, own in totals}

    def found(line):
        return table(dump, line, "dominator_group", "name", "count", "bytes", "retained")

    held = {target for (_, place), target in graph.roots if place in FRAMES}
    first = dict(graph.roots)["static", "first"]
    below = [node for node, above in dominators.items() if above[:1] == [first]]
    assert found("!dominators Tangle.first --by class") == by_class(below) != {}
    tops = [node for (node,) in sql(dump, 'SELECT id FROM "Tangle$Triple" WHERE _live AND _dominator IS NULL')]
    assert held <= set(tops)
    below = [node for node, above in dominators.items() if above and above[0] in tops]
    assert found("!dominators --by class --under Tangle$Triple") == by_class(below)
    assert found("!dominators --by class --all")["Tangle$Triple"] == by_class(tops)["Tangle$Triple"]


def possible_owners(graph):
    """The owners that each node has on its best paths: the shortest, from statics, then thread-locals, then frames."""
    owners = {}
    names = {place: f"Tangle.{place}" for place in ("first", "second", "same", *FRAMES)}
    names |= dict.fromkeys(LOCALS, "java.lang.Thread.threadLocals") | {
        "buffer": "java.lang.Thread.inheritableThreadLocals"
    }
    for places in (("first", "second", "same"), LOCALS, FRAMES):
        steps = [(target, {names[place]}) for (_, place), target in graph.roots if place in places]
        while steps:
            level = defaultdict(set)
            for target, own in steps:
                if target not in owners:
                    level[target] |= own
            owners |= level
            steps = [(to, level[at] if label == "-" else {label}) for at, label, to in graph.edges if at in level]
    return owners


def test_each_object_belongs_to_the_last_field_on_its_root_path(dump, graph):
    possible = possible_owners(graph)
    found = dict(sql(dump, 'SELECT id, owner FROM ownership JOIN "Tangle$Node" USING (_address)'))
    assert found.keys() == {node for node in graph.live() if graph.classes[node] in OWN}
    assert {node: owner for node, owner in found.items() if owner not in possible[node]} == {}
    assert set(FIELDS) < set(found.values())
    expected = {name: graph.total([node for node in found if found[node] == name]) for name in set(found.values())}
    assert table(dump, "!owners Tangle$Node --all", "owner", "owner", "count", "bytes") == expected
    paths = answer(dump, "!owners Tangle$Node --paths --all", "owner")
    assert sum(each["count"] for each in paths if each["owner"] == FIELDS[0]) == expected[FIELDS[0]][0]
    assert all(each["path"][-1].endswith(each["owner"]) for each in paths)
    inside = table(dump, f"!owners --field {FIELDS[0]}", "class_count", "class", "count", "bytes")
    assert only(OWN, inside) == graph.histogram([node for node in found if found[node] == FIELDS[0]])


def test_the_owners_add_up_to_the_live_heap(dump):
    (total,) = answer(dump, "!histogram --live", "total")
    for line in ("!owners --all", "!owners --paths --all"):
        assert sum(each["bytes"] for each in answer(dump, line, "owner")) == total["bytes"]
    for name in ("owners", "owner_paths", "jar_sizes", "package_sizes", "loader_sizes"):
        assert sql(dump, f"SELECT sum(bytes) FROM {name}") == [(total["bytes"],)]


def retained_by_field(graph):
    return {name: graph.total(graph.freed(labels=[name]))[1] for name in FIELDS}


def test_a_field_retains_what_is_freed_if_it_is_null_everywhere(dump, graph):
    found = table(dump, "!owners --retained --all", "owner", "owner", "retained")
    assert only(FIELDS, found) == retained_by_field(graph)
    assert found["Tangle.first"] == graph.total(graph.freed(labels=[("static", "first")]))[1] > 0
    assert found.get("Tangle.second", 0) == found.get("Tangle.same", 0) == 0
    assert only(FIELDS, dict(sql(dump, "SELECT owner, retained FROM owners"))) == retained_by_field(graph)


def freed_bytes(graph, threads, places):
    return graph.total(graph.freed(labels=[(thread, place) for thread in threads for place in places]))[1]


def test_a_thread_retains_what_its_frames_and_thread_locals_keep(dump, graph):
    found = table(dump, "!threadmemory --all", "thread_size", "thread", "retained", "in_frames", "in_thread_locals")
    for name in PLATFORM:
        more = [own - idle for own, idle in zip(found[name], found["keeper-0"], strict=True)]
        assert more == [freed_bytes(graph, [name], places) for places in ([*FRAMES, *LOCALS], FRAMES, LOCALS)]
    assert {name: tuple(own) for name, *own in sql(dump, "SELECT * EXCLUDE thread FROM thread_sizes")} == found


def plain_frames(graph, thread):
    """What is freed as each frame returns, the innermost first."""
    sizes = [freed_bytes(graph, [thread], FRAMES[first:]) for first in range(len(FRAMES) + 1)]
    return {f"Tangle.{name}": size for name, a, b in zip(FRAMES, sizes, sizes[1:], strict=False) if (size := a - b)}


@pytest.mark.parametrize("thread", [*PLATFORM, VIRTUAL])
def test_a_frame_retains_what_is_freed_as_it_returns(dump, graph, thread):
    expected, methods = plain_frames(graph, thread), [f"Tangle.{name}" for name in FRAMES]
    assert only(methods, table(dump, f"!threadmemory {thread}", "frame_size", "method", "retained")) == expected != {}
    query = f"SELECT 'Tangle.' || method, retained FROM frame_sizes WHERE thread_name = '{thread}' AND class = 'Tangle'"
    assert only(methods, dict(sql(dump, query))) == expected


def test_thread_locals_are_named_by_their_fields_and_stale_ones_are_told(dump, graph):
    found = answer(dump, "!threadmemory --by threadlocal --all", "thread_local")
    entry = sizes_in(tangle())[ENTRY]
    for place, field in LOCALS.items():
        (own,) = (each for each in found if each["field"] == field and each["class"] == "Tangle$Triple")
        assert own["entries"] == (5 if field else 3)  # Stale ones go by their values' classes, and two have null.
        assert own["retained"] == freed_bytes(graph, PLATFORM, [place]) + own["entries"] * entry > 5 * entry
        assert own["stale"] == (own["key"] is None) == (field is None)
    (stale,) = answer(dump, "!threadmemory keeper-1 --stale | !print .id", "value")
    assert stale["value"] == dict(graph.roots)["keeper-1", "stale"]
    query = "SELECT thread_name, retained FROM thread_locals WHERE stale AND value._class = 'Tangle$Triple'"
    assert dict(sql(dump, query)) == {name: freed_bytes(graph, [name], ["stale"]) + entry for name in PLATFORM}


def test_every_view_shows_what_changed(dump, graph):
    earlier, before = tangle(2, 300) / "heap.hprof", graph_in(tangle(2, 300))

    def check(line, names, view, kind="size_change", key="name", field="retained_change"):
        now, then = view(graph), view(before)
        expected = {name: change for name in names if (change := now.get(name, 0) - then.get(name, 0))}
        found = table(dump, f"{line} --all --diff {earlier}", kind, key, field)
        assert {name: change for name, change in only(names, found).items() if change} == expected != {}

    def sizes(totals):
        return {name: size for name, (_, size) in totals.items()}

    check("!histogram --retained", OWN, lambda g: sizes(retained_by_class(g)), "class_change", "class")
    check("!owners --retained", FIELDS, retained_by_field)
    check("!threadmemory keeper-1 --by frame", ["Tangle.outer", "Tangle.inner"], lambda g: plain_frames(g, "keeper-1"))
    context = "Tangle.CONTEXT"
    check("!threadmemory --by threadlocal", [context], lambda g: {context: freed_bytes(g, PLATFORM, ["CONTEXT"])})

    def freed(g):
        return sizes(g.histogram(g.freed(g.instances("Tangle$Link"))))

    def kept(g):
        return sizes(plain_keepers(g, g.dominators(), g.instances("Tangle$Leaf"), lambda n: g.classes[n] not in OWN))

    check("!retained Tangle$Link", OWN, freed, "class_change", "class", "bytes_change")
    check("!keepers Tangle$Leaf", OWN, kept, field="bytes_change")
    for line, kind, field in [
        ("!owners Tangle$Node --paths", "owner", "bytes"),
        ("!dominators --by class --under Tangle$Triple", "dominator_group", "retained"),
        ("!threadmemory", "thread_size", "retained"),
    ]:
        now, then = (sum(each[field] for each in answer(file, f"{line} --all", kind)) for file in (dump, earlier))
        changes = answer(dump, f"{line} --all --diff {earlier}", "size_change")
        assert sum(each[f"{field}_change"] for each in changes) == now - then != 0
    assert answer(dump, f"!owners --diff {dump}", "size_change") == []


def random_phd(seed, path):
    """Return the graph of a new PHD file, in which one class's static fields keep everything."""
    chance, names = random.Random(seed), ["shop.Cart", "shop.Order", "bank.Account", "java.util.HashMap"]
    classes = {node: chance.choice(names) for node in range(60)}
    pairs = [(chance.randrange(max(node - 6, 0), node), node) for node in range(2, 60)]
    pairs += [(chance.randrange(60), chance.randrange(60)) for _ in range(15)]
    heap = phd_files.Heap()
    items = [heap.new(name) for name in classes.values()]
    for holder, target in pairs:
        items[holder].references.append(items[target])
    heap.define("shop.Main", references=items[:2])
    path.write_bytes(heap.encoded())
    edges = [(holder, f"{classes[holder]}.*", target) for holder, target in pairs]
    return PlainGraph(classes, dict.fromkeys(classes, phd_files.INSTANCE), edges, [("static", 0), ("static", 1)])


@pytest.mark.parametrize("seed", range(6))
def test_random_phd_files(seed, tmp_path):
    graph = random_phd(seed, dump := tmp_path / "random.phd")
    names = sorted(set(graph.classes.values()))
    found = table(dump, "!histogram --retained", "class_count", "class", "retained_objects", "retained")
    assert only(names, found) == retained_by_class(graph, names)
    in_shop = graph.instances("shop.Cart") | graph.instances("shop.Order")
    found = table(dump, "!histogram --retained --by package", "package_count", "package", "retained")
    assert found["shop"] == graph.total(graph.freed(in_shop))[1]
    found = table(dump, "!retained shop.*", "class_count", "class", "count", "bytes")
    assert found == graph.histogram(graph.freed(in_shop))
    found = table(dump, "!owners --retained", "owner", "owner", "retained")
    assert found["shop.Cart.*"] == graph.total(graph.freed(labels=["shop.Cart.*"]))[1]
    assert "java.util.HashMap.*" not in found
    accounts = graph.instances("bank.Account")
    expected = plain_keepers(graph, graph.dominators(), accounts, lambda node: node not in in_shop)
    found = table(dump, "!keepers bank.Account", "keeper", "name", "count", "bytes")
    assert only(names, found) == expected


@pytest.mark.parametrize("line", ["!owners", "!owners --field Order", "!threadmemory", "!dominators --by loader"])
def test_rows_that_a_phd_file_names_otherwise_are_not_compared_with_a_core(line, tmp_path):
    random_phd(0, dump := tmp_path / "random.phd")
    assert "cannot be compared" in refusal(f"{line} --diff {dump}")
    assert ask(f"!histogram --retained --diff {dump}").status == 0


def test_a_jar_has_the_classes_that_are_in_it(dump):
    dump, jar = store() / dump.name, debian_jar("tomcat10-embed-core").resolve()
    with zipfile.ZipFile(jar) as archive:
        inside = {name.removesuffix(".class").replace("/", ".") for name in archive.namelist()}
    counts = answer(dump, "!histogram --live --all", "class_count")
    own = [each for each in counts if each["class"].replace("[]", "").partition("$$Lambda")[0] in inside]
    found = table(dump, "!histogram --live --retained --by jar", "jar_count", "jar", "count", "retained")
    (freed,) = answer(dump, "!retained " + " ".join(f"exact.{each['class']}" for each in own), "total")
    assert found[str(jar)] == (sum(each["count"] for each in own), freed["bytes"])
    assert str(jar) in table(dump, "!dominators --by jar", "dominator_group", "name", "retained")


SAME = [
    ("!histogram --retained --all", "class_count", "class", "retained"),
    ("!owners --retained --all", "owner", "owner", "retained"),
    ("!owners --all", "owner", "owner", "bytes"),
    ("!retained scenario.Order --all", "class_count", "class", "bytes"),
    ("!keepers byte[] --all", "keeper", "name", "bytes"),
    ("!dominators scenario.Stage.specimen --by class --all", "dominator_group", "name", "retained"),
]


def of_the_data(figures):
    """Leave out what the VM has a part in, as a core tells more of that: threads, locks, classes and shared boxes."""
    return {name: size for name, size in figures.items() if re.match(r"scenario\.(?!Locks|Native|.*\.boxed)", name)}


@pytest.mark.parametrize("view", SAME, ids=lambda view: view[0])
def test_the_scenario_is_the_same_in_a_core_and_an_hprof_file(view):
    in_core, in_file = (table(core_of(name), *view) for name in ("17-g1-ask", "17-g1-hprof"))
    assert of_the_data(in_core) == of_the_data(in_file) != {}


def test_a_phd_file_agrees_with_its_core():
    core, phd = core_of("j9-25-scenario"), folder_of("j9-25-scenario") / "heapdump.phd"
    for view in (SAME[0], SAME[3]):
        assert table(core, *view)["scenario.Order"] == table(phd, *view)["scenario.Order"]
    query = "SELECT value._class, retained FROM thread_locals ORDER BY ALL"
    assert sql(phd, query) == sql(core, query) != []
    assert all(each["thread"] is each["in_frames"] is None for each in answer(phd, "!threadmemory", "thread_size"))
    for line in ("!threadmemory --by frame", "!histogram --by jar"):
        assert "a PHD file has no record of" in ask(line, session=opened(phd)).err


@pytest.mark.parametrize("name", ["8-g1-ask", "8-g1-hprof", "j9-8-gencon", "j9-25-scenario", "ibm8-windows"])
def test_every_thread_local_is_found(name):
    dump = phd_files.public(name) if name.startswith("ibm") else core_of(name)
    entries = table(dump, "!histogram --live --all", "class_count", "class", "count")[ENTRY]
    assert (
        sum(each["entries"] for each in answer(dump, "!threadmemory --by threadlocal --all", "thread_local")) == entries
    )


def test_a_class_that_the_earlier_dump_lacks_has_all_grown(graph):
    line = f"!retained Tangle$Leaf --diff {core_of('sample')}"
    found = table(tangle() / "core", line, "class_change", "class", "count_change")
    assert found == {"Tangle$Leaf": len(graph.instances("Tangle$Leaf"))}
    assert any("Tangle$Leaf counts as nothing" in each["message"] for each in answer(tangle() / "core", line, "note"))


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("!retained no.such.*", "no loaded class matches no.such.*"),
        ("!retained scenario.Stage.specimen --where count>1", "give only classes"),
        ("!retained 0x10", "0x10 is not an object"),
        ("!instances scenario.Order --where id<0 | head 0 | !owners", "no record reached !owners"),
        ("!keepers 0x10 --diff other.core", "0x10 is an address"),
        ("!owners --field nothing.has.this", "no owner matches 'nothing.has.this'"),
        ("!owners --retained --paths", "--retained does not go with --paths"),
        ("!dominators --by package --under nowhere", "this level has no package 'nowhere'; its largest are"),
        ("!threadmemory --stale --by frame", "does not go with --by frame"),
    ],
)
def test_what_cannot_be_answered_is_refused(line, complaint):
    assert complaint in refusal(line)
