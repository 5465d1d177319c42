from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from ddrshell.api import JavaObject, JavaThread, Pointer, Record, Session, heading, note, record, row
from ddrshell.describe import frame_text, object_link, object_text, thread_link, thread_text
from ddrshell.jvm.locking import Entry, Hold, Locking
from ddrshell.jvm.synchronizers import Synchronizer
from ddrshell.records import HEADING, caveat
from ddrshell.reports.waits import wait_lines
from ddrshell.text import counted

SHOWN_ENTRIES = 8
UNSEEN = "Not looked for: java.util.concurrent locks that no thread is parked on; --all-locks finds them."
Owned = Mapping[int, Sequence[Synchronizer]]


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
    threads = [thread] if thread else session.vm.threads.all()
    anything, owned = False, _all_held(session) if all_locks else None
    for each in threads:
        found = list(_raw_records(session, each) if records else _relations(session, each, owned))
        if found and not records:
            yield heading(*[""] * anything, f"{thread_text(each)} {each.state}  {thread_link(each)}")
        yield from found
        anything |= bool(found)
    if not anything:
        what = "has a monitor record" if records else "holds a lock, or waits for one"
        claim = f"Nothing shows that {thread_text(thread)} {what}" if thread else f"No thread {what}"
        yield note(f"{claim}{session.problems.among('frames and locks')}.")
    if not (records or all_locks):
        # In JSON, each thread_monitor says it for itself.
        yield replace(caveat(UNSEEN), kind=HEADING) if anything else caveat(UNSEEN)


def _all_held(session: Session) -> Owned:
    from ddrshell.heap.model import Heap
    from ddrshell.heap.synchronizers import all_locks

    return session.service(Locking).held(all_locks(session.service(Heap)))


def _relations(session: Session, thread: JavaThread, owned: Owned | None) -> Iterator[Record]:
    locking = session.service(Locking)
    if wait := locking.wait_of(thread):
        yield record(
            "thread_monitor",
            wait_lines(locking, wait, "  "),
            thread=thread,
            relation=wait.relation,
            object=Pointer(wait.object),
            count=None,
            owner=locking.ownership(wait).owner,
            entries=[],
            all_locks=owned is not None,
        )
    for hold in locking.holds(thread, owned):
        yield _hold(session, thread, hold, all_locks=owned is not None)


def _hold(session: Session, thread: JavaThread, hold: Hold, all_locks: bool) -> Record:
    times = f" ({counted(hold.count, 'time')})" if hold.count > 1 else ""
    lines = [f"  holds{times} {object_text(JavaObject(session.vm.objects, hold.object))}"]
    shown = hold.entries[: session.scope.text_limit(SHOWN_ENTRIES)]
    lines += [f"    {_entry_text(entry)}" for entry in shown]
    if len(hold.entries) > len(shown):
        lines.append(f"    and in {counted(len(hold.entries) - len(shown), 'more frame')}")
    entries = [
        {
            "how": entry.how,
            "count": entry.times,
            "frame": entry.depth,
            "method": entry.frame and entry.frame.method.full_name,
            "line": entry.frame and entry.frame.line,
            "eliminated": entry.eliminated,
            "shared": entry.shared,
        }
        for entry in hold.entries
    ]
    fields = {"thread": thread, "relation": "holds", "object": Pointer(hold.object), "count": hold.count}
    return record("thread_monitor", lines, **fields, owner=thread, entries=entries, all_locks=all_locks)


def _entry_text(entry: Entry) -> str:
    where = f" in #{entry.depth} {frame_text(entry.frame)}" if entry.frame else ""
    remark = ", eliminated by the compiler" if entry.eliminated else ", for reading" if entry.shared else ""
    times = f" ({counted(entry.times, 'time')})" if entry.times > 1 else ""
    return f"by {entry.how}{times}{where}{remark}"


def _raw_records(session: Session, thread: JavaThread) -> Iterator[Record]:
    for found in session.vm.locks.records(thread):
        address, slot, target = Pointer(found.address), Pointer(found.slot), object_link(found.object)
        yield row(
            "monitor_record",
            {"thread": thread.name, "list": found.list_name, "record": address, "slot": slot}
            | {"count": found.count, "object": target},
            thread=thread,
            list=found.list_name,
            record=address,
            slot=slot,
            object=target,
            count=found.count,
            frame=Pointer(found.frame) if found.frame else None,
        )
