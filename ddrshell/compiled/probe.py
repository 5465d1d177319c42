"""A kernel with known answers. A numba that gets them wrong is not trusted with the others."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ddrshell.compiled import machine
from ddrshell.compiled.arrays import Array

WORD = 0xF8E7D6C5B4A39280
ANSWERS = [0x80, 0xA392, 0xE7D6C5B4, 0xF, 32, 7, 0x8092A3B4C5D6E7F8, 25, 0x8E7D6C5B4A392800]


def probe(pointer: int, tables: tuple[Array, Array], answers: Array, row: int) -> tuple[int, bool]:
    """Uses each machine instruction, each way of passing a value, and a bounds check."""
    grid, strided = tables
    word = machine.load64(pointer)
    answers[0], answers[1] = machine.load8(pointer), machine.load16(pointer + 1)
    answers[2], answers[3] = machine.load32(pointer + 3), machine.unsigned_shift(word, 60)
    answers[4], answers[5], answers[6] = machine.bit_count(word), machine.lowest_bit(word), machine.byte_swap(word)
    answers[8] = machine.wrapping_product(word, 16)
    machine.prefetch(pointer)
    machine.store64(pointer, -1)
    machine.store32(pointer + 4, 0)
    machine.store16(pointer + 2, 0)
    machine.store8(pointer + 1, 0)
    machine.store8(pointer, 5)
    machine.add_shared(pointer, 4)
    machine.or_shared(pointer, 16)
    answers[7] = machine.load_shared(pointer)
    total = 0
    for position in range(len(strided)):
        total += grid[row, position] * strided[position]
    return total, word < 0


def answers_rightly(call: Callable[..., Any]) -> bool:
    """Whether `call`, the compiled probe, does what its source says."""
    memory, answers = np.array([WORD], np.uint64), np.zeros(9, np.uint64)
    tables = np.array([[1, 2, 3], [4, 5, -6]], np.int32), np.arange(6, dtype=np.uint8)[::2]

    def result(row: int) -> Any:
        try:
            return call(memory.ctypes.data, tables, answers.view(np.int64), row)
        except IndexError:
            return None

    return result(1) == (-14, True) and answers.tolist() == ANSWERS and result(2) is None
