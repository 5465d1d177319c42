"""An installed ddrshell works away from the checkout."""

import json
import os
import runpy
import subprocess
import sys
import tomllib

import pytest

from support.cores import ROOT, wide

SAMPLE = ROOT / "sample_dumps" / "jdk25-zgc"


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, folder=folder)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The programs of one environment for all sources, as installing the dependencies takes longest."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder, folder=folder)
    return folder / "bin"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, *wide(git_url)])  # A clone builds every kernel again.
def test_it_installs_and_reads_a_core(source, scripts, tmp_path):
    run(scripts / "pip", "uninstall", "--quiet", "--yes", "ddrshell", folder=tmp_path)
    run(scripts / "pip", "install", "--quiet", "--no-compile", source(tmp_path), folder=tmp_path)

    where = run(scripts / "python", "-c", "import ddrshell; print(ddrshell.__file__)", folder=tmp_path)
    assert where.startswith(str(scripts.parent))
    commands = run(scripts / "ddrshell", "-c", "help", folder=tmp_path)
    for plugin in (ROOT / "plugins" / "ddrshell_plugins").glob("[a-z]*.py"):
        assert plugin.stem in commands
    data = "ddrshell/javalib/frameworks/data/*.toml"
    assert len(list(scripts.parent.glob(f"lib/*/site-packages/{data}"))) == len(list(ROOT.glob(data))) > 0
    command = "!print scenario.Stage.specimen.latin"
    answer = run(scripts / "ddrshell", SAMPLE / "core.zst", "--json", "-c", command, folder=tmp_path)
    truth = json.loads((SAMPLE / "truth.json").read_text())
    assert json.loads(answer)["value"] == truth["scenario.Stage.specimen"]["values"][".latin"]
    answer = run(scripts / "ddrshell", SAMPLE / "core.zst", "--json", "-c", "!sql SELECT 1 AS one", folder=tmp_path)
    assert json.loads(answer)["row"] == {"one": 1}
    code = "import sys; sys.modules['numba'] = None; from ddrshell.cli import main; sys.exit(main())"
    assert "scenario.Order" in run(scripts / "python", "-c", code, SAMPLE / "core.zst", "-c", "!leaks", folder=tmp_path)


@pytest.mark.parametrize(
    ("platforms", "left_out"),
    [
        ("manylinux_2_28_aarch64 manylinux_2_27_aarch64 manylinux_2_17_aarch64 linux_aarch64", ""),
        ("macosx_14_0_arm64", ""),
        ("manylinux_2_17_x86_64 manylinux2014_x86_64 linux_x86_64", "duckdb lief"),
        ("musllinux_1_2_x86_64 musllinux_1_1_x86_64 linux_x86_64", "duckdb llvmlite lz4 numba"),
    ],
)
def test_only_what_has_no_wheel_is_left_out(platforms, left_out):
    table = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["metadata"]["hooks"]["custom"]
    chosen = runpy.run_path(str(ROOT / "hatch_build.py"))["dependencies_for"](platforms.split(), table)
    names = {requirement.partition(">")[0] for requirement in chosen}
    assert sorted({"duckdb", "lief", "llvmlite", "lz4", "numba", "numpy", "psutil"} - names) == left_out.split()


def test_a_command_names_the_package_that_it_lacks(tmp_path):
    code = "import sys; sys.modules.update(dict.fromkeys(['duckdb', 'llvmlite', 'numba', 'lz4']))\n"
    code += "from ddrshell.cli import main; sys.exit(main())"
    lines = "!threads\n!sql FROM threads\n!export out\n!heapcheck\n"
    command = [sys.executable, "-c", code, SAMPLE / "core.zst", "--json"]
    done = subprocess.run(command, input=lines, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    errors = {record["command"]: record["message"] for record in found if record["kind"] == "error"}
    assert found[0]["kind"] == "thread" and list(errors) == [2, 3, 4] and not (tmp_path / "out").exists()
    assert "pip install duckdb" in errors[2] and "pip install duckdb" in errors[3] and "llvmlite" in errors[4]
