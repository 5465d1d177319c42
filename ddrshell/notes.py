"""The user's notes on a dump. They are kept apart from it, under a name that its content gives."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ddrshell.outputs import new_file
from ddrshell.plumbing.errors import ShellError
from ddrshell.target.containers.contents import NOTES
from ddrshell.target.dump import Dump

FORMAT = 1  # Users keep these files, so every format stays readable.
LOCK = ".lock"
MAX_TEXT = 10_000
MAX_FILE = 64 << 20
SAMPLES = 64  # pieces of the dump that go into its fingerprint, besides its two ends
SAMPLE_SIZE = 4096
END_SIZE = 1 << 18


class Note(NamedTuple):
    id: str
    object: int
    slot: int | None  # of the field or the element, if the note is on one
    target: str  # the expression as it was typed
    text: str
    written: str  # ISO 8601


class StoredNotes(NamedTuple):
    notes: list[Note]
    removed: list[str]  # the ids of notes that a pack would otherwise bring back


def notes_folder() -> Path:
    if folder := os.environ.get("DDRSHELL_NOTES"):
        return Path(folder)
    import platformdirs

    return platformdirs.user_data_path("ddrshell") / "notes"


def fingerprint(dump: Dump) -> str:
    """Return a name that is the same for every copy of a dump, packed or not. Changing it would lose users' notes."""
    import hashlib

    size = len(dump.content)
    digest = hashlib.sha256(size.to_bytes(8, "little") + dump.content[:END_SIZE] + dump.content[-END_SIZE:])
    for start in (size * number // SAMPLES for number in range(SAMPLES)):
        digest.update(dump.content[start : start + SAMPLE_SIZE])
    return digest.hexdigest()[:32]


class Notes:
    def __init__(self, dump: Dump) -> None:
        self._dump = dump

    @cached_property
    def path(self) -> Path:
        return notes_folder() / f"{fingerprint(self._dump)}.json"

    def all(self) -> list[Note]:
        """Return the notes, oldest first. The file is read each time, as another shell may have the dump open too."""
        packed = self._dump.contents.members.get(NOTES)
        own = _read(self.path) if notes_folder().is_dir() else StoredNotes([], [])
        merged = {note.id: note for note in [*(_read(packed).notes if packed else ()), *own.notes]}
        return sorted((note for note in merged.values() if note.id not in own.removed), key=lambda note: note.written)

    def add(self, holder: int, slot: int | None, target: str, text: str) -> Note:
        from datetime import UTC, datetime

        if not text.strip() or len(text) > MAX_TEXT:
            raise ShellError(f"a note has 1 to {MAX_TEXT:,} characters, not {len(text.strip()):,}")
        note = Note(os.urandom(8).hex(), holder, slot, target, text, datetime.now(UTC).isoformat())
        with self._changing() as stored:
            stored.notes.append(note)
        return note

    def remove(self, note: Note) -> None:
        with self._changing() as stored:
            stored.notes[:] = [other for other in stored.notes if other.id != note.id]
            stored.removed.append(note.id)

    @contextmanager
    def _changing(self) -> Iterator[StoredNotes]:
        """Lock the notes, lend them for a change, and write them back. A file that cannot be read is left as it is."""
        from filelock import FileLock

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.parent / LOCK, mode=0o600):
            stored = _read(self.path)
            yield stored
            with new_file(self.path, overwrite=True) as file:
                file.write(encoded(stored))
                file.flush()
                os.fsync(file.fileno())


def encoded(stored: StoredNotes) -> bytes:
    notes = [
        note._asdict() | {"object": hex(note.object), "slot": note.slot and hex(note.slot)} for note in stored.notes
    ]
    return json.dumps({"format": FORMAT, "notes": notes, "removed": stored.removed}, indent=1).encode()


def _read(path: Path) -> StoredNotes:
    if not path.exists():
        return StoredNotes([], [])
    if (size := path.stat().st_size) > MAX_FILE:
        raise ShellError(f"the notes in {path} have {size:,} bytes; the limit is {MAX_FILE:,}")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ShellError(f"the notes in {path} have format {stored['format']!r}, which needs a newer ddrshell")
        return StoredNotes([_note(entry) for entry in stored["notes"]], [str(id_) for id_ in stored["removed"]])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ShellError(f"the notes in {path} are broken ({error!r}); mend the file or move it away") from error


def _note(entry: Mapping[str, Any]) -> Note:
    slot = None if entry["slot"] is None else int(entry["slot"], 16)
    texts = (str(entry[name]) for name in ("target", "text", "written"))
    return Note(str(entry["id"]), int(entry["object"], 16), slot, *texts)
