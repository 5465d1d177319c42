"""Java's rules for which class can stand for which."""

from ddrshell.model.classes import JavaClass
from ddrshell.model.signatures import type_name

ARRAY_SUPERTYPES = ("java.lang.Object", "java.lang.Cloneable", "java.io.Serializable")


def is_subtype(found: JavaClass, wanted: JavaClass) -> bool:
    """As `instanceof` has it: a String[] is an Object[]."""
    for _ in range(wanted.name.count("[]")):
        if found.component and wanted.component:
            found, wanted = found.component, wanted.component
    return wanted.name == "java.lang.Object" or wanted in found.supertypes()


def fits_signature(found: JavaClass, signature: str) -> bool:
    """Whether a field of this type can hold the class's instances. It goes by names, as a signature has no loader."""
    wanted = type_name(signature)
    while wanted.endswith("[]") and found.component:
        found, wanted = found.component, wanted.removesuffix("[]")
    if found.is_array:
        return wanted in (found.name, *ARRAY_SUPERTYPES)
    if not found.is_declared:  # The type may be one of its interfaces.
        return not wanted.endswith("[]")
    return wanted == "java.lang.Object" or any(supertype.name == wanted for supertype in found.supertypes())
