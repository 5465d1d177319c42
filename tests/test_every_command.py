"""Every registered command, on both VMs, in text and in JSON. What is typed is the examples in its own help."""

import io
import re

import pytest

from ddrshell.api.session import Session
from ddrshell.shell.registry import Registry
from support.cores import ROOT, core_of, truth_of
from support.sample import ask

COMMANDS = {command.name: command for command in Registry()}
CORES = ["j9-17-fullrefs-jit", "sample"]
# For those whose examples name a file, an address, an earlier step, or what only one VM has.
INSTEAD = {
    "!disassemble": ["!disassemble scenario.Locks.hotOuter --limit 12"],
    "!findheader": ["!findheader {block}+16"],
    "!memtag": ["!memtag {block}", "!memtag --corrupt"],
    "!restore": ["!snapshot before", "!restore before"],
    "!struct": ["!struct --as {thread_type} {thread}"],
    "!sym": ["!sym Java_*"],
    "!zaddr": ["!zaddr --layout generational 0x020000c915844910"],
    "open": ["open {core}"],
    "source": ["source /dev/null"],
}
LISTED_KINDS = {"note", *re.findall(r"^\| `(\w+)`", (ROOT / "docs" / "records.md").read_text(), re.MULTILINE)}
ONLY_OPENJ9 = {"!romclasssummary", "!segments", "!findoverlappingsegments", "!walkj9pool", "!walkj9hashtable"}
SILENT = {"!python", "source"}


def lines_for(name, session, core):
    known = {"core": session.path, "block": truth_of(core)["native_blocks"][0]["address"]}
    known |= {"thread": hex(session.thread("main").address), "thread_type": session.vm.thread_type}
    return [line.format(**known) for line in INSTEAD[name]] if name in INSTEAD else COMMANDS[name].examples


@pytest.fixture(scope="module", params=CORES)
def core(request):
    return request.param


@pytest.fixture(scope="module")
def session(core):
    return Session(core_of(core))


@pytest.mark.parametrize("as_json", [False, True], ids=["text", "json"])
@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"quit", "exit"}))
def test_it_answers(name, as_json, session, core, tmp_path, monkeypatch):
    if name in ("!trace", "!snaptrace", "!tpconfig") and session.vm.family == "HotSpot":
        assert "only OpenJ9" in ask(name, session=session).err
        return
    if name in ONLY_OPENJ9 and session.vm.family == "HotSpot":
        assert "only OpenJ9" in ask(f"{name} 0x1230" if "walk" in name else name, session=session).err
        return
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    monkeypatch.setattr("sys.stdin", io.StringIO())
    answers = {line: ask(line, session=session, as_json=as_json) for line in lines_for(name, session, core)}
    assert any(answer.out for answer in answers.values()) or name in SILENT
    for line, answer in answers.items():
        assert answer.status == 0, (line, answer.err or answer.out[-300:])
        assert not as_json or all({"kind", "command"} <= record.keys() for record in answer.records)
        if as_json and name != "!python":
            assert {record["kind"] for record in answer.records} <= LISTED_KINDS
    if session.changes:
        session.alter([])


def test_each_has_a_summary_an_example_and_a_line_for_each_argument():
    for command in COMMANDS.values():
        assert command.summary.endswith(".") and command.examples, command.name
        assert all(parameter.description for parameter in [*command.positionals, *command.options]), command.name
