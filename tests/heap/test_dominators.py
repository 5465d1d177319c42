"""The dominator kernels against the definition: what is cut off when a node is taken away."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ddrshell.analysis.heap.dominators import TOP, UNREACHED, Dominators, numbered
from ddrshell.analysis.heap.kernels.columns import BROKEN, WEAK, Edges
from ddrshell.compiled.workers import PIECE


def each_its_own_class(sizes):
    return np.arange(len(sizes), dtype=np.int32), np.array(sizes, np.uint32)


def tree_of(targets, roots, sizes):
    offsets = np.cumsum([0, *map(len, targets)], dtype=np.uint32)
    edges = Edges(offsets, np.array([edge for each in targets for edge in each], np.int32))
    numbering = numbered([edges], np.array(roots, np.int32), np.zeros(2, np.int64))
    return Dominators.of(numbering, *each_its_own_class(sizes), len(sizes))


def reached(targets, roots, without=None):
    seen = {root for root in roots if root != without}
    queue = list(seen)
    for node in queue:
        fresh = {target for target in targets[node] if target >= 0 and target != without} - seen
        seen |= fresh
        queue += fresh
    return seen


@st.composite
def graphs(draw):
    count = draw(st.integers(1, 30))
    node = st.integers(0, count - 1)
    edge = st.one_of(node, node, node, node.map(lambda target: WEAK - target), st.just(BROKEN))
    targets = draw(st.lists(st.lists(edge, max_size=4), min_size=count, max_size=count))
    sizes = draw(
        st.lists(st.integers(1, 1000) | st.sampled_from([2**22 - 1, 2**22, 2**32 - 1]), min_size=count, max_size=count)
    )
    return targets, draw(st.lists(node, max_size=3)), sizes


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(graphs())
def test_dominators_and_retained_sizes_match_a_naive_version(graph):
    targets, roots, sizes = graph
    tree, live = tree_of(*graph), reached(targets, roots)
    freed = {node: live - reached(targets, roots, without=node) for node in live}
    for node in range(len(targets)):
        above = [other for other in live if other != node and node in freed[other]]
        nearest = min(above, key=lambda other: len(freed[other]), default=TOP if node in live else UNREACHED)
        assert tree.dominator(node) == nearest
        assert tree.total(slice(node, node + 1)).bytes == 8 * sum(sizes[member] for member in freed.get(node, ()))
        counts = tree.counts(slice(node, node + 1), *each_its_own_class(sizes)).tolist()
        found = {member: total for member, total in enumerate(counts) if any(total)}
        assert found == {member: [1, 8 * sizes[member]] for member in freed.get(node, ())}
    tops = [node for node in sorted(live) if tree.dominator(node) == TOP]
    assert tree.children(TOP).tolist() == sorted(tops, key=lambda node: -sum(sizes[each] for each in freed[node]))


def test_a_long_list_whose_items_are_also_in_an_array():
    """It would overflow a recursive search, and take a plain semi-NCA some 10^10 steps."""
    length = 200_000
    links = [[link + 1, length + link] for link in range(length - 1)] + [[2 * length - 1]]
    array, owner = 2 * length, 2 * length + 1
    targets = [*links, *[[]] * length, list(range(length, array)), [0, array]]
    tree = tree_of(targets, [owner], [1] * len(targets))
    assert tree.total(slice(0, 1)).objects == length
    assert set(tree.children(owner)) >= set(range(length, array))


def test_a_tangle_too_large_for_one_bucket_of_the_sort():
    random = np.random.default_rng(1)
    targets = [random.integers(0, 3000, random.integers(1, 4)).tolist() for _ in range(3000)]
    tree, live = tree_of(targets, [0, 1], [1] * 3000), reached(targets, [0, 1])
    assert len(live) > 2048
    for node in sorted(live)[::9]:
        assert tree.total(slice(node, node + 1)).objects == len(live - reached(targets, [0, 1], without=node))


def test_large_nodes_are_found_in_whichever_piece_they_lie():
    count = 2 * PIECE + 10
    sizes = np.ones(count, np.uint32)
    sizes[[7, count - 2]] = 1000, 2000
    tree = tree_of([[]] * count, range(count), sizes)
    assert tree.retaining(8 * 1000).tolist() == [7, count - 2]
    assert tree.retaining(8 * 2000).tolist() == [count - 2]
    chosen = np.arange(PIECE - 5, PIECE + 5)
    assert tree.counts(chosen, np.zeros(count, np.int32), sizes)[0].tolist() == [10, 80]
