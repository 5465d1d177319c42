"""An installed ddrshell works away from the checkout."""

import json
import os
import subprocess
import sys

import pytest

from support.cores import ROOT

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


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_and_reads_a_core(source, tmp_path):
    scripts = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent, folder=tmp_path)
    run(scripts / "pip", "install", "--quiet", "--no-compile", source(tmp_path), folder=tmp_path)

    where = run(scripts / "python", "-c", "import ddrshell; print(ddrshell.__file__)", folder=tmp_path)
    assert where.startswith(str(scripts.parent))
    commands = run(scripts / "ddrshell", "-c", "help", folder=tmp_path)
    for plugin in (ROOT / "plugins" / "ddrshell_plugins").glob("[a-z]*.py"):
        assert plugin.stem in commands
    command = "!print scenario.Stage.specimen.latin"
    answer = run(scripts / "ddrshell", SAMPLE / "core.zst", "--json", "-c", command, folder=tmp_path)
    truth = json.loads((SAMPLE / "truth.json").read_text())
    assert json.loads(answer)["value"] == truth["scenario.Stage.specimen"]["values"][".latin"]
