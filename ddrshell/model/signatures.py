"""Names and signatures, from the class file's spelling to Java source's."""

import re

from ddrshell.plumbing.errors import Damaged

PRIMITIVES = {
    "Z": "boolean",
    "B": "byte",
    "C": "char",
    "S": "short",
    "I": "int",
    "J": "long",
    "F": "float",
    "D": "double",
    "V": "void",
}
PRIMITIVE_SIZES = {"Z": 1, "B": 1, "C": 2, "S": 2, "I": 4, "J": 8, "F": 4, "D": 8}
TWO_SLOTS = ("J", "D")  # Among a frame's locals, where the value is in the second.
HIDDEN_SUFFIX = re.compile(r"\.(?=0x?[0-9a-fA-F]{8,}$)")  # Its slash divides no packages.
SIGNATURE = re.compile(r"\[*(?:L[^;]*;|[A-Z])")
VALUE_SIGNATURE = re.compile(r"\[*(?:L[^;]+;|[ZBCSIJFD])|Q[^;]+;")
FLAT = "Q"  # Our own letter, in place of L, for a value object that lies inside its holder.
NOT_REFERENCES = {*PRIMITIVES, FLAT}


def modified_utf8(data: bytes) -> str:
    """Decode a class file's text, which has NUL as two bytes, and a character past U+FFFF as two surrogates."""
    if data.isascii():
        return data.decode()
    try:
        text = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return data.decode(errors="backslashreplace")
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def checked_signature(signature: str, address: int | None = None) -> str:
    """Return the signature of a field or a local variable, or raise Damaged if it is malformed."""
    if signature not in PRIMITIVE_SIZES and not VALUE_SIGNATURE.fullmatch(signature):
        raise Damaged(f"{signature[:60]!r} is not the signature of a value", address)
    return signature


def is_reference(signature: str) -> bool:
    return signature[:1] not in NOT_REFERENCES


def is_flat(signature: str) -> bool:
    return signature[:1] == FLAT


def flattened(signature: str, address: int | None) -> Damaged:
    """Return the error for an attempt to read a flat field or element."""
    return Damaged(
        f"the VM has flattened this {type_name(signature)} into its holder, and such values are not read", address
    )


def type_name(signature: str) -> str:
    """Return a type as Java source spells it: `[[I` is `int[][]`, and `Ljava/util/Map;` is `java.util.Map`."""
    element = signature.lstrip("[")
    name = PRIMITIVES.get(element) or HIDDEN_SUFFIX.sub("/", element[1:-1].replace("/", "."))
    return name + "[]" * (len(signature) - len(element))


def class_name(internal: str) -> str:
    """Return a class's name as Java spells it: `java/lang/String` is `java.lang.String`, and `[J` is `long[]`."""
    return type_name(internal) if internal.startswith("[") else internal.replace("/", ".")


def parameter_signatures(method_signature: str) -> list[str]:
    return SIGNATURE.findall(method_signature[1:].partition(")")[0])
