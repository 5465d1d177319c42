"""Virtual threads that are read as arrays, against the program and against reading them one by one."""

from pathlib import Path

import numpy as np
import pytest

from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.api import Session
from support.altered import altered
from support.cores import core_of, narrowed
from support.programs import program
from support.running import records, session_of

EACH = 400
VARIANTS = {
    "21-g1": (21, "-XX:+UseG1GC"),
    "21-zgc": (21, "-XX:+UseZGC"),
    "21-interpreted": (21, "-XX:+UseSerialGC", "-Xint"),
    "25-g1": (25, "-XX:+UseG1GC"),
    "25-wide": (25, "-XX:+UseParallelGC", "-XX:-UseCompressedOops"),
    "25-zgc": (25, "-XX:+UseZGC"),
    "25-shenandoah": (25, "-XX:+UseShenandoahGC", "-XX:+UseCompactObjectHeaders"),
}
# A collection changes how the frozen frames are kept. CI takes each variant in one state, and G1 and ZGC in both.
REPEATS = [("21-g1", True), ("21-zgc", False), ("21-interpreted", False), ("25-wide", False), ("25-shenandoah", False)]
CASES = narrowed([(name, collected) for name in VARIANTS for collected in (False, True)], REPEATS)


def crowd(name, collected=False):
    return program(Path(__file__).with_name("Crowd.java"), *VARIANTS[name], arguments=["collect"] * collected)


def graph_of(folder):
    vm = Session(core_of(folder)).vm
    heap = HeapStages(vm)
    graph, threads = heap.graph(), vm.threads.all()
    holders = np.repeat(np.arange(graph.index.count), np.diff(graph.edges.offsets))
    stacks = {
        thread.object: [(frame.method.address, frame.bci) for frame in frames]
        for group in vm.threads.known_alike(threads)
        for frames in [vm.threads.frames(group[0])]
        for thread in group
    }
    found = {
        "threads": [(thread.object, thread.name, thread.state, thread.activity) for thread in threads],
        "stacks": stacks,
        "edges": set(zip(holders.tolist(), graph.edges.targets.tolist(), strict=True)),
        "roots": set(zip(graph.roots.targets.tolist(), graph.roots.sources.tolist(), strict=True)),
        "levels": heap.reach().levels.tolist(),
    }
    assert vm.problems.drain() == []
    return found, vm


@pytest.mark.parametrize(("name", "collected"), CASES)
def test_arrays_give_what_reading_each_gives(name, collected, monkeypatch):
    quick, vm = graph_of(crowd(name, collected))
    assert vm.roots.in_frames_of_many(vm.threads.all()).is_done.sum() > 3 * EACH
    assert len(vm.threads.known_alike(vm.threads.virtual())) < EACH
    monkeypatch.setattr("ddrshell.backends.hotspot.lazy.MIN_BULK", 1 << 30)
    careful, _ = graph_of(crowd(name, collected))
    for part in careful:
        assert quick[part] == careful[part], part


@pytest.mark.parametrize("name", ["21-g1", "25-zgc"])
def test_groups_and_locals_are_the_programs(name):
    found = records(crowd(name), "!threads --virtual --group", "!instances Crowd$Mine --live --count")
    assert [record["count"] for record in found] == [EACH] * 4 + [1, 4 * EACH + 1]
    assert len(records(crowd(name), "!threads --in Crowd.parked", kind="thread")) == 2 * EACH


def test_a_damaged_chunk_among_them_is_reported(tmp_path):
    folder = crowd("25-g1")
    thread = session_of(folder).thread("deep-7")
    sp = session_of(folder).frames(thread)[0].sp
    damaged = altered(folder, tmp_path, {sp - 8: (0x1234).to_bytes(8, "little")})
    for line in ("!threads --group", "!leaks"):
        assert any("0x1234" in problem["message"] for problem in records(damaged, line, kind="problem", status=4))
