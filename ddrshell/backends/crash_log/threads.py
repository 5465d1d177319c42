"""The threads that a crash log lists. Only the one that failed has frames.

Source: Thread::print_on_error and JavaThread::print_on_error in runtime/thread.cpp and javaThread.cpp, JDK 6 to 25.
"""

from typing import NamedTuple

from ddrshell.backends.crash_log.log import HEX, MAX_SHORT_LINE, Log, pattern
from ddrshell.model.threads import JavaThread, State

LISTED = rf"(?:=>)?{HEX} (?:\(exited\) )?(\w{{0,40}}(?:Thread|Worker)\b.*)"
CURRENT = rf"Current thread \({HEX}\): +(\w.*)"
STATE = pattern(r"\[_thread_(\w{1,30})")
NATIVE_ID = pattern(r"\bid=(\d{1,10})")
STACK = pattern(rf"stack(?:\(|: ){HEX}, ?{HEX}")
# A thread that is "blocked" to the VM may be waiting, parked, asleep or blocked to Java.
STATES: dict[str, tuple[State, str | None]] = {
    "in_java": ("RUNNABLE", None),
    "in_native": ("RUNNABLE", "in native"),
    "in_vm": ("RUNNABLE", "in the VM"),
    "blocked": ("UNKNOWN", "waiting in the VM"),
    "new": ("NEW", None),
}


class Entry(NamedTuple):
    """A thread of Java's, or of the VM's own."""

    address: int
    type: str
    name: str | None
    native_id: int | None
    stack: range | None
    dump_line: int
    java: JavaThread | None


def listed_threads(log: Log) -> tuple[list[Entry], Entry | None]:
    """Return all the threads, and the one that failed."""
    entries = {entry.address: entry for entry in (_entry(match[1], match[2], at) for match, at in log.find_all(LISTED))}
    current = None
    if found := log.find(CURRENT):
        current = _entry(found[0][1], found[0][2], found[1])
        entries[current.address] = current
    return list(entries.values()), current


def _entry(digits: str, text: str, number: int) -> Entry:
    address, text = int(digits, 16), text[:MAX_SHORT_LINE]
    kind, first, last = text.partition(" ")[0], text.find('"'), text.rfind('"')
    name, rest = (text[first + 1 : last], text[last:]) if first < last else (None, text)
    state, numbered, stack = STATE.search(rest), NATIVE_ID.search(rest), STACK.search(rest)
    native_id, java = int(numbered[1]) if numbered else None, None
    if kind.lower() == "javathread":
        known, activity = STATES.get(state[1].lower().removesuffix("_trans") if state else "", ("UNKNOWN", None))
        is_daemon = " daemon" in rest.lower() if state else None
        java = JavaThread(name or "", address, 0, None, native_id, known, is_daemon, activity, dump_line=number)
    extent = range(int(stack[1], 16), int(stack[2], 16)) if stack else None
    return Entry(address, kind, name, native_id, extent, number, java)
