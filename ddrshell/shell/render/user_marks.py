"""Adds to any command's records what the user has done to the dump: notes, and what-if changes."""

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

ABOUT_NOTES, ABOUT_CHANGES = "user_note", "change"  # the kinds of record that need no remark


def remarked(records: Iterable[Record], session: Session, line: Line) -> Iterator[Record]:
    try:
        notes = session.notes.all() if session.has_dump else []
    except ShellError as error:
        notes = []
        warn(str(error))
    records = _with_notes(records, notes, line) if notes else records
    said = False
    for found in records:
        said |= found.kind == ABOUT_CHANGES
        yield replace(found, fields=found.fields | {"altered": True}) if session.changes else found
    if session.changes and not said:
        yield heading(f"(The dump is altered by {counted(len(session.changes), 'change')}; see !changes.)")


def _with_notes(records: Iterable[Record], notes: Sequence[Note], source: Line) -> Iterator[Record]:
    """A note goes under the line that has its address. A table has no room, so its notes follow it."""
    by_address: dict[int, list[Note]] = {}
    for note in notes:
        by_address.setdefault(note.slot or note.object, []).append(note)
    by_holder: dict[int, list[Note]] = {}
    for note in notes:
        by_holder.setdefault(note.object, []).append(note)
    footnotes: dict[Note, None] = {}
    for found in records:
        if found.kind == ABOUT_NOTES or source.withholds_data:
            yield found
            continue
        lines, shown = [], dict[Note, None]()
        for line in plain_lines(found):
            met = [note for address, on_it in by_address.items() if _shows(line, address) for note in on_it]
            indent = " " * (len(line) - len(line.lstrip()) + 2)
            lines += [line, *(indent + _text(note) for note in dict.fromkeys(met) if note not in shown)]
            shown |= dict.fromkeys(met)
        named = [*by_holder.get(_address(found, "address"), ()), *by_address.get(_address(found, "slot"), ())]
        lines += [f"  {_text(note)}" for note in dict.fromkeys(named) if note not in shown]
        shown |= dict.fromkeys(named)
        footnotes |= shown if found.cells else {}
        listed = [
            {"address": Pointer(note.slot or note.object), "on": note.target, "text": note.text} for note in shown
        ]
        yield replace(found, lines=lines, fields=found.fields | {"notes": listed}) if shown else found
    if footnotes:
        yield heading(*(f"{note.object:#x}: {_text(note)}" for note in footnotes))


def _shows(line: str, address: int) -> bool:
    """A record's lines have addresses that its fields lack, such as those in a heading."""
    _, *followers = line.split(hex(address))
    return any(not rest[:1].isalnum() for rest in followers)


def _address(found: Record, name: str) -> int:
    value = found.fields.get(name)
    return value.address if isinstance(value, Pointer | JavaObject) else 0


def _text(note: Note) -> str:
    return f"note on {note.target}: {note.text}" if note.slot else f"note: {note.text}"
