"""The text of a java.lang.String, in each form that a class library has stored it."""

from ddrshell.arch.byte_order import LITTLE
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.plumbing.errors import Damaged

MAX_CHARACTERS = 1 << 20
LATIN1 = 0


def counts_can_be_latin1(objects: Objects, string_class: JavaClass) -> bool:
    """Return whether strings are compacted, for a String class that has `count` and no `coder`."""
    flag = string_class.static_field("COMPACT_STRINGS") or string_class.static_field("enableCompression")
    return flag is not None and bool(objects.read(objects.static_slot(flag)))


def _storage(string: JavaObject) -> tuple[JavaObject, int, int]:
    """Return the backing array, the bytes for each character, and the number of characters."""
    array, at = string.required("value"), string.address
    if array.java_class.element_signature not in ("B", "C"):
        raise Damaged(f"the String at {at:#x} is backed by a {array.java_class.name}", at)
    stored = array.array_length * (2 if array.java_class.element_signature == "C" else 1)
    if string.has_field("coder"):
        width = 1 if string.integer("coder") == LATIN1 else 2
        return array, width, stored // width
    if string.has_field("count"):
        # OpenJ9's Java 8 may use only part of the array; under -XX:+CompactStrings the sign bit means UTF-16.
        count = string.integer("count")
        compact = counts_can_be_latin1(string.object_model, string.java_class)
        width, length = 1 if compact and count >= 0 else 2, count & 0x7FFFFFFF
        if length * width > stored:
            raise Damaged(f"the String at {at:#x} has {length:,} characters in {stored:,} bytes", at)
        return array, width, length
    return array, 2, stored // 2


def string_length(string: JavaObject) -> int:
    return _storage(string)[2]


def string_text(string: JavaObject, limit: int = MAX_CHARACTERS) -> str:
    """Return the first `limit` characters of a String."""
    array, width, length = _storage(string)
    size = min(length, limit) * width
    start = max(string.integer("offset"), 0) if string.has_field("offset") else 0  # Up to JDK 6, substrings share.
    count = size if array.java_class.element_signature == "B" else (size + 1) // 2
    return decoded(array, array.element_bytes(start, start + count)[:size], width)


def decoded(array: JavaObject, data: bytes, width: int) -> str:
    """Return the text in an array's bytes: Latin-1 if a character is one byte wide, or else UTF-16."""
    if width == 1:
        return data.decode("latin-1")
    return data.decode(array.object_model.text_order(array.java_class.element_signature).utf16, "surrogatepass")


def string_hash(text: str) -> int:
    """Return String.hashCode() of a text, unsigned. The Java SE specification fixes it."""
    code = 0
    for unit in memoryview(text.encode(LITTLE.utf16, "surrogatepass")).cast("H"):
        code = (31 * code + unit) & 0xFFFF_FFFF
    return code
