"""The access flags of a class file, in Java's words."""

COMMON = {0x1: "public", 0x2: "private", 0x4: "protected", 0x400: "abstract", 0x8: "static", 0x10: "final"}
OF_FIELDS = {**COMMON, 0x80: "transient", 0x40: "volatile"}
OF_METHODS = {**COMMON, 0x20: "synchronized", 0x100: "native"}


def modifier_words(bits: int, names: dict[int, str]) -> list[str]:
    return [name for bit, name in names.items() if bits & bit]
