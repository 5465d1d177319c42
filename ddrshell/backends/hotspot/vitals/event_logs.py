"""The rings of recent events that an hs_err file prints. They are not exported, and are found by their shape.

Source: utilities/events.hpp, JDK 8 to 25. A log has a virtual table, the next log, a mutex, its name, from JDK 13 a
short name, three ints (length, index and count), and its records. A record has a time, a thread, and a pointer to the
text that follows it.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.probing import libjvm_globals
from ddrshell.backends.hotspot.release import feature_release
from ddrshell.layout.types import Types
from ddrshell.model.vitals import Event
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems, bounded, chain
from ddrshell.target.memory import WORD, Memory
from ddrshell.target.modules import Module

LOG_WORDS, TEXT_POINTER, TEXT = 32, 16, 24
MAX_RECORDS = 1 << 20
MAX_RECORD_SIZE = 4096
MAX_SECONDS = 1e10


class EventLogs:
    def __init__(self, types: Types, problems: Problems, flags: FlagTable, libjvm: Module) -> None:
        self._memory, self._types, self.problems, self._flags = types.memory, types, problems, flags
        self._libjvm = libjvm

    def events(self) -> list[Event]:
        """The oldest first."""
        if not self._flags.value("LogEvents"):
            raise Unsupported("this JVM ran with -XX:-LogEvents")
        memory, found = self._memory, list[Event]()
        logs: dict[int, int] = {}
        for log in set(libjvm_globals(self._memory, self._libjvm)):
            rings: dict[int, int] = {}
            with suppress(Damaged):  # No variable points to the collector's logs, but they are linked to the others.
                for linked in takewhile(self._is_object, chain(log, lambda at: memory.u64(at + WORD))):
                    rings |= dict(self._rings(linked))
            # Any text buffer, such as one on a crashing thread's stack, looks like a ring. It is linked to no other.
            if len(rings) > 1 or any(0 < memory.i32(sizes) <= MAX_RECORDS for sizes in rings):
                logs |= rings
        if not logs:
            raise Unsupported("no event log has the shape that this release is known to have")
        for sizes, name in logs.items():
            with self.problems.guard(f"the event log at {sizes:#x}"):
                found += _records(memory, sizes, memory.c_string(name))
        return sorted(found, key=lambda event: event.time)

    def _is_object(self, address: int) -> bool:
        """On the C heap, and with a virtual table."""
        memory, library = self._memory, range(self._libjvm.start, self._libjvm.end)
        is_held = not address % WORD and address not in library and memory.readable(address, LOG_WORDS * WORD)
        return is_held and memory.u64(address) in library

    def _rings(self, log: int) -> Iterator[tuple[int, int]]:
        """Where the three ints are, and the name."""
        memory, libjvm, words = self._memory, self._libjvm, self._memory.words(log, LOG_WORDS)
        for at in range(4, LOG_WORDS - 2):
            records = words[at + 2]
            with suppress(Damaged):
                if libjvm.start <= words[at - 1] < libjvm.end and memory.u64(records + TEXT_POINTER) == records + TEXT:
                    has_short_name = libjvm.start <= words[at - 2] < libjvm.end and feature_release(self._types) >= 13
                    yield log + at * WORD, words[at - 2 if has_short_name else at - 1]
                    return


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
