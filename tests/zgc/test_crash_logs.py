"""!zaddr --log, on the logs of real crashes, against the cores of the same crashes."""

import json
from pathlib import Path

import pytest

from support.cores import folder_of
from support.programs import program
from support.running import records, shell

SCRIBBLE = Path(__file__).with_name("Scribble.java")
ZGC = ("-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC")
FROM_THE_LAYOUT = ("value", "judgement", "type", "layout", "cpu", "heap_base", "offset", "colour", "good")


def crashed(jdk, *options):
    return program(SCRIBBLE, jdk, *ZGC, *options, dies=True)


def log_in(folder):
    return next(folder.glob("hs_err*.log"))


def by_log(log, word):
    return json.loads(shell("--json", "-c", f"!zaddr --log '{log}' {word}").stdout)


@pytest.mark.parametrize("vm", [(11,), (17,), (21,), (21, "-XX:+ZGenerational"), (25,)], ids=str)
def test_a_log_gives_the_layout_and_masks_that_the_core_has(vm):
    folder = crashed(*vm)
    (by_core,) = records(folder, "!zaddr Scribble.account")
    found = by_log(log_in(folder), f"RAX={by_core['value']}")
    assert [found[name] for name in FROM_THE_LAYOUT] == [by_core[name] for name in FROM_THE_LAYOUT]
    assert (found["assumed"], len(found["layouts"])) == ([], 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_may_have_been_saved_on_windows(tmp_path, encoding):
    log = log_in(crashed(17))
    copy = tmp_path / "a log.txt"
    copy.write_text(log.read_text(errors="replace"), encoding, newline="\r\n")
    found = by_log(copy, "0x0000140012345678")
    assert found == by_log(log, "0x0000140012345678") and found["judgement"] == "broken colour"


def test_a_log_that_was_cut_short_leaves_the_layout_open(tmp_path):
    head, _, _ = log_in(crashed(25)).read_text(errors="replace").partition("ZGC Globals")
    (tmp_path / "cut.log").write_text(head)
    found = by_log(tmp_path / "cut.log", "0x0000140012345678")
    assert "layout" in found["assumed"] and found["depends_on_layout"]
    assert {one["cpu"] for one in found["layouts"]} == {"x86", None}


def test_the_log_of_another_collector_is_refused():
    assert "did not use ZGC" in by_log(log_in(folder_of("25-g1-crash")), "8")["message"]


@pytest.mark.parametrize("jdk", [17, 25])
def test_a_fault_of_heapcheck_is_judged_by_the_word_in_its_slot(jdk):
    piped, named = records(crashed(jdk), "!heapcheck | !zaddr", "!zaddr Scribble.account.owner")
    assert (piped["value"], piped["judgement"]) == ("0x4141414141414141", "likely memory corruption")
    assert piped | {"command": 2} == named
