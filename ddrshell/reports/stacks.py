"""A thread's stack as records."""

from collections.abc import Iterator, Sequence
from typing import Any

from ddrshell.describe import frame_text, object_text, thread_link, thread_text
from ddrshell.jvm.locking import Locking
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import Frame, JavaThread
from ddrshell.records import Pointer, Record, heading, note, record
from ddrshell.reports.waits import wait_lines
from ddrshell.session import Session

INDENT = " " * 7


def state_text(thread: JavaThread) -> str:
    return f"{thread.state} ({thread.activity})" if thread.activity else thread.state


def thread_title(thread: JavaThread) -> str:
    parts = [thread_text(thread), f"#{thread.java_id}" if thread.java_id else "", "virtual" * thread.virtual]
    parts += ["daemon" if thread.daemon and not thread.virtual else "", state_text(thread)]
    parts += [f"on {thread_text(thread.carrier)}" if thread.carrier else ""]
    return f"{' '.join(filter(None, parts))}  {thread_link(thread)}"


def frame_line(depth: int, frame: Frame) -> str:
    note = f"{frame.kind}, approximate" if frame.approximate else frame.kind
    return f"  {f'#{depth}':<4} {frame_text(frame)}" + (f" [{note}]" if frame.kind in ("compiled", "inlined") else "")


def ending_line(frames: Sequence[Frame], whole: bool) -> str:
    """For a stack that is empty, or that met a problem."""
    if whole:
        return "  no Java frames"
    return "  (a part of this stack could not be read)" if frames else "  no Java frame could be read"


def frame_fields(thread: JavaThread, depth: int, frame: Frame) -> dict[str, Any]:
    method = frame.method
    return {
        "thread": thread,
        "depth": depth,
        "method": method.full_name,
        "signature": method.signature,
        "file": method.owner.source_file,
        "line": frame.line,
        "bci": frame.bci,
        "frame_kind": frame.kind,
        "approximate": frame.approximate,
        "pc": None if frame.pc is None else Pointer(frame.pc),
        "sp": None if frame.sp is None else Pointer(frame.sp),
    }


def stack_records(session: Session, thread: JavaThread, limit: int | None = None) -> Iterator[Record]:
    locking = session.service(Locking)
    wait = locking.wait_of(thread)
    yield heading(thread_title(thread), *(wait_lines(locking, wait, "  ") if wait else ()))
    with session.problems.watched() as unread:
        frames = session.vm.threads.frames(thread)
    released = wait.object if wait and wait.relation != "parked" else None
    for depth, frame in enumerate(frames[:limit]):
        with session.problems.guard(f"frame {depth} of {thread_text(thread)}"):
            lines, locks = [frame_line(depth, frame)], []
            for lock in reversed(frame.locks):
                held = lock.object != released
                what = (
                    object_text(JavaObject(session.vm.objects, lock.object))
                    if lock.object
                    else "an optimised-away object"
                )
                lines.append(f"{INDENT}- {'locked' if held else 'needs'}{' (eliminated)' * lock.eliminated} {what}")
                target = Pointer(lock.object) if lock.object else None
                locks.append({"object": target, "how": lock.how, "held": held, "eliminated": lock.eliminated})
            yield record("frame", lines, **frame_fields(thread, depth, frame), locks=locks)
    if limit is not None and len(frames) > limit:
        yield note(f"  ... {len(frames) - limit:,} more: {thread_link(thread)}", omitted=len(frames) - limit)
    elif unread or not frames:
        yield heading(ending_line(frames, whole=not unread))
