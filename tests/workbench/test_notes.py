"""Notes, and the files that users keep them in."""

import json
import shutil

import pytest

from ddrshell.notes import fingerprint
from support.running import records, shell, text
from support.sample import SAMPLE, SPECIMEN, ask, sample_session

# These two are promises: a change to either would lose users their notes.
SAMPLE_FINGERPRINT = "d2deba5e298f9e881a06a31f8e394e91"
FORMAT_1 = """{"format": 1, "removed": [], "notes": [{"id": "1", "object": "ADDRESS", "slot": null,
"target": "it", "text": "from format 1", "written": "2026-01-01T00:00:00+00:00"}]}"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DDRSHELL_NOTES", str(tmp_path / "notes"))
    return tmp_path / "notes"


def texts(found):
    return [note["text"] for record in found for note in record.get("notes", ())]


def test_a_note_outlives_the_shell_and_shows_wherever_its_object_does():
    text("sample", "!note scenario.Locks.contended the café's lock")
    for line in ["!elementinfo scenario.Locks.contended", "!threadmonitors holder", "!monitors", "!deadlock"]:
        assert "note: the café's lock" in ask(line).out, line
    assert texts(records("sample", "!print scenario.Locks.contended")) == ["the café's lock"]
    assert "note:" not in ask("!print scenario.Locks.condition").out


@pytest.mark.parametrize(
    ("target", "holder"),
    [(f"{SPECIMEN}.count", SPECIMEN), (f"{SPECIMEN}.huge[7]", f"{SPECIMEN}.huge"), ("--field Stage.leak", "Stage")],
)
def test_a_note_on_a_field_or_an_element(target, holder):
    assert ask(f"!note {target} look here").status == 0
    for line in [f"!print {target.split()[-1]}", f"!elementinfo {holder}"]:
        assert texts(ask(line, as_json=True).records) == ["look here"]
    assert texts(ask(f"!print {SPECIMEN}.huge[8]", as_json=True).records) == []


def test_notes_travel_in_a_pack_and_can_be_removed_there(folder, tmp_path, monkeypatch):
    text("sample", f"!note {SPECIMEN} first", f"!note {SPECIMEN}.count second", f"!pack {tmp_path}/case")
    shutil.rmtree(folder)
    monkeypatch.setenv("DDRSHELL_CACHE", str(tmp_path / "cache"))

    def listed(*before):
        done = shell(tmp_path / "case", "--json", input="\n".join([*before, "!note"]))
        return [record["text"] for record in map(json.loads, done.stdout.splitlines()) if "number" in record]

    assert listed() == ["first", "second"]
    assert listed("!note --remove 1") == listed() == ["second"]


def test_format_1_is_found_and_read(folder):
    assert fingerprint(sample_session().core) == SAMPLE_FINGERPRINT
    folder.mkdir()
    address = hex(sample_session().evaluate(SPECIMEN).as_address())
    (folder / f"{SAMPLE_FINGERPRINT}.json").write_text(FORMAT_1.replace("ADDRESS", address))
    assert "note: from format 1" in ask(f"!print {SPECIMEN}").out


@pytest.mark.parametrize(("content", "words"), [("{", "broken"), ('{"format": 2}', "newer")])
def test_a_file_that_cannot_be_read_is_never_replaced(folder, content, words):
    folder.mkdir()
    (file := folder / f"{SAMPLE_FINGERPRINT}.json").write_text(content)
    done = shell(SAMPLE, "-c", f"!note {SPECIMEN} more", "-c", f"!print {SPECIMEN}.count")
    assert (done.returncode, file.read_text(), len(done.stdout.split())) == (1, content, 1)
    assert words in done.stderr


def test_a_note_is_private_and_stays_text(folder):
    assert "\x1b" not in ask(f"!note {SPECIMEN} \x1b[2J", f"!print {SPECIMEN}").out
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0} and any(folder.iterdir())
