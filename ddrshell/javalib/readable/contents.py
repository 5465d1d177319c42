"""The text or the bytes that a builder, a buffer or a stream holds.

Source: java/lang/AbstractStringBuilder.java, java/nio/Buffer.java and java/io/ByteArrayOutputStream.java, JDK 8 to 25.
"""

from collections.abc import Callable, Iterator

from ddrshell.javalib.strings import LATIN1, MAX_CHARACTERS, decoded
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import bounded

PIECE = 1 << 20
BUILDERS = ("java.lang.StringBuilder", "java.lang.StringBuffer")


def builder_text(found: JavaObject, limit: int = MAX_CHARACTERS) -> str:
    """The first `limit` characters. OpenJ9's class library keeps flags in the sign bits of its count."""
    array, count = found.required("value"), found.integer("count")
    size = 2 if array.java_class.element_signature == "C" else 1
    width = 1 if found.has_field("coder") and found.integer("coder") == LATIN1 else 2
    count = bounded(count & 0x7FFF_FFFF, array.array_length * size // width, "the length of the text", found.address)
    data = array.element_bytes(0, min(count, limit) * width // size)
    return decoded(array, data, width)


def buffer(found: JavaObject) -> str:
    position, limit, capacity = map(found.integer, ("position", "limit", "capacity"))
    return f"{found.java_class.name}[pos={position} lim={limit} cap={capacity}]"


def stored_bytes(found: JavaObject, read_native: Callable[[int, int], bytes]) -> Iterator[bytes]:
    """Of a byte[], a stream, or a ByteBuffer up to its limit; in pieces."""
    kind = found.java_class
    if kind.extends("java.nio.ByteBuffer"):
        array, size = found.reference("hb"), bounded(found.integer("limit"), 1 << 31, "the limit", found.address)
        start = found.integer("offset" if array else "address")
    elif kind.extends("java.io.ByteArrayOutputStream") or kind.extends("java.io.ByteArrayInputStream"):
        array, start, size = found.required("buf"), 0, found.integer("count")
    elif kind.element_signature == "B":
        array, start, size = found, 0, found.array_length
    else:
        raise ShellError(
            f"a {kind.name} has no bytes of its own; give a byte[], a ByteBuffer or a stream over an array"
        )
    if array:
        bounded(
            start,
            array.array_length - bounded(size, array.array_length, "the size", found.address),
            "the offset",
            found.address,
        )
    for first in range(start, start + size, PIECE):
        stop = min(first + PIECE, start + size)
        yield array.element_bytes(first, stop) if array else read_native(first, stop - first)
