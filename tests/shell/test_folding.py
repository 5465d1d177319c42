"""Long lines on a terminal."""

import os

import pexpect
import pytest

from ddrshell.plumbing.text import width_of
from ddrshell.shell.render.folding import folded
from support.running import DDRSHELL
from support.sample import SAMPLE, SPECIMEN, ask


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("  on a.B  !stackslots --frame 0 0x12345", ["  on a.B", " !stackslots --frame 0 0x12345"]),
        ("  cause  one two three four five six", ["  cause  one two three four", "         five six"]),
        ('a text that is "kept  as it is stored"', ["a text that is", '  "kept  as it is stored"']),
        ("世界 " * 7 + "end", ["世界 世界 世界 世界 世界 世界", "  世界 end"]),
        ("too long " + "x" * 31, ["too long " + "x" * 31]),
    ],
)
def test_a_line_breaks_between_pieces(line, expected):
    assert folded(line, 30) == expected


def test_a_terminal_gets_the_same_words_within_its_width():
    commands = ["!deadlock", "!threads", f"!elementinfo {SPECIMEN}", "!memtag --corrupt"]
    arguments = [*DDRSHELL[1:], str(SAMPLE), *(word for command in commands for word in ("-c", command))]
    with pexpect.spawn(DDRSHELL[0], arguments, env=os.environ | {"NO_COLOR": "1"}, encoding="utf-8") as child:
        child.expect(pexpect.EOF, timeout=120)
    whole = ask(*commands).out
    assert child.before.split() == whole.split()
    assert max(map(width_of, child.before.splitlines())) <= 80 < max(map(width_of, whole.splitlines()))


def test_a_frames_number_keeps_its_method_beside_it():
    first, *_ = folded("  #12  " + "a.very.long.Class.method" * 2 + "(Class.java:1)  interpreted", 40)
    assert first.split()[:2] == ["#12", "a.very.long.Class.method" * 2 + "(Class.java:1)"]
