"""Reads the dominator tree for likely leaks."""

import math

import numpy as np

from ddrshell.analysis.heap.dominators import TOP, Dominators
from ddrshell.analysis.heap.index import ObjectIndex
from ddrshell.analysis.heap.reach import ROOT, Reach
from ddrshell.compiled.arrays import Array

HANDED_ON = 0.6  # An object whose one child retains this share of its bytes only passes the memory on.
MAX_DESCENT = 100
CLASS, STRING, TABLE = range(1, 4)
KINDS = {"java.lang.Class": CLASS, "java.lang.String": STRING, "java.lang.Object[]": TABLE}


def suspects(reach: Reach, tree: Dominators, least: int) -> list[tuple[Array, int]]:
    """Return each object, or top-level objects of one class, that retain this many bytes; and the bytes, most first."""
    index, large = reach.index, tree.retaining(least)
    large = tree.largest_first(large[tree.above[large] == TOP])
    retained = tree.bytes_of(large)
    own = (position for position, node in enumerate(large.tolist()) if not _is_table_of_the_vm(reach, node))
    groups = [(large[position : position + 1], int(retained[position])) for position in own]
    in_small = tree.top_counts[:, 1] - np.bincount(index.rows[large], retained, len(tree.top_counts))
    rest = index.of_rows(in_small >= max(least, 1))
    rest = rest[(tree.above[rest] == TOP) & (tree.bytes_of(rest) < least)]
    rest = tree.largest_first(rest[~_of_the_vm(reach, rest)])
    by_row = np.bincount(index.rows[rest], tree.bytes_of(rest))
    groups += [(rest[index.rows[rest] == row], int(by_row[row])) for row in np.flatnonzero(by_row >= least)]
    return sorted(groups, key=lambda suspect: -suspect[1])


def _is_table_of_the_vm(reach: Reach, node: int) -> bool:
    """Return whether it is an array that only the VM holds, such as the one with a class archive's objects."""
    is_table = reach.index.object(node).java_class.name == "java.lang.Object[]"
    return is_table and {group.detail for group in reach.graph.groups_with(node)} == {"global handles"}


def _of_the_vm(reach: Reach, nodes: Array) -> Array:
    """Return which are classes, or strings and arrays that only a class or a root holds. Every JVM has thousands."""
    index, parents = reach.index, reach.parents[nodes]
    kinds = index.layout.by_class(lambda each: KINDS.get(each.name, 0), np.uint8)
    is_class, is_constant, is_table = kinds == CLASS, kinds >= STRING, kinds == TABLE
    holder_rows, grandparents = index.rows[parents], reach.parents[parents]
    in_table = is_table[holder_rows] & ((grandparents == ROOT) | is_class[index.rows[grandparents]])
    held_by_vm = (parents == ROOT) | is_class[holder_rows] | in_table
    mask: Array = is_class[index.rows[nodes]] | (is_constant[index.rows[nodes]] & held_by_vm)
    return mask


def accumulation_point(index: ObjectIndex, tree: Dominators, node: int) -> int:
    """Return the node at which the memory under this one spreads over many objects, or a linked list begins."""
    size = tree.total(slice(node, node + 1)).bytes
    large = tree.retaining(math.ceil(HANDED_ON**2 * size)) if size else np.zeros(0, np.int32)
    above, sizes = tree.above[large], tree.bytes_of(large)
    for _ in range(MAX_DESCENT):
        children = np.flatnonzero((above == node) & (sizes >= HANDED_ON * size))
        if not len(children):
            break
        child = int(large[children[0]])  # Only one can have more than half.
        if index.rows[child] in index.rows[large[above == child]]:
            break
        node, size = child, int(sizes[children[0]])
    return node
