"""The prompt, through a pseudo-terminal, and what it completes."""

import os
import re
from contextlib import contextmanager

import pexpect
import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from ddrshell.api.session import Session
from ddrshell.shell.completion import ShellCompleter
from support.running import DDRSHELL
from support.sample import SAMPLE, SPECIMEN, TRUTH, dispatcher_for

UP = "\x1b[A"
# The prompt turns bracketed paste on as it starts to read keys, and off once it has a line.
READING, DONE = "\x1b[?2004h", "\x1b[?2004l"
COLOUR = re.compile(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]")


@pytest.fixture
def terminal(tmp_path):
    @contextmanager
    def start(*arguments, **variables):
        settings = {"DDRSHELL_HISTORY": str(tmp_path / "history"), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        environment = os.environ | settings | {"NO_COLOR": ""} | variables
        words = [*DDRSHELL[1:], *map(str, arguments)]
        with pexpect.spawn(DDRSHELL[0], words, env=environment, encoding="utf-8", timeout=120) as child:
            child.expect_exact(READING)
            yield child
            child.sendeof()
            child.expect(pexpect.EOF)
            assert "Traceback" not in child.before

    return start


def enter(child, keys=""):
    """What the command printed."""
    child.send(keys + "\r")
    child.expect_exact(DONE)
    child.expect_exact(READING)
    return child.before


def test_history_is_kept_and_private(terminal, tmp_path):
    with terminal() as child:
        assert "0x2a" in enter(child, "!print 6*7")
    with terminal() as child:
        child.send(UP)
        child.expect("6.*7")
        assert "0x2a" in enter(child)
    assert (tmp_path / "history").stat().st_mode & 0o077 == 0


def test_tab_completes_a_command_and_a_path(terminal):
    with terminal(SAMPLE, NO_COLOR="1") as child:
        for typed, rest in [("!prin", "t"), (" scenario.Stag", "e"), (".speci", "men"), (".lat", "in")]:
            child.send(typed)
            child.expect_exact(typed[-3:])
            child.send("\t")
            child.expect_exact(rest)
        assert TRUTH[SPECIMEN]["values"][".latin"] in enter(child)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colours_yield_to_no_color(terminal, no_colour):
    with terminal(NO_COLOR=no_colour) as child:
        child.send("!print 0x10")
        child.expect_exact("0x10")
        typed = child.before
        shown = [typed, enter(child), enter(child, "!nonsense")]
    assert [bool(COLOUR.search(text)) for text in shown] == [not no_colour] * 3


def test_ctrl_c_stops_the_command_and_not_the_shell(terminal, plugin):
    folder = plugin("spin", "yield record('line', 'started')\nwhile True:\n    pass")
    with terminal("--plugin-dir", folder) as child:
        child.send("!spin\r")
        child.expect_exact("started")
        child.sendintr()
        child.expect_exact("interrupted")
        child.expect_exact(READING)
        child.send("half a line")
        child.sendintr()
        child.expect_exact(READING)
        assert "0x2a" in enter(child, "!print 42")
    assert child.exitstatus == 0


def test_a_slow_completion_holds_up_neither_ctrl_c_nor_enter(terminal, tmp_path):
    """This plugin makes the list of classes take for ever."""
    (tmp_path / "slow.py").write_text(
        "import sys\nfrom ddrshell.model.classes import Classes\n"
        "def run(session):\n"
        "    'Slow.'\n"
        "    def endless(_):\n"
        "        print('SEARCHING', file=sys.__stderr__)\n"
        "        while True: session.memory.readable(0)\n"
        "    Classes.by_name = endless\n"
        "    yield from ()\n"
    )
    with terminal(SAMPLE, "--plugin-dir", tmp_path) as child:
        enter(child, "!slow")
        for key in ("\x03", "\r"):
            child.send("!print 6*7\t")
            child.expect_exact("SEARCHING")
            child.send(key)
            child.expect_exact(DONE)
            child.expect_exact(READING)
        assert "0x2a" in child.before


def completions(typed, session=None):
    completer = ShellCompleter(dispatcher_for(session))
    return [found.text for found in completer.get_completions(Document(typed), CompleteEvent())]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("!threadmo", ["!threadmonitors"]),
        ("help THREADMO", ["!threadmonitors"]),
        ("!threads | gre", ["grep"]),
        ("!threads --sta", ["--state"]),
        ("!threads --state BL", ["BLOCKED"]),
        ("!threads --state bl", ["BLOCKED"]),
        ("!stack ring", ["ring-0", "ring-1", "ring-2"]),
        ("!stack Sig", ['"Signal Dispatcher"']),
        ('!stack "Sig', ['"Signal Dispatcher"']),
        ('!stack "Signal D', ['"Signal Dispatcher"']),
        ("!classinfo scen", ["scenario."]),
        ("!classinfo scenario/Sta", ["scenario/Stage"]),
        ("!print scenario.Stage.spec", [SPECIMEN]),
        (f"!print {SPECIMEN}.inner.ta", [f"{SPECIMEN}.inner.tag"]),
        (f"!print {SPECIMEN}.grid[1].", [f"{SPECIMEN}.grid[1].length"]),
        (f"!print {SPECIMEN}.nothing.", []),
        ("!print (0x8).", []),
        ("!nonsense a", []),
    ],
)
def test_completions(typed, offered):
    assert completions(typed) == offered


def test_completion_with_no_dump_offers_nothing():
    assert completions("!stack m", Session()) == []


def test_ctrl_c_stops_a_query(terminal):
    with terminal(SAMPLE, NO_COLOR="1") as child:
        assert "42" in enter(child, "!sql SELECT 6 * 7")
        child.send("!sql SELECT sum(hash(range)) FROM range(1000000000000)\r")
        child.expect_exact(DONE)
        assert child.expect_exact([READING, pexpect.TIMEOUT], timeout=1)
        child.sendintr()
        child.expect_exact(READING, timeout=20)
        assert "error" not in child.before
        assert "42" in enter(child, "!sql SELECT 6 * 7")


def test_long_output_waits_for_a_key_and_can_be_given_up(terminal):
    with terminal(SAMPLE, NO_COLOR="1", DDRSHELL_NO_PAGER="") as child:
        child.send("!sql SELECT 'row-' || range FROM range(1000)\r")
        child.expect_exact("-- more")
        assert "row-20" in child.before and "row-30" not in child.before
        child.send(" ")
        child.expect_exact("row-40")
        child.expect_exact("-- more")
        child.send("q")
        child.expect_exact("ddr>")
        assert "row-50" not in child.before
