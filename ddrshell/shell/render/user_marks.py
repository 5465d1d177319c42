"""Adds to any command's records what the user has done to the dump: notes, and what-if changes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ddrshell.api.records import Pointer, Record, heading
from ddrshell.api.session import Session
from ddrshell.model.objects import JavaObject
from ddrshell.notes import Note
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.text import counted
from ddrshell.shell.line import Line
from ddrshell.shell.render.renderers import plain_lines, warn


def with_user_marks(records: Iterable[Record], session: Session, line: Line) -> Iterator[Record]:
    try:
        notes = session.notes.all() if session.has_dump else []
    except ShellError as error:
        notes = []
        warn(str(error))
    records = _with_notes(records, notes, line) if notes else records
    lists_changes = False
    for record in records:
        lists_changes |= record.kind == "change"
        yield replace(record, fields=record.fields | {"altered": True}) if session.changes else record
    if session.changes and not lists_changes:
        yield heading(f"(The dump is altered by {counted(len(session.changes), 'change')}; see !changes.)")


def _with_notes(records: Iterable[Record], notes: Sequence[Note], source: Line) -> Iterator[Record]:
    """Yield the records with each note under the line that has its address. A table's notes follow it."""
    by_address: dict[int, list[Note]] = {}
    by_holder: dict[int, list[Note]] = {}
    for note in notes:
        by_address.setdefault(note.slot or note.object, []).append(note)
        by_holder.setdefault(note.object, []).append(note)
    footnotes: dict[Note, None] = {}
    for record in records:
        if record.kind == "user_note" or source.withholds_data:
            yield record
            continue
        lines, shown = [], dict[Note, None]()
        for line in plain_lines(record):
            mentioned = (address for address in by_address if re.search(rf"{address:#x}(?![^\W_])", line))
            met = dict.fromkeys(note for address in mentioned for note in by_address[address])
            indent = " " * (len(line) - len(line.lstrip()) + 2)
            lines += [line, *(indent + _text(note) for note in met if note not in shown)]
            shown |= met
        named = [*by_holder.get(_address(record, "address"), ()), *by_address.get(_address(record, "slot"), ())]
        lines += [f"  {_text(note)}" for note in dict.fromkeys(named) if note not in shown]
        shown |= dict.fromkeys(named)
        if record.cells:
            footnotes |= shown
        listed = [
            {"address": Pointer(note.slot or note.object), "on": note.target, "text": note.text} for note in shown
        ]
        yield replace(record, lines=lines, fields=record.fields | {"notes": listed}) if shown else record
    if footnotes:
        yield heading(*(f"{note.object:#x}: {_text(note)}" for note in footnotes))


def _address(record: Record, name: str) -> int:
    value = record.fields.get(name)
    return value.address if isinstance(value, Pointer | JavaObject) else 0


def _text(note: Note) -> str:
    return f"note on {note.target}: {note.text}" if note.slot else f"note: {note.text}"
