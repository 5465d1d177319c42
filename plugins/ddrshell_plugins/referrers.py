from collections.abc import Iterator
from typing import Annotated

import numpy as np

from ddrshell.api import JavaObject, Record, Session, note, record, row
from ddrshell.describe import object_text
from ddrshell.heap.kernels.tables import WEAK
from ddrshell.heap.model import Heap
from ddrshell.records import caveat, omitted
from ddrshell.reports.paths import edge_label, gap_notes, labelled_edge, root_fields, root_text
from ddrshell.text import counted

ROWS = 50


def run(
    session: Session,
    expression: Annotated[JavaObject, "an object"],
    *,
    live: Annotated[bool, "only referrers that are strongly reachable"] = False,
    all_: Annotated[bool, f"every referrer, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """List the roots and the objects that refer to an object.

    Live referrers come first. One that is garbage may refer to an earlier object at the same address.

    Example:
        !referrers java.lang.System.out
    """
    heap = session.service(Heap)
    node, reach = heap.node_of(expression), heap.reach()
    roots = reach.graph.groups_with(node)
    for group in roots:
        yield record("root", f"root: {root_text(group)}", **root_fields(group))
    edges = np.unique(reach.graph.backward.of(node))
    edges = edges[edges != WEAK - node]  # It stands for a referent that is gone.
    sources = np.where(edges < 0, WEAK - edges, edges)
    is_live = reach.live(sources)
    order = np.lexsort((sources, ~is_live))[: np.count_nonzero(is_live) if live else None]
    limit = session.scope.row_limit(ROWS, all_)
    for position in order[:limit]:
        source = int(sources[position])
        holder, state = reach.index.object(source), reach.strength(source).word
        label, strength = edge_label(reach, source, node, weak=bool(edges[position] < 0))
        cells = {"via": labelled_edge(label, strength), "reachable": state, "referrer": object_text(holder)}
        fields = {"address": holder, "class": holder.java_class, "via": label, "strength": strength.word}
        yield row("referrer", cells, **fields, reachability=state)
    yield from omitted(len(order), limit, f"Total: {counted(len(order), 'referrer')}; --all")
    if not roots and not len(order):
        yield note(f"Nothing{' alive' * live} refers to {expression.address:#x}{session.problems.among('references')}.")
        yield from gap_notes(reach)
    if not live and (reason := heap.unwalkable()):
        yield caveat(f"Garbage was not looked at: {reason}.")
