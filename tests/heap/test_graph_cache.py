"""The graph that one process leaves in the cache for the next."""

import numpy as np
import pytest

import ddrshell
from ddrshell.analysis.heap import graph_cache
from ddrshell.analysis.heap.description import reference_fields
from ddrshell.target.cache import cache_key
from support.altered import altered
from support.cores import core_of
from support.running import session_of

LEAK, SPECIMEN = "scenario.Stage.leak", "scenario.Stage.specimen"
LINES = [
    *("!leaks", "!histogram --all", "!histogram --live --by loader", "!dominators", "!roots", "!heapcheck"),
    *(f"!rootpath {SPECIMEN}.inner", f"!referrers {SPECIMEN}", f"!elementinfo {SPECIMEN} --reach", "!strings"),
    *("!instances scenario.Order --where id<3", "!analyze --heap"),
]


@pytest.fixture(autouse=True)
def cache(own_cache, monkeypatch):
    monkeypatch.setattr("ddrshell.analysis.heap.stages.MIN_CACHED_OBJECTS", 0)
    return own_cache


def answers(name, lines=LINES):
    session = ddrshell.open(core_of(name))
    return [ddrshell.run(session, line) for line in lines]


def graphs(cache):
    return sorted(entry.name[:4] for kind in ("graph", "tree") for entry in cache.glob(f"unpacked/{kind}*"))


@pytest.mark.parametrize("name", ["sample", "17-g1-ask", "j9-8-balanced", "j9-21-gencon", "17-g1-hprof"])
def test_the_next_process_builds_nothing_and_answers_alike(name, cache, monkeypatch):
    first = answers(name)
    assert graphs(cache) == ["grap", "tree"]
    assert not [file for file in cache.glob("unpacked/**/*") if file.stat().st_mode & 0o077]
    for stage in ("census.walk_heap", "tracing.trace_heap", "linking.link_graph", "dominators.numbered"):
        monkeypatch.setattr(f"ddrshell.analysis.heap.{stage}", None)
    assert answers(name) == first


def test_an_altered_dump_neither_uses_it_nor_leaves_one(cache):
    lines = [f"!set {LEAK} null", "!leaks", "!histogram --live scenario.Order"]
    without = answers("sample", lines)
    assert graphs(cache) == []
    answers("sample", lines[1:])
    assert graphs(cache) and answers("sample", lines) == without


@pytest.mark.parametrize(
    "harm", [lambda data: data[:200] + bytes(len(data) - 200), lambda data: data[:-8], bytes.lower]
)
def test_a_harmed_file_is_not_believed(harm, cache):
    first = answers("sample", LINES[:1])
    for file in (*cache.glob("unpacked/graph*/parents"), *cache.glob("unpacked/tree*/retained")):
        file.write_bytes(harm(file.read_bytes()))
    assert answers("sample", LINES[:1]) == first


def test_it_keeps_to_the_limit_of_the_cache(cache, monkeypatch):
    monkeypatch.setenv("DDRSHELL_CACHE_MB", "0")
    assert answers("sample", LINES[:1]) and graphs(cache) == []


def test_a_partial_graph_is_not_kept(cache, tmp_path):
    slot = session_of("17-g1-ask").evaluate(f"{SPECIMEN}.inner").slot.address
    damaged = altered("17-g1-ask", tmp_path, {slot: b"\x01\0\0\0"})
    for _ in range(2):
        assert "problem" in [record["kind"] for record in answers(damaged, LINES[:1])[0]]
    assert graphs(cache) == []


def test_ctrl_c_in_a_trace_leaves_nothing_half_done(monkeypatch):
    session = ddrshell.open(core_of("sample"))

    def interrupted(java_class):
        if java_class.name == "scenario.Specimen":
            raise KeyboardInterrupt
        return reference_fields(java_class)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ddrshell.analysis.heap.description.reference_fields", interrupted)
        session.heap.histogram()
    monkeypatch.setattr("ddrshell.analysis.heap.stages.MIN_CACHED_OBJECTS", 1 << 40)
    assert session.heap.histogram() == ddrshell.open(core_of("sample")).heap.histogram()


def test_the_writing_threads_create_no_file(tmp_path, monkeypatch):
    """A signal's handler removes the folder while they go on, and a file made then would stay."""
    write, existed = graph_cache._write_array, []

    def watched(path, *rest):
        existed.append(path.exists())
        write(path, *rest)

    monkeypatch.setenv("DDRSHELL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(graph_cache, "_write_array", watched)
    kept = graph_cache.save(cache_key("graph", [], []), {"small": np.arange(3), "large": np.arange(100)})
    assert (kept["small"].tolist(), existed) == ([0, 1, 2], [True, True])
