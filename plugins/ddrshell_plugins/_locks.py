"""How monitors, and waits for locks, read."""

from typing import Any

from ddrshell.api import Awaited, Pointer, Scope, object_text, thread_link, thread_text
from ddrshell.internal import Monitor, held_words, threads_text, wanted_words

INFERRED = "(inferred: the dump does not say so, but shows nothing else that it could be waiting for)"


def wait_lines(wait: Awaited, scope: Scope) -> list[str]:
    lines = [f"  {wanted_words(wait)} {object_text(wait.lock)}"]
    if wait.owner:
        lines.append(f"    {held_words(wait)} {thread_text(wait.owner)}  {thread_link(wait.owner)}")
    elif wait.lost_owner:
        lines.append(f"    held by {wait.lost_owner}")
    elif wait.executor and wait.what == "future":
        lines.append(f"    queued in {object_text(wait.executor.pool)}")
    if wait.is_inferred:
        lines.append(f"    {INFERRED}")
    if wait.readers:
        lines.append(f"    held for reading by {threads_text(wait.readers, scope)}")
    return lines


def monitor_facts(monitor: Monitor, scope: Scope) -> list[tuple[str, object]]:
    state = monitor.state
    if state.owner:
        times = "" if monitor.entries in (None, 1) else f", entered {monitor.entries:,} times"
        text = f"held by {thread_text(state.owner)}{times}"
    elif state.lost_owner is not None:
        text = f"held by {state.lost_owner:#x}, which is no living thread"
    else:
        text = "its owner is not listed" if state.kind == "unknown" and (monitor.blocked or state.entries) else "free"
    return [
        ("monitor", text if state.kind in ("unlocked", "unknown") else f"{text} ({state.kind})"),
        ("blocked", threads_text(monitor.blocked, scope) or None),
        ("waiting", threads_text(monitor.waiting, scope) or None),
        ("parked", threads_text(monitor.parked, scope) or None),
    ]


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
