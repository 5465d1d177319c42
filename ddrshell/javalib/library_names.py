"""The names of classes and fields in the libraries that are read, whatever shading or a compiler made of them."""

import re
from functools import lru_cache

from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue

CACHED_NAMES = 1 << 16
LANGUAGES = ("scala.", "kotlin.", "clojure.lang.", "groovy.lang.", "org.codehaus.groovy.runtime.")
# Each library's package, and what shading leaves of a name in it.
SHADED = {
    "com.google.common": r"\.(?:google\.common|guava\d*(?:\.common)?)\.((?:base|cache|collect)\.[^.]+)$",
    "com.github.benmanes.caffeine": r"\.caffeine\.(cache\.[^.]+)$",
    "org.jctools": r"\.jctools\.(queues\..+)",
    "io.netty": r"\.netty\d*\.((?:buffer|handler|util)\..+)",
}


@lru_cache(CACHED_NAMES)
def library_name(class_name: str) -> str | None:
    """Return the name that a class has in its library, or None if it is in none of them."""
    if class_name.startswith("java."):
        return None
    if class_name.startswith(LANGUAGES):
        return class_name
    matches = ((package, re.search(pattern, class_name)) for package, pattern in SHADED.items())
    return next((f"{package}.{match[1]}" for package, match in matches if match), None)


def field_name(java_class: JavaClass, wanted: str) -> str | None:
    """Return the name of the first of the fields `a|b` that a class has.

    From release to release, Scala's private `x` may be `_x`, and either may have its class's name and `$$` before it.
    """
    for name in wanted.split("|"):
        if java_class.instance_field(name):
            return name
        for field in java_class.instance_fields:
            if field.name.rpartition("$$")[2] in (name, f"_{name}"):
                return field.name
    return None


def field_names(java_class: JavaClass, wanted: str) -> list[str] | None:
    """Return the names of all the fields in `a b|c`, or None if the class lacks one."""
    names = [field_name(java_class, each) for each in wanted.split()]
    return list(filter(None, names)) if all(names) else None


def field_value(obj: JavaObject, wanted: str) -> JavaValue:
    """Return the value of a field that is named as `field_name` takes it. Its absence is damage."""
    return obj.expect(field_name(obj.java_class, wanted) or wanted)


def optional_object(obj: JavaObject, wanted: str) -> JavaObject | None:
    """Return what such a field refers to, or None if it is null or the object has no such field."""
    name = field_name(obj.java_class, wanted)
    return obj.reference(name) if name else None


def tuple_item(obj: JavaObject, number: int) -> JavaValue:
    """Return an item of a Scala tuple, from 1. A specialized one has it in a field such as `_1$mcI$sp`."""
    specialized = (field for field in obj.java_class.instance_fields if field.name.startswith(f"_{number}$mc"))
    return obj.expect(next(specialized, f"_{number}"))
