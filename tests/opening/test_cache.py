"""The cache removes only what it made, and keeps nothing of a dump that is gone or of a process that was killed."""

import json
import os
import shutil
import signal
import subprocess
import zlib
from pathlib import Path

import pytest
import zstandard

import ddrshell
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.target.cache import CachedValues, cache_folder, cache_key, source_of
from ddrshell.target.cache.cleaning import sweep
from ddrshell.target.cache.entries import cached_entry, find_entry
from ddrshell.target.cache.folders import own_name
from support.cores import core_of, truth_of
from support.running import DDRSHELL, shell
from support.sample import SAMPLE

HPROF = "17-g1-hprof"
ORDERS = "!instances scenario.Order --count"


@pytest.fixture
def warm_cache(request):
    """An empty cache but for the kernels, which take long to compile."""
    kernels = cache_folder("kernels")
    cache = request.getfixturevalue("cache")
    cache.mkdir(0o700)
    (cache / "kernels").symlink_to(kernels)
    return cache


def kept(cache):
    """Return the kinds of all that the cache has, other than kernels and the symbols of libraries."""
    items = [item for name in ("unpacked", "facts", "scratch") for item in cache.glob(f"{name}/*")]
    return sorted({item.name.partition("-")[0] for item in items} - {"symbols"})


def made(path, content=b"mine"):
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def entry_for(dump):
    return cached_entry(cache_key("test", [source_of(dump)], []), lambda folder: made(folder / "copy").name)


def test_a_users_files_in_the_cache_survive_everything(cache, tmp_path, monkeypatch):
    cache.mkdir(0o700)
    names = ["case-41/core", "notes.txt", "old.partial/core", "listing/listing.json", "core.json.z", "sql-1/spill"]
    names += ["0123456789abcdef/core", f"1-{'0' * 32}/core", f"{'0' * 32}.json.z", "sql-0123456789abcdef/core"]
    mine = [made(cache / folder / name) for folder in ("unpacked", "facts", "kernels", "scratch") for name in names]
    outside = made(tmp_path / "outside" / "core")
    for folder in ("unpacked", "facts", "kernels", "scratch"):
        (cache / folder / own_name("linked")).symlink_to(outside.parent)
    for path in [*mine, *(file.parent for file in mine)]:
        os.utime(path, (1, 1))
    dump = made(tmp_path / "dump")
    within = made(entry_for(dump).folder / "threads.txt")
    monkeypatch.setenv("DDRSHELL_CACHE_MB", "0")
    for number in range(300):
        CachedValues([source_of(dump)], f"many{number}").get("number", lambda: 1)
    assert shell(SAMPLE, "-c", "!print 1").returncode == shell("-c", "!cache --clear").returncode == 0
    assert [file for file in [*mine, outside, within] if not file.exists()] == []
    assert not (within.parent / "copy").exists() and not list(cache.glob("*/many*"))
    assert (entry_for(dump).folder / "copy").exists() and within.exists()


@pytest.mark.parametrize("fate", [os.unlink, lambda path: path.write_text("another file")], ids=["deleted", "replaced"])
def test_nothing_of_a_dump_outlives_it(fate, warm_cache, tmp_path):
    dump = made(tmp_path / "heap.zst", zstandard.compress(core_of(HPROF).read_bytes()))
    script = (
        "import ddrshell, ddrshell.analysis.heap.stages as stages; stages.MIN_CACHED_OBJECTS = 0\n"
        "session = ddrshell.open('heap.zst'); [ddrshell.run(session, line) for line in ('!histogram', '!leaks')]"
    )
    subprocess.run([DDRSHELL[0], "-c", script], cwd=tmp_path, check=True)
    shell("-c", "help")
    assert kept(warm_cache) == ["graph", "hprof", "tree", "unpacked"]
    fate(dump)
    shell("-c", "help")
    assert kept(warm_cache) == []


def test_a_shell_that_has_a_deleted_dump_open_is_not_harmed(warm_cache, tmp_path):
    dump = Path(shutil.copy(core_of(HPROF), tmp_path / "heap.hprof"))
    with subprocess.Popen([*DDRSHELL, dump], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        print("!print 1", file=run.stdin, flush=True)
        run.stdout.readline()
        dump.unlink()
        shell("-c", "help")
        field = "scenario.Stage.specimen.count"
        assert "\n77\n" in run.communicate(f"!set {field} 77\n!print {field}\n")[0]  # It opens the index anew.
    sweep()
    assert (run.returncode, kept(warm_cache)) == (0, [])


def test_what_a_killed_shell_was_writing_goes_at_the_next_start(cache, tmp_path):
    plugin = """
from pathlib import Path
from ddrshell.analysis.sql.database import database
from ddrshell.target.cache import cache_key
from ddrshell.target.cache.entries import cached_entry

def run(session):
    def stall(folder):
        (folder / "core").write_text("secret")
        print("ready", flush=True)
        input()

    with session.new_file(Path("out/report")) as file, database() as db:
        db.connection.execute("SET memory_limit = '20MB'; CREATE TEMP TABLE spilled AS FROM range(5000000)")
        cached_entry(cache_key("test", [], []), stall)
    yield
"""
    made(tmp_path / "plugins" / "stall.py", plugin.encode())

    def leftovers():
        patterns = "out/*", "cache/scratch/*/duckdb*", "cache/unpacked/*/core"
        return [any(tmp_path.glob(pattern)) for pattern in patterns]

    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*DDRSHELL, "--plugin-dir", "plugins", "-c", "!stall"], cwd=tmp_path, **pipes) as run:
        assert run.stdout.readline() == b"ready\n"
        shell("-c", "!cache --clear")
        assert leftovers() == [True] * 3
        run.send_signal(signal.SIGKILL)
    shell("-c", "help")
    assert (leftovers(), kept(cache)) == ([False] * 3, [])


@pytest.mark.parametrize("name", ["rows", "catalogue.json", "record"])
def test_an_hprof_index_with_a_changed_byte_is_rebuilt(name, warm_cache):
    ddrshell.open(core_of(HPROF))
    (file,) = warm_cache.glob(f"unpacked/hprof-*/{name}")
    right, times = file.read_bytes(), (file.stat().st_atime_ns, file.stat().st_mtime_ns)
    at = len(right) // 64 + 600 if len(right) > 1 << 16 else len(right) - 9  # A large file's samples miss it.
    file.write_bytes(right[:at] + bytes([right[at] ^ 1]) + right[at + 1 :])
    os.utime(file, ns=times)
    session = ddrshell.open(core_of(HPROF))
    rebuilt = session.core.index.folder / name
    assert rebuilt.stat().st_mtime_ns != times[1]
    assert ddrshell.run(session, ORDERS)[0]["count"] == truth_of(HPROF)["instances"]["scenario.Order"]


def test_an_entry_is_used_only_by_the_code_that_made_it(cache, tmp_path):
    def key(folder):
        return cache_key("test", [], [made(tmp_path / folder / "stage.py", folder.encode()).parent])

    older, newer = key("old"), key("mended")
    cached_entry(older, lambda _: "wrong")
    assert (find_entry(older).details, find_entry(newer)) == ("wrong", None)
    assert cached_entry(newer, lambda _: "right").details == "right"
    assert len(list(cache.glob("unpacked/*"))) == 1


def test_a_kept_graph_depends_on_the_jdks_files(monkeypatch):
    def key():
        return HeapStages(ddrshell.open(core_of("17-g1-ask")).vm).cache_key("graph")

    with_files = key()
    assert key() == with_files
    monkeypatch.setattr("ddrshell.target.modules.Module._mismatch", lambda *_: "is another build")
    assert key().name != with_files.name


def test_what_the_last_release_left_goes(cache):
    cache.mkdir(0o700)
    identity, listing = "5e" * 16, json.dumps({"members": {}, "remarks": [], "sizes": {"core": 4}}).encode()
    for entry in (f"1-{identity}", f"hprof1-0_1_0-{identity}", f"graph3-{identity}-29000000"):
        made(made(cache / "unpacked" / entry / "core").with_name("listing.json"), listing)
    made(cache / "unpacked" / f"1-{'6f' * 16}.partial" / "core")
    made(cache / "facts" / f"{identity}.json.z", zlib.compress(b'{"version": "2/0.1.0", "facts": {}}'))
    made(cache / "scratch" / f"sql-{identity[:16]}" / "duckdb_temp_storage_DEFAULT-0.tmp")
    with made(cache / "scratch" / f"sql-{'6f' * 8}" / "duckdb_temp_storage_DEFAULT-0.tmp").open():
        sweep()
    assert [path.name for path in cache.glob("*/*")] == [f"sql-{'6f' * 8}"]


def test_a_shell_lets_go_of_a_dump_when_it_opens_another(warm_cache, tmp_path):
    first, second = (Path(shutil.copy(core_of(HPROF), tmp_path / name)) for name in ("first", "second"))
    with subprocess.Popen([*DDRSHELL, first], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        print(f"!threads > {os.devnull}\nopen {second}", file=run.stdin, flush=True)
        run.stdout.readline()
        first.unlink()
        sweep()
        assert len(list(warm_cache.glob("unpacked/*"))) == 1
