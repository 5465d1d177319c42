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
from ddrshell.model.signatures import is_reference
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
            raise ShellError(
                f"--remove {remove} takes one number from !note, which lists {counted(len(notes), 'note')}"
            )
        session.notes.remove(notes[remove - 1])
        yield note(f"Removed the note on {notes[remove - 1].target}: {notes[remove - 1].text}")
        return
    holder, slot = _place(session, expression, field) if expression else (None, None)
    if expression and holder and text is not None:
        yield _row(len(notes) + 1, session.notes.add(holder, slot, expression.text, text))
        return
    listed = [pair for pair in enumerate(notes, 1) if holder in (None, pair[1].object) and slot in (None, pair[1].slot)]
    yield from (
        (_row(*pair) for pair in listed)
        if listed
        else [note("There are no notes" + (" on that" if holder else "") + ".")]
    )


def _place(session: Session, value: Value, field: bool) -> tuple[int, int | None]:
    slot = value.slot
    if (
        slot
        and value.holder
        and (field or not is_reference(slot.signature) or not isinstance(value.content, JavaObject))
    ):
        return value.holder.as_object(session.vm).address, slot.address
    if field:
        raise ShellError(f"--field needs a field or an element, and {value.text} is neither")
    return value.as_object(session.vm).address, None


def _row(number: int, found: Note) -> Record:
    link, slot = object_link(found.object), found.slot and Pointer(found.slot)
    cells = {"no": number, "on": found.target, "text": found.text, "object": link}
    return row(UserNoteFields(number=number, address=link, slot=slot, on=found.target, text=found.text), cells)
