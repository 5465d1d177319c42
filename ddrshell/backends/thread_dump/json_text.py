"""Reads the JSON of Thread.dump_to_file (ThreadDumper.java, JDK 21 to 27) and of Spring's actuator.

Each thread is decoded alone, so that it keeps its line, and a file that is cut off gives those that it has.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ddrshell.backends.thread_dump.entries import NATIVE_LINE, Entry, Held, Lock, Snapshot, lock_in, new_entry
from ddrshell.backends.thread_dump.headers import MAX_STATUS, read_state

THREADS = re.compile(r'"threads"\s*+:\s*+\[|\A\[')
SEPARATOR = re.compile(r"[\s,]*+")
STACK = re.compile(r'"stack(?:Trace)?"')
FRAME_MARK = re.compile(r'"methodName"|\)"')
LAST_CONTAINER = re.compile(r"(?:[^{}\[\]]{0,400}+)\}\s*+\]")
ILL_FORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError)
Object = Mapping[str, Any]


def read_json(text: str, first_line: int) -> Snapshot:
    snapshot, breaks = Snapshot(is_cut_off=True), [match.start() for match in re.finditer("\n", text)]
    snapshot.lists_virtual_threads = text.startswith('"threadDump"')

    def line_at(offset: int) -> int:
        return first_line + bisect_right(breaks, offset)

    snapshot.last_line = first_line
    with suppress(*ILL_FORMED):
        for start, end, thread in _threads(text, snapshot.lists_virtual_threads):
            stack = STACK.search(text, start, end)
            lines = (line_at(mark.start()) for mark in FRAME_MARK.finditer(text, stack.end() if stack else end, end))
            read = _file_entry if snapshot.lists_virtual_threads else _actuator_entry
            snapshot.entries.append(read(snapshot, thread, line_at(start), lines))
            snapshot.last_line = line_at(end)
        snapshot.is_cut_off = False
    return snapshot


def _threads(text: str, has_containers: bool) -> Iterator[tuple[int, int, Object]]:
    """Yield each thread's object with its extent. Raise ValueError where the text breaks off."""
    decoder, position = json.JSONDecoder(), 0
    while array := THREADS.search(text, position):
        position = array.end()
        while not text.startswith("]", start := _after_separator(text, position)):
            thread, position = decoder.raw_decode(text, start)
            yield start, position, thread
        if not has_containers or LAST_CONTAINER.match(text, start + 1):
            return
    raise ValueError


def _after_separator(text: str, position: int) -> int:
    match = SEPARATOR.match(text, position)
    return match.end() if match else position


def _file_entry(snapshot: Snapshot, thread: Object, line: int, frame_lines: Iterator[int]) -> Entry:
    entry = new_entry(str(thread.get("name") or ""), line, int(thread["tid"]))
    read_state(entry, str(thread.get("state")))
    for text in thread["stack"]:
        if place := snapshot.place_in(text):
            entry.add_frame(place, next(frame_lines, line))
    entry.thread.virtual = bool(thread.get("virtual"))
    entry.carrier = int(thread["carrier"]) if "carrier" in thread else None
    blocker = thread.get("parkBlocker") or {}
    entry.wanted = _named_lock(thread.get("blockedOn") or thread.get("waitingOn") or blocker.get("object"))
    entry.owner = int(blocker["owner"]) if blocker.get("owner") else None
    for owned in thread.get("monitorsOwned", ()):
        entry.monitors += [Held(int(owned["depth"]), lock) for lock in map(_named_lock, owned["locks"]) if lock]
    return entry


def _actuator_entry(snapshot: Snapshot, thread: Object, line: int, frame_lines: Iterator[int]) -> Entry:
    entry = new_entry(str(thread.get("threadName") or ""), line, int(thread["threadId"]))
    read_state(entry, str(thread["threadState"]))
    entry.thread.daemon = bool(thread["daemon"]) if "daemon" in thread else None
    for frame in thread.get("stackTrace") or ():
        source_line = NATIVE_LINE if frame.get("nativeMethod") else int(frame.get("lineNumber", -1))
        file = str(frame["fileName"]) if frame.get("fileName") else None
        place = snapshot.place(str(frame["className"]), str(frame["methodName"]), file, source_line)
        entry.add_frame(place, next(frame_lines, line))
    entry.wanted = _named_lock(thread.get("lockName"))
    entry.owner = max(int(thread.get("lockOwnerId", 0)), 0) or None
    for monitor in thread.get("lockedMonitors") or ():
        entry.monitors += [Held(int(monitor["lockedStackDepth"]), lock) for lock in _described_locks([monitor])]
    entry.synchronizers = _described_locks(thread.get("lockedSynchronizers") or [])
    snapshot.lists_synchronizers |= "lockedSynchronizers" in thread
    return entry


def _named_lock(name: object) -> Lock | None:
    return lock_in(name[:MAX_STATUS]) if isinstance(name, str) else None


def _described_locks(locks: list[Object]) -> list[Lock]:
    names = (f"{lock['className']}@{int(lock['identityHashCode']) & 0xFFFFFFFF:x}" for lock in locks)
    return list(filter(None, map(_named_lock, names)))
