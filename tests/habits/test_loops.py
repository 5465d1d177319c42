"""jdmpview's `!foreach` and `!do`, and its filters that cut lines."""

import pytest

from support.running import shell
from support.sample import ask, field_of, refusal


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    body = "    yield record('words', ['one Two three -Xmx', 'alone'])"
    (folder / "words.py").write_text(f"from ddrshell.api import record\ndef run(session):\n{body}")
    return (folder,)


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ("tokens 2", ["Two"]),
        ("tokens 2 2", ["Two Two"]),
        ("tokens -1", ["-Xmx", "alone"]),
        ("tokens 3..-1,1", ["three -Xmx one", "alone"]),
        ("tokens -9..-3", ["one Two"]),
        ("tokens ..2", ["one Two", "alone"]),
        ("tokens -keep 2..3", ["Two three", "alone"]),
        ("tokens 9", []),
        ("charsFrom Two", ["Two three -Xmx"]),
        ("charsFrom two", []),
        ("charsFrom -e -ignoreCase -keep two", [" three -Xmx", "alone"]),
        ("charsFrom -Xmx", ["-Xmx"]),
        ("charsTo -i TWO", ["one "]),
        ("charsTo -include --keep Two", ["one Two", "alone"]),
        ("charsFrom T | charsTo -", ["Two three "]),
    ],
)
def test_a_filter_cuts_text_and_json_alike(cut, expected, plugins):
    assert ask(f"!words | {cut}", plugins=plugins).out.splitlines() == expected
    assert field_of(f"!words | {cut}", "text", plugins=plugins) == expected


def test_an_address_that_is_cut_out_pipes_on():
    assert ask("!threads flags | grep '\"holder' | tokens 2..3 | !stack") == ask("!stack holder")


@pytest.mark.parametrize(
    "lines",
    [
        ["!foreach", "holder", "# skipped", " blocked-0 ", ""],
        ["!foreach", "holder", "blocked-0"],
        ["foreach holder blocked-0"],
        ["!threads | grep -E '^(holder|blocked-0) ' | sort -r name | !foreach"],
        ["!threads | tokens 1 | grep -E '^(holder|blocked-0)$' | sort -r | !foreach"],
    ],
)
def test_each_way_to_make_a_list(lines):
    assert ask(*lines, "!do quiet !stack").out.endswith(ask("!stack holder", "!stack blocked-0").out)


def test_do_takes_a_token_echoes_and_goes_on_after_a_failure():
    done = ask("foreach 2 0 3", "!do echo token=@ !print 6 / @")
    rule = "=" * 40
    assert done.out.splitlines()[1:] == [
        "> !print 6 / 2",
        "3 (0x3)",
        rule,
        "> !print 6 / 0",
        rule,
        "> !print 6 / 3",
        "2 (0x2)",
    ]
    assert done.status == 1 and done.err.count("error") == 1


def test_do_runs_aliases_and_options_and_feeds_a_pipe():
    _, *records = ask(
        "foreach blocked waiting", "do !threads --state | count", "do info thread --help", as_json=True
    ).records
    assert records[0]["count"] == sum(
        len(field_of(f"!threads --state {each}", "name")) for each in ("blocked", "waiting")
    )
    assert [each["foreach"] for each in records if each["kind"] == "alias"] == ["blocked", "waiting"]


def test_a_list_ends_with_its_file_and_a_file_cannot_loop_for_ever(tmp_path):
    (tmp_path / "list").write_text("!foreach\r\n1\r\n2\r\n")
    assert shell(input=f"source {tmp_path / 'list'}\n!print 0\n!do quiet !print\n").stdout.split()[::2] == [
        "0",
        "1",
        "2",
    ]
    (tmp_path / "again").write_text("do source\n")
    assert "nested more than" in ask(f"foreach {tmp_path / 'again'} {tmp_path / 'again'}", "do source").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("!findvm | tokens 0", "'0' is not a word's position"),
        ("!findvm | tokens 3..2", "'3..2' is not"),
        ("!findvm | charsTo", "needs PATTERN"),
        ("!flags | foreach", "pick a word of each with 'tokens'"),
        ("!do do", "other than do"),
        ("!do quiet", "needs a command"),
    ],
)
def test_a_slip_gets_one_line(line, words):
    assert words in refusal(line)
