"""The references into an object, and how each is named."""

import numpy as np

from ddrshell.analysis.heap.kernels.columns import WEAK
from ddrshell.analysis.heap.reach import Reach
from ddrshell.analysis.heap.strength import Strength, referent_strength
from ddrshell.compiled.arrays import Array


def referrers(reach: Reach, node: int, live: bool) -> tuple[Array, Array]:
    """Return the nodes that refer to a node, the live ones first, and for each whether it does so as a referent."""
    edges = np.unique(reach.graph.backward.of(node))
    edges = edges[edges != WEAK - node]  # It stands for a referent that is gone.
    sources = np.where(edges < 0, WEAK - edges, edges)
    is_live = reach.live(sources)
    order = np.lexsort((sources, ~is_live))[: np.count_nonzero(is_live) if live else None]
    return sources[order], edges[order] < 0


def edge_label(reach: Reach, holder: int, target: int, weak: bool | None = None) -> tuple[str, Strength]:
    """Return how one object refers to another, and how strongly. By default it takes the strongest way."""
    index, (label, is_weak) = reach.index, ("(unreadable)", False)
    with index.layout.vm.problems.guard(f"the references of the object at {index.address(holder):#x}"):
        labels = reach.graph.references.labels(index.address(holder), index.address(target))
        fitting = (one for one in labels if weak in (None, one[1]))
        label, is_weak = min(fitting, key=lambda one: one[1], default=(label, is_weak))
    return label, referent_strength(index.object(holder).java_class) if is_weak else Strength.STRONG
