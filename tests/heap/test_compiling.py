import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ddrshell
from ddrshell.analysis.heap.kernels.indexing import count_by_class
from ddrshell.compiled import machine
from ddrshell.compiled.arrays import Int32Rows, Int64s, UInt8s
from ddrshell.compiled.calling import kernel
from support.cores import core_of
from support.running import shell


def test_for_an_older_processor_kernels_are_compiled_and_kept_in_the_private_cache(tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("only on x86-64 do the built kernels need more than every processor has")
    command = core_of("17-serial-ask"), "-c", "!histogram"
    environment = os.environ | {"DDRSHELL_CACHE": str(tmp_path), "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    first, second = (shell(*command, env=environment, tells_of_compiling=True) for _ in range(2))
    assert (first.stderr.count("compiling"), second.stderr, first.stdout) == (1, "", second.stdout)
    assert list(tmp_path.glob("kernels/walk-*"))
    for file in tmp_path.glob("kernels/*"):
        file.write_bytes(file.read_bytes()[:-9])
    assert shell(*command, env=environment).stdout == first.stdout


def test_a_kernel_stops_at_an_index_outside_its_array():
    counts = np.zeros((2, 2), np.int64)
    with pytest.raises(IndexError, match="count_by_class"):
        count_by_class(np.array([1, 2], np.int32), np.ones(2, np.uint32), np.ones(2, np.uint8), counts)
    assert counts.tolist() == [[0, 0], [1, 8]]


def test_an_array_of_another_type_is_refused():
    with pytest.raises(TypeError, match="count_by_class is not declared for"):
        count_by_class(np.ones(2, np.int64), np.ones(2, np.uint32), np.ones(2, np.uint8), np.zeros((2, 2), np.int64))


@kernel
def every_instruction(pointer: int, tables: tuple[Int32Rows, UInt8s], answers: Int64s) -> tuple[int, bool]:
    grid, weights = tables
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
    for position in range(len(weights)):
        total += grid[1, position] * weights[position]
    return total, word < 0


def test_each_machine_instruction_and_each_way_to_pass_a_value():
    memory, answers = np.array([0xF8E7D6C5B4A39280], np.uint64), np.zeros(9, np.uint64)
    tables = np.array([[1, 2, 3], [4, 5, -6]], np.int32), np.array([0, 2, 4], np.uint8)
    assert every_instruction(memory.ctypes.data, tables, answers.view(np.int64)) == (-14, True)
    assert answers.tolist() == [0x80, 0xA392, 0xE7D6C5B4, 0xF, 32, 7, 0x8092A3B4C5D6E7F8, 25, 0x8E7D6C5B4A392800]


def build_kernels(*options):
    command = [sys.executable, "-m", "ddrshell.build_kernels", *options]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_every_kernel_in_the_source_is_listed():
    sources = "".join(file.read_text() for file in Path(ddrshell.__file__).parent.rglob("*.py"))
    declared, listed = re.findall(r"\n@kernel\ndef (\w+)", sources), build_kernels("--list").split()
    assert {name.partition("-")[0] for name in listed} == set(declared) and len(listed) >= len(declared) > 30


@pytest.mark.parametrize("name", ["sample", "17-g1-hprof"])
def test_the_built_kernels_serve_every_dump(name, tmp_path):
    build_kernels()
    commands = "-c", "!leaks", "-c", "!strings --duplicates", "-c", "!referrers scenario.Stage.specimen"
    done = shell(core_of(name), *commands, env=os.environ | {"DDRSHELL_CACHE": str(tmp_path)}, tells_of_compiling=True)
    assert done.returncode == 0 and "compiling" not in done.stderr and not list(tmp_path.glob("kernels/*"))
