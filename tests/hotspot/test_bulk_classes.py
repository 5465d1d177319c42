"""Classes that are read as arrays, against the program and against reading them one by one."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.api import Session
from support.altered import altered
from support.cores import core_of
from support.programs import program
from support.running import records, session_of

KEPT, STRONG_IN_EACH = 200, 5
VARIANTS = {
    "8-parallel": (8, "-XX:+UseParallelGC"),
    "11-wide": (11, "-XX:+UseG1GC", "-XX:-UseCompressedOops"),
    "17-zgc": (17, "-XX:+UseZGC"),
    "21-serial": (21, "-XX:+UseSerialGC"),
    "25-compact": (25, "-XX:+UseG1GC", "-XX:+UseCompactObjectHeaders"),
}


def loaded(name):
    return program(Path(__file__).with_name("Loaded.java"), *VARIANTS[name])


def graph_of(vm):
    heap = HeapStages(vm)
    graph = heap.graph()
    holders = np.repeat(np.arange(graph.index.count), np.diff(graph.edges.offsets))
    edges = set(zip(holders.tolist(), graph.edges.targets.tolist(), strict=True))
    return edges, sorted(graph.roots.targets.tolist()), heap.reach().levels.tolist()


@pytest.mark.parametrize("name", VARIANTS)
def test_arrays_give_what_reading_each_gives(name, monkeypatch):
    vm = Session(core_of(loaded(name))).vm
    quick, classes = graph_of(vm), vm.classes.all()
    own = [found for found in classes if found.name.startswith("Loaded") and not found.is_array]
    assert vm.roots.of_many_classes([found.mirror for found in own]).is_done.all()
    is_done, holders, offsets = vm.heap_shape.reference_offsets(classes)
    assert is_done.mean() > 0.6
    for position in np.flatnonzero(is_done).tolist():
        declared = [field.offset for field in classes[position].instance_fields if field.is_reference]
        assert sorted(offsets[holders == position]) == sorted(declared), classes[position]
    assert vm.problems.drain() == []
    monkeypatch.setattr("ddrshell.backends.hotspot.lazy.MIN_BULK", 1 << 30)
    assert quick == graph_of(Session(core_of(loaded(name))).vm)


@pytest.mark.parametrize("name", ["8-parallel", "17-zgc"])
def test_what_lives_is_what_the_program_keeps(name):
    found = records(loaded(name), "!histogram --live --all", kind="class_count")
    counts = Counter()
    for row in found:
        counts[row["class"]] += row["count"]
    assert counts["Loaded$Strong"] == KEPT * STRONG_IN_EACH
    assert "Loaded$Weak" not in counts


def test_a_damaged_static_among_them_is_reported(tmp_path):
    folder = loaded("21-serial")
    session = session_of(folder)
    bases = session.vm.classes.named("Loaded$Base")[-2:]  # One of two neighbours is alive.
    slots = [session.vm.objects.static_slot(base.static_field("ofBase")).address for base in bases]
    damaged = altered(folder, tmp_path, dict.fromkeys(slots, (0x1234).to_bytes(4, "little")))
    assert any(
        "static ofBase" in problem["message"] for problem in records(damaged, "!leaks", kind="problem", status=4)
    )
