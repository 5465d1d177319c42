"""Objects that no recorded root reaches, in a dump whose format omits roots: which of them must be alive even so.

The file does not say whether a collection came before it, so an object is taken for alive only on evidence:

- A ClassValueMap is only ever held by a field of a Class object.
- The VM throws OutOfMemoryError for the heap only after a full collection that clears soft references, such as those to
  each class's ReflectionData. If none of those is left, that collection has just run, and the heap has no garbage.
  The error for an array over the VM's limit comes with no collection.
"""

from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.graph import Graph
from ddrshell.analysis.heap.kernels.claiming import claim
from ddrshell.analysis.heap.reach import Reach
from ddrshell.analysis.heap.references import LOADER
from ddrshell.analysis.heap.roots import (
    CLASS_FIELD,
    CONSERVATIVE,
    DOUBTFUL_CLASS_FIELD,
    SURELY_INFERRED,
    UNKNOWN_HOLDER,
    RootTable,
)
from ddrshell.analysis.heap.strength import Strength
from ddrshell.compiled import scratch
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import watched
from ddrshell.model.incident import Reason
from ddrshell.plumbing.text import size_text

CLASS_VALUES = "java.lang.ClassValue$ClassValueMap"
SOFTLY_KEPT = "java.lang.Class$ReflectionData"
SHORT_LIVED = "java.lang.StringBuilder"  # One that is unreachable shows that no full collection came before the dump.
# Below these shares of the heap, a root that is a guess would blur more answers than it mends.
LEAST_IN_CLASS_VALUES = 0.01
LEAST_UNROOTED = 0.25
SMALLEST_HEAP = 16 << 20  # stands in for a limit that the dump does not tell


class Claims(NamedTuple):
    """What hangs from each of some objects. What several reach counts for the first."""

    nodes: Array
    sizes: Array
    touches: Array  # whether it refers to a watched object
    taken: Array  # by node: it is live, or hangs from one of these


def infer_roots(graph: Graph) -> None:
    """Add to the graph's roots the objects that must be alive although no root reaches them."""
    vm, maps = graph.index.layout.vm, _instances(graph, CLASS_VALUES)
    with vm.problems.held_back():  # The search that follows reports the same.
        incident = vm.incident()
        ran_out = incident is not None and incident.reason == Reason.JAVA_MEMORY
        unloadable = _unloadable(graph) if len(maps) else None
        if not ran_out and unloadable is None:
            add_roots(graph, maps, CLASS_FIELD)
            return
        reach = Reach.of(graph)
    live, total = reach.live(), int(reach.sums[:, 1].sum())
    claims = _claims(graph, maps, live.copy(), unloadable)
    if claims.touches.any() and not _outlive_loaders(reach, claims, total):
        claims = _claims(graph, maps[~claims.touches], live.copy())
    add_roots(graph, claims.nodes[~claims.touches], CLASS_FIELD)
    add_roots(graph, claims.nodes[claims.touches], DOUBTFUL_CLASS_FIELD)
    if not ran_out or not live[_instances(graph, SOFTLY_KEPT)].all():
        return
    least = LEAST_UNROOTED * (vm.heap_shape.capacity() or max(total, SMALLEST_HEAP))
    if total - reach.sums[[Strength.STRONG, Strength.CONSERVATIVE], 1].sum() - claims.sizes.sum() < least:
        return
    tops = _topmost(reach, claims.taken)
    if (size := int(tops.sizes.sum())) >= least:
        add_roots(graph, tops.nodes, UNKNOWN_HOLDER)
        vm.problems.report(
            f"roots are missing: none in the file reaches {size_text(size)} that outlived the collection before the "
            "OutOfMemoryError; it counts as live, under inferred roots"
        )


def largest_unrooted(reach: Reach, least: int) -> list[tuple[Array, int]]:
    """Return, for each class, its objects that unreachable ones hang from, and the bytes; the largest first."""
    if reach.sums[[Strength.UNREACHABLE, Strength.WEAK], 1].sum() < least:
        return []
    tops = _topmost(reach, reach.live())
    order = np.argsort(-tops.sizes, kind="stable")
    nodes, rows = tops.nodes[order], reach.index.rows[tops.nodes[order]]
    by_row = np.bincount(rows, tops.sizes[order])
    groups = [(nodes[rows == row], int(by_row[row])) for row in np.flatnonzero(by_row >= max(least, 1))]
    return sorted(groups, key=lambda group: -group[1])


def _outlive_loaders(reach: Reach, claims: Claims, total: int) -> bool:
    """Return whether to trust the ClassValueMaps that refer to classes which can be unloaded.

    Such a map may belong to one of those classes. As a root it would then keep a dead loader, or hide what keeps one.
    """
    if claims.sizes[claims.touches].sum() < LEAST_IN_CLASS_VALUES * total:
        return False
    loaders = reach.index.instances(lambda each: each.extends(LOADER))
    revives_loader = (claims.taken[loaders] & ~reach.live(loaders)).any()
    return not revives_loader or bool(claims.taken[_instances(reach.graph, SHORT_LIVED)].all())


def _topmost(reach: Reach, taken: Array) -> Claims:
    """Return the fewest objects from which all others hang that are unreachable, or only weakly reachable.

    An int[] that nothing refers to is left out, as it is most likely one of the collector's fillers.
    """
    index = reach.index
    is_int_array = index.layout.by_class(lambda each: each.element_signature == "I", np.bool_)

    def is_seed(part: slice) -> Array:
        is_lost = np.isin(reach.levels[part], (Strength.UNREACHABLE, Strength.WEAK))
        mask: Array = is_lost & ~taken[part] & ~is_int_array[index.rows[part]]
        return mask

    tops = sources_among(reach.graph, index.select(is_seed), taken)
    # Arrays go last, as one that a collection has outgrown still refers to most of its elements.
    is_array = index.layout.by_class(lambda each: each.is_array, np.bool_)[index.rows[tops]]
    return _claims(reach.graph, tops[np.argsort(is_array, kind="stable")], taken.copy())


def sources_among(graph: Graph, seeds: Array, taken: Array) -> Array:
    """Return the fewest seeds that reach all the others, past nothing that is taken. Of a cycle, that is the first."""
    # No seed reaches a later one that takes anything. So backwards, only those take anything that no other reaches.
    forward = _claims(graph, seeds, taken.copy())
    backward = _claims(graph, forward.nodes[forward.sizes > 0][::-1].copy(), taken.copy())
    sources: Array = backward.nodes[backward.sizes > 0]
    return sources


def _claims(graph: Graph, seeds: Array, taken: Array, is_watched: Array | None = None) -> Claims:
    """Let each seed in turn take all that it reaches and that is not yet taken."""
    count, seeds = graph.index.count, np.ascontiguousarray(seeds, np.int32)
    queue = scratch.zeros(count, np.int32)
    if is_watched is None:
        is_watched = scratch.zeros(count, np.bool_)
    sizes, touches = scratch.zeros(len(seeds), np.int64), scratch.zeros(len(seeds), np.bool_)
    arrays = graph.edges, graph.index.sizes, seeds, taken, is_watched, queue, sizes, touches
    if len(seeds):
        watched("Following what no root reaches", count, lambda control: claim(*arrays, control))
    return Claims(seeds, sizes, touches, taken)


def _unloadable(graph: Graph) -> Array | None:
    """Return for each node whether it is an unloadable class, or its loader or instance; None if there is no such."""
    index, vm = graph.index, graph.index.layout.vm
    classes = {each for each in vm.classes.all() if not vm.roots.is_permanent(each)}
    if not classes:
        return None
    mask: Array = index.layout.by_class(classes.__contains__, np.bool_)[index.rows]
    nodes = index.nodes_at([address for each in classes for address in (each.mirror, each.loader)])
    mask[nodes[nodes >= 0]] = True
    return mask


def _instances(graph: Graph, name: str) -> Array:
    return graph.index.instances(lambda each: each.name == name)


def add_roots(graph: Graph, nodes: Array, source: int) -> None:
    flags = SURELY_INFERRED.get(source, CONSERVATIVE)
    added = RootTable(nodes, np.full(len(nodes), flags, np.uint8), np.full(len(nodes), source, np.int32))
    graph.roots = RootTable(*(np.append(old, new) for old, new in zip(graph.roots, added, strict=True)))
