from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaObject,
    Pointer,
    Record,
    Session,
    ShellError,
    Value,
    counted,
    note,
    object_link,
    row,
)
from ddrshell.notes import Note


class UserNoteFields(Fields, kind="user_note"):
    number: int
    address: Pointer
    slot: int | Pointer | None
    on: str
    text: str


def run(
    session: Session,
    expression: Annotated[Value | None, "an object, a field or an element; by default, list all notes"] = None,
    text: Annotated[str | None, "what to note; without it, list that thing's notes"] = None,
    *,
    field: Annotated[bool, "the field or the element itself, not the object that it refers to"] = False,
    remove: Annotated[int | None, "remove the note with this number"] = None,
) -> Iterator[Record]:
    """Write a note on an object, a field or an element; list or remove notes.

    A note shows wherever that thing is printed. Notes are kept for the next time that this dump, or a copy of it, is
    opened, and travel in !pack.

    Example:
        !note java.lang.System.out was replaced by the logger
        !note
        !note --remove 1
    """
    notes = session.notes.all()
    if remove is not None:
        if expression or not 1 <= remove <= len(notes):
            listed = counted(len(notes), "note")
            raise ShellError(f"--remove {remove} takes one number from !note, which lists {listed}")
        session.notes.remove(notes[remove - 1])
        yield note(f"Removed the note on {notes[remove - 1].target}: {notes[remove - 1].text}")
        return
    holder, slot = _subject(session, expression, field) if expression else (None, None)
    if expression and holder and text is not None:
        yield _row(len(notes) + 1, session.notes.add(holder, slot, expression.text, text))
        return
    numbered = enumerate(notes, 1)
    rows = [_row(number, one) for number, one in numbered if holder in (None, one.object) and slot in (None, one.slot)]
    yield from rows or [note("There are no notes on that." if holder else "There are no notes.")]


def _subject(session: Session, value: Value, field: bool) -> tuple[int, int | None]:
    """Return the address of the object that a note is on, and that of its field or element if the note is on one."""
    if value.slot and value.holder and (field or not isinstance(value.content, JavaObject)):
        return session.object_of(value.holder).address, value.slot.address
    if field:
        raise ShellError(f"--field needs a field or an element, and {value.text} is neither")
    return session.object_of(value).address, None


def _row(number: int, entry: Note) -> Record:
    link, slot = object_link(entry.object), entry.slot and Pointer(entry.slot)
    cells = {"no": number, "on": entry.target, "text": entry.text, "object": link}
    return row(UserNoteFields(number=number, address=link, slot=slot, on=entry.target, text=entry.text), cells)
