"""A thread's stack as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import (
    Fields,
    Frame,
    JavaThread,
    Pointer,
    Record,
    Session,
    caveat,
    frame_text,
    heading,
    note,
    object_text,
    record,
    thread_link,
    thread_text,
)
from ddrshell.internal import NamedFrame

from ._locks import wait_lines

INDENT = " " * 7
OMITTED = "  (the dump leaves out the rest of this stack)"
KnownLines = dict[tuple[object, ...], str]  # the line of a frame, by all that it depends on


def state_text(thread: JavaThread) -> str:
    return f"{thread.state} ({thread.activity})" if thread.activity else thread.state


def kind_text(thread: JavaThread) -> str | None:
    if thread.virtual:
        return "virtual"
    return "daemon" if thread.daemon else None


class FrameFields(Fields, kind="frame"):
    thread: JavaThread
    depth: int
    method: str
    signature: str | None
    file: str | None
    line: int | None
    bci: int | None
    frame_kind: str
    approximate: bool
    pc: Pointer | None
    sp: Pointer | None
    locks: list[dict[str, object]] | None  # None from !stackslots
    dump_line: int | None  # in a dump that is text


def thread_title(thread: JavaThread) -> str:
    parts = [
        thread_text(thread),
        f"#{thread.java_id}" if thread.java_id else None,
        kind_text(thread),
        state_text(thread),
        f"on {thread_text(thread.carrier)}" if thread.carrier else None,
    ]
    return f"{' '.join(filter(None, parts))}  {thread_link(thread)}"


def frame_line(depth: int, frame: Frame) -> str:
    note = f"{frame.kind}, approximate" if frame.approximate else frame.kind
    return f"  {f'#{depth}':<4} {frame_text(frame)}" + (f" [{note}]" if frame.kind in ("compiled", "inlined") else "")


def ending_line(frames: Sequence[Frame], whole: bool) -> str:
    """Return the last line of a stack that is empty, or that met a problem."""
    if whole:
        return "  no Java frames"
    return "  (a part of this stack could not be read)" if frames else "  no Java frame could be read"


def frame_fields(
    thread: JavaThread, depth: int, frame: Frame, locks: list[dict[str, object]] | None = None
) -> FrameFields:
    return FrameFields(
        thread=thread,
        depth=depth,
        method=frame.method.full_name,
        signature=frame.method.signature or None,
        file=frame.method.source_file,
        line=frame.line,
        bci=frame.bci,
        frame_kind=frame.kind,
        approximate=frame.approximate,
        pc=None if frame.pc is None else Pointer(frame.pc),
        sp=None if frame.sp is None else Pointer(frame.sp),
        locks=locks,
        dump_line=frame.dump_line if isinstance(frame, NamedFrame) else None,
    )


def stack_records(session: Session, thread: JavaThread, limit: int | None, known: KnownLines) -> Iterator[Record]:
    wait = session.locks.awaited_by(thread)
    shown = session.locks.needed_by(thread) or wait
    yield heading(thread_title(thread), *(wait_lines(shown, session.scope) if shown else ()))
    with session.problems.watched() as unread:
        frames = session.frames(thread)
    released = wait.lock.address if wait and wait.relation != "parked" else None
    whose, only_text, repeated = thread_text(thread), session.scope.only_text, list[str]()
    for depth, frame in enumerate(frames[:limit]):
        # A pool's threads rest in the same frames. Where nobody gets the fields, such lines need no record each.
        place = (depth, frame.method, frame.line if frame.bci is None else frame.bci, frame.kind, frame.approximate)
        if only_text and not frame.locks and (line := known.get(place)):
            repeated.append(line)
            continue
        if repeated:
            yield heading(*repeated)
            repeated.clear()
        with session.problems.guard(f"frame {depth} of {whose}"):
            frame_record = _frame_record(session, thread, depth, frame, released)
            known[place] = frame_record.lines[0]
            yield frame_record
    if repeated:
        yield heading(*repeated)
    if limit is not None and len(frames) > limit:
        yield note(f"  ... {len(frames) - limit:,} more: {thread_link(thread)}", omitted=len(frames) - limit)
    elif reason := session.locks.why_no_frames(thread):
        yield caveat(f"  Not known: {reason}.")
    elif thread.omits_frames:
        yield heading(OMITTED)
    elif unread or not frames:
        yield heading(ending_line(frames, whole=not unread))


def _frame_record(session: Session, thread: JavaThread, depth: int, frame: Frame, released: int | None) -> Record:
    lines, locks = [frame_line(depth, frame)], list[dict[str, object]]()
    for lock in reversed(frame.locks):
        held = lock.object != released
        entered = session.locks.entered(lock)
        what = object_text(entered) if entered else "an optimised-away object"
        remark = " (eliminated)" if lock.eliminated else ""
        lines.append(f"{INDENT}- {'locked' if held else 'needs'}{remark} {what}")
        locks.append(
            {"object": entered and Pointer(lock.object), "how": lock.how, "held": held, "eliminated": lock.eliminated}
        )
    return record(frame_fields(thread, depth, frame, locks), lines)
