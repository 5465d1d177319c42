"""Which threads can reach an object, and whether it is theirs alone."""

from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.kernels.searching import holders
from ddrshell.analysis.heap.reach import Reach
from ddrshell.analysis.heap.references import CLASS, LOADER
from ddrshell.analysis.heap.roots import CLASSES, INFERRED, THREAD_ITSELF, VM, WEAK
from ddrshell.compiled import scratch
from ddrshell.compiled.workers import watched
from ddrshell.model.classes import JavaClass
from ddrshell.model.threads import JavaThread

THREAD_OWN, GLOBAL = range(1, 3)  # the kinds of object at which a search for holders stops


class Sharing(NamedTuple):
    threads: list[JavaThread]
    globally: bool  # by a static field or another root that is no thread's

    @property
    def shared(self) -> bool:
        return self.globally or len(self.threads) > 1


def _barrier(java_class: JavaClass) -> int:
    if java_class.name == CLASS or java_class.extends(LOADER):
        return GLOBAL
    return THREAD_OWN if java_class.extends("java.lang.Thread") else 0


def sharing(reach: Reach, node: int) -> Sharing:
    graph, index = reach.graph, reach.index
    barriers = index.layout.by_class(_barrier, np.uint8)
    queue, seen = scratch.zeros(index.count, np.int32), scratch.zeros(index.count, np.bool_)
    queue[0] = node
    arrays = graph.backward, index.rows, barriers, queue, seen
    above = queue[1 : watched("Finding referrers", index.count, lambda control: holders(*arrays, control))]
    met = barriers[index.rows[above]]
    seen[above[met != 0]] = False
    roots = graph.roots.where(seen[graph.roots.targets] & ((graph.roots.flags & WEAK) == 0))
    is_global = np.isin(roots.sources, [CLASSES, VM, *INFERRED])
    sources = np.unique(roots.sources[~is_global & ((roots.flags & THREAD_ITSELF) == 0)]).tolist()
    by_static = bool(reach.live(above[met == GLOBAL]).any())
    return Sharing([graph.sources.threads()[source] for source in sources], by_static or bool(is_global.any()))
