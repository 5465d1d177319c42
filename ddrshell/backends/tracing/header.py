"""The header of a trace file.

Source: UtTraceFileHdr in OMR's include_core/ute_dataformat.h, and initTraceHeader in rastrace/; OpenJ9 0.46 to 0.60.
"""

import struct
from collections.abc import Sequence
from mmap import mmap
from typing import NamedTuple

from ddrshell.arch.byte_order import BIG, LITTLE, ByteOrder
from ddrshell.model.vitals import MAX_MILLISECONDS
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

VERSION = 5
ENDIAN_SIGNATURE = 0x12345678
SECTION = "4sIII"  # a name, the size with this header, the version and its modification
FILE = "II5I4x"  # a buffer's size, the endian signature, and where each of the five sections starts
TRACE = "QQIII4x"  # the start by the fine clock and in milliseconds, the type, the generations, a pointer's size
SECTION_SIZE = 16
FILE_SIZE = 48
J9_TIMER = 7
MIN_BUFFER = 128
MAX_BUFFER = 1 << 28
MAX_HEADER = 1 << 24


class TraceHeader(NamedTuple):
    order: ByteOrder
    buffer_size: int
    start_ticks: int
    start_millis: int
    is_external: bool  # A full buffer is followed by another, as with -Xtrace:output, and does not wrap round.
    pointer_size: int
    service_level: str
    vm_options: Sequence[str]
    trace_options: Sequence[str]

    def checked(self, address: int) -> "TraceHeader":
        if not MIN_BUFFER <= self.buffer_size <= MAX_BUFFER:
            raise Damaged(f"a trace buffer cannot have {self.buffer_size:,} bytes", address)
        if self.pointer_size not in (4, 8):
            raise Damaged(f"a pointer cannot have {self.pointer_size:,} bytes", address)
        bounded(self.start_millis, MAX_MILLISECONDS, "the start time of the trace", address)
        return self


class Processor(NamedTuple):
    architecture: int  # a UtArchitecture
    subtype: int  # a UtSubtype
    online: int


def read_header(content: mmap | bytes) -> tuple[TraceHeader, int]:
    """Return a trace file's header, and its size."""
    if len(content) < FILE_SIZE:
        raise Damaged("it is cut off in its header", 0)
    order = BIG if BIG.number(content[20:24]) == ENDIAN_SIGNATURE else LITTLE
    _, size, version, _, buffer_size, _, *starts = order.layout(SECTION + FILE).unpack(content[:FILE_SIZE])
    if version != VERSION:
        raise Damaged(f"it has version {version} of the trace format, and only version {VERSION} can be read", 0)
    if bounded(size, MAX_HEADER, "the size of the header", 0) > len(content):
        raise Damaged("it is cut off in its header", 0)
    header = content[:size]

    def section(start: int, name: bytes) -> bytes:
        if header[start : start + 4] != name:
            raise Damaged(f"its header has no section {name.decode()} at {start:#x}", start)
        return header[start + SECTION_SIZE : start + order.number(header[start + 4 : start + 8])]

    trace, service, startup, active = map(section, starts, (b"UTTS", b"UTSS", b"UTSO", b"UTTA"))
    try:
        ticks, millis, kind, _, pointer_size = order.layout(TRACE).unpack_from(trace)
    except struct.error as error:
        raise Damaged(f"its section UTTS has only {len(trace)} bytes", starts[0]) from error
    texts = " ".join(_texts(service)), _texts(startup), _texts(active)
    return TraceHeader(order, buffer_size, ticks, millis, bool(kind), pointer_size, *texts).checked(0), size


def encoded(header: TraceHeader, processor: Processor) -> bytes:
    """Return a header as the VM writes it."""
    order = header.order

    def section(name: bytes, body: bytes) -> bytes:
        body += bytes(-len(body) % 4)
        return order.layout(SECTION).pack(name, SECTION_SIZE + len(body), VERSION, 0) + body

    clocks = header.start_ticks, header.start_millis, header.is_external, 0, header.pointer_size
    cpu = order.layout("4I").pack(processor.architecture, order is BIG, 8 * header.pointer_size, processor.online)
    cpu += section(b"PIN", order.layout("II").pack(processor.subtype, J9_TIMER)) + bytes(8)
    sections = [
        section(b"UTTS", order.layout(TRACE).pack(*clocks)),
        section(b"UTSS", f"{header.service_level}\0".encode()),
        section(b"UTSO", "".join(f"{option}\n" for option in header.vm_options).encode() + b"\0"),
        section(b"UTTA", "".join(f"{option}\0" for option in header.trace_options).encode()),
        section(b"UTPR", section(b"PINF", cpu)),
    ]
    starts = [FILE_SIZE + sum(map(len, sections[:number])) for number in range(len(sections))]
    return section(b"UTTH", order.layout(FILE).pack(header.buffer_size, ENDIAN_SIGNATURE, *starts) + b"".join(sections))


def _texts(data: bytes) -> list[str]:
    return [text for text in data.decode(errors="backslashreplace").replace("\0", "\n").split("\n") if text]
