"""A frame's slot as a record."""

from typing import Any

from ddrshell.api import Fields, JavaObject, JavaThread, Pointer, Record, record
from ddrshell.internal import FrameSlot, primitive, stored_text


class SlotFields(Fields, kind="slot"):
    thread: JavaThread
    depth: int
    role: str
    number: int
    name: str | None
    type: str | None
    slot: Pointer | None
    word: Pointer | None
    value: Any
    object: JavaObject | None


def slot_record(thread: JavaThread, depth: int, slot: FrameSlot) -> Record:
    kind = slot.type_name
    if slot.word is None:
        value, text = None, "optimised away"
    elif kind is None:
        value, text = None, f"raw {slot.word:#x}"
    else:
        value, text = slot.value, stored_text(slot.value)
    named = f"{(kind or '').rpartition('.')[2]} {slot.name} = ".lstrip() if slot.name else ""
    place = Pointer(slot.address) if slot.address else None
    return record(
        SlotFields(
            thread=thread,
            depth=depth,
            role=slot.role,
            number=slot.number,
            name=slot.name,
            type=kind,
            slot=place,
            word=None if slot.word is None else Pointer(slot.word % (1 << 64)),
            value=value if value is None or isinstance(value, JavaObject) else primitive(value),
            object=value if isinstance(value, JavaObject) else None,
        ),
        f"       {place or '':<14}  {f'{slot.role} {slot.number}':<9} {named}{text}",
    )
