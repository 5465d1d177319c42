"""The kernels of retained sets and owners against their definitions, on random graphs."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.analysis.heap.kernels import owning
from ddrshell.analysis.heap.kernels.columns import BROKEN, WEAK, Edges
from ddrshell.analysis.heap.kernels.retaining import CUT, EMPTY, IS_FULL, REST, Labels
from ddrshell.analysis.heap.retention import NONE, KeepingGraph, retained_nodes, retention, with_sets
from ddrshell.analysis.heap.roots import RootTable
from support.plain_graphs import PlainGraph

LABELS = 7
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def words(values):
    return np.array(values, np.int32)


def column(values):
    return words(values).reshape(-1, 1)


def keeping(targets, roots, sizes):
    edges = Edges(np.cumsum([0, *map(len, targets)], dtype=np.uint32), words([t for own in targets for t in own]))
    return KeepingGraph(edges, RootTable(words(roots), NONE, NONE), np.array(sizes, np.uint32))


@st.composite
def labelled_graphs(draw):
    count = draw(st.integers(1, 25))
    node, label = st.integers(0, count - 1), st.integers(0, LABELS - 1)
    target = st.one_of(node, node, node, node.map(lambda each: WEAK - each), st.just(BROKEN))

    def each_node(values):
        return draw(st.lists(values, min_size=count, max_size=count))

    edges = each_node(st.lists(st.tuples(target, st.one_of(st.just(0), label, st.just(CUT))), max_size=4))
    roots = draw(st.lists(st.tuples(node, label, label), min_size=1, max_size=4))
    return edges, roots, each_node(label), each_node(st.integers(1, 2**32 - 1))


@seeded
@given(labelled_graphs())
def test_each_label_retains_what_is_freed_without_its_nodes_edges_and_roots(drawn):
    edges, roots, kinds, sizes = drawn
    graph = keeping([[target for target, _ in own] for own in edges], [root for root, *_ in roots], sizes)
    labels = Labels(words(kinds), column(range(LABELS)), words([each for own in edges for _, each in own]))
    found = retention(graph, labels, LABELS, *words(roots).T[1:])
    strong = [(at, label, to) for at, own in enumerate(edges) for to, label in own if to >= 0 and label != CUT]
    for label in range(1, LABELS):
        starts = [(label if label in own else 0, root) for root, *own in roots]
        plain = PlainGraph({}, [8 * size for size in sizes], strong, starts)
        freed = plain.freed([node for node, kind in enumerate(kinds) if kind == label], [label])
        assert tuple(found.totals[label]) == plain.total(freed)
        assert set(np.flatnonzero(found.retained_by(np.arange(LABELS) == label))) == freed


@seeded
@given(labelled_graphs())
def test_the_retained_set_is_what_is_freed(drawn):
    edges, roots, kinds, sizes = drawn
    graph = keeping([[target for target, _ in own] for own in edges], [root for root, *_ in roots], sizes)
    strong = [(at, 0, to) for at, own in enumerate(edges) for to, _ in own if to >= 0]
    plain, chosen = PlainGraph({}, sizes, strong, [(0, root) for root, *_ in roots]), np.flatnonzero(words(kinds) < 2)
    live = np.isin(np.arange(len(sizes)), list(plain.live()))
    assert set(np.flatnonzero(retained_nodes(graph, live, chosen))) == plain.freed(chosen.tolist())


def test_a_graph_with_more_sets_than_the_first_table_has_room_for():
    random, count, labels = np.random.default_rng(3), 3000, 40
    targets = [[2 * at + 1, 2 * at + 2, int(random.integers(count))][: 2 + (at % 9 == 0)] for at in range(count)]
    targets, kinds = [[each for each in own if each < count] for own in targets], random.integers(1, labels, count)
    found = retention(keeping(targets, [0], [1] * count), Labels(words(kinds), column(range(labels)), NONE), labels)
    assert len(found.rows) > 1024
    plain = PlainGraph({}, [8] * count, [(at, 0, to) for at, own in enumerate(targets) for to in own], [(0, 0)])
    for label in range(1, labels, 4):
        assert tuple(found.totals[label]) == plain.total(plain.freed(np.flatnonzero(kinds == label).tolist()))


def test_one_search_serves_classes_and_the_packages_that_they_are_in():
    random, count, classes, packages = np.random.default_rng(4), 1500, 20, 4
    targets = [[2 * at + 1, 2 * at + 2, int(random.integers(count))][: 2 + (at % 4 == 0)] for at in range(count)]
    targets, kinds = [[each for each in own if each < count] for own in targets], random.integers(1, classes, count)
    of_kinds = words([[kind, classes + kind % packages] for kind in range(classes)])
    found = retention(keeping(targets, [0], [1] * count), Labels(words(kinds), of_kinds, NONE), classes + packages)
    plain = PlainGraph({}, [8] * count, [(at, 0, to) for at, own in enumerate(targets) for to in own], [(0, 0)])
    for label in range(1, classes + packages):
        nodes = np.flatnonzero((of_kinds[kinds] == label).any(axis=1)).tolist()
        assert tuple(found.totals[label]) == plain.total(plain.freed(nodes))


def test_a_change_that_travels_up_a_long_list_does_not_take_a_sweep_for_each_step():
    """Both ends of a doubly linked list are held, by objects of two classes. So neither class retains it."""
    length = 300_000
    targets = [[each for each in (at - 1, at + 1) if 0 <= each < length] for at in range(length)] + [[0], [length - 1]]
    labels = Labels(words([1] * length + [2, 3]), column(range(4)), NONE)
    found = retention(keeping(targets, [length, length + 1], [1] * len(targets)), labels, 4)
    assert found.totals[:, 0].tolist() == [0, length, 1, 1]


def plain_path(labels, starts_anew):
    path = []
    for label in filter(None, labels):
        if starts_anew[label]:
            path = [label]
        elif label in path:
            path = path[: path.index(label) + 1]
        else:
            path = [*path[:5], owning.GAP, label] if len(path) > 5 else [*path, label]
    return path


def test_paths_of_owners_have_no_loops_and_skip_the_middle_of_long_ones():
    random, count, labels = np.random.default_rng(5), 2000, 30
    order = random.permutation(count)
    parents = np.full(count, -1, np.int32)
    parents[order[3:]] = [order[random.integers(max(at - 40, 0), at)] for at in range(3, count)]
    of_nodes = words(random.integers(2, labels, count) * (random.random(count) < 0.7))
    starts_anew, paths = np.arange(labels) == 2, np.zeros(count, np.int32)

    def trace(sets, control):
        paths[:] = 0
        owning.trace_paths(sets, parents, np.ones(count, np.bool_), of_nodes, starts_anew, paths.copy(), paths, control)
        return None if sets.counts[IS_FULL] else sets.rows

    rows, gaps = with_sets("", count, labels, trace), 0
    for node, path in enumerate(paths.tolist()):
        above, found = [], []
        while node >= 0:
            above, node = [of_nodes[node], *above], parents[node]
        while path != EMPTY:
            found, path = [rows[path, owning.LABEL], *found], rows[path, REST]
        assert found == plain_path(above, starts_anew)
        gaps += owning.GAP in found
    assert gaps
