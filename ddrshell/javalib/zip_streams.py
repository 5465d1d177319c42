"""The native memory of Deflater and Inflater.

Source: java/util/zip/Deflater.java and Inflater.java, JDK 8 to 27; the memory requirements in zlib's zconf.h, for the
window of 15 bits and the memory level of 8 that the class library uses.
"""

from collections.abc import Iterator

from ddrshell.model.objects import JavaObject

DEFLATER = "java.util.zip.Deflater"
INFLATER = "java.util.zip.Inflater"
DEFLATE_BYTES = 262 << 10
INFLATE_BYTES = 7 << 10
WINDOW_BYTES = 32 << 10  # Inflating allocates it when it first has output to remember.


def native_bytes(stream: JavaObject) -> Iterator[int]:
    """Yield about how much zlib has allocated for a Deflater or an Inflater, unless it has been ended."""
    is_deflater = stream.java_class.extends(DEFLATER)
    reference = stream.field_of(DEFLATER if is_deflater else INFLATER, "zsRef")
    if not isinstance(reference, JavaObject) or not reference.integer("address"):
        return
    if is_deflater:
        yield DEFLATE_BYTES
    else:
        yield INFLATE_BYTES + (WINDOW_BYTES if stream.field_of(INFLATER, "bytesWritten") else 0)


def is_starved(inflater: JavaObject) -> bool:
    """Return whether an Inflater has used all of its input, or needs a dictionary, and has not finished."""
    if inflater.field_of(INFLATER, "finished") or inflater.field_of(INFLATER, "input"):
        return False
    left, start, end = (inflater.field_of(INFLATER, name) for name in ("len", "inputPos", "inputLim"))
    return bool(inflater.field_of(INFLATER, "needDict")) or (start == end if left is None else left == 0)
