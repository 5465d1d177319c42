"""An HPROF file is read where it lies, plain or in the JVM's gzip blocks. The values are those of Pieces.java."""

import gzip
import random
from pathlib import Path

import numpy as np
import pytest

import ddrshell
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.backends.hprof.catalogue import PAGE
from ddrshell.backends.hprof.heap_shape import HprofHeapShape
from ddrshell.backends.hprof.pages import Pages
from ddrshell.case.files import CaseFiles
from ddrshell.notes import fingerprint
from ddrshell.target.dump_file import gzip_members
from ddrshell.target.sources import Sources
from support.cores import core_of
from support.programs import program
from support.running import shell

ASK = ["GC.heap_dump heap.hprof", "GC.heap_dump -gz=1 heap.hprof.gz"]
# ZGC writes objects in the order in which it reaches them, and G1 by address.
FILES = [(collector, name) for collector in ("G1", "Z") for name in ("heap.hprof", "heap.hprof.gz")]
VALUES = {"longs[299999]": 899_997, "longs[8192]": 24_576, "chars[700000]": "c", "nodes[59999].number": 59_999}
NODES = "!instances Pieces$Node --count"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def dump(collector, name, *arguments):
    return (
        program(Path(__file__).with_name("Pieces.java"), 25, f"-XX:+Use{collector}GC", arguments=arguments, ask=ASK)
        / name
    )


def values(session):
    return {source: ddrshell.run(session, f"!print Pieces.{source}")[0]["value"] for source in VALUES}


@pytest.mark.parametrize(("collector", "name"), FILES)
def test_the_cache_holds_no_copy_of_the_heap(collector, name, cache):
    session = ddrshell.open(dump(collector, name))
    assert values(session) == VALUES and ddrshell.run(session, NODES)[0]["count"] == 60_000
    kept = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file())
    assert kept < len(session.core.content) / 3


@pytest.mark.parametrize(("collector", "name"), FILES)
def test_pages_that_are_filled_one_by_one_are_those_of_the_whole_image(collector, name, monkeypatch):
    whole, single = (ddrshell.open(dump(collector, name)).core.memory for _ in range(2))
    whole.prepare_all()
    monkeypatch.setattr(Pages, "_cost", lambda *_: 0)
    pages = [at for extent in whole.extents[:-2] for at in range(extent.start, extent.end, PAGE)]
    for address in random.Random(1).sample(pages, len(pages)):
        assert single.read(address, PAGE) == whole.read(address, PAGE), hex(address)


@pytest.mark.parametrize("file", [*FILES, "8-g1-hprof"], ids=str)
def test_the_graph_from_the_records_is_that_of_a_walk_of_the_image(file, monkeypatch):
    def graph():
        heap = HeapStages(ddrshell.open(core_of(file) if isinstance(file, str) else dump(*file)).vm)
        classes = heap.layout().object_list, heap.index().layout.by_class(lambda each: each.address, np.int64)
        return classes[0], [classes[1][heap.index().rows], heap.index().sizes, *heap.graph().edges]

    listed, from_records = graph()
    monkeypatch.setattr(HprofHeapShape, "_is_listed", False)
    unlisted, from_image = graph()
    assert listed and not unlisted and all(map(np.array_equal, from_records, from_image))


def test_a_compressed_file_shares_its_notes_with_its_copy_and_is_one_dump_beside_it(tmp_path):
    packed = dump("G1", "heap.hprof.gz")
    (case := tmp_path / "case").mkdir()
    (case / "a.hprof").write_bytes(gzip.decompress(packed.read_bytes()))
    (case / "b.gz").symlink_to(packed)
    assert fingerprint(ddrshell.open(packed).core) == fingerprint(ddrshell.open(case / "a.hprof").core)
    assert "a copy of a.hprof" in shell(case, "-c", "!case").stdout
    ddrshell.run(ddrshell.open(packed), f"!pack {tmp_path}/pack.tar.zst")
    assert values(ddrshell.open(tmp_path / "pack.tar.zst")) == VALUES


def test_data_that_looks_like_the_start_of_a_block_is_read_as_data(cache):
    assert values(ddrshell.open(dump("G1", "heap.hprof.gz", "seams"))) == VALUES
    assert list(cache.glob("unpacked/unpacked-*"))


def test_a_file_that_the_jvm_finishes_after_its_folder_was_listed_is_read_whole(tmp_path):
    packed = dump("G1", "heap.hprof.gz")
    (case := tmp_path / "case").mkdir()
    (case / "heap.gz").write_bytes(packed.read_bytes()[: gzip_members(packed)[0][-4]])
    files = CaseFiles(case, Sources())
    (case / "heap.gz").write_bytes(packed.read_bytes())
    assert not files.open(files.files[0]).is_cut_off
    assert not ddrshell.open(case / "heap.gz").core.is_cut_off


@pytest.mark.parametrize("name", ["heap.hprof", "heap.hprof.gz"])
def test_a_second_file_behind_the_first_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(2 * dump("G1", name).read_bytes())
    done = shell(tmp_path / name, "-c", NODES)
    assert done.returncode == 0 and "60,000" in done.stdout
    assert f"'tail -c +{len(ddrshell.open(dump('G1', name)).core.content) + 1}'" in done.stderr


@pytest.mark.filterwarnings("ignore::ddrshell.plumbing.errors.PartialAnswer")
def test_a_whole_file_behind_one_that_is_cut_off_in_an_array_is_read(tmp_path):
    data = dump("G1", "heap.hprof").read_bytes()
    cut = data.index((3 * 200_000).to_bytes(8) + (3 * 200_001).to_bytes(8))
    (tmp_path / "twice").write_bytes(data[:cut] + data)
    session = ddrshell.open(tmp_path / "twice")
    assert f"the one at offset {cut:#x} is read" in session.core.catalogue.remarks[0]
    assert values(session) == VALUES
    (tmp_path / "inside").write_bytes(data[:cut] + data + data[cut:])  # as if an array held it
    assert ddrshell.open(tmp_path / "inside").core.catalogue.losses


def test_a_broken_block_is_refused_and_a_cut_one_is_a_loss(tmp_path):
    data = dump("G1", "heap.hprof.gz").read_bytes()
    middle = len(data) // 2
    (tmp_path / "broken.gz").write_bytes(data[:middle] + bytes([data[middle] ^ 4]) + data[middle + 1 :])
    done = shell(tmp_path / "broken.gz", "-c", NODES)
    assert done.returncode == 3 and "gzip data is broken" in done.stderr
    (tmp_path / "cut.gz").write_bytes(data[:-3000])
    done = shell(tmp_path / "cut.gz", "-c", "!histogram")
    assert done.returncode == 4 and "cut off" in done.stderr
