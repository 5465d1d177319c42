"""The core that ships with the project."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from ddrshell.target.elf_core.core import Core
from support.cores import ROOT, SCENARIO
from support.matrix import topics_of
from support.running import DDRSHELL, shell

FOLDER = ROOT / "sample_dumps" / "jdk25-zgc"
SAMPLE = FOLDER / "core.zst"


@pytest.fixture(scope="module")
def core():
    return Core(SAMPLE)


def test_it_is_small():
    assert SAMPLE.stat().st_size < 10_000_000


def test_it_holds_compiled_java_code_but_no_library_code(core):
    held = [region for region in core.regions if "x" in region.permissions and region.dumped]
    assert held
    assert [region for region in held if core.modules.at(region.start)] == []


def test_it_names_only_neutral_paths(core):
    neutral = ("/usr/lib/", "/srv/app/", "/memfd:", "/tmp/hsperfdata_")
    assert [module.path for module in core.modules if not module.path.startswith(neutral)] == []
    assert re.search(rb"/home/\w+/|/opt/\w+/\d|feedstock", core.image) is None


def test_answers_match_the_truth_with_no_jdk(core):
    (libjvm,) = core.modules.named("libjvm.so")
    assert isinstance(libjvm.file, str), "this machine has the sample's JDK, so this test would prove nothing"
    topics = topics_of("25-zgc")
    command = [sys.executable, SCENARIO / "check", "--only", ",".join(topics), FOLDER]
    done = subprocess.run(command, env=os.environ | {"DDRSHELL": shlex.join(DDRSHELL)}, capture_output=True, text=True)
    assert done.stdout == f"{len(topics)} passed, 0 failed\n", done.stdout + done.stderr


def test_the_tour_answers_in_full():
    done = shell(SAMPLE, "-f", FOLDER.parent / "tour.ddr")
    assert done.returncode == 0, done.stderr
    assert "ring-0" in done.stdout
    assert "hotInner" in done.stdout
