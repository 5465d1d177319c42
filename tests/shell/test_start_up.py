"""A light command imports only the rooms that it uses, as imports are most of its time."""

import re
import subprocess
import sys

import pytest

from ddrshell import api, internal
from support.cores import core_of

HEAVY = (
    r"numpy|numba|llvmlite|lief|duckdb|capstone|psutil|prompt_toolkit|pygments"
    r"|ddrshell\.(compiled|analysis\.(verdict|locks|crash|native|facts\.(holders|catalogue))|api\.findings"
    r"|model\.(locks|native_blocks)|shell\.help|javalib\.frameworks\.(pools|requests)|backends\.openj9)"
)
LIST_MODULES = "import sys; from ddrshell.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"


@pytest.mark.parametrize("line", ["!print java.lang.System.out", "!classinfo java.lang.String", "!flags UseG1GC"])
def test_a_light_command_imports_no_heavy_room(line):
    command = [sys.executable, "-c", LIST_MODULES, core_of("21-g1"), "-c", line]
    for _ in ("first open", "reopened"):
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    modules = output.splitlines()[-1].split()
    assert "ddrshell.backends.hotspot.vm" in modules
    assert [name for name in modules if re.match(HEAVY, name)] == []


def test_each_name_that_is_imported_on_first_use_is_the_one_that_type_checkers_see():
    for module in (api, internal):
        with open(module.__file__) as source:
            imports = re.findall(r"^    from (\S+) import (\([^)]*\)|.*)", source.read(), re.MULTILINE)
        assert imports
        for home, names in imports:
            for name in re.findall(r"\w+", names):
                assert getattr(module, name) is getattr(sys.modules[home], name)
