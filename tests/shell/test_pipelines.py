"""Filters, pipes into commands, redirects, and pointers that paste back."""

import json
import re

import pytest

from support.running import session_of
from support.sample import SPECIMEN, TRUTH, ask, field_of, refusal

RING = ["ring-0", "ring-1", "ring-2"]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("!threads | grep ring-", RING),
        ("!threads|grep -i RING-|head 2", RING[:2]),
        ("!threads ring | grep -v ring-1", ["ring-0", "ring-2"]),
        ('!threads | grep -E "^(ring|juc)-1"', ["ring-1", "juc-1"]),
        ("!threads | grep juc*WAITING", ["juc-0", "juc-1"]),
        ("!threads | grep -F juc*WAITING", []),
        ("!threads ring | sort -r name | head -1", ["ring-2"]),
        ("!threads | sort -r id | sort id | head -n 1", ["main"]),
        ("!threads | head 0", []),
    ],
)
def test_filters_keep_the_same_in_text_and_json(line, names):
    assert field_of(line, "name") == names
    assert [row.split()[0] for row in ask(line).out.splitlines()[1:]] == names


def test_count_leaves_out_titles_and_notes():
    assert ask("!threads ring | count", "!threads nobody | count").out == "3\n0\n"


def test_head_stops_the_command(plugin):
    plugins = (plugin("endless", "while True:\n    yield record('line', 'y')"),)
    assert ask("!endless | head 2", plugins=plugins).out == "y\ny\n"


def test_a_pipe_gives_an_object_to_a_command_that_takes_one():
    assert field_of("!threads ring | !elementinfo", "address") == field_of("!threads ring", "object")
    assert field_of("!threads ring | !print", "address") == field_of("!threads ring", "object")
    counts = [monitor["count"] for monitor in field_of("!threadmonitors holder | !elementinfo", "monitor")]
    assert sorted(counts) == sorted(TRUTH["threads"]["holder"]["holds"].values())


@pytest.mark.parametrize("source", ["!threads | grep ^holder -E", "!threadmonitors holder", "!stack holder"])
def test_a_pipe_gives_the_thread_once_to_a_command_that_takes_one(source):
    assert ask(f"{source} | !stack")[:2] == ask("!stack holder")[:2]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!threads |", "a command is missing"),
        ("grep main", "put it after |"),
        ("!threads | quit", "nothing can be piped into quit"),
        ("!threads | !coreinfo", "takes no address"),
        ("!threads | count | !print", "count records have no address"),
        ("!threads | sort weight", "no field 'weight'"),
        ("!threads | grep -E (", "'(' is not a regular expression"),
        ("!threads | wc -l", "there is no command wc"),
        ("!threads >", "takes one file name"),
        ("!threads > a b", "takes one file name"),
    ],
)
def test_a_bad_pipeline_gets_one_line(line, words):
    assert words in refusal(line)


def test_redirects_replace_and_append(tmp_path):
    file = tmp_path / "my notes"
    file.write_text("old")
    assert ask(f'!print 1 > "{file}"', f'!print 2 >>"{file}"', "!print 3") == (0, "3 (0x3)\n", "")
    assert file.read_text() == "1 (0x1)\n2 (0x2)\n"
    assert ask(f"!threads ring | count >{tmp_path}/json", as_json=True).out == ""
    assert json.loads((tmp_path / "json").read_text()) == {"kind": "count", "command": 1, "count": 3, "partial": False}


def test_a_failed_command_leaves_the_file_alone(tmp_path):
    (tmp_path / "out").write_text("old")
    assert ask(f"!stack nobody > {tmp_path}/out").status == 1
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "old")]


def test_text_from_the_dump_cannot_drive_the_terminal():
    assert "\x1b" in TRUTH[SPECIMEN]["values"][".wide"]
    assert r"\x1b[31m" in ask(f"!print {SPECIMEN}.wide").out


@pytest.mark.parametrize("core", [None, "j9-8-gencon"])
def test_every_pointer_pastes_back(core):
    session = core and session_of(core)
    lines = [f"!elementinfo {SPECIMEN}", "!elementinfo scenario.Locks", "!threadmonitors", "!deadlock", "!monitors"]
    lines += ["!classinfo scenario.Specimen", "!classloaders", "!classes scenario", "!threads holder | !stackslots"]
    lines += ["!memtag --corrupt" if core else f"!zaddr {SPECIMEN}.latin"]
    answer = ask(*lines, session=session)
    pasted = set(re.findall(r"![a-z]+ 0x[0-9a-f]+", answer.out))
    assert (answer.status, answer.err) == (0, "")
    assert {line.split()[0] for line in pasted} >= {"!elementinfo", "!classinfo", "!stack"}
    for line in sorted(pasted):
        status, out, err = ask(line, session=session)
        assert (status, err, line.split()[1] in out) == (0, "", True), line


def printed(line):
    return [record["value"] for record in ask(line, as_json=True).records if "value" in record]


def test_a_path_after_a_pipe_starts_at_each_object():
    line = "!instances scenario.Order --where id<3 | sort -r .id | !print .customer"
    assert printed(line) == ["customer-2", "customer-1", "customer-0"]
    assert printed("!instances scenario.Specimen | !print .grid[0][1]") == [2]


def test_objects_sort_by_what_they_retain():
    line = "!instances scenario.Order --where id<5 | sort -r retained | !print .payload.length"
    assert printed(line) == [40, 32, 24, 16, 8]


def test_tail_keeps_the_last_results():
    assert field_of("!threads | tail 2", "name") == field_of("!threads", "name")[-2:]
