"""What a release offered still works. Each folder here was written by the release that it is named for.

`interface.json` has its commands' options, the fields and types of the records that it gave on the sample core, and its
Python names. The other files are its notes on the sample core, and the manifest of a pack.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import zstandard

import ddrshell
import ddrshell.api
from ddrshell.shell.registry import Registry
from support.running import shell
from support.sample import SAMPLE, ask, sample_session

RELEASE = Path(__file__).with_name("6a66760")
INTERFACE = json.loads((RELEASE / "interface.json").read_text())
NOTES = RELEASE / "d2deba5e298f9e881a06a31f8e394e91.json"  # named by the sample core's identity
TYPES = {"text": str, "number": int | float, "boolean": bool, "list": list, "object": dict, None: object}
FLAGS = "-c -f --command --file --json --echo --plugin-dir --java-home --sysroot --ddr-blob --version -version"
FLAGS += " -core -zip -cmdfile -outfile -append -overwrite"


def test_commands_and_options():
    now = {command.name: {option.flag for option in command.options} for command in Registry()}
    assert {
        name: set(flags) - now[name] for name, flags in INTERFACE["options"].items() if set(flags) - now[name]
    } == {}
    assert set(FLAGS.split()) <= set(shell("--help").stdout.replace(",", " ").split())


@pytest.mark.parametrize("line", INTERFACE["records"])
def test_records_keep_their_fields(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answer = ask(line, as_json=True)
    assert answer.status == 0, answer.out[-300:]
    for kind, fields in INTERFACE["records"][line].items():
        found = [record for record in answer.records if record["kind"] == kind]
        for name, wanted in fields.items():
            values = [record[name] for record in found if name in record]
            assert values, (kind, name)
            assert wanted is None or any(isinstance(value, TYPES[wanted]) for value in values), (kind, name)


def test_python_names():
    session = ddrshell.open(SAMPLE, java_home=None, sysroot=None, ddr_blob=None)
    specimen, thread = session.value("scenario.Stage.specimen"), session.thread("holder")
    (frame, *_), java_class = session.frames(thread), specimen.java_class
    examples = [session, specimen, thread, frame, java_class, frame.method, java_class.instance_fields[0]]
    for name, members in INTERFACE["python"].items():
        public = getattr(ddrshell.api, name)
        assert [m for m in members if not hasattr(next(e for e in examples if isinstance(e, public)), m)] == [], name


def texts_of_notes(dump):
    found = ddrshell.run(ddrshell.open(dump), "!note")
    return sorted(record["text"] for record in found if "text" in record)


def test_notes(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path))
    shutil.copy(NOTES, tmp_path)
    assert texts_of_notes(SAMPLE) == ["a field", "the one to look at"]


def test_a_pack(tmp_path):
    """It is put together here as the release did, but without the C library's files, which the sample can spare."""
    members = {"ddrshell-pack.json": RELEASE / "ddrshell-pack.json", "notes.json": NOTES}
    with zstandard.open(tmp_path / "case", "wb") as file, tarfile.open(fileobj=file, mode="w|") as archive:
        for name, source in (members | {"core": sample_session().core.plain_path}).items():
            archive.add(source, name)
    assert texts_of_notes(tmp_path / "case") == ["a field", "the one to look at"]
