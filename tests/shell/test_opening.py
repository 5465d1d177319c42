"""Files that are no JVM core, and the cache that makes reopening quick."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from ddrshell.api.session import Session
from support.cores import missing
from support.running import shell
from support.sample import SAMPLE, SPECIMEN, TRUTH, ask, sample_session

EM_RISCV = 243
TELLING_OF_LIEF = """
import os, signal, sys, ddrshell.cli
def on_lief(): os.write(2, b"lief ")
{prelude}
sys.addaudithook(lambda event, details: event == "import" and details[0] == "lief" and on_lief())
sys.exit(ddrshell.cli.main())
"""
COUNT = TRUTH[SPECIMEN]["values"][".count"]


def sample_start(size):
    return sample_session().core.image[:size]


def assert_refused(path, words):
    done = shell(path, "-c", "help")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (3, "")
    assert line.startswith(f"error: cannot open {path}: ")
    assert words in line


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: b"", "empty"),
        (lambda: b"hello\n", "not an ELF core"),
        (lambda: Path(shutil.which("sleep")).read_bytes(), "not a core"),
        (lambda: sample_start(30), "cut off"),
        (
            lambda: sample_start(18) + struct.pack("<H", EM_RISCV) + sample_start(1 << 16)[20:],
            "from RISC-V; only x86-64",
        ),
    ],
)
def test_what_is_no_core_gets_one_line(tmp_path, content, words):
    (tmp_path / "core").write_bytes(content())
    assert_refused(tmp_path / "core", words)


def test_a_missing_file_gets_one_line_or_one_record(tmp_path):
    assert_refused(tmp_path / "absent", "No such file")
    done = shell(tmp_path / "absent", "--json")
    assert (done.returncode, json.loads(done.stdout)["kind"]) == (3, "error")


def test_a_core_of_another_program_gets_one_line(tmp_path):
    if not shutil.which("gdb"):
        missing("gdb is not installed")
    steps = ["-ex", "starti", "-ex", f"gcore {tmp_path}/core", "-ex", "kill"]
    subprocess.run(["gdb", "-nx", "-batch", *steps, "--args", "sleep", "60"], capture_output=True, check=True)
    assert_refused(tmp_path / "core", "no OpenJ9 or HotSpot VM")


def test_open_gives_a_dump_and_a_failed_open_keeps_it():
    show = f"!print {SPECIMEN}.count"
    found = ask(show, f"open {SAMPLE}", f"open {__file__}", show, session=Session(), as_json=True).records
    assert [record["kind"] for record in found] == ["error", "note", "error", "value"]
    assert "no dump is open" in found[0]["message"]
    assert found[3]["value"] == COUNT


def run_after(prelude, cache, *arguments, **options):
    command = [sys.executable, "-c", TELLING_OF_LIEF.format(prelude=prelude), sample_session().core.plain_path]
    environment = os.environ | {"DDRSHELL_CACHE": str(cache)}
    return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True, **options)


def needs_lief(cache, prelude=""):
    """Answer a question in a new process, and return whether that imported LIEF."""
    done = run_after(prelude, cache, "--json", "-c", f"!print {SPECIMEN}.count")
    assert (json.loads(done.stdout)["value"], done.returncode) == (COUNT, 0)
    return "lief" in done.stderr


def stale(content):
    line, _, rest = content.partition(b"\n")
    return json.dumps([*json.loads(line)[:-1], "other code"]).encode() + b"\n" + rest


def test_reopening_skips_lief_and_a_bad_cache_is_rebuilt(tmp_path):
    cache = tmp_path / "cache"
    assert needs_lief(cache)
    assert not needs_lief(cache)
    assert [path for path in [cache, *cache.rglob("*")] if path.stat().st_mode & 0o077] == []
    for spoil in (stale, lambda content: content[:-9]):
        for file in (cache / "facts").iterdir():
            file.write_bytes(spoil(file.read_bytes()))
        assert needs_lief(cache)
        assert not needs_lief(cache)


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert needs_lief(tmp_path / "file")


def test_ctrl_c_while_lief_is_imported_is_no_crash(tmp_path):
    """It comes from within LIEF's making of its enums."""
    prelude = (
        "import enum; on_lief = lambda: None\n"
        "enum.Enum.__init__ = lambda *_: signal.raise_signal(signal.SIGINT) if 'lief' in sys.modules else None"
    )
    done = run_after(prelude, tmp_path / "cache", "-c", "help", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (130, "interrupted\n")
