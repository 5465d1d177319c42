"""The sample core, wrapped in each way that cores arrive."""

import base64
import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import signal
import subprocess
import tarfile
import time
import zipfile
from collections import namedtuple
from functools import cache as cached

import lz4.frame
import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.elf_core.core import Core
from support.running import DDRSHELL, shell
from support.sample import SAMPLE, SPECIMEN, TRUTH, sample_session

QUESTION = "--json", "-c", f"!print {SPECIMEN}.count"
ANSWER = TRUTH[SPECIMEN]["values"][".count"]
START = 3 << 20


def in_zip(data, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method, compresslevel=1) as archive:
        archive.writestr("readme.txt", "hello")
        archive.writestr("../../escaped/core.dmp", data)
    return out.getvalue()


def in_tar(data):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        link, member = tarfile.TarInfo("link"), tarfile.TarInfo("link/../../escaped")
        link.type, link.linkname, member.size = tarfile.SYMTYPE, "..", len(data)
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


def in_apport(data):
    packed = gzip.compress(data, 1)
    pieces = [packed[:10], *(packed[start : start + 100_001] for start in range(10, len(packed), 100_001))]
    lines = b"".join(b" " + base64.b64encode(piece) + b"\n" for piece in pieces)
    return b"ProblemType: Crash\nProcMaps:\n a\n b\nCoreDump: base64\n" + lines + b"Uname: Linux\n"


WRAPPERS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "bzip2": lambda data: bz2.compress(data, 1),
    "zstd": lambda data: zstandard.ZstdCompressor(1, write_checksum=True).compress(data),
    "lz4": lambda data: lz4.frame.compress(data, content_checksum=True),
    "zip": in_zip,
    "stored zip": lambda data: in_zip(data, zipfile.ZIP_STORED),
    "tar": in_tar,
    "tar.gz": lambda data: gzip.compress(in_tar(data), 1),
    "tar.bz2": lambda data: bz2.compress(in_tar(data), 1),
    "lz4 in a tar": lambda data: in_tar(lz4.frame.compress(data)),
    "apport": in_apport,
}


@cached
def wrapped_start(kind, size=START):
    return WRAPPERS[kind](sample_session().core.image[:size])


def written(folder, content):
    (folder / "in").mkdir(exist_ok=True)
    path = folder / "in" / "dump é.txt"
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("kind", WRAPPERS)
def test_it_is_known_by_content_and_unpacked_exactly(kind, cache, tmp_path):
    core = Core(written(tmp_path, wrapped_start(kind)))
    assert core.image[:] == sample_session().core.image[:START]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "in"]
    assert not list(tmp_path.rglob("*escaped*"))
    assert not [path for path in cache.rglob("*") if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("kind", WRAPPERS)
def test_one_that_is_cut_off_opens_as_a_truncated_core(kind, cache, tmp_path):
    content = wrapped_start(kind)
    core = Core(written(tmp_path, content[: len(content) * 3 // 4]))
    assert START // 4 < len(core.image) < START
    assert core.image[:] == sample_session().core.image[: len(core.image)]
    assert core.cut_off


@pytest.mark.parametrize("kind", ["gzip", "xz", "bzip2", "zstd", "lz4", "zip", "stored zip", "tar.gz"])
def test_one_with_a_flipped_bit_is_refused(kind, cache, tmp_path):
    content = bytearray(wrapped_start(kind))
    content[len(content) // 2] ^= 4
    with pytest.raises(CannotOpen, match="broken"):
        Core(written(tmp_path, content))
    assert list((cache / "unpacked").iterdir()) == []


@settings(derandomize=True, max_examples=300, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(list(WRAPPERS)), st.lists(st.tuples(st.integers(-200, 1200), st.binary(max_size=6))), st.data())
def test_any_mangling_gives_a_core_or_a_refusal(cache, tmp_path, kind, changes, data):
    content = bytearray(wrapped_start(kind, 100_000))
    for position, replacement in changes:
        content[position : position + len(replacement)] = replacement
    try:
        assert Core(written(tmp_path, content[: data.draw(st.none() | st.integers(0, len(content)))])).regions
    except CannotOpen as refusal:
        assert str(refusal).startswith(("it", "unpacked, it", "the file is empty", "a file in it"))


def test_a_whole_core_answers_from_a_read_only_folder_and_stays_sparse(cache, tmp_path):
    path = written(tmp_path, WRAPPERS["lz4"](sample_session().core.image[:]))
    path.parent.chmod(0o500)
    assert json.loads(shell(path, *QUESTION).stdout)["value"] == ANSWER
    assert list(path.parent.iterdir()) == [path]
    (core,) = cache.glob("unpacked/*/core")
    assert core.stat().st_blocks * 512 < core.stat().st_size / 2


def test_concurrent_opens_unpack_once(cache):
    runs = [subprocess.Popen([*DDRSHELL, SAMPLE, *QUESTION], stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(run.communicate()[0])["value"] for run in runs] == [ANSWER] * 3
    assert len(list((cache / "unpacked").iterdir())) == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_unpack_leaves_nothing_half_made(how, cache):
    with subprocess.Popen([*DDRSHELL, SAMPLE, *QUESTION], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        while not list(cache.glob("unpacked/*/core")) and run.poll() is None:
            time.sleep(0.002)
        run.send_signal(how)
    assert how == signal.SIGKILL or not list(cache.glob("unpacked/temporary*"))
    assert json.loads(shell(SAMPLE, *QUESTION).stdout)["value"] == ANSWER
    assert [entry.name.partition("-")[0] for entry in (cache / "unpacked").iterdir()] == ["unpacked"]


def test_a_harmed_copy_in_the_cache_is_made_again(cache, tmp_path):
    path = written(tmp_path, wrapped_start("zstd"))
    os.truncate(Core(path).plain_path, 5000)
    assert len(Core(path).image) == START


def test_the_cache_is_bounded_and_can_be_cleared(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_CACHE_MB", "0")
    still_open = Core(written(tmp_path, wrapped_start("zstd")))
    for kind in ("gzip", "lz4", "tar"):
        shell(written(tmp_path, wrapped_start(kind)), "-c", "help")
    assert len(list((cache / "unpacked").iterdir())) == 2
    shell("-c", "!cache --clear")
    assert list(cache.glob("[uf]*/*")) == [still_open.plain_path.parent]  # of unpacked and facts


def test_a_full_disk_is_refused_first(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1 << 20))
    with pytest.raises(CannotOpen, match=r"1\.0 MiB left in .*DDRSHELL_CACHE"):
        Core(written(tmp_path, wrapped_start("gzip")))


def test_a_core_that_claims_too_much_is_refused_at_once(cache, tmp_path):
    start = bytearray(sample_session().core.image[:100_000])
    start[64 + 56 + 32 : 64 + 56 + 40] = (1 << 50).to_bytes(8, "little")
    with pytest.raises(CannotOpen, match=r"the limit is 16\.0 TiB"):
        Core(written(tmp_path, gzip.compress(start)))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("0SECTION       TITLE".encode("cp500"), "a javacore in EBCDIC"),
        (b"JAVA PROFILE 1.0.2\0", "HPROF"),
        (gzip.compress(b"JAVA PROFILE 1.0.2\0", mtime=0), "HPROF"),  # The bytes are in the test's id.
        (b"\0\x12portable heap dump\0\0\0\6", "PHD file that is cut off"),
        (b"MDMP\x93\xa7", "minidump"),
        (b"\xcf\xfa\xed\xfe\7\0\0\1\3\0\0\0\4\0\0\0", "Mach-O"),
        (b"ProblemType: Crash\nSignal: 6\n", "no CoreDump"),
        (in_zip(b"not a core"), "no ELF core"),
    ],
)
def test_another_kind_of_file_is_named(content, words, cache, tmp_path):
    done = shell(written(tmp_path, content))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 3
    assert words in line
