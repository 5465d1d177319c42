from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from ddrshell.api import (
    Fields,
    JavaObject,
    JavaThread,
    Record,
    Service,
    Session,
    ShellError,
    caveat,
    counted,
    frame_text,
    note,
    object_text,
    omitted,
    row,
    thread_text,
)

from ._root_paths import inference_notes
from ._size_changes import Rows, change_records

ROWS = 20
NO_FRAME = "(JNI locals and monitors)"
NO_THREADS = "The dump has only the threads' objects: no names, and no frames, whose locals so count for no thread."
View = Literal["thread", "frame", "threadlocal"]


class ThreadSizeFields(Fields, kind="thread_size"):
    thread: JavaThread | None
    object: JavaObject | None
    retained: int
    retained_objects: int
    in_frames: int | None
    in_thread_locals: int


class FrameSizeFields(Fields, kind="frame_size"):
    thread: JavaThread
    depth: int | None
    method: str | None
    line: int | None
    retained: int
    object: JavaObject  # the local under which it has most


class ThreadLocalFields(Fields, kind="thread_local"):
    field: str | None
    stale: bool
    entries: int
    retained: int
    thread: JavaThread | None  # This and the rest are of the entry that retains most.
    key: JavaObject | None
    object: JavaObject | None  # the value
    class_: str | None


def run(
    session: Session,
    thread: Annotated[JavaThread | None, "only this thread, with its frames and its thread-locals"] = None,
    *,
    by: Annotated[View | None, "a row for each of these; by default, for each thread"] = None,
    stale: Annotated[bool, "only the thread-locals whose key is gone"] = False,
    all_: Annotated[bool, f"every row, not the {ROWS} largest"] = False,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    """Show the heap that each thread, frame or thread-local keeps alive.

    A thread retains what would be freed if it ended, a frame what would be freed as it returned, and a thread-local
    what would be freed if every thread removed it. What two threads share counts for neither. A thread-local is named
    by the field that has its ThreadLocal. Once that key is gone, the value stays until the map happens to drop it.

    Example:
        !threadmemory
        !threadmemory main
        !threadmemory --by frame | head 1 | !dominators
        !threadmemory --by threadlocal
        !threadmemory --stale
    """
    if stale and by not in (None, "threadlocal"):
        raise ShellError(f"--stale lists thread-locals, so it does not go with --by {by}")
    limit, by = session.scope.row_limit(ROWS, all_), "threadlocal" if stale else by
    if diff:
        view = partial(_figures, by or "thread", thread.name if thread else None, stale)
        yield from change_records(session, diff, view, by or "thread", "retained", limit)
        if not session.has(Service.THREADS):
            yield caveat(NO_THREADS)
        return
    if by in (None, "thread"):
        yield from _threads(session, thread, limit)
    if by == "frame" or (thread and not by):
        yield from _frames(session, thread, limit)
    if by == "threadlocal" or (thread and not by):
        yield from _thread_locals(session, thread, stale, limit)
    if not (by or thread) and (count := session.heap.views.threads().stale_entries()):
        yield note(f"!threadmemory --stale shows {counted(count, 'thread-local')} whose key is gone.")
    if not session.has(Service.THREADS):
        yield caveat(NO_THREADS)
    yield from inference_notes(session)


def _threads(session: Session, only: JavaThread | None, limit: int | None) -> Iterator[Record]:
    sizes = session.heap.views.threads().of_threads(only)
    for thread, obj, (members, retained), in_frames, in_locals in sizes[:limit]:
        fields = ThreadSizeFields(
            thread=thread,
            object=obj,
            retained=retained,
            retained_objects=members,
            in_frames=in_frames,
            in_thread_locals=in_locals,
        )
        name = thread_text(thread) if thread else obj and object_text(obj)
        yield row(fields, {"retained": retained, "frames": in_frames, "thread-locals": in_locals, "thread": name})
    yield from omitted(len(sizes), limit)


def _frames(session: Session, only: JavaThread | None, limit: int | None) -> Iterator[Record]:
    sizes, left_out = session.heap.views.threads().of_frames(only)
    for thread, depth, frame, retained, largest in sizes[:limit]:
        method, line = (frame.method.full_name, frame.line) if frame else (None, None)
        fields = FrameSizeFields(
            thread=thread, depth=depth, method=method, line=line, retained=retained, object=largest
        )
        place = (frame_text(frame) if frame else NO_FRAME) + ("" if only else f" in {thread_text(thread)}")
        yield row(fields, {"retained": retained, "depth": depth, "frame": f"{place}: {object_text(largest)}"})
    yield from omitted(len(sizes), limit)
    if left_out:
        yield caveat(
            f"The {counted(left_out, 'thread')} whose frames keep least were not looked at; name one to see it."
        )
    if not sizes:
        yield note(f"No frame is alone in keeping anything{session.problems.among('objects')}.")


def _thread_locals(session: Session, only: JavaThread | None, stale: bool, limit: int | None) -> Iterator[Record]:
    memory = session.heap.views.threads()
    sizes = memory.entries_of(only) if only else memory.of_thread_locals()
    sizes = [each for each in sizes if each.name.field is None] if stale else sizes
    for name, entries, (_, retained), thread, key, value in sizes[:limit]:
        fields = ThreadLocalFields(
            field=name.field,
            stale=name.field is None,
            entries=entries,
            retained=retained,
            thread=thread,
            key=key,
            object=value,
            class_=value.class_name if value else None,
        )
        text = f"{name.field or '(key is gone)'} = {object_text(value) if value else 'null'}"
        yield row(fields, {"retained": retained, **({} if only else {"entries": entries}), "thread-local": text})
    yield from omitted(len(sizes), limit)
    if not sizes:
        what = "No thread-local has lost its key" if stale else "There is no thread-local"
        yield note(f"{what}{f' in {thread_text(only)}' if only else ''}{session.problems.among('objects')}.")


def _figures(by: View, name: str | None, stale: bool, dump: Session) -> Rows:
    """Return the rows by what holds across dumps: a thread's name, a method, or a field."""
    memory = dump.heap.views.threads()
    chosen: list[JavaThread | None] = [None] if name is None else [each for each in dump.threads() if each.name == name]
    for only in chosen:
        if by == "thread":
            for size in memory.of_threads(only):
                named = size.thread.name if size.thread else size.object and size.object.class_name
                yield str(named), [size.retained.bytes]
        elif by == "frame":
            frames, left_out = memory.of_frames(only)
            if left_out:
                raise ShellError(f"{dump.path} has too many threads to compare all their frames; name one")
            yield from ((each.frame.method.full_name if each.frame else NO_FRAME, [each.retained]) for each in frames)
        else:
            for local in memory.entries_of(only) if only else memory.of_thread_locals():
                if not (stale and local.name.field):
                    yield local.name.field or f"(key is gone) {local.name.stale_class}", [local.retained.bytes]
