"""The Python interface, as a script uses it."""

import pexpect
import pytest

import ddrshell
from ddrshell.api import Fault, PartialAnswer, ShellError
from support.altered import altered
from support.cores import core_of, truth_of
from support.running import DDRSHELL, session_of
from support.sample import SAMPLE, SPECIMEN, TRUTH


@pytest.mark.parametrize("name", ["j9-17-gencon", "sample"])
def test_a_script_reads_objects_threads_and_records(name):
    session, truth = ddrshell.open(str(core_of(name))), truth_of(name)
    specimen, values = session.value(SPECIMEN), truth[SPECIMEN]["values"]
    assert specimen.count == values[".count"]
    assert session.plain(specimen.words[2]) == values[".latin"]
    assert session.plain(specimen.map) == truth[SPECIMEN]["map"]
    assert (len(specimen.huge), specimen.huge[-1]) == (400_000, specimen.huge[399_999])
    assert "latin" in dir(specimen)
    assert repr(specimen.latin) == f"<java.lang.String {values['.latin']!r} at {specimen.latin.address:#x}>"
    assert repr(specimen.huge).startswith("<long[400000] at 0x")
    assert list(session.instances("scenario.Specimen", live=True)) == [specimen]
    assert session.object_at(specimen.address).java_class is session.classes("scenario.Specimen")[0]
    assert "frame scenario.Locks.rest:" in repr(session.frames(session.thread("holder")))
    assert {thread.name for thread in session.threads()} >= set(truth["threads"])
    cycles = [
        sorted(record["threads"]) for record in ddrshell.run(session, "!deadlock") if record["kind"] == "deadlock"
    ]
    assert sorted(cycles) == sorted(truth["deadlocks"])


def test_failures_are_exceptions():
    session = ddrshell.open(SAMPLE)
    with pytest.raises(Fault, match="0x10"):
        session.read(0x10, 8)
    with pytest.raises(AttributeError, match="absent"):
        session.value(SPECIMEN).absent  # noqa: B018
    with pytest.raises(ShellError, match="nobody"):
        ddrshell.run(session, "!stack nobody")
    with pytest.raises(ShellError, match="not an ELF core"):
        ddrshell.open(__file__)


def test_a_partial_answer_warns(tmp_path):
    address = session_of("j9-8-gencon").evaluate("scenario.Stage.leak.elementData[9]").as_address()
    session = ddrshell.open(core_of(altered("j9-8-gencon", tmp_path, {address: b"\x40" * 4})))
    with pytest.warns(PartialAnswer, match=f"{address:#x}"):
        session.instances("scenario.Order")


def test_the_python_prompt_shares_the_session_and_comes_back(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_HISTORY", str(tmp_path / "history"))
    monkeypatch.setenv("TERM", "dumb")
    child = pexpect.spawn(DDRSHELL[0], [*DDRSHELL[1:], str(SAMPLE)], encoding="utf-8", timeout=60)
    steps = [
        ("ddr>", f"!set {SPECIMEN}.count 21"),
        (r"ddr \(altered\)>", "!python"),
        (">>>", f'print("twice", 2 * session.value("{SPECIMEN}").count)'),
        (r"twice 42(?s:.*)>>>", "exit()"),
        (r"ddr \(altered\)>", "!undo"),
        ("ddr>", f"!print {SPECIMEN}.count"),
        (str(TRUTH[SPECIMEN]["values"][".count"]) + r"(?s:.*)ddr>", "quit"),
    ]
    for expected, line in steps:
        child.expect(expected)
        child.sendline(line)
    child.expect(pexpect.EOF)
    assert child.wait() == 0
