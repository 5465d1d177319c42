"""Who still has the address of malloc's blocks. One that nothing points to can never be freed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddrshell.analysis.facts.resource_owners import KEPT
from ddrshell.analysis.heap.queries import Heap
from ddrshell.analysis.native.c_heap import blocks_of, c_heap
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Vm
from ddrshell.target.memory import WORD, Memory

SAMPLED = 200  # places, evenly spread over the bytes that are in use
START = 4096 + 64  # bytes of a block that its owner may point into, after a header and an alignment
MAX_SEARCHED = 32 << 30  # bytes of a core
AT_ONCE = 16 << 20
MAX_POINTERS = 8  # to one block, that are followed up


class BlockOwners(NamedTuple):
    """Bytes, estimated from a sample."""

    lost: int  # in blocks to which nothing points, or only garbage
    kept: int  # in those to which a live Java object points
    dropped_owner: JavaObject | None = None  # of the class that has most of the lost ones
    live_owner: JavaObject | None = None


def block_owners(vm: Vm, heap: Heap) -> BlockOwners | None:
    """Return None if malloc's blocks cannot be listed, or the core is not whole or is too large to search."""
    target, arenas = vm.target, c_heap(vm.target)
    if (
        arenas is None
        or target.is_cut_off
        or sum(each.end - each.start for each in target.memory.held()) > MAX_SEARCHED
    ):
        return None
    blocks = blocks_of(target, arenas)
    if not blocks:
        return None
    weights, spaces = _sample(blocks), heap.spaces()
    pointers: dict[range, list[JavaObject | None]] = {block: [] for block in weights}  # None is native memory.
    for address, block in _pointers(target.memory, sorted(weights, key=lambda block: block.start)):
        if address not in block and len(pointers[block]) < MAX_POINTERS:
            if place := heap.place_of(address):
                pointers[block].append(place.object)
            elif not any(space.start <= address < space.end for space in spaces):  # not what a moved object left
                pointers[block].append(None)
    lost, kept = Counter[JavaObject | None](), Counter[JavaObject | None]()
    for block, holders in pointers.items():
        if live := next((each for each in holders if each and heap.strength(each) in KEPT), None):
            kept[live] += weights[block]
        elif None not in holders and len(holders) < MAX_POINTERS:
            lost[next(iter(holders), None)] += weights[block]
    return BlockOwners(lost.total(), kept.total(), _commonest(lost), _commonest(kept))


def _sample(blocks: Sequence[range]) -> Counter[range]:
    """Return some blocks, each with the bytes that it stands for."""
    step, passed, weights = max(sum(map(len, blocks)) // SAMPLED, 1), 0, Counter[range]()
    for block in blocks:
        if places := (passed + len(block)) // step - passed // step:
            weights[block] = places * step
        passed += len(block)
    return weights


def _pointers(memory: Memory, blocks: Sequence[range]) -> Iterator[tuple[int, range]]:
    """Yield the address of each aligned word that points to the start of one of these blocks, which are in order."""
    import numpy as np

    starts = np.array([block.start for block in blocks], np.uint64)
    ends = np.array([min(block.start + START, block.stop) for block in blocks], np.uint64)
    kind = np.dtype(memory.order.layout("Q").format)
    for low, high, buffer, offset in memory.held():
        for at in range(low, high, AT_ONCE):
            words = np.frombuffer(buffer, kind, min(AT_ONCE, high - at) // WORD, offset + at - low)
            near = np.flatnonzero((words >= starts[0]) & (words < ends[-1]))
            numbers = np.searchsorted(starts, words[near], "right") - 1
            inside = words[near] < ends[numbers]
            for index, number in zip(near[inside].tolist(), numbers[inside].tolist(), strict=True):
                yield at + index * WORD, blocks[number]


def _commonest(weights: Counter[JavaObject | None]) -> JavaObject | None:
    by_class, examples = Counter[str](), dict[str, JavaObject]()
    for owner, weight in weights.items():
        if owner:
            by_class[owner.class_name] += weight
            examples[owner.class_name] = owner
    return examples[by_class.most_common(1)[0][0]] if by_class else None
