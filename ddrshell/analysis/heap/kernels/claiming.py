"""Divides the objects that no root reaches among those that they hang from."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.decoding import interrupted
from ddrshell.compiled.arrays import Bools, Int32s, Int64s, UInt32s
from ddrshell.compiled.calling import kernel


@kernel
def claim(
    graph: c.Edges,
    sizes: UInt32s,
    seeds: Int32s,
    taken: Bools,
    watched: Bools,
    queue: Int32s,
    totals: Int64s,
    touches: Bools,
    control: Int64s,
) -> None:
    """Let each seed in turn take all that it reaches through strong edges and that is not yet `taken`.

    `totals` gets each seed's bytes, and `touches` whether any of its objects refers to one that is `watched`.
    """
    steps = 0
    for position in range(len(seeds)):
        if taken[seeds[position]]:
            continue
        head, length, queue[0], taken[seeds[position]] = 0, 1, seeds[position], True
        while head < length:
            if interrupted(control, steps):
                return
            node = queue[head]
            head, steps = head + 1, steps + 1
            totals[position] += int(sizes[node]) << c.SIZE_SHIFT
            for edge in range(graph.offsets[node], graph.offsets[node + 1]):
                target = graph.targets[edge]
                if target >= 0:
                    touches[position] |= watched[target]
                    if not taken[target]:
                        taken[target], queue[length] = True, target
                        length += 1
