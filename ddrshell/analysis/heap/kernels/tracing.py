"""Finds objects by following references, where they cannot be found by walking."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import (
    bit_of,
    class_row,
    decode,
    interrupted,
    measure,
    range_of,
    reference_count,
    reference_word,
    rule,
)
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.calling import inlined, kernel

# The words of a trace's state. WANTED is the size that the stack needs before the trace can go on.
DEPTH, ASIDE, STRAYS, WANTED = range(4)


@inlined
def _push(t: Tables, address: int, unwalked: Array, starts: Array, seen: Array, stack: Array, state: Array) -> None:
    bit = bit_of(t, address)
    if bit >= 0 and (seen[bit >> 6] >> (bit & 63)) & 1:
        return
    if bit < 0 or not ((starts[bit >> 6] >> (bit & 63)) & 1 or range_of(unwalked, address) >= 0):
        state[STRAYS] += 1
        return
    seen[bit >> 6] |= 1 << (bit & 63)
    stack[state[DEPTH]] = address
    state[DEPTH] += 1


@kernel
def trace(
    t: Tables,
    added: Array,
    unwalked: Array,
    starts: Array,
    seen: Array,
    counts: Array,
    stack: Array,
    aside: Array,
    state: Array,
    control: Array,
) -> None:
    """Pushes `added`, and empties the stack. Objects that Python must look at go aside.

    They go as they are if their class is not described or they are irregular, and negated once they are scanned,
    if the VM has more references for them.
    """
    for address in added:
        _push(t, address, unwalked, starts, seen, stack, state)
    step = 0
    while state[DEPTH] and state[ASIDE] < len(aside) and not interrupted(control, step):
        step += 1
        state[DEPTH] -= 1
        address = stack[state[DEPTH]]
        area = range_of(t.areas, address)
        if area < 0:
            continue
        pointer, room = address + t.areas[area, c.TO_POINTER], t.areas[area, c.END] - address
        row = class_row(t, pointer, room)
        size, _, count = measure(t, row, pointer, room) if rule(t, row, c.DESCRIBED) else (0, 0, 0)
        references = reference_count(t, row, count)
        if state[DEPTH] + references > len(stack):
            state[WANTED] = state[DEPTH] + references
            state[DEPTH] += 1
            return
        if not size or rule(t, row, c.ASK_VM):
            aside[state[ASIDE]] = -address if size else address
            state[ASIDE] += 1
        if size:
            bit = t.areas[area, c.FIRST_BIT] + ((address - t.areas[area, c.START]) >> 3)
            if not (starts[bit >> 6] >> (bit & 63)) & 1:
                starts[bit >> 6] |= 1 << (bit & 63)
                counts[row, 0] += 1
                counts[row, 1] += size
            for number in range(references):
                word = reference_word(t, row, pointer, number)
                if word:
                    _push(t, decode(t, word), unwalked, starts, seen, stack, state)
