from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import JavaObject, Pointer, Record, Session, Unsupported, heading, labelled, record
from ddrshell.describe import object_text
from ddrshell.jvm.locking import Locking
from ddrshell.jvm.locks import Mutex
from ddrshell.records import caveat
from ddrshell.reports.waits import monitor_facts, monitor_fields
from ddrshell.text import counted


def run(session: Session, *, all_: Annotated[bool, "also the VM's mutexes that are idle"] = False) -> Iterator[Record]:
    """List every contended or inflated monitor, and the VM's own mutexes.

    The monitors with the most blocked threads come first. A mutex shows if it is held or wanted.

    Example:
        !monitors
    """
    locking = session.service(Locking)
    wanted = [at for at, waits in locking.waiters().items() if any(wait.relation != "parked" for _, wait in waits)]
    try:
        inflated = session.vm.locks.inflated()
    except Unsupported as reason:
        inflated = []
        yield caveat(f"Only monitors that a thread wants or waits in are listed: {reason}.")
    monitors = {}
    for address in dict.fromkeys([*wanted, *inflated]):
        with session.problems.guard(f"the monitor of {address:#x}"):
            monitors[address] = locking.monitor(address)
    yield heading(f"Object monitors: {len(monitors):,}{session.problems.among('monitors')}")
    for address, monitor in sorted(monitors.items(), key=lambda item: (-len(item[1].blocked), not item[1].state.owner)):
        found = JavaObject(session.vm.objects, address)
        lines = [f"  {object_text(found)}", *labelled(monitor_facts(monitor, session.scope), 4)]
        fields = monitor_fields(monitor)
        yield record("monitor", lines, **fields | {"address": found, "object": found, "monitor": fields["address"]})
    mutexes = session.vm.locks.mutexes()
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
    fields = {"name": mutex.name, "address": Pointer(mutex.address), "owner": mutex.owner}
    return record("mutex", lines, **fields, blocked=list(mutex.blocked), waiting=list(mutex.waiting))
