"""Java's rules for which class can stand for which."""

from ddrshell.model.classes import JavaClass
from ddrshell.model.services import Service
from ddrshell.model.signatures import type_name

ARRAY_SUPERTYPES = ("java.lang.Object", "java.lang.Cloneable", "java.io.Serializable")


def is_subtype(actual: JavaClass, wanted: JavaClass) -> bool:
    """Return whether a class is a subtype of another, as `instanceof` has it: a String[] is an Object[]."""
    for _ in range(wanted.name.count("[]")):
        if actual.component and wanted.component:
            actual, wanted = actual.component, wanted.component
    return wanted.name == "java.lang.Object" or wanted in actual.supertypes()


def fits_signature(actual: JavaClass, signature: str) -> bool:
    """Return whether a field of this type can hold the class's instances. Names decide: a signature has no loader."""
    wanted = type_name(signature)
    while wanted.endswith("[]") and actual.component:
        actual, wanted = actual.component, wanted.removesuffix("[]")
    if actual.is_array:
        return wanted in (actual.name, *ARRAY_SUPERTYPES)
    if not actual.has(Service.DECLARATIONS):  # The type may be one of its interfaces.
        return not wanted.endswith("[]")
    return wanted == "java.lang.Object" or any(supertype.name == wanted for supertype in actual.supertypes())
