"""HotSpot heaps as the kernels walk them, against the VM's own histogram and the Serviceability Agent's."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from ddrshell.analysis.heap.histogram import histogram
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.api.session import Session
from ddrshell.model.heap_shape import Span
from ddrshell.model.signatures import class_name
from support.cores import core_of, folder_of, java_home
from support.matrix import ASKED, HOTSPOT_CORES
from support.programs import printed, program
from support.running import records

HERE = Path(__file__).parent
UNLOCK = "-XX:+UnlockExperimentalVMOptions"
CONCURRENT = ("-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxTenuringThreshold=0")


def figures(rows):
    """By name and measure. Lambda classes are named differently by each tool."""
    found = Counter()
    for name, count, size in rows:
        name = re.sub(r"[/+](0x[0-9a-f]+|\d+)", "", name)
        found.update({(name, "count"): int(count), (name, "bytes"): int(size)})
    return found


def reported(text):
    rows = re.findall(r"^ *\d+:\s+(\d+)\s+(\d+)\s+(\S+)", text, re.MULTILINE)
    assert len(rows) > 100, text
    return figures((class_name(name.replace(".", "/")) if name[0] == "[" else name, *rest) for *rest, name in rows)


def walked(name):
    session = Session(core_of(name))
    totals = histogram(session.service(HeapStages), False, "class")
    return figures((group.name, *total) for group, total in totals.items()), session.problems.drain()


def without_fillers(found):
    """To take its histogram, the VM first covers the unused part of each allocation buffer with an array."""
    names = {name for name, _ in found if "Filler" in name and name.endswith("[]")} or {"int[]"}
    return {key: value for key, value in found.items() if key[0] not in names}


@pytest.mark.parametrize("name", HOTSPOT_CORES)
def test_a_healthy_heap_is_counted_as_its_vm_counts_it(name):
    found, problems = walked(name)
    # A core taken in the midst of collections may catch an object that is half made or half copied.
    assert not problems or "g1-churn" in name
    assert found["scenario.Specimen", "count"] > 0
    if name in ASKED:
        assert without_fillers(found) == without_fillers(reported((folder_of(name) / "histogram.txt").read_text()))


@pytest.mark.parametrize("name", ["8-g1-ask", "8-cms-ask"])
def test_every_class_agrees_with_the_serviceability_agent(name):
    tools = java_home(8) / "bin"
    agent = subprocess.run([tools / "jmap", "-histo", tools / "java", core_of(name)], capture_output=True, text=True)
    rows = records(name, "!histogram --all", kind="class_count")
    assert figures((row["class"], row["count"], row["bytes"]) for row in rows) == reported(agent.stdout)


@pytest.mark.parametrize(
    ("jdk", "options"),
    [
        (8, ("-XX:+UseG1GC",)),
        (11, ("-XX:+UseG1GC",)),
        (17, ("-XX:+UseG1GC",)),
        (25, ("-XX:+UseG1GC",)),
        (8, ("-XX:+UseConcMarkSweepGC", "-XX:-UseCompressedOops")),
    ],
)
def test_dead_objects_of_unloaded_classes_are_passed_over(jdk, options, used_once):
    folder = used_once(program(HERE / "Unloading.java", jdk, *options, *CONCURRENT))
    assert int(printed(folder)["unloaded"]) > 0
    assert Session(core_of(folder)).vm.heap_shape.unwalkable() is None
    found, problems = walked(folder)
    assert not problems
    assert found["Unloading$Kept", "count"] == int(printed(folder)["kept"])
    assert found["Unloading$Doomed", "count"] == 0


@pytest.mark.parametrize(
    ("jdk", "options"),
    [
        (17, ("-XX:+UseSerialGC", "-XX:ObjectAlignmentInBytes=16")),
        (25, (UNLOCK, "-XX:+UseEpsilonGC")),
    ],
)
def test_buffers_end_where_they_do_with_no_room_kept_for_prefetching(jdk, options, used_once):
    question = ["GC.class_histogram -all"]
    folder = used_once(program(HERE / "Unloading.java", jdk, *options, "-XX:TieredStopAtLevel=1", ask=question))
    found, problems = walked(folder)
    assert not problems
    assert without_fillers(found) == without_fillers(reported((folder / "GC.class_histogram.txt").read_text()))


@pytest.mark.parametrize(
    ("jdk", "collector", "kind"),
    [
        (8, "ConcMarkSweep", "young"),
        (25, "G1", "young"),
        (25, "G1", "full"),
        (17, "Parallel", "full"),
        (21, "Serial", "full"),
    ],
)
def test_a_dump_taken_during_collections_is_right_or_says_that_it_may_not_be(jdk, collector, kind, used_once):
    folder = used_once(program(HERE / "Collecting.java", jdk, f"-XX:+Use{collector}GC", arguments=(kind,)))
    found, problems = walked(folder)
    if found["Collecting$Counted", "count"] != int(printed(folder)["counted"]):
        assert any("the dump was taken while" in problem.message for problem in problems)


@pytest.mark.parametrize(
    ("gaps", "pieces"),
    [
        ([], [(100, 200)]),
        ([(0, 100), (200, 300)], [(100, 200)]),
        ([(90, 110), (150, 160), (160, 170), (190, 210)], [(110, 150), (170, 190)]),
        ([(0, 300)], []),
    ],
)
def test_gaps_are_cut_out_of_a_span(gaps, pieces):
    found = Span(100, 200, min_extent=24).without([range(*gap) for gap in gaps])
    assert list(found) == [Span(*piece, min_extent=24) for piece in pieces]
