"""Hashes and compares the contents of arrays, and climbs from objects to what holds them."""

from typing import NamedTuple

from ddrshell.compiled.arrays import STOP, Bools, Int32s, Int64s
from ddrshell.compiled.calling import kernel
from ddrshell.compiled.machine import load8, load64, load_shared, unsigned_shift, wrapping_product


class Blocks(NamedTuple):
    """Each pointer leads to `size` bytes of this process: `locate` gave it, or Python holds them."""

    pointers: Int64s
    sizes: Int64s


@kernel
def hash_blocks(blocks: Blocks, widths: Int64s, factor: int, hashes: Int64s, uniform: Bools, control: Int64s) -> None:
    """Mix each block into its entry of `hashes`, and set whether all its elements, of 1 to 8 bytes, are the same."""
    for block in range(len(hashes)):
        if load_shared(control.ctypes.data + 8 * STOP):
            return
        pointer, size, width = blocks.pointers[block], blocks.sizes[block], widths[block]
        mixed, differences, whole = wrapping_product(hashes[block] ^ (size << 24), factor), 0, size & -8
        for offset in range(0, whole, 8):
            word = load64(pointer + offset)
            differences |= word ^ load64(pointer)
            mixed = wrapping_product(mixed ^ unsigned_shift(mixed, 29) ^ word, factor)
            mixed = wrapping_product(mixed ^ unsigned_shift(mixed, 32), factor)
        for offset in range(whole, size):
            differences |= load8(pointer + offset) ^ load8(pointer + offset - whole)
            mixed = wrapping_product(mixed ^ unsigned_shift(mixed, 29) ^ load8(pointer + offset), factor)
        for offset in range(width, min(size, 8)):
            differences |= load8(pointer + offset) ^ load8(pointer + offset - width)
        hashes[block], uniform[block] = mixed, differences == 0


@kernel
def equal_blocks(first: Blocks, second: Blocks, equal: Bools) -> None:
    for block in range(len(equal)):
        ours, theirs, size = first.pointers[block], second.pointers[block], first.sizes[block]
        offset = 0
        if size == second.sizes[block]:
            while offset + 8 <= size and load64(ours + offset) == load64(theirs + offset):
                offset += 8
            while offset < size and load8(ours + offset) == load8(theirs + offset):
                offset += 1
            equal[block] = offset == size


@kernel
def climb(nodes: Int32s, parents: Int32s, rows: Int32s, passed: Bools, known: Int32s) -> None:
    """Replace each node with its highest ancestor that only nodes of the `passed` rows lie between, or are.

    `known` starts as zeros, and keeps each answer plus 1, so that a long list is climbed only once.
    """
    for position in range(len(nodes)):
        node, steps = nodes[position], 0
        while not known[node] and parents[node] >= 0 and passed[rows[parents[node]]] and steps < len(parents):
            node = parents[node]
            steps += 1
        top, node = known[node] - 1 if known[node] else node, nodes[position]
        for _ in range(steps):
            node = parents[node]
            known[node] = top + 1
        nodes[position] = top
