from collections.abc import Iterator
from typing import Annotated, Any

from ddrshell.api import (
    Fields,
    JavaObject,
    JavaThread,
    Pointer,
    Record,
    Service,
    Session,
    ShellError,
    counted,
    heading,
    record,
    thread_text,
)
from ddrshell.internal import FrameSlot, RunningThreads, primitive, stored_text

from ._stacks import frame_fields, frame_line, thread_title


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


def run(
    session: Session,
    thread: Annotated[RunningThreads, "a name, id or address"],
    *,
    frame: Annotated[int | None, "only the frame with this number"] = None,
) -> Iterator[Record]:
    """Show the locals and stack slots of a thread's frames.

    A local has its name and type where the class was compiled with that table (javac -g). A slot whose type the dump
    does not tell is shown as a raw word. So is a reference that the method will not read again, even `this`, where
    the collector may have left it pointing at an old copy.

    Example:
        !stackslots main
        !stackslots main --frame 1
    """
    session.require(Service.FRAME_SLOTS)
    threads = thread if frame is None else thread[-1:]
    for each in threads:
        frames = session.frames(each)
        if frame is not None and not 0 <= frame < len(frames):
            raise ShellError(f"there is no frame {frame}: {thread_text(each)} has {counted(len(frames), 'frame')}")
        yield heading(thread_title(each))
        depths = range(len(frames)) if frame is None else [frame]
        for depth in depths:
            with session.problems.guard(f"the slots of frame {depth} of {thread_text(each)}"):
                yield record(frame_fields(each, depth, frames[depth]), frame_line(depth, frames[depth]))
                yield from (_slot(each, depth, slot) for slot in session.slots(frames[depth]))


def _slot(thread: JavaThread, depth: int, slot: FrameSlot) -> Record:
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
