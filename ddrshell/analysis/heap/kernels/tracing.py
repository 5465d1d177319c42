"""Finds objects by following references, where they cannot be found by walking. Several threads may do so at once."""

from ddrshell.analysis.heap.kernels import columns as c
from ddrshell.analysis.heap.kernels.columns import Tables
from ddrshell.analysis.heap.kernels.decoding import (
    class_row,
    decode,
    measure,
    range_of,
    reference_count,
    reference_word,
    rule,
)
from ddrshell.compiled.arrays import Array, Int64Rows, Int64s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import load_shared, or_shared, prefetch

# The words of a thread's state. WANTED is the size that its stack needs before it can go on.
DEPTH, ASIDE, STRAYS, WANTED = range(4)
# Objects are taken in batches, so that the memory of one is fetched while another is read.
BATCH = 64
# A batch this small is following a chain. Its far targets are claimed later, together, so that they do not stall it.
CHAIN_BATCH = 8
NEAR_BYTES = 1 << 12
SPARE = 2 * BATCH  # on the stack: for those far targets, and for objects that are postponed until it has grown
MAX_UNREAD = 256  # objects put aside unscanned. Python learns a class from one, and each further one only costs time.


@inlined
def _is_set(bits: Array, bit: int) -> bool:
    return bool((bits[bit >> 6] >> (bit & 63)) & 1)


@inlined
def _claim(
    t: Tables, first: int, stop: int, unwalked: Array, walked: Array, seen: Array, stack: Array, state: Array
) -> int:
    """Keep on the stack those of these addresses that no thread has seen, and return its new depth."""
    depth, low, high, first_bit = first, 0, 0, 0
    for position in range(first, stop):
        address = stack[position]
        if not low <= address < high:
            area = max(range_of(t.areas, address), 0)
            low, high, first_bit = t.areas[area, c.START], t.areas[area, c.END], t.areas[area, c.FIRST_BIT]
        bit = first_bit + ((address - low) >> 3)
        if not low <= address < high or address & (t.alignment - 1):
            state[STRAYS] += 1
        elif not _is_set(seen, bit):
            if len(walked) and not _is_set(walked, bit) and range_of(unwalked, address) < 0:
                state[STRAYS] += 1
            elif not (or_shared(seen.ctypes.data + 8 * (bit >> 6), 1 << (bit & 63)) >> (bit & 63)) & 1:
                stack[depth] = address
                depth += 1
    return depth


@kernel
def trace(
    t: Tables,
    added: int,
    steps: int,
    round_is_over: Int64s,
    unwalked: Int64Rows,
    walked: Int64s,
    seen: Int64s,
    counts: Int64Rows,
    stack: Int64s,
    batch: Int64s,
    waiting: Int64s,
    aside: Int64s,
    state: Int64s,
) -> None:
    """Scan about `steps` objects from the stack, above which lie `added` addresses that are not yet claimed.

    Once another thread has set `round_is_over`, a part of those steps is enough.
    `walked` is empty if no part of the heap was. Objects that Python must look at go aside: as they are if their class
    is not described or they are irregular, and negated once they are scanned, if the VM has more references for them.
    """
    depth = _claim(t, state[DEPTH], state[DEPTH] + added, unwalked, walked, seen, stack, state)
    low = high = to_pointer = first_bit = state[WANTED] = waiters = unread = 0
    optional_steps, goes_on = steps - (steps >> 3), depth > 0
    while goes_on:
        taken = min(depth, BATCH)
        depth, steps = depth - taken, steps - taken
        for position in range(taken):
            address = batch[position] = stack[depth + position]
            if not low <= address < high:
                area = range_of(t.areas, address)
                low, high = t.areas[area, c.START], t.areas[area, c.END]
                to_pointer, first_bit = t.areas[area, c.TO_POINTER], t.areas[area, c.FIRST_BIT]
            prefetch(address + to_pointer)
            prefetch(address + to_pointer + 48)
        top, postponed = depth, 0
        for position in range(taken):
            address = batch[position]
            if not low <= address < high:
                area = range_of(t.areas, address)
                low, high = t.areas[area, c.START], t.areas[area, c.END]
                to_pointer, first_bit = t.areas[area, c.TO_POINTER], t.areas[area, c.FIRST_BIT]
            pointer, room = address + to_pointer, high - address
            row = class_row(t, pointer, room)
            size, _, count = measure(t, row, pointer, room) if rule(t, row, c.DESCRIBED) else (0, 0, 0)
            references = reference_count(t, row, count) if size else 0
            if top + references + SPARE > len(stack):
                state[WANTED], batch[postponed] = max(state[WANTED], top + references + SPARE), address
                postponed += 1
                continue
            if not size or rule(t, row, c.ASK_VM):
                aside[state[ASIDE]] = -address if size else address
                state[ASIDE] += 1
                unread += not size
            if size and not (len(walked) and _is_set(walked, first_bit + ((address - low) >> 3))):
                counts[row, 0] += 1
                counts[row, 1] += size
            for number in range(references):
                word = reference_word(t, row, pointer, number)
                if word:
                    target = decode(t, word)
                    prefetch(seen.ctypes.data + ((first_bit + ((target - low) >> 3)) >> 3))
                    if taken < CHAIN_BATCH and waiters < BATCH and abs(target - address) >= NEAR_BYTES:
                        waiting[waiters] = target
                        waiters += 1
                    else:
                        stack[top] = target
                        top += 1
        depth = _claim(t, depth, top, unwalked, walked, seen, stack, state)
        goes_on = steps > 0 and state[ASIDE] + BATCH <= len(aside) and not state[WANTED] and unread < MAX_UNREAD
        goes_on = goes_on and (steps > optional_steps or not load_shared(round_is_over.ctypes.data))
        if waiters == BATCH or not (depth and goes_on):
            for position in range(waiters):
                stack[depth + position] = waiting[position]
            depth, waiters = _claim(t, depth, depth + waiters, unwalked, walked, seen, stack, state), 0
        for position in range(postponed):
            stack[depth] = batch[position]
            depth += 1
        goes_on = goes_on and depth > 0
    state[DEPTH] = depth
    or_shared(round_is_over.ctypes.data, 1)
