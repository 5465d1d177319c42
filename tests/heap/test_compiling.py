import os

from support.cores import core_of
from support.running import shell


def test_compiling_is_announced_and_kept_in_the_private_cache(tmp_path):
    command = core_of("17-serial-ask"), "-c", "!histogram"
    first, second = (shell(*command, env=os.environ | {"DDRSHELL_CACHE": str(tmp_path)}) for _ in range(2))
    assert (first.stderr.count("compiling"), second.stderr, first.stdout) == (1, "", second.stdout)
    assert list(tmp_path.glob("kernels/*/*/walking.walk-*.nbc"))
