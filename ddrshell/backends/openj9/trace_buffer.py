"""The last entries of a thread's trace buffer, where a failed assertion leaves its text.

An entry is a 3-byte id, a 4-byte time, a module's name after its 4-byte length, the arguments, and one byte
with the size of all this. An assertion's arguments are its file, line and condition; that shape is the check.

Source: traceV in rastrace/trclog.c, OpenJ9 0.46 to 0.59.
"""

import re
from typing import NamedTuple

from ddrshell.layout.types import Struct

NAME_LENGTH, NAME = 7, 11
ASSERTION = re.compile(rb"([ -~]+\.[ch](?:pp)?)\0(..\0\0)([ -~]+)\0", re.DOTALL)
MAX_LATER_ENTRIES = 32


class Assertion(NamedTuple):
    address: int
    file: str
    line: int
    condition: str


def last_assertion(record: Struct) -> Assertion | None:
    """None if the entry wraps round the end of the buffer."""
    memory = record.types.memory
    first, end = (record.address + record[field] for field in ("firstEntry", "nextEntry"))
    for _ in range(MAX_LATER_ENTRIES):
        size = memory.u8(end)
        if not size or end - size < first:
            return None
        entry = memory.read(end - size + 1, size - 1)
        arguments = NAME + memory.order.number(entry[NAME_LENGTH:NAME])
        end -= size
        if match := ASSERTION.fullmatch(entry[arguments:]):
            return Assertion(end + 1, match[1].decode(), memory.order.number(match[2]), match[3].decode())
    return None
