"""A file that was asked for is written whole or is said not to be, and no output harms a file that is being read."""

import gzip
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pexpect
import pytest

from ddrshell.api.session import Session
from ddrshell.api.sql import Sql
from support.cores import core_of
from support.running import DDRSHELL, shell
from support.sample import SAMPLE, SPECIMEN, ask, dispatcher_for

HPROF = "17-g1-hprof"
WRITERS = {
    "report": "!analyze --no-data --report {} --overwrite",
    "dot": "!deadlock --dot {} --overwrite",
    "save": f"!print {SPECIMEN}.latin.value --save {{}} --overwrite",
}
OUTPUTS = [
    *WRITERS.values(),
    "!threads > {}",
    "!threads >> {}",
    "!pack {} --overwrite",
    "!heapdump {} --overwrite",
]
ENDLESS = 'while True:\n    yield note("more")'


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_no_output_reaches(path, session, words):
    before = path.stat()
    for line in OUTPUTS:
        status, _, err = ask(line.format(path), session=session)
        assert (status, words in err) == (1, True), (line, err)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("name", ["old.hprof", "hard", "soft", "old.gz", "tables/dump.parquet"])
def test_no_output_reaches_an_attached_dump(name):
    old, session = Path(shutil.copy(core_of(HPROF), "old.hprof")), Session(SAMPLE)
    Path("old.gz").write_bytes(gzip.compress(old.read_bytes(), 1))
    Path("tables").mkdir()
    os.link(old, "hard")
    for link in ("soft", "tables/dump.parquet"):
        os.symlink(old.absolute(), link)
    assert ask(f"!attach {'old.gz' if name == 'old.gz' else old}", session=session).status == 0
    assert_no_output_reaches(Path(name), session, "the open dump old.")
    if name.startswith("tables"):
        assert "the open dump" in ask("!export tables --without refs --overwrite", session=session).err
        assert os.listdir("tables") == ["dump.parquet"]


def test_no_output_reaches_a_library_of_the_dump():
    library = next(module for module in Session(core_of("17-g1-ask")).core.modules if module.name == "libjava.so")
    Path("jdk/lib").mkdir(parents=True)
    copy = Path(shutil.copy(library.local_path, "jdk/lib"))
    done = shell(core_of("17-g1-ask"), "--java-home", "jdk", "-c", f"!deadlock --dot {copy} --overwrite")
    assert (done.returncode, "has mapped" in done.stderr) == (1, True)
    assert copy.read_bytes() == library.local_path.read_bytes()


def test_a_dump_that_is_closed_can_be_replaced_but_not_by_text():
    shutil.copy(core_of(HPROF), "old.hprof")
    lines = "open old.hprof", f"open {SAMPLE}", "!threads > old.hprof", "!deadlock --dot old.hprof --overwrite"
    status, _, err = ask(*lines, session=Session())
    assert (status, err.count("error"), "it is a dump" in err) == (1, 1, True)
    assert Path("old.hprof").read_text().startswith("digraph")


def test_neither_the_outfile_nor_standard_output_reaches_a_dump():
    dump = Path(shutil.copy(core_of(HPROF), "old.hprof"))
    assert shell(SAMPLE, "-outfile", dump, "-overwrite", "-c", f"!attach {dump}").returncode == 2
    with dump.open("ab") as appended:
        assert subprocess.run([*DDRSHELL, dump, "-c", "!threads"], stdout=appended).returncode == 2
    assert dump.read_bytes() == core_of(HPROF).read_bytes()


@pytest.mark.parametrize("how", [["-f", "job"], ["-c", "source job"], ["-c", "source job > job"], []])
def test_a_command_file_does_not_replace_itself(how):
    Path("job").write_text("!print 1 > job\n")
    with open("job") as job:
        assert shell(*how, stdin=job).returncode == 1
    assert Path("job").read_text() == "!print 1 > job\n"


def test_two_outputs_of_a_line_cannot_be_one_file():
    assert "already being written" in ask("!deadlock --dot both > both").err
    assert os.listdir() == []


@pytest.mark.parametrize("tail", ["head 1", "head 0", "grep a | head 1"])
@pytest.mark.parametrize("writer", WRITERS)
def test_head_does_not_cancel_a_file(writer, tail):
    assert ask(WRITERS[writer].format("whole")).status == 0
    Path("out").write_text("old")
    assert ask(f"{WRITERS[writer].format('out')} | {tail}").status == 0
    # A report says when it was written.
    out, whole = (re.sub(rb"(by ddrshell \S+), [^<]+", rb"\1", Path(name).read_bytes()) for name in ("out", "whole"))
    assert out == whole


def run_unread(*arguments, **options):
    """Run the shell with a reader that has gone from both of its outputs, and return the exit status."""
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        return subprocess.run([*DDRSHELL, *arguments], stdout=pipe, stderr=pipe, timeout=120, **options).returncode


def test_a_closed_pipe_cancels_no_file_of_this_command_or_a_later_one(plugin):
    lines = [
        WRITERS["report"].format("r.html"),
        "!endless",
        f"!set {SPECIMEN}.count 77",
        f"!print {SPECIMEN}.count > n",
    ]
    assert run_unread(SAMPLE, "--plugin-dir", plugin("endless", ENDLESS), input="\n".join(lines).encode()) == 0
    assert Path("r.html").read_text().rstrip().endswith("</html>")
    assert Path("n").read_text().startswith("77\n")


def test_a_closed_pipe_does_not_cut_the_outfile_short():
    assert run_unread("-outfile", "log", "-c", "!print 1", "-c", "!print 2") == 0
    assert Path("log").read_text() == "1 (0x1)\n2 (0x2)\n"


def test_a_closed_pipe_ends_an_endless_input():
    with subprocess.Popen(["yes", "!print 1"], stdout=subprocess.PIPE) as source:
        assert run_unread(stdin=source.stdout) == 0


def test_q_in_the_pager_does_not_cancel_a_file():
    environment = os.environ | {"TERM": "xterm", "DDRSHELL_HISTORY": "history", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn(DDRSHELL[0], [*DDRSHELL[1:], str(SAMPLE)], env=environment, dimensions=(8, 100)) as prompt:
        prompt.expect("ddr>", timeout=120)
        prompt.sendline("!analyze --report r.html")
        prompt.expect("-- more", timeout=120)
        prompt.send("q")
        prompt.expect("wrote r.html", timeout=120)
    assert Path("r.html").read_text().rstrip().endswith("</html>")


@pytest.mark.parametrize(
    "line",
    [
        "!stack nobody > out",
        "!nonsense > out",
        "!deadlock --queues -1 --dot out --overwrite",
        "!threads nobody-at-all | head 0 | !print --save out --overwrite",
    ],
)
def test_a_failure_says_that_the_file_was_not_written(line):
    Path("out").write_text("old")
    status, _, err = ask(line)
    assert (status, err.endswith("; out was not written, and is as it was\n")) == (1, True), err
    assert (os.listdir(), Path("out").read_text()) == (["out"], "old")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!classes > out", "out was not written"),
        ("!classes >> out", "out may have only a part"),
        ("!pack out", "out was not written"),
        ("!analyze --report out", "out was not written"),
    ],
)
def test_a_write_that_fails_is_reported(line, words):
    assert shell(SAMPLE, "-c", "!analyze").returncode == 0  # What it needs in the cache is made with no limit.
    done = shell(SAMPLE, "-c", line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)))
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert os.listdir() == (["out"] if ">>" in line else [])


def test_ctrl_c_says_that_the_file_was_not_written(plugin):
    folder = plugin("stop", f'import signal\nyield note("a")\nsignal.raise_signal({signal.SIGINT})')
    done = shell("--plugin-dir", folder, "-c", "!stop > out")
    assert (done.returncode, done.stderr, os.listdir()) == (130, "interrupted; out was not written\n", ["plugins"])


def test_quit_in_a_command_file_keeps_its_output():
    Path("job").write_text("!print 1\nquit\n!print 2\n")
    assert shell("-c", "source job > out", "-c", "!print 3").stdout == ""
    assert Path("out").read_text() == "1 (0x1)\n"


def test_a_redirect_to_standard_output_loses_nothing_before_it():
    with open("all", "w") as out:
        subprocess.run([*DDRSHELL, "-c", "!print 1", "-c", "!print 2 > /dev/stdout"], stdout=out, check=True)
    assert Path("all").read_text() == "1 (0x1)\n2 (0x2)\n"


def test_an_export_replaces_an_older_one_whole_or_not_at_all(monkeypatch):
    def files():
        return {file.name: file.stat().st_ino for file in Path("tables").iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    without = "".join(f" --without {name}" for name in Sql.tables if name != "threads")
    assert ask(f"!export tables scenario.Specimen{without} | head 1").status == 0
    older = files()
    assert sorted(older) == [f"{name}.parquet" for name in ("dump", "findings", "scenario.Specimen", "threads")]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="tables was not written"):
        patch.setattr(Sql, "write_rows", interrupt)
        dispatcher_for().run(f"!export tables --overwrite{without}")
    assert files() == older
    assert "no part of this export: scenario.Specimen.parquet." in ask(f"!export tables --overwrite{without}").out


def test_what_is_left_out_names_an_option_that_shows_it():
    cut, whole = (
        shell(core_of("j9-8-gencon"), "-c", line).stdout for line in ("!nativememinfo", "!nativememinfo --all")
    )
    assert ("--all shows the other" in cut, "shows the other" in whole) == (True, False)


def test_an_export_does_not_mix_with_tables_of_another_dump():
    without = "".join(f" --without {name}" for name in Sql.tables if name != "threads")
    assert ask(f"!export tables scenario.Specimen{without}", session=Session(core_of(HPROF))).status == 0
    Path("tables/mine.parquet").write_text("no export")
    status, _, err = ask(f"!export tables --overwrite{without}")
    assert (status, "would not replace: scenario.Specimen.parquet; delete" in err) == (1, True)
    assert ask(f"!export tables scenario.Specimen --overwrite{without}").status == 0
