"""One trace buffer, and the tracepoints in it.

An entry is a 3-byte id, the low half of the time, a component's name after its 4-byte length, the arguments, and one
byte with the size of all this. So a buffer can only be read backwards, from its newest entry.

Source: UtTraceRecord in OMR's include_core/ute_dataformat.h, and traceV in rastrace/trclog.c; OpenJ9 0.46 to 0.60.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ddrshell.arch.byte_order import ByteOrder
from ddrshell.model.trace import TracedThread, Tracepoint
from ddrshell.plumbing.errors import Damaged

RECORD = "7Qii"
RECORD_SIZE = 64  # The thread's name follows.
MAX_NAME = 1024
UNFINISHED = -1  # for the newest entry, while one is being written across the buffer's end
TIME = 3
NAME_LENGTH = 7
NAME = 11
COMPONENT = re.compile(rb"([\w.$-]{1,100})(?:\(([\w.$-]{1,100})\))?")
ENGINE = b"INTERNALTRACECOMPONENT"  # The .dat files call it dg.
ID_MASK = 0x3FFF
FIRST_ID = 257
# An entry too long for its size byte is followed by one of this size: two zeros, and the high byte of its size.
EXTENSION_SIZE = 4
# An entry of this size has one of the next two ids, and a number.
MARK_SIZE = 8
CLOCK_MARK = b"\0\0\0"  # the high half of the time of the entries before it
LOSS_MARK = b"\0\1\0"  # how many buffers were dropped before it
MAX_PLAIN_ENTRY = 255
ASSERTION = re.compile(rb"([ -~]+\.[ch](?:pp)?)\0(..\0\0|\0\0..)([ -~]+)\0", re.DOTALL)

Read = Callable[[int, int], bytes]


class Buffer(NamedTuple):
    address: int
    thread: TracedThread
    newest: int  # the time of its newest entry, in ticks
    begun: int  # when it was last started from the top
    written_ticks: int  # This and the next are one moment by both clocks.
    written_millis: int
    first: int  # the offset of its entries
    last: int  # that of the newest one's size byte


class Assertion(NamedTuple):
    address: int
    file: str
    line: int
    condition: str

    @property
    def source(self) -> str:
        return f"{self.file.rpartition('/')[2]}:{self.line}"


def buffer_at(read: Read, order: ByteOrder, address: int, size: int) -> Buffer:
    *times, thread, os_thread, _, first, last = order.layout(RECORD).unpack(read(address, RECORD_SIZE))
    if not RECORD_SIZE < first < min(size, RECORD_SIZE + MAX_NAME) or not (first <= last <= size or last == UNFINISHED):
        raise Damaged(f"its entries cannot lie from offset {first:,} to {last:,} of its {size:,} bytes", address)
    name = read(address + RECORD_SIZE, first - RECORD_SIZE).partition(b"\0")[0].decode(errors="backslashreplace")
    newest, begun, ticks, millis = times
    traced = TracedThread(thread, os_thread, name)
    return Buffer(address, traced, newest, begun, ticks, millis, first, min(last, size - 1))


def newest_first(
    buffer: Buffer, content: bytes, order: ByteOrder, spilled: bytes | None = None
) -> Iterator[Tracepoint | Damaged]:
    """Yield a buffer's tracepoints, with a Damaged for each gap among them.

    A buffer of an external trace does not wrap round. `spilled` has the start of its oldest entry, from the one before.
    """
    if buffer.last == UNFINISHED:
        if spilled is None:
            yield Damaged("the thread was writing across the buffer's end, so no entry can be found", buffer.address)
        return
    older = content[buffer.last + 1 :] if spilled is None else spilled
    data, top = older + content[buffer.first : buffer.last + 1], len(older)
    # Until a buffer has wrapped round, it starts with a size of 0, and has another thread's entries after the newest.
    floor = top if not data[top] else -1
    end, high, is_lost = len(data) - 1, buffer.newest >> 32, False

    def address_of(position: int) -> int:
        if position >= top:
            return buffer.address + buffer.first + position - top
        return buffer.address + buffer.last + 1 + position if spilled is None else buffer.address

    while end > 0 and end != floor:
        size, stop = data[end], end
        if size == EXTENSION_SIZE and end >= size and data[end - 3 : end - 1] == b"\0\0":
            stop -= EXTENSION_SIZE
            size = data[end - 1] << 8 | data[stop]
        start = stop - size + 1
        if start < 0 and not is_lost:
            return  # The newest entries have overwritten its start.
        entry = data[start:stop] if start >= 0 else b""
        tracepoint = _tracepoint(entry, order, high, buffer.thread, address_of(start))
        if size == MARK_SIZE and entry.startswith(CLOCK_MARK) and _is_before(order.number(entry[TIME:]), high, is_lost):
            high = order.number(entry[TIME:])
        elif size == MARK_SIZE and entry.startswith(LOSS_MARK) and not is_lost:
            yield Damaged(f"the VM dropped {order.number(entry[TIME:]):,} full buffers before it", address_of(start))
        elif tracepoint and not (is_lost and _has_another(entry, order)):
            is_lost = False
            yield tracepoint
        elif end < top and (spilled is not None or end <= MAX_PLAIN_ENTRY):
            return  # The same, by an entry that was not finished; or the buffer before is not the one that spilled.
        else:
            if not is_lost:
                where = address_of(end)
                yield Damaged(f"no entry ends at {where:#x}; some are lost, and earlier times may be off", where)
            is_lost, start = True, end
        end = start - 1


def spill_of(buffer: Buffer, content: bytes, spilled: bytes) -> bytes:
    """Return the bytes at the end of an external trace's buffer that the next one goes on from."""
    return spilled + content[buffer.first :] if buffer.last == UNFINISHED else content[buffer.last + 1 :]


def assertion_in(tracepoint: Tracepoint, order: ByteOrder) -> Assertion | None:
    """Return a failed assertion, which is known by its arguments: a file, a line and a condition."""
    match = ASSERTION.fullmatch(tracepoint.arguments)
    if match is None or order.number(match[2]) >> 16:
        return None
    return Assertion(tracepoint.address, match[1].decode(), order.number(match[2]), match[3].decode())


def _is_before(marked: int, high: int, is_lost: bool) -> bool:
    """Return whether a clock mark can be believed. After damage, arguments may look like one."""
    return 0 < high - marked <= 1 if is_lost else marked <= high


def _has_another(entry: bytes, order: ByteOrder) -> bool:
    """Return whether a second entry starts inside one. After damage, any byte may seem to be the size of several."""
    return any(entry[at - 1] == at and _name(entry[at:], order) for at in range(NAME, min(len(entry), MAX_PLAIN_ENTRY)))


def _name(entry: bytes, order: ByteOrder) -> re.Match[bytes] | None:
    end = NAME + order.number(entry[NAME_LENGTH:NAME])
    return COMPONENT.fullmatch(entry, NAME, end) if NAME < end <= len(entry) else None


def _tracepoint(entry: bytes, order: ByteOrder, high: int, thread: TracedThread, address: int) -> Tracepoint | None:
    if (name := _name(entry, order)) is None:
        return None
    number, ticks = int.from_bytes(entry[:TIME]) & ID_MASK, high << 32 | order.number(entry[TIME:NAME_LENGTH])
    component, number = ("dg", number) if name[1] == ENGINE else (name[1].decode(), number - FIRST_ID)
    container = name[2].decode() if name[2] else None
    return (
        Tracepoint(ticks, thread, component, number, container, entry[name.end() :], address) if number >= 0 else None
    )
