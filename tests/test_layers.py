"""The import contracts of pyproject.toml hold, and each refuses what it is there to refuse."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.cores import ROOT


def lint(root):
    environment = os.environ | {"PYTHONPATH": f"{root}{os.pathsep}{root / 'plugins'}", "COLUMNS": "200"}
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


def test_the_contracts_hold():
    done = lint(ROOT)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("ddrshell/dump/memory.py", "ddrshell.layout.table"),
        ("ddrshell/jvm/openj9/vm.py", "ddrshell.jvm.hotspot.streams"),
        ("ddrshell/jvm/locking.py", "ddrshell.jvm.openj9.lock_words"),
        ("ddrshell/reports/stacks.py", "ddrshell.jvm.hotspot.streams"),
        ("plugins/ddrshell_plugins/wrong.py", "ddrshell.jvm.openj9.lock_words"),
        ("plugins/ddrshell_plugins/wrong.py", "ddrshell.shell.render"),
        ("ddrshell/session.py", "ddrshell_plugins.threads"),
    ],
)
def test_a_wrong_import_is_caught(tmp_path, file, module):
    for folder in ("ddrshell", "plugins"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / file).open("a") as source:
        source.write(f"import {module}\n")
    done = lint(tmp_path)
    assert done.returncode == 1
    assert f"-> {module}" in done.stdout
