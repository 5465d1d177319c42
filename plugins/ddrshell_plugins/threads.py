from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from ddrshell.api import (
    Fields,
    Frame,
    JavaThread,
    Pointer,
    Record,
    Session,
    ShellError,
    caveat,
    counted,
    heading,
    matcher,
    note,
    record,
    row,
    thread_link,
    thread_text,
)
from ddrshell.internal import State, relevant_frame, spelt_out, threads_text

from ._stacks import OMITTED, ending_line, frame_line, kind_text, state_text
from ._thread_fields import field_rows, flag_records

if TYPE_CHECKING:  # It takes time to import.
    from ddrshell.api.facts import Progress


class ThreadFields(Fields, kind="thread"):
    name: str
    address: Pointer | None
    object: Pointer | None
    id: int | None
    native_id: int | None
    state: str
    activity: str | None
    daemon: bool | None
    virtual: bool
    carrier: JavaThread | None
    cpu_seconds: float | None
    elapsed_seconds: float | None
    pace: str | None  # since the earlier dumps or the light looks
    recent_cpu_seconds: float | None  # in that time
    top_frame: str | None
    telling_frame: str | None
    dump_line: int | None  # in a dump that is text


class ThreadGroupFields(Fields, kind="thread_group"):
    count: int
    partial: bool
    state: str
    threads: list[JavaThread]
    address: Pointer | None
    frames: list[dict[str, object]]


def run(
    session: Session,
    name: Annotated[str | None, "only threads with this in their name; * is a wildcard"] = None,
    *,
    state: Annotated[State | None, "only threads in this state"] = None,
    tid: Annotated[int | None, "only the thread with this kernel id"] = None,
    in_: Annotated[str | None, "METHOD", "only threads with a frame in a method whose name matches"] = None,
    virtual: Annotated[bool, "only virtual threads"] = False,
    platform: Annotated[bool, "only platform threads"] = False,
    no_daemons: Annotated[bool, "only the threads that keep the VM alive"] = False,
    cpu: Annotated[bool, "the threads that have used the most CPU time first"] = False,
    group: Annotated[bool, "fold threads that have the same stack, the largest group first"] = False,
    fields: Annotated[str | None, "NAMES", "show these fields of each J9VMThread or JavaThread, as A,B->C"] = None,
    flags: Annotated[bool, "show the VM's flags for each, who has exclusive access, and who has not answered"] = False,
) -> Iterator[Record]:
    """List the threads, with their state and the innermost frame that says what each is doing.

    ID is Java's and TID is the kernel's; '!stack' takes either, or the name. KIND says which are daemons and which are
    virtual. A virtual thread that is ready to run, but not mounted, is "waiting for a carrier". After --earlier or
    --samples, PACE says which are stuck, slow, spinning or working.

    Example:
        !threads
        !threads --state blocked | !stack
        !threads --group
    """
    if fields is not None and (group or virtual):
        raise ShellError("--fields lists platform threads one by one, so it takes neither --group nor --virtual")
    if cpu and (group or fields is not None):
        raise ShellError("--cpu orders the plain list, so it takes neither --group nor --fields")
    if flags and (group or virtual or cpu or fields is not None):
        raise ShellError(
            "--flags lists platform threads one by one, so it takes no --group, --virtual, --cpu or --fields"
        )
    platform = platform or flags or fields is not None or (tid is not None and not virtual)
    listed = session.threads(None if virtual == platform else virtual)
    named = matcher(name)
    chosen = [
        thread
        for thread in listed
        if named(thread.name) and state in (None, thread.state) and not (no_daemons and thread.daemon)
    ]
    if tid is not None:
        chosen = [thread for thread in chosen if thread.native_id == tid]
    alike = session.lookalikes(chosen)
    if in_ is not None:
        stacks = {thread: session.frames(thread) for thread in dict.fromkeys(alike.values())}
        inside = matcher(spelt_out(in_, (frame.method.full_name for frames in stacks.values() for frame in frames)))
        hits = {thread for thread, frames in stacks.items() if any(inside(frame.method.full_name) for frame in frames)}
        chosen = [thread for thread in chosen if alike[thread] in hits]
    if not chosen:
        yield note(f"No thread matches, of {len(listed):,}{session.problems.among('threads and frames')}.")
    if fields is not None:
        yield from field_rows(session, chosen, fields.split(","))
    elif flags:
        yield from flag_records(session, chosen)
    elif group:
        yield from _groups(session, chosen, alike)
    else:
        timed = any(thread.cpu_seconds is not None for thread in chosen)
        if cpu and not timed and chosen:
            raise ShellError("this dump has no CPU times; --pid gives them, as do a javacore and jstack from JDK 11")
        if cpu:
            chosen.sort(key=lambda thread: -(thread.cpu_seconds or 0))
        progress = _progress(session) if session.is_watched else {}
        yield from (_row(each, session.frames(alike[each]), timed, progress) for each in chosen)
    reasons = dict.fromkeys(filter(None, map(session.locks.why_no_frames, listed)))
    yield from (caveat(f"Some frames are not known: {reason}.") for reason in reasons)
    yield from map(caveat, session.locks.omissions())


def _progress(session: Session) -> "Mapping[JavaThread, Progress]":
    from ddrshell.api import Case

    return Case(session).facts.progress


def _state_text(thread: JavaThread) -> str:
    """Return the state. A RUNNABLE virtual thread that has no carrier must not look like one that runs."""
    return state_text(thread) if thread.virtual and thread.state == "RUNNABLE" and not thread.carrier else thread.state


def _row(thread: JavaThread, frames: Sequence[Frame], timed: bool, progress: "Mapping[JavaThread, Progress]") -> Record:
    course = progress.get(thread)
    significant = relevant_frame(frames)
    method = significant.method.full_name if significant else None
    return row(
        ThreadFields(
            name=thread.name,
            address=thread_link(thread) if thread.address else None,
            object=Pointer(thread.object) if thread.object else None,
            id=thread.java_id,
            native_id=thread.native_id,
            state=thread.state,
            activity=thread.activity,
            daemon=thread.daemon,
            virtual=thread.virtual,
            carrier=thread.carrier,
            cpu_seconds=thread.cpu_seconds,
            elapsed_seconds=thread.elapsed_seconds,
            pace=course.pace if course else None,
            recent_cpu_seconds=course.cpu_seconds if course else None,
            top_frame=frames[0].method.full_name if frames else None,
            telling_frame=method,
            dump_line=thread.dump_line,
        ),
        {
            "name": thread.name,
            "id": thread.java_id and str(thread.java_id),
            "tid": thread.native_id and str(thread.native_id),
            "state": _state_text(thread),
            "kind": kind_text(thread),
            **({"cpu": None if thread.cpu_seconds is None else f"{thread.cpu_seconds:,.2f} s"} if timed else {}),
            **({"pace": course.pace if course else None} if progress else {}),
            "in": method and ".".join(method.split(".")[-2:]),
        },
    )


def _groups(
    session: Session, threads: Sequence[JavaThread], alike: Mapping[JavaThread, JavaThread]
) -> Iterator[Record]:
    stacks: dict[tuple[bool, object], int] = {}
    numbers: dict[JavaThread, tuple[bool, int]] = {}
    for thread in dict.fromkeys(map(alike.__getitem__, threads)):
        with session.problems.guard(f"the stack of {thread_text(thread)}"):
            with session.problems.watched() as unread:
                places = tuple((frame.method, frame.line) for frame in session.frames(thread))
            numbers[thread] = not unread, stacks.setdefault((not unread, places), len(stacks))
    groups: dict[tuple[bool, int, str], list[JavaThread]] = {}
    for thread in (thread for thread in threads if alike[thread] in numbers):
        groups.setdefault((*numbers[alike[thread]], _state_text(thread)), []).append(thread)
    for number, ((whole, _, state), members) in enumerate(sorted(groups.items(), key=lambda group: -len(group[1]))):
        frames = session.frames(members[0])
        lines = [f"{counted(len(members), 'thread')} {state}: {threads_text(members, session.scope, 6)}"]
        lines += [frame_line(depth, frame) for depth, frame in enumerate(frames)]
        if reason := session.locks.why_no_frames(members[0]):
            lines.append(f"  Not known: {reason}.")
        elif members[0].omits_frames:
            lines.append(OMITTED)
        elif not (whole and frames):
            lines.append(ending_line(frames, whole))
        if number:
            yield heading()
        yield record(
            ThreadGroupFields(
                count=len(members),
                partial=not whole,
                state=members[0].state,
                threads=members,
                address=thread_link(members[0]) if members[0].address else None,
                frames=[{"method": frame.method.full_name, "line": frame.line} for frame in frames],
            ),
            lines,
        )
