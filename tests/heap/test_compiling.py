import os

import numpy as np
import pytest

from ddrshell.analysis.heap.kernels.indexing import count_by_class
from support.cores import core_of
from support.running import shell


def test_compiling_is_announced_and_kept_in_the_private_cache(tmp_path):
    command = core_of("17-serial-ask"), "-c", "!histogram"
    environment = os.environ | {"DDRSHELL_CACHE": str(tmp_path)}
    first, second = (shell(*command, env=environment, tells_of_compiling=True) for _ in range(2))
    assert (first.stderr.count("compiling"), second.stderr, first.stdout) == (1, "", second.stdout)
    assert list(tmp_path.glob("kernels/walk-*"))
    for file in tmp_path.glob("kernels/*"):
        file.write_bytes(file.read_bytes()[:-9])
    assert shell(*command, env=environment).stdout == first.stdout


def test_a_kernel_stops_at_an_index_outside_its_array():
    counts = np.zeros((2, 2), np.int64)
    with pytest.raises(IndexError, match="count_by_class"):
        count_by_class(np.array([1, 2], np.int32), np.ones(2, np.uint32), np.ones(2, np.bool_), counts)
    assert counts.tolist() == [[0, 0], [1, 8]]
