from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import (
    Fields,
    JavaObject,
    JavaThread,
    Pointer,
    Record,
    Session,
    Unsupported,
    caveat,
    counted,
    heading,
    labelled,
    object_text,
    record,
)
from ddrshell.internal import Mutex

from ._locks import monitor_facts, monitor_fields


class MonitorFields(Fields, kind="monitor"):
    owner: JavaThread | None
    count: int | None
    blocked: list[JavaThread]
    waiting: list[JavaThread]
    parked: list[JavaThread]
    lock: str
    address: JavaObject
    object: JavaObject
    monitor: Pointer | None


class MutexFields(Fields, kind="mutex"):
    name: str
    address: Pointer
    owner: str | None
    blocked: list[str]
    waiting: list[str]


def run(session: Session, *, all_: Annotated[bool, "also the VM's mutexes that are idle"] = False) -> Iterator[Record]:
    """List every contended or inflated monitor, and the VM's own mutexes.

    The monitors with the most blocked threads come first. A mutex shows if it is held or wanted.

    Example:
        !monitors
    """
    listed = session.locks.wanted()
    try:
        listed += session.locks.inflated()
    except Unsupported as reason:
        yield caveat(f"Only monitors that a thread wants or waits in are listed: {reason}.")
    monitors = {}
    for lock in dict.fromkeys(listed):
        with session.problems.guard(f"the monitor of {lock.address:#x}"):
            monitors[lock] = session.locks.monitor(lock)
    yield heading(f"Object monitors: {len(monitors):,}{session.problems.among('monitors')}")
    for lock, monitor in sorted(monitors.items(), key=lambda item: (-len(item[1].blocked), not item[1].state.owner)):
        fields = monitor_fields(monitor)
        fields |= {"address": lock, "object": lock, "monitor": fields["address"]}
        lines = [f"  {object_text(lock)}", *labelled(monitor_facts(monitor, session.scope), 4)]
        yield record(MonitorFields(**fields), lines)
    mutexes = session.locks.mutexes()
    shown = [mutex for mutex in mutexes if all_ or mutex.owner or mutex.blocked]
    if mutexes:
        yield heading("", f"VM mutexes: {len(shown):,}")
    yield from map(_mutex, shown)
    if len(shown) < len(mutexes):
        yield caveat(f"--all adds {counted(len(mutexes) - len(shown), 'mutex', 'mutexes')} that nobody holds or wants.")
    elif not mutexes:
        yield caveat("This dump does not expose the VM's own mutexes.")


def _mutex(mutex: Mutex) -> Record:
    facts = [("held by", mutex.owner), ("blocked", ", ".join(mutex.blocked)), ("waiting", ", ".join(mutex.waiting))]
    lines = [f"  {mutex.name} at {mutex.address:#x}", *labelled(((label, text or None) for label, text in facts), 4)]
    address, blocked, waiting = Pointer(mutex.address), list(mutex.blocked), list(mutex.waiting)
    fields = MutexFields(name=mutex.name, address=address, owner=mutex.owner, blocked=blocked, waiting=waiting)
    return record(fields, lines)
