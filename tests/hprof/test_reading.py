"""HPROF files that are cut off, damaged, wrapped, or longer than their lengths can say."""

import gzip
import os
import shutil
import struct
import tarfile
import zipfile
from functools import partial
from itertools import pairwise

import pytest

from support.cores import core_of, truth_of
from support.hprof_files import SEGMENT, top_records
from support.running import records, session_of, shell, text
from support.sample import SAMPLE

ORDERS = "!instances scenario.Order --count"

pytestmark = pytest.mark.usefixtures("own_cache")


def heap_start(data):
    position = 31
    while data[position] not in (0x0C, 0x1C):
        position += 9 + int.from_bytes(data[position + 5 : position + 9], "big")
    return position


def saved(folder, data):
    (folder / "core").write_bytes(data)
    return folder


@pytest.mark.parametrize("name", ["8-g1-hprof", "25-g1-hprof"])
def test_a_cut_off_file_answers_from_what_it_holds(name, tmp_path):
    data = core_of(name).read_bytes()
    order = struct.pack(">IQ", 1, session_of(name).class_of("scenario.Order").address)
    cut = data.index(order, (data.index(order, heap_start(data)) + data.rindex(order)) // 2)
    folder, held = saved(tmp_path, data[: cut - 4]), data[:cut].count(order)
    (total,) = records(folder, ORDERS, kind="total", status=4)
    assert 0 < held < 5000 and (total["count"], total["partial"]) == (held, True)
    assert "the file is cut off" in shell(core_of(folder), "-c", "help").stderr
    assert "scenario.Locks.hotInner" in shell(core_of(folder), "-c", "!stack --all").stdout
    problems = records(folder, "!leaks", kind="problem", status=4)
    assert any("lost roots" in problem["message"] for problem in problems) == name.startswith("8")


def test_a_segment_whose_length_was_never_written(tmp_path):
    data = bytearray(core_of("8-g1-hprof").read_bytes()[:-9])
    at = heap_start(data)
    data[at + 5 : at + 9] = bytes(4)
    assert records(saved(tmp_path, data), ORDERS, kind="total", status=4)[0]["count"] == 5000


def test_a_damaged_name_costs_only_that(tmp_path):
    data = bytearray(core_of("8-g1-hprof").read_bytes())
    data[31 + 5] = 0x7F
    found = records(saved(tmp_path, data), ORDERS, status=4)
    assert [record["count"] for record in found if record["kind"] == "total"] == [5000]
    assert any("offset 0x1f is damaged" in record.get("message", "") for record in found)


@pytest.mark.slow
def test_a_segment_past_4_gib_with_an_array_that_was_cut(tmp_path):
    """The array's zeros are a hole in the file, and the segment's length wraps, as JDK 8 lets it."""
    data, count = core_of("8-g1-hprof").read_bytes(), 536_870_909  # what the JVM's warning says that it kept
    at = heap_start(data)
    length = int.from_bytes(data[at + 5 : at + 9], "big") + 18 + 8 * count
    with (tmp_path / "core").open("wb") as file:
        file.write(data[: at + 5] + struct.pack(">IBQIIB", length % (1 << 32), 0x23, 1 << 32, 1, count, 11))
        file.seek(8 * count, os.SEEK_CUR)
        file.write(data[at + 9 :])
    found = records(tmp_path, ORDERS, "!elementinfo 0x100000000", status=4)
    assert [record["command"] for record in found if "was cut to" in record.get("message", "")] == [1, 2]
    orders, array = (record for record in found if record["kind"] in ("total", "element"))
    assert (orders["count"], array["length"], array["size"]) == (5000, count, 16 + 8 * count)
    shutil.rmtree(tmp_path / "cache" / "unpacked")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"JAVA PROFILE 1.0.3\0\0\0\0\4" + bytes(20), "Android"),
        (b"JAVA PROFILE 1.0.2\0\0\0\0\3" + bytes(20), "ids have 3 bytes"),
        (b"JAVA PROFILE 1.0.1, created Thu Dec 31 13:30:29 2026\n", "format=b"),
        (b"JAVA PROFILE 1.0.2\0\0\0", "cut off in its header"),
        (b"JAVA PROFILE 1.0.2\0\0\0\0\x08" + bytes(8), "no class or object"),
    ],
)
def test_refusals(data, words, tmp_path):
    done = shell(core_of(saved(tmp_path, data)), "-c", "help")
    assert done.returncode == 3 and words in done.stderr


def test_in_an_archive_a_core_wins(tmp_path):
    file, expected = core_of("17-g1-hprof"), truth_of("17-g1-hprof")["instances"]["scenario.Order"]
    with zipfile.ZipFile(tmp_path / "core", "w") as archive:
        archive.write(file, "logs/java_pid1.hprof")
    assert records(tmp_path, ORDERS, kind="total")[0]["count"] == expected
    with tarfile.open(tmp_path / "core", "w") as archive:
        archive.add(file, "a.hprof")
        archive.add(SAMPLE, "core.zst")
    assert "ZGC" in text(tmp_path, "!coreinfo")


def unmerged(folder, pack=bytes):
    """Leave the scenario's file as it was before its three parts were merged, and return the contents of all four."""
    data = core_of("25-g1-hprof").read_bytes()
    starts = [start for tag, start, _ in top_records(data) if tag == SEGMENT]
    edges = [0, starts[0], starts[1], starts[2], len(data) - 9]
    pieces = [data[start:end] for start, end in pairwise(edges)]
    for name, piece in zip(("core", "core.p0", "core.p1", "core.p2"), pieces, strict=True):
        (folder / name).write_bytes(pack(piece))
    return pieces


def counts(name, status=0):
    return [
        (row["class"], row["count"]) for row in records(name, "!histogram --all", kind="class_count", status=status)
    ]


@pytest.mark.parametrize("pack", [bytes, partial(gzip.compress, compresslevel=1)], ids=["plain", "gzip"])
def test_unmerged_parts_are_read_as_one(pack, tmp_path):
    main, first, second, _ = unmerged(tmp_path, pack)
    whole = counts("25-g1-hprof")
    assert counts(tmp_path) == whole
    alone = shell(tmp_path / "core.p1", "-c", "help")
    assert alone.returncode == 3 and f"open {tmp_path / 'core'}" in alone.stderr
    (tmp_path / "core").write_bytes(pack(main) + pack(first) + pack(second)[:-5000])  # killed while it merged
    (tmp_path / "core.p0").unlink()
    assert counts(tmp_path) == whole


def test_a_part_that_is_cut_off_or_missing_is_a_loss(tmp_path):
    *_, second, _ = unmerged(tmp_path)
    whole = counts(tmp_path)
    (tmp_path / "core.p1").write_bytes(second[:-100])
    assert counts(tmp_path, status=4) != whole and "core.p1 is cut off" in shell(tmp_path / "core").stderr
    (tmp_path / "core.p1").unlink()
    assert counts(tmp_path, status=4) != whole and "1 of the parts" in shell(tmp_path / "core").stderr


def test_no_output_replaces_a_part(tmp_path):
    first = unmerged(tmp_path)[1]
    done = shell(tmp_path / "core", "-c", f"!threads > {tmp_path / 'core.p0'}")
    assert done.returncode == 1 and (tmp_path / "core.p0").read_bytes() == first
