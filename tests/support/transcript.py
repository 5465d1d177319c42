"""jdmpview's answers on the scenario of Java 25, and ours to the same words."""

import re

from support.cores import openj9
from support.openj9_model import jdmpview
from support.running import session_of
from support.sample import ask

RECORDED = "j9-25-scenario"


def recorded(start):
    """Return each command of the transcript that starts like this, with jdmpview's answer."""
    text = (openj9("25-scenario") / "jdmpview.txt").read_text()
    lines = re.findall(rf"^> ({re.escape(start)}.*)$", text, re.MULTILINE)
    assert lines
    return [(line, jdmpview("25-scenario", f"{line}\n").partition("\n")[2]) for line in lines]


def answer(line, kind=None, core=RECORDED, status=0):
    """Return the records of a command. `core` is a name or a session."""
    done = ask(line, session=core if hasattr(core, "vm") else session_of(core), as_json=True)
    assert done.status == status, [record for record in done.records if record["kind"] in ("error", "problem")]
    return [record for record in done.records if kind in (None, record["kind"])]


def pointer(digits):
    """Return an address of jdmpview's as our JSON spells it."""
    return hex(int(digits, 16))


def dotted(member):
    """Return `java/lang/Object.<init>(Lx/Y;)V` with dots in its class's name."""
    name, bracket, signature = member.partition("(")
    return name.replace("/", ".") + bracket + signature
