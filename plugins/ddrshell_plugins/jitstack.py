from collections.abc import Iterator, Sequence
from typing import Annotated

from ddrshell.api import Address, Frame, JavaThread, Pointer, Record, Service, Session, ShellError, heading, record
from ddrshell.internal import RunningThreads

from ._slots import slot_record
from ._stacks import INDENT, ending_line, frame_fields, frame_line, thread_title


def run(
    session: Session,
    thread: Annotated[RunningThreads, "a name, id or address"],
    *,
    sp: Annotated[Address | None, "start at the frame with this stack pointer, which jdmpview calls unwindSP"] = None,
    pc: Annotated[Address | None, "that frame's place in compiled code"] = None,
    els: Annotated[Address | None, "its J9VMEntryLocalStorage; on HotSpot, its frame pointer"] = None,
    slots: Annotated[bool, "with each frame's slots"] = False,
) -> Iterator[Record]:
    """Show a stack with each compiled frame's SP and PC, or walk it from those.

    '!stack' already starts from the registers of a thread that ran or crashed in compiled code. Give --sp and --pc
    where it cannot: the dump lacks the registers, or the innermost frames are damaged. Frames are then counted from
    the one that you name.

    Example:
        !jitstack main
        !jitstack main --slots
    """
    session.require(Service.CODE)
    if (sp is None) != (pc is None) or (els is not None and sp is None):
        raise ShellError("--sp and --pc go together, and --els needs both")
    if sp is not None and pc is not None:
        owner = _owner(session, thread, sp)
        with session.problems.watched() as unread:
            frames = _frames_from(session, owner, sp, pc, els)
        yield from _records(session, owner, frames, slots, not unread)
        return
    for each in thread:
        with session.problems.watched() as unread:
            frames = session.frames(each)
        yield from _records(session, each, frames, slots, not unread)


def _owner(session: Session, threads: Sequence[JavaThread], sp: int) -> JavaThread:
    """Return a virtual thread, or its carrier if the stack pointer is among the carrier's own frames."""
    with session.problems.held_back():
        tops = {
            thread: min((frame.sp for frame in session.frames(thread) if frame.sp), default=0) for thread in threads
        }
        for thread in threads[1:]:
            if sp >= tops[thread] > 0 and any(sp in part for part in session.vm.threads.stack_parts(thread)):
                return thread
    return threads[0]


def _frames_from(session: Session, thread: JavaThread, sp: int, pc: int, els: int | None) -> Sequence[Frame]:
    """Return the rest of the usual walk if that is whole and has the frame, as it also knows the saved registers."""
    with session.problems.held_back() as damage:
        frames = session.frames(thread)
    for depth, frame in enumerate(() if damage or els is not None else frames):
        if (frame.sp, frame.pc) == (sp, pc):
            return frames[depth:]
    return session.vm.threads.frames_from(thread, sp, pc, els)


def _records(
    session: Session, thread: JavaThread, frames: Sequence[Frame], slots: bool, is_whole: bool
) -> Iterator[Record]:
    yield heading(thread_title(thread))
    for depth, frame in enumerate(frames):
        with session.problems.guard(f"frame {depth} of {thread.name}"):
            lines = [frame_line(depth, frame)]
            if frame.kind != "inlined" and frame.sp and frame.pc and session.vm.code.metadata_at(frame.pc):
                lines.append(f"{INDENT}sp {frame.sp:#x}  {Pointer(frame.pc, '!jitmetadatafrompc')}")
            yield record(frame_fields(thread, depth, frame), lines)
            yield from (slot_record(thread, depth, slot) for slot in (session.slots(frame) if slots else ()))
    if not (is_whole and frames):
        yield heading(ending_line(frames, is_whole))
