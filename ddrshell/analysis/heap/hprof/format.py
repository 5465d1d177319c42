"""HPROF's records. An id has 8 bytes, and an object's id is its address."""

import struct
from collections.abc import Iterable, Iterator

from ddrshell.analysis.heap.kernels.encoding import INSTANCE, NO_TRACE, OBJECT_ARRAY, PRIMITIVE_ARRAY
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES

STRING, LOAD_CLASS, FRAME, TRACE, SEGMENT, END = 0x01, 0x02, 0x04, 0x05, 0x1C, 0x2C
CLASS_DUMP = 0x20
OBJECT = 2
TYPE_CODES = {"Z": 4, "C": 5, "F": 6, "D": 7, "B": 8, "S": 9, "I": 10, "J": 11}
SIGNATURES = {name: signature for signature, name in PRIMITIVES.items()}
ID_SIZE = 8
MAX_RECORD = (1 << 32) - 1
BLOCK = 1 << 20


def file_header(seconds: float) -> bytes:
    return b"JAVA PROFILE 1.0.2\0" + struct.pack(">Iq", ID_SIZE, int(seconds * 1000))


def record_header(tag: int, length: int) -> bytes:
    return struct.pack(">BII", tag, 0, length)


def record(tag: int, body: bytes) -> bytes:
    return record_header(tag, len(body)) + body


def segments(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the heap's own records, gathered into segments of about a block."""
    body = bytearray()
    for part in parts:
        body += part
        if len(body) >= BLOCK:
            yield record(SEGMENT, bytes(body))
            body.clear()
    if body:
        yield record(SEGMENT, bytes(body))


def instance(address: int, class_id: int, values: bytes) -> bytes:
    return struct.pack(">BQIQI", INSTANCE, address, NO_TRACE, class_id, len(values)) + values


def array_header(address: int, count: int, signature: str, class_id: int) -> bytes:
    if signature in TYPE_CODES:
        return struct.pack(">BQIIB", PRIMITIVE_ARRAY, address, NO_TRACE, count, TYPE_CODES[signature])
    return struct.pack(">BQIIQ", OBJECT_ARRAY, address, NO_TRACE, count, class_id)


def type_code(signature: str) -> int:
    return TYPE_CODES.get(signature, OBJECT)


def value_size(signature: str) -> int:
    return PRIMITIVE_SIZES.get(signature, ID_SIZE)


def internal_name(name: str) -> str:
    """Return HotSpot's spelling: `[J`, `[Ljava/lang/String;`, and for a hidden class, `a/B$$Lambda+0x1f`."""
    element, dimensions = name, 0
    while element.endswith("[]"):
        element, dimensions = element[:-2], dimensions + 1
    element = element.replace("/", "+").replace(".", "/")
    return "[" * dimensions + SIGNATURES.get(element, f"L{element};") if dimensions else element


class StringIds(dict[str, int]):
    """Gives a text its id on first use."""

    def __missing__(self, text: str) -> int:
        self[text] = len(self) + 1
        return len(self)

    def records(self) -> bytes:
        return b"".join(
            record(STRING, number.to_bytes(ID_SIZE, "big") + text.encode(errors="surrogatepass"))
            for text, number in self.items()
        )
