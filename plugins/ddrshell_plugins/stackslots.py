from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Record,
    Service,
    Session,
    ShellError,
    counted,
    heading,
    record,
    thread_text,
)
from ddrshell.internal import RunningThreads

from ._slots import slot_record
from ._stacks import frame_fields, frame_line, thread_title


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
                yield from (slot_record(each, depth, slot) for slot in session.slots(frames[depth]))
