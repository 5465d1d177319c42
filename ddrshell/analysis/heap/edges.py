"""The references into an object, and how each is named."""

import numpy as np

from ddrshell.analysis.heap.kernels.columns import WEAK
from ddrshell.analysis.heap.reach import Reach
from ddrshell.analysis.heap.strength import Strength, referent_strength
from ddrshell.compiled.arrays import Array


def referrers(reach: Reach, node: int, live: bool) -> tuple[Array, Array]:
    """The nodes that refer to it, the live ones first, and for each whether it does so as a Reference's referent."""
    edges = np.unique(reach.graph.backward.of(node))
    edges = edges[edges != WEAK - node]  # It stands for a referent that is gone.
    sources = np.where(edges < 0, WEAK - edges, edges)
    is_live = reach.live(sources)
    order = np.lexsort((sources, ~is_live))[: np.count_nonzero(is_live) if live else None]
    return sources[order], edges[order] < 0


def edge_label(reach: Reach, holder: int, target: int, weak: bool | None = None) -> tuple[str, Strength]:
    """How one object refers to another, and how strongly. By default, the strongest way."""
    index, found = reach.index, None
    with index.layout.vm.problems.guard(f"the references of the object at {index.address(holder):#x}"):
        labels = reach.graph.references.labels(index.address(holder), index.address(target))
        found = min((one for one in labels if weak in (None, one[1])), key=lambda one: one[1], default=None)
    label, is_weak = found or ("(unreadable)", False)
    return label, referent_strength(index.object(holder).java_class) if is_weak else Strength.STRONG
