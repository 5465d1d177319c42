"""The last entries of a thread's trace buffer, where a failed assertion or a compilation leaves its text.

An entry is a 3-byte id, a 4-byte time, a component's name after its 4-byte length, the arguments, and one byte
with the size of all this. An assertion's arguments are its file, line and condition; that shape is the check.

Source: traceV in rastrace/trclog.c, OpenJ9 0.46 to 0.60.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.layout.types import Struct

NAME_LENGTH = 7
NAME = 11
ASSERTION = re.compile(rb"([ -~]+\.[ch](?:pp)?)\0(..\0\0)([ -~]+)\0", re.DOTALL)
# An entry too long for its size byte is followed by one of these: id 0, and the high byte of the size.
EXTENSION_SIZE = 4
MAX_ENTRIES = 1 << 16  # more than the largest buffer holds


class TraceEntry(NamedTuple):
    address: int
    component: bytes
    arguments: bytes


class Assertion(NamedTuple):
    address: int
    file: str
    line: int
    condition: str


def newest_entries(vm_thread: Struct) -> Iterator[TraceEntry]:
    """Yield a thread's trace entries, the newest first, back to where the buffer last wrapped round."""
    traced = vm_thread.follow("omrVMThread").follow("_trace.uteThread")
    buffer = traced.follow("trcBuf") if traced else None
    if not buffer:
        return
    record, memory = buffer.follow("record"), vm_thread.types.memory
    first, end = (record.address + record[field] for field in ("firstEntry", "nextEntry"))
    for _ in range(MAX_ENTRIES):
        size = memory.u8(end)
        if size == EXTENSION_SIZE and memory.read(end - 3, 2) == b"\0\0":
            high = memory.u8(end - 1)
            end -= EXTENSION_SIZE
            size = high << 8 | memory.u8(end)
        if not size or end - size < first:
            return
        entry = memory.read(end - size + 1, size - 1)
        arguments = NAME + memory.order.number(entry[NAME_LENGTH:NAME])
        end -= size
        yield TraceEntry(end + 1, entry[NAME:arguments], entry[arguments:])


def last_assertion(vm_thread: Struct) -> Assertion | None:
    """Return the thread's latest failed assertion, or None if its entry wraps round the end of the buffer."""
    order = vm_thread.types.memory.order
    for entry in newest_entries(vm_thread):
        if match := ASSERTION.fullmatch(entry.arguments):
            return Assertion(entry.address, match[1].decode(), order.number(match[2]), match[3].decode())
    return None
