"""Heap commands under limits on memory."""

import resource
from pathlib import Path
from types import SimpleNamespace

import pytest

from ddrshell.compiled import scratch
from ddrshell.plumbing import cgroups, memory_limits
from ddrshell.plumbing.errors import ShellError
from support.programs import program
from support.running import shell
from support.sample import SAMPLE, ask

MB = 1_000_000


def limited(kind, size):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (size, size))}


def test_a_graph_larger_than_the_data_limit_goes_to_disk(monkeypatch):
    monkeypatch.setenv("DDRSHELL_CACHE_MB", "0")
    source = Path(__file__).parents[2] / "benchmarks" / "Shapes.java"
    core = program(source, 25, "-XX:+UseG1GC", "-Xmx600m", arguments=["regular", "2000000"]) / "core"
    free = shell(core, "-c", "!leaks")
    assert "Shapes$Row: 2,000,000 objects" in free.stdout
    assert shell(core, "-c", "!leaks", **limited(resource.RLIMIT_DATA, 340 * MB)).stdout == free.stdout


@pytest.mark.parametrize(
    ("kind", "size", "words"),
    [(resource.RLIMIT_DATA, 200 * MB, "ulimit -d"), (resource.RLIMIT_AS, 900 * MB, "ulimit -v")],
)
def test_a_limit_that_nothing_fits_is_refused_with_the_figure(kind, size, words):
    assert shell(SAMPLE, "-c", "!print 1").returncode == 0  # It is unpacked with no limit.
    done = shell(SAMPLE, "-c", "!leaks", "-c", "!print 6*7", **limited(kind, size))
    assert done.returncode == 1 and "takes at least" in done.stderr and words in done.stderr and "42" in done.stdout


def test_what_fits_neither_memory_nor_disk_is_refused_before_the_work(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1 << 30))
    with pytest.raises(
        ShellError, match=r"it takes about 4\.0 TiB, but memory has room for .* 1\.0 GiB; set DDRSHELL_"
    ):
        scratch.require_room(4 << 40, "it")


@pytest.mark.parametrize(
    ("line", "limit", "use", "rows"),
    [
        ("0::/pod/shell", "pod/memory.max", "memory.current", "inactive_file {} file_dirty {}"),
        ("0::/pod/shell", "pod/memory.high", "memory.current", "active_file {} file_writeback {}"),
        (
            "4:memory:/pod/shell",
            "memory/pod/memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "inactive_file 7 total_cache 0 total_inactive_file {} total_dirty {}",
        ),
    ],
)
def test_what_is_left_of_an_enclosing_cgroup_counts(line, limit, use, rows, tmp_path, monkeypatch):
    group, words = (tmp_path / limit).parent, rows.format(30 << 20, 10 << 20).split()
    group.mkdir(parents=True)
    (tmp_path / limit).write_text(f"{64 << 20}\n")
    (group / use).write_text(f"{60 << 20}\n")
    (group / "memory.stat").write_text("".join(map("{} {}\n".format, words[::2], words[1::2])))
    (tmp_path / "self").mkdir()
    (tmp_path / "self" / "cgroup").write_text(f"1:cpu:/other\n{line}\n")
    monkeypatch.setattr(cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(cgroups, "PROC", tmp_path)
    assert [limit.left for limit in cgroups.memory_limits_of()] == [24 << 20]
    assert str(memory_limits.resident_limit()) == "the cgroup's memory limit is 64.0 MiB"
    assert not scratch.zeros(40 << 20, "u1").flags.owndata


def test_running_out_all_the_same_is_no_internal_error(monkeypatch):
    def refuse(*_):
        raise MemoryError

    monkeypatch.setattr("ddrshell.analysis.heap.queries.Heap.histogram", refuse)
    assert "there is not enough memory: " in ask("!histogram").err
