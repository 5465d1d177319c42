"""The rings of recent events that an hs_err file prints. They are not exported, and are found by their shape.

Source: utilities/events.hpp, JDK 8 to 25. A log has a virtual table, the next log, a mutex, its name, from JDK 13 a
short name, three ints (length, index and count), and its records. A record has a time, a thread, and a pointer to the
text that follows it.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile

from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.vitals import Event
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems, bounded, chain
from ddrshell.target.memory import WORD, Memory

LOG_WORDS = 32  # searched for a log's name and records
TEXT_POINTER, TEXT = 16, 24  # offsets in a record
MAX_RECORDS = 1 << 20
MAX_RECORD_SIZE = 4096
MAX_SECONDS = 1e10
FIRST_WITH_SHORT_NAMES = 13


def events(types: VmStructs, problems: Problems, libjvm: Libjvm) -> list[Event]:
    """Return the events of every log, the oldest first."""
    logs = libjvm.searched("event logs", lambda: _logs(libjvm, types.release >= FIRST_WITH_SHORT_NAMES))
    if not logs:
        raise Unsupported("no event log has the shape that this release is known to have")
    recorded: list[Event] = []
    for sizes, name in logs:
        with problems.guard(f"the event log at {sizes:#x}"):
            recorded += _records(libjvm.memory, sizes, libjvm.memory.c_string(name))
    return sorted(recorded, key=lambda event: event.time or 0)


def _logs(libjvm: Libjvm, has_short_names: bool) -> list[tuple[int, int]]:
    """Return, for each log, the address of its three ints and that of its name."""
    memory, is_object = libjvm.memory, partial(_is_c_heap_object, libjvm)
    ring_in = cache(partial(_ring_in, libjvm))  # Many variables lead into the same lists.
    logs: dict[int, int] = {}
    for log in filter(is_object, set(libjvm.globals())):
        rings: dict[int, int] = {}
        with suppress(Damaged):  # No variable points to the collector's logs, but they are linked to the others.
            for linked in takewhile(is_object, chain(log, lambda at: memory.u64(at + WORD))):
                rings |= ring_in(linked, has_short_names)
        # Any text buffer, such as one on a crashing thread's stack, looks like a ring. It is linked to no other.
        if len(rings) > 1 or any(0 < memory.i32(sizes) <= MAX_RECORDS for sizes in rings):
            logs |= rings
    return list(logs.items())


def _is_c_heap_object(libjvm: Libjvm, address: int) -> bool:
    """Return whether a C++ object with a virtual table lies there, outside the library."""
    is_held = not address % WORD and address not in libjvm and libjvm.memory.readable(address, LOG_WORDS * WORD)
    return is_held and libjvm.memory.u64(address) in libjvm


def _ring_in(libjvm: Libjvm, log: int, has_short_names: bool) -> dict[int, int]:
    """Return the address of a log's name, by the address of its three ints. It is empty if this is no log."""
    words = libjvm.memory.words(log, LOG_WORDS)
    for at in range(4, LOG_WORDS - 2):
        records = words[at + 2]
        if words[at - 1] not in libjvm or records % WORD or not records or records in libjvm:
            continue
        with suppress(Damaged):
            if libjvm.memory.u64(records + TEXT_POINTER) == records + TEXT:
                return {log + at * WORD: words[at - 2 if has_short_names and words[at - 2] in libjvm else at - 1]}
    return {}


def _records(memory: Memory, sizes: int, name: str) -> Iterator[Event]:
    length, _, count = memory.array("i", sizes, 3)
    first = memory.u64(sizes + 2 * WORD)
    bounded(count, min(length, MAX_RECORDS), "the number of events", sizes)
    strides = range(TEXT + WORD, MAX_RECORD_SIZE, WORD) if count > 1 else [MAX_RECORD_SIZE]
    stride = next((s for s in strides if count < 2 or memory.u64(first + s + TEXT_POINTER) == first + s + TEXT), None)
    if stride is None:
        raise Damaged(f"no second record follows the one at {first:#x}", first)
    for record in range(first, first + count * stride, stride):
        (seconds,) = memory.array("d", record, 1)
        if not 0 <= seconds < MAX_SECONDS:
            raise Damaged(f"the event at {record:#x} has the time {seconds}", record)
        yield Event(name, seconds, memory.c_string(record + TEXT, MAX_RECORD_SIZE).strip())
