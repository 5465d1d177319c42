"""OpenJ9's traces and shared cache: the JDK's own answers, and sessions that have the formats."""

import re
from contextlib import contextmanager
from functools import cache

from ddrshell.api.session import Session
from ddrshell.target.overlay import Change
from ddrshell.target.sources import Sources
from support.cores import core_of, folder_of
from support.sample import ask

SCENARIO = "j9-25-scenario"
FORMATTED = re.compile(r"^(\d\d:\d\d:\d\d\.\d{9}) [ *](0x\w+) +(\S+) +(\w+) +(.*)$", re.MULTILINE)


def formats():
    """Return the folder with the .dat files of the Java 25 cores."""
    return folder_of(SCENARIO).parent


@cache
def with_formats(name=SCENARIO):
    return Session(core_of(name), Sources(java_home=formats()))


def answer(session, line, kind=None, status=0):
    done = ask(line, session=session, as_json=True)
    assert done.status == status, [each for each in done.records if each["kind"] in ("error", "problem")]
    return [each for each in done.records if kind in (None, each["kind"])]


def jdmpview(command):
    answers = (folder_of(SCENARIO) / "jdmpview.txt").read_text()
    return answers.partition(f"\n> {command}\n")[2].partition("\n> ")[0]


def formatted(text):
    """Return the time, thread, id, type and message of each tracepoint in a text of ours or of the formatter's."""
    return [
        (time, int(thread, 16), name, kind, rest.strip()) for time, thread, name, kind, rest in FORMATTED.findall(text)
    ]


@contextmanager
def changed(session, changes):
    """Show other bytes at some addresses for the length of a block."""
    session.alter([Change(address, data, "a test", "", "") for address, data in changes.items()])
    try:
        yield
    finally:
        session.alter([])
