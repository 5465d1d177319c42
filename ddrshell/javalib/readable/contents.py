"""The text or the bytes that a builder, a buffer or a stream holds.

Source: java/lang/AbstractStringBuilder.java, java/nio/Buffer.java and java/io/ByteArrayOutputStream.java, JDK 8 to 25.
"""

from collections.abc import Callable, Iterable, Iterator

from ddrshell.javalib.readable.byte_bufs import Extent, is_byte_buf, readable_extents
from ddrshell.javalib.strings import LATIN1, MAX_CHARACTERS, decoded
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import bounded

PIECE = 1 << 20
BYTE_BUFFER = "java.nio.ByteBuffer"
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
    """Yield, in pieces, the bytes of a byte[], of a stream over an array, or of a ByteBuffer up to its limit.

    Those of one of Netty's ByteBufs are the ones that have yet to be read.
    """
    for holder, start, size in _extents(obj):
        array: JavaObject | None = holder
        if holder.java_class.extends(BYTE_BUFFER):
            bounded(start, holder.integer("capacity") - size, "the offset", obj.address)
            array = holder.reference("hb")
            start += holder.integer("offset" if array else "address")
        if array:
            bounded(size, array.array_length, "the size", obj.address)
            bounded(start, array.array_length - size, "the offset", obj.address)
        for first in range(start, start + size, PIECE):
            stop = min(first + PIECE, start + size)
            yield array.element_bytes(first, stop) if array else read_native(first, stop - first)


def _extents(obj: JavaObject) -> Iterable[Extent]:
    kind = obj.java_class
    if kind.extends(BYTE_BUFFER):
        return [Extent(obj, 0, bounded(obj.integer("limit"), 1 << 31, "the limit", obj.address))]
    if kind.extends("java.io.ByteArrayOutputStream") or kind.extends("java.io.ByteArrayInputStream"):
        return [Extent(obj.required("buf"), 0, obj.integer("count"))]
    if kind.element_signature == "B":
        return [Extent(obj, 0, obj.array_length)]
    if is_byte_buf(kind):
        return readable_extents(obj)
    raise ShellError(f"a {kind.name} has no bytes of its own; give a byte[], a ByteBuffer or a stream over an array")
