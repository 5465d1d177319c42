"""Long lines on a terminal."""

import os
import re

import pexpect
import pytest

from ddrshell.api.records import Bar, Pointer
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.packages import shortened, spelt_out
from ddrshell.plumbing.text import width_of
from ddrshell.shell.render.alignment import TextTable
from ddrshell.shell.render.folding import fitted, folded
from support import threads_only
from support.running import DDRSHELL
from support.sample import SAMPLE, SPECIMEN, ask


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  on a.B  !stackslots --frame 0 0x12345", ["  on a.B", " !stackslots --frame 0 0x12345"]),
        ("  cause  one two three four five six", ["  cause  one two three four", "         five six"]),
        ('a text that is "kept  as it is stored"', ["a text that is", '  "kept  as it is stored"']),
        ("世界 " * 7 + "end", ["世界 世界 世界 世界 世界 世界", "  世界 end"]),
        ("1. one two three four five six seven", ["1. one two three four five six", "   seven"]),
        ("it is all shown by '!threads --group'", ["it is all shown by", "  '!threads --group'"]),
        ("the heap has a size of 410.0 KiB", ["the heap has a size of", "  410.0 KiB"]),
        ("  #1   Outer$Inner.run(Outer.java:7)", ["  #1   Outer$Inner.run", "       (Outer.java:7)"]),
        (
            "  see  it at Outer$Inner.run(Outer.java:7),",
            ["  see  it at", "       Outer$Inner.run", "       (Outer.java:7),"],
        ),
        ("too long " + "x" * 31, ["too long " + "x" * 31]),
    ],
)
def test_a_line_breaks_between_pieces(line, expected):
    assert folded(line, 30) == expected


def initials(text):
    """The words of a text, with only the initials of packages. An empty cell at a row's end may be left out."""
    return [word for word in re.sub(r"\b([a-z])\w*\.(?=\w)", r"\1.", text).split() if word != "-"]


def test_a_terminal_gets_the_same_words_within_its_width():
    commands = ["!deadlock", "!threads", f"!elementinfo {SPECIMEN}", "!memtag --corrupt"]
    arguments = [*DDRSHELL[1:], str(SAMPLE), *(word for command in commands for word in ("-c", command))]
    with pexpect.spawn(DDRSHELL[0], arguments, env=os.environ | {"NO_COLOR": "1"}, encoding="utf-8") as child:
        child.expect(pexpect.EOF, timeout=120)
    whole = ask(*commands).out
    assert initials(child.before) == initials(whole)
    assert max(map(width_of, child.before.splitlines())) <= 80 < max(map(width_of, whole.splitlines()))


def test_a_frames_number_keeps_its_method_beside_it():
    first, *_ = folded("  #12  " + "a.very.long.Class.method" * 2 + "(Class.java:1)  interpreted", 40)
    assert first.split()[:2] == ["#12", "a.very.long.Class.method" * 2 + "(Class.java:1)"]


NODE = "java.util.concurrent.ConcurrentHashMap$Node"
FILTERS = "org.apache.catalina.core.ApplicationFilterChain"


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        (NODE, 43, NODE),
        (NODE, 42, "j.util.concurrent.ConcurrentHashMap$Node"),
        (NODE, 10, "j.u.c.ConcurrentHashMap$Node"),
        (f"{FILTERS}.doFilter(Chain.java:1)", 0, "o.a.c.c.ApplicationFilterChain.doFilter(Chain.java:1)"),
        (f'"a {NODE}" in {NODE}', 0, f'"a {NODE}" in j.u.c.ConcurrentHashMap$Node'),
    ],
)
def test_packages_are_shortened_only_as_far_as_needed(text, width, expected):
    assert shortened(text, width) == expected


@pytest.mark.parametrize(
    "text",
    [
        f"!instances {NODE}",
        f"-XX:CompileCommand=exclude,{FILTERS}::run",
        f"-Dmap={NODE}",
        f"/lib/{NODE}",
        "db.acme.com",
    ],
)
def test_commands_options_paths_and_hosts_stay_whole(text):
    assert shortened(text) == text


def test_a_line_is_shortened_before_it_is_folded_unless_it_is_data():
    line = f"  .table -> {NODE}[16]  !elementinfo 0xfc3bfcf0"
    assert list(fitted([line], 80, True)) == [line.replace("java.util", "j.u")]
    assert NODE in "".join(fitted([line], 80, False))


def table_lines(rows, room):
    table = TextTable()
    return [*(line for cells in rows for line in table.add(cells, room, True)), *table.finish()]


def test_a_table_gives_up_packages_and_then_bars_before_it_folds():
    rows = [{"share": Bar(1), "class": FILTERS, "see": Pointer(0xFC3BFCF0, "!classinfo")}]
    link = "!classinfo 0xfc3bfcf0"
    assert table_lines(rows, 0)[1:] == [f"100.0%  {FILTERS}  {link}"]
    assert table_lines(rows, 80)[1:] == [f"100.0% {'█' * 10}  o.a.c.core.ApplicationFilterChain       {link}"]
    assert table_lines(rows, 61)[1:] == [f"100.0%  o.a.c.c.ApplicationFilterChain  {link}"]


def test_every_row_of_a_wide_table_breaks_at_the_same_column():
    rows = [{"name": name, "state": "BLOCKED", "in": place} for name, place in (("n" * 25, "Till.pay"), ("b", "A.b"))]
    assert table_lines([*rows, {"name": "c", "state": "NEW", "in": None}], 40) == [
        *(f"{'NAME':25}  STATE", "    IN"),
        *(f"{'n' * 25}  BLOCKED", "    Till.pay"),
        *(f"{'b':25}  BLOCKED", "    A.b"),
        f"{'c':25}  NEW",
    ]


def test_a_name_that_is_too_wide_for_its_column_stays_near_it():
    table, name = TextTable(), "JavacParser$SimpleEndPosTable.endPosMap"
    for size, owner in ((6_158_234, "List.head"), (8, name)):
        assert list(table.add({"objects": size, "bytes": size, "owner": owner}, 60, True)) == []
    assert list(table.finish())[-2:] == ["        8          8", name.rjust(60)]


def test_a_shortened_name_can_be_pasted_back():
    assert ask("!instances j.u.c.ConcurrentHashMap$Node --count") == ask(f"!instances {NODE} --count")
    assert ask("!print j.l.Integer.MAX_VALUE").out == "2147483647\n"
    assert "no loaded class is named j.x.Integer" in ask("!print j.x.Integer.MAX_VALUE").err


@pytest.mark.parametrize(
    ("line", "short", "whole"),
    [
        ("!histogram --retained {}HashMap", "j.u.", "java.util."),
        ("!classes {}ConcurrentHashMap$N", "j.u.c.", "java.util.concurrent."),
        ("!methods {}HashMap.get", "j.u.", "java.util."),
        ("!threads --in {}LockSupport.park", "j.u.c.l.", "java.util.concurrent.locks."),
        ("!exceptions {}OutOfMemoryError", "j.l.", "java.lang."),
        ("!retained {}concurrent.*", "j.u.", "java.util."),
        ("!owners --field 'static {}MethodType.internTable'", "j.l.i.", "java.lang.invoke."),
        ("!dominators --by class --under {}System", "j.l.", "java.lang."),
        ("!waste {}PrintStream.textOut", "j.i.", "java.io."),
        ('!sql SELECT count(*) FROM "{}HashMap"', "j.u.", "java.util."),
    ],
)
def test_a_shortened_name_serves_in_a_pattern_and_as_a_table(line, short, whole):
    answer = ask(line.format(short))
    assert answer == ask(line.format(whole)) != ask(line.format("no.such.")) and answer.status == 0


def test_initials_are_spelt_out_only_if_that_is_needed_and_certain():
    names = ["a.b.Cart", "app.bank.Cart", "app.bank.Till", "app.base.Tax"]
    assert [spelt_out(each, names) for each in ("a.b.*", "a.b.Till", "a.b.No")] == ["a.b.*", "app.bank.Till", "a.b.No"]
    with pytest.raises(ShellError, match=r"pick one: app.bank.T\*, app.base.T\*"):
        spelt_out("a.b.T*", names)
    assert "write 'java.util.HashMap' for" in ask("!sql FROM class_sizes WHERE name = 'j.u.HashMap'").out


def test_an_answer_says_only_once_how_to_take_a_better_dump():
    session = threads_only.session()
    text = ask("!memory", "!memory", session=session).out
    assert text.count("Not known of") > 8 and text.count("ddrshell --pid") == text.count("GC.heap_dump") == 2
    notes = ask("!memory", session=session, as_json=True).records
    assert all("ddrshell --pid" in each["message"] for each in notes if each["kind"] == "note")
