"""HPROF files that are cut off, damaged, wrapped, or longer than their lengths can say."""

import os
import shutil
import struct
import tarfile
import zipfile

import pytest

from support.cores import core_of, truth_of
from support.running import records, session_of, shell, text
from support.sample import SAMPLE

ORDERS = "!instances scenario.Order --count"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Of its own, but for the kernels."""
    kernels = os.path.join(os.environ["DDRSHELL_CACHE"], "kernels")
    os.makedirs(kernels, 0o700, exist_ok=True)
    (tmp_path / "cache").mkdir(0o700)
    (tmp_path / "cache" / "kernels").symlink_to(kernels)
    monkeypatch.setenv("DDRSHELL_CACHE", str(tmp_path / "cache"))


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
def test_a_segment_past_4_gib(tmp_path):
    """The array's zeros are a hole in the file, and the segment's length wraps, as JDK 8 lets it."""
    data, count = core_of("8-g1-hprof").read_bytes(), (1 << 29) + 1
    at = heap_start(data)
    length = int.from_bytes(data[at + 5 : at + 9], "big") + 18 + 8 * count
    with (tmp_path / "core").open("wb") as file:
        file.write(data[: at + 5] + struct.pack(">IBQIIB", length % (1 << 32), 0x23, 1 << 32, 1, count, 11))
        file.seek(8 * count, os.SEEK_CUR)
        file.write(data[at + 9 :])
    orders, array = records(tmp_path, ORDERS, "!elementinfo 0x100000000")
    assert (orders["count"], array["length"], array["size"]) == (5000, count, 16 + 8 * count)
    shutil.rmtree(tmp_path / "cache" / "unpacked")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"JAVA PROFILE 1.0.3\0\0\0\0\4" + bytes(20), "Android"),
        (b"JAVA PROFILE 1.0.2\0\0\0\0\3" + bytes(20), "ids have 3 bytes"),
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
