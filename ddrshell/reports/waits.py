"""How monitors, and waits for locks, read."""

from typing import Any

from ddrshell.describe import object_text, thread_link, thread_text, threads_text
from ddrshell.jvm.locking import Locking, Monitor
from ddrshell.jvm.locks import Wait
from ddrshell.jvm.objects import JavaObject
from ddrshell.records import Pointer
from ddrshell.scope import Scope


def wait_lines(locking: Locking, wait: Wait, indent: str) -> list[str]:
    lines = [f"{indent}{wait.relation} on {object_text(JavaObject(locking.vm.objects, wait.object))}"]
    owner, lost, readers = locking.ownership(wait)
    if owner or lost:
        lines.append(f"{indent}  held by " + (f"{thread_text(owner)}  {thread_link(owner)}" if owner else str(lost)))
    if readers:
        lines.append(f"{indent}  held for reading by {threads_text(readers, locking.problems.scope)}")
    return lines


def monitor_fields(monitor: Monitor) -> dict[str, Any]:
    return {
        "owner": monitor.state.owner,
        "count": monitor.entries,
        "blocked": list(monitor.blocked),
        "waiting": list(monitor.waiting),
        "parked": list(monitor.parked),
        "lock": monitor.state.kind,
        "address": Pointer(monitor.state.address) if monitor.state.address else None,
    }


def monitor_facts(monitor: Monitor, scope: Scope) -> list[tuple[str, object]]:
    state = monitor.state
    if state.owner:
        times = "" if monitor.entries in (None, 1) else f", entered {monitor.entries:,} times"
        text = f"held by {thread_text(state.owner)}{times}"
    else:
        text = "free" if state.lost_owner is None else f"held by {state.lost_owner:#x}, which is no living thread"
    return [
        ("monitor", text if state.kind == "unlocked" else f"{text} ({state.kind})"),
        ("blocked", threads_text(monitor.blocked, scope) or None),
        ("waiting", threads_text(monitor.waiting, scope) or None),
        ("parked", threads_text(monitor.parked, scope) or None),
    ]
