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


def builder_text(obj: JavaObject, limit: int = MAX_CHARACTERS) -> str:
    """Return a builder's first `limit` characters. OpenJ9's class library keeps flags in the sign bits of its count."""
    array, count = obj.required("value"), obj.integer("count")
    size = 2 if array.java_class.element_signature == "C" else 1
    width = 1 if obj.has_field("coder") and obj.integer("coder") == LATIN1 else 2
    count = bounded(count & 0x7FFF_FFFF, array.array_length * size // width, "the length of the text", obj.address)
    return decoded(array, array.element_bytes(0, min(count, limit) * width // size), width)


def buffer(obj: JavaObject) -> str:
    position, limit, capacity = map(obj.integer, ("position", "limit", "capacity"))
    return f"{obj.java_class.name}[pos={position} lim={limit} cap={capacity}]"


def stored_bytes(obj: JavaObject, read_native: Callable[[int, int], bytes]) -> Iterator[bytes]:
    """Yield, in pieces, the bytes of a byte[], of a stream over an array, or of a ByteBuffer up to its limit."""
    kind = obj.java_class
    if kind.extends("java.nio.ByteBuffer"):
        array, size = obj.reference("hb"), bounded(obj.integer("limit"), 1 << 31, "the limit", obj.address)
        start = obj.integer("offset" if array else "address")
    elif kind.extends("java.io.ByteArrayOutputStream") or kind.extends("java.io.ByteArrayInputStream"):
        array, start, size = obj.required("buf"), 0, obj.integer("count")
    elif kind.element_signature == "B":
        array, start, size = obj, 0, obj.array_length
    else:
        raise ShellError(
            f"a {kind.name} has no bytes of its own; give a byte[], a ByteBuffer or a stream over an array"
        )
    if array:
        bounded(size, array.array_length, "the size", obj.address)
        bounded(start, array.array_length - size, "the offset", obj.address)
    for first in range(start, start + size, PIECE):
        stop = min(first + PIECE, start + size)
        yield array.element_bytes(first, stop) if array else read_native(first, stop - first)
