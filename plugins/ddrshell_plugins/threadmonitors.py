from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from ddrshell.api import (
    Fields,
    Hold,
    JavaThread,
    Pointer,
    Record,
    Service,
    Session,
    caveat,
    counted,
    frame_text,
    heading,
    note,
    object_link,
    object_text,
    record,
    row,
    thread_link,
    thread_text,
)
from ddrshell.internal import LockEntry

from ._locks import wait_lines
from ._waits import monitor_caveats

SHOWN_ENTRIES = 8
UNSEEN = "Not looked for: java.util.concurrent locks that no thread is parked on; --all-locks finds them."
UNLISTED = "Of java.util.concurrent locks, only those show that the dump lists, as one from 'jstack -l' does."


class MonitorRecordFields(Fields, kind="monitor_record"):
    thread: JavaThread
    list: str
    record: Pointer
    slot: Pointer
    object: Pointer
    count: int
    frame: Pointer | None


class ThreadMonitor(Fields, kind="thread_monitor"):
    thread: JavaThread
    relation: str
    object: Pointer
    count: int | None
    owner: JavaThread | None
    entries: list[dict[str, Any]]
    all_locks: bool


def run(
    session: Session,
    thread: Annotated[JavaThread | None, "a name, id or address; by default, every thread"] = None,
    *,
    records: Annotated[bool, "list OpenJ9's raw monitor records instead, ordinary and then JNI"] = False,
    all_locks: Annotated[bool, "scan the heap for the java.util.concurrent locks that nobody waits for"] = False,
) -> Iterator[Record]:
    """Show the locks that threads hold, and what they are stuck on.

    For each lock: how often the thread entered it, how, and in which frame. A thread in wait() does not hold that
    monitor. Without --all-locks, a java.util.concurrent lock shows only if a thread is parked on it.

    Example:
        !threadmonitors
        !threadmonitors main
    """
    session.locks.require_waits()
    threads = [thread] if thread else session.threads()
    anything = False
    for each in threads:
        shown = list(_raw_records(session, each) if records else _relations(session, each, all_locks))
        if shown and not records:
            title = f"{thread_text(each)} {each.state}  {thread_link(each)}"
            yield heading("", title) if anything else heading(title)
        yield from shown
        anything |= bool(shown)
    if not anything:
        what = "has a monitor record" if records else "holds a lock, or waits for one"
        claim = f"Nothing shows that {thread_text(thread)} {what}" if thread else f"No thread {what}"
        yield note(f"{claim}{session.problems.among('frames and locks')}.")
    yield from monitor_caveats(session)
    if not (records or all_locks):
        # In JSON, each thread_monitor says it for itself.
        unseen = caveat(UNSEEN if session.has(Service.OBJECTS) else UNLISTED)
        yield replace(unseen, kind="heading") if anything else unseen


def _relations(session: Session, thread: JavaThread, all_locks: bool) -> Iterator[Record]:
    fields = partial(ThreadMonitor, thread=thread, all_locks=all_locks)
    if wait := session.locks.awaited_by(thread):
        lock, lines = Pointer(wait.lock.address), wait_lines(wait, session.scope)
        yield record(fields(relation=wait.relation, object=lock, count=None, owner=wait.owner, entries=[]), lines)
    for hold in session.locks.held_by(thread, search_heap=all_locks):
        lock, entries = Pointer(hold.object), list(map(_entry_fields, hold.entries))
        held = fields(relation="holds", object=lock, count=hold.count, owner=thread, entries=entries)
        yield record(held, _hold_lines(session, hold))


def _hold_lines(session: Session, hold: Hold) -> list[str]:
    times = f" ({counted(hold.count, 'time')})" if hold.count > 1 else ""
    lines = [f"  holds{times} {object_text(hold.lock)}"]
    shown = hold.entries[: session.scope.text_limit(SHOWN_ENTRIES)]
    lines += [f"    {_entry_text(entry)}" for entry in shown]
    if len(hold.entries) > len(shown):
        lines.append(f"    and in {counted(len(hold.entries) - len(shown), 'more frame')}")
    return lines


def _entry_fields(entry: LockEntry) -> dict[str, Any]:
    return {
        "how": entry.how,
        "count": entry.times,
        "frame": entry.depth,
        "method": entry.frame and entry.frame.method.full_name,
        "line": entry.frame and entry.frame.line,
        "eliminated": entry.eliminated,
        "shared": entry.shared,
    }


def _entry_text(entry: LockEntry) -> str:
    where = f" in #{entry.depth} {frame_text(entry.frame)}" if entry.frame else ""
    eliminated = ", eliminated by the compiler" if entry.eliminated else ""
    shared = ", for reading" if entry.shared else ""
    times = f" ({counted(entry.times, 'time')})" if entry.times > 1 else ""
    return f"by {entry.how}{times}{where}{eliminated}{shared}"


def _raw_records(session: Session, thread: JavaThread) -> Iterator[Record]:
    for raw in session.locks.monitor_records(thread):
        address, slot, target = Pointer(raw.address), Pointer(raw.slot), object_link(raw.object)
        yield row(
            MonitorRecordFields(
                thread=thread,
                list=raw.list_name,
                record=address,
                slot=slot,
                object=target,
                count=raw.count,
                frame=Pointer(raw.frame) if raw.frame else None,
            ),
            {"thread": thread.name, "list": raw.list_name, "record": address, "slot": slot}
            | {"count": raw.count, "object": target},
        )
