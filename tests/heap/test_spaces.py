"""`!heap`, against the figures that the JVMs give."""

import os
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from support.cores import core_of, java_home
from support.matrix import HOTSPOT_CORES
from support.programs import printed, program
from support.running import records, session_of, shell, text

SHRINKING = Path(__file__).with_name("Shrinking.java")
MAXIMUM = 64 << 20


@pytest.mark.parametrize("name", HOTSPOT_CORES)
def test_spaces_are_disjoint_and_hold_a_known_object(name):
    session = session_of(name)
    with session.problems.held_back() as problems:
        spaces = session.vm.heap_shape.spaces()
    assert not problems
    assert all(0 <= space.used <= space.end - space.start for space in spaces)
    assert all(one.end <= following.start for one, following in pairwise(spaces))
    assert session.vm.heap_shape.capacity() == (2 * MAXIMUM if "zgc" in name else MAXIMUM)
    address = next(found.mirror for found in session.vm.classes.all() if found.name == "scenario.Stage")
    assert any(space.start <= address < space.end and space.used for space in spaces)


@pytest.mark.parametrize("name", ["8-parallel-ask", "8-cms-ask"])
def test_each_space_agrees_with_the_serviceability_agent(name):
    tools = java_home(8) / "bin"
    agent = subprocess.run([tools / "jmap", "-heap", tools / "java", core_of(name)], capture_output=True, text=True)
    pairs = re.findall(r"capacity = (\d+).*\n +used += (\d+)", agent.stdout)[-4:]
    found = records(name, "!heap --regions", kind="heap_space")
    assert sorted((space["committed"], space["used"]) for space in found) == sorted((int(a), int(b)) for a, b in pairs)


@pytest.mark.parametrize("jdk", [8, 25])
def test_regions_that_g1_gave_back_are_not_committed(jdk):
    folder = program(SHRINKING, jdk, "-XX:+UseG1GC", "-Xms4m")
    figures = printed(folder)
    assert int(figures["committed"]) < int(figures["peak"])
    (total,) = records(folder, "!heap", kind="heap_total")
    assert (total["committed"], total["maximum"]) == (int(figures["committed"]), MAXIMUM)


def test_the_summary_adds_up_the_regions():
    found = records("25-g1-ask", "!heap", "!heap --regions")
    summary = {row["space"]: row for row in found if row["kind"] == "heap_summary"}
    assert {"eden", "old", "humongous", "free"} <= summary.keys()
    for kind, row in summary.items():
        regions = [region for region in found if region["kind"] == "heap_space" and region["space"] == kind]
        assert (row["count"], row["used"]) == (len(regions), sum(region["used"] for region in regions))
    assert re.search(r"^Maximum +67,108,864 bytes$", text("25-g1-ask", "!heap"), re.MULTILINE)


def test_it_needs_no_kernels():
    done = shell(core_of("25-zgc"), "-c", "!heap", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "old small" in done.stdout
    assert "ddrshell.api.session" in done.stderr
    assert not re.search("numpy|numba", done.stderr)
