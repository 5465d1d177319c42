"""Which classes read as values, and the function that writes each."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import islice

from ddrshell.javalib.collections import entries_of, items_of
from ddrshell.javalib.library_names import library_name
from ddrshell.javalib.readable import contents, numbers, places, times
from ddrshell.javalib.readable.names import is_name, name_text
from ddrshell.javalib.strings import MAX_CHARACTERS, string_text
from ddrshell.javalib.values import KEYWORDS, simple_value
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject, JavaValue

MAX_DEPTH = 4  # of holders inside holders
MAX_MEMBERS = 10  # that are shown of a collection in a holder
MAX_ELEMENTS = 100  # that are shown of an atomic array
ATOMIC = "java.util.concurrent.atomic.Atomic"
THROWABLE = "java.lang.Throwable"
FILE_ERROR = "java.nio.file.FileSystemException"
OPTIONALS = [f"java.util.Optional{kind}" for kind in ("", "Int", "Long", "Double")]
ATOMIC_ARRAYS = [f"{ATOMIC}{kind}Array" for kind in ("Integer", "Long", "Reference")]
HOLDERS = {f"{ATOMIC}Reference", *ATOMIC_ARRAYS, *OPTIONALS}

# By the very class, as a subclass may have a form of its own.
FORMS: Mapping[str, Callable[[JavaObject], str | None]] = {
    "java.math.BigInteger": numbers.big_integer,
    "java.math.BigDecimal": numbers.big_decimal,
    "java.util.UUID": numbers.uuid,
    "java.util.concurrent.atomic.LongAdder": numbers.adder,
    f"{ATOMIC}Integer": lambda obj: str(obj.integer("value")),
    f"{ATOMIC}Long": lambda obj: str(obj.integer("value")),
    f"{ATOMIC}Boolean": lambda obj: str(bool(obj.integer("value"))).lower(),
    **times.FORMS,
    "java.io.File": lambda obj: string_text(obj.required("path")),
    "sun.nio.fs.UnixPath": places.unix_path,
    "java.net.URI": places.uri,
    "java.net.URL": places.url,
    "java.net.Inet4Address": places.inet_address,
    "java.net.Inet6Address": places.inet_address,
    "java.net.InetSocketAddress": places.socket_address,
    **{f"java.nio.{kind}ByteBuffer{end}": contents.buffer for kind in ("Heap", "Direct") for end in ("", "R")},
}


def has_form(java_class: JavaClass) -> bool:
    """Return whether `readable` knows objects of this class."""
    name = java_class.name
    if library_name(name):
        from ddrshell.javalib.readable.libraries import form_of

        if is_name(java_class) or form_of(java_class):
            return True
    return name in FORMS or name in contents.BUILDERS or name in HOLDERS or java_class.extends(THROWABLE)


def readable(obj: JavaObject, limit: int = MAX_CHARACTERS, depth: int = 0) -> str | None:
    """Return a value object as its own `toString` gives it, or None. `limit` cuts only a long text."""
    name, inner = obj.java_class.name, partial(_as_java_would, limit=limit, depth=depth + 1)
    if name in FORMS:
        return FORMS[name](obj)
    if name in contents.BUILDERS:
        return contents.builder_text(obj, limit)
    if name == f"{ATOMIC}Reference":
        return inner(obj.expect("value"))
    if name in ATOMIC_ARRAYS:
        array = obj.required("array")
        more = ", ..." if array.array_length > MAX_ELEMENTS else ""
        return None if depth else f"[{', '.join(map(inner, array.elements(0, MAX_ELEMENTS)))}{more}]"
    if name in OPTIONALS:
        is_present = obj.expect("isPresent" if obj.has_field("isPresent") else "value")
        return name.removeprefix("java.util.") + (f"[{inner(obj.expect('value'))}]" if is_present else ".empty")
    if obj.java_class.extends(THROWABLE):
        message = simple_value(obj.field_of(THROWABLE, "detailMessage"), limit)
        if obj.java_class.extends(FILE_ERROR):
            files = (simple_value(obj.field_of(FILE_ERROR, field), limit) for field in ("file", "other"))
            message = ": ".join(map(str, filter(None, [" -> ".join(map(str, filter(None, files))), message]))) or None
        return f"{name}: {message}" if isinstance(message, str) else name
    return _of_library(obj, limit, depth) if library_name(name) else None


def _of_library(obj: JavaObject, limit: int, depth: int) -> str | None:
    from ddrshell.javalib.readable.libraries import form_of  # Most programs have none of them.

    if is_name(obj.java_class):
        return name_text(obj, limit)
    if (known := form_of(obj.java_class)) is None:
        return None
    form, names = known
    room = limit

    def show(value: JavaValue) -> str:
        nonlocal room
        text = _as_java_would(value, limit, depth + form.levels) if room > 0 else ""
        room -= len(text)
        return text

    return form.write(obj, list(map(obj.expect, names)), show)


def _members_text(obj: JavaObject, inner: Callable[[JavaValue], str]) -> str | None:
    """Return the start of a collection as Java's own would print, or None if it is none that can be read."""
    if (entries := entries_of(obj)) is not None:
        texts, brackets = (f"{inner(key)}={inner(value)}" for key, value in entries), "{}"
    elif (items := items_of(obj)) is not None:
        texts, brackets = (inner(item) for item in items), "[]"
    else:
        return None
    shown = list(islice(texts, MAX_MEMBERS + 1))
    shown[MAX_MEMBERS:] = ["..."] * (len(shown) - MAX_MEMBERS)
    return ", ".join(shown).join(brackets)


def _as_java_would(value: JavaValue, limit: int, depth: int) -> str:
    """Return a value as `String.valueOf` would. An object whose text is unknown gives its class and its address."""
    simple = simple_value(value, limit)
    if isinstance(simple, JavaObject):
        text, inner = None, partial(_as_java_would, limit=limit, depth=depth + 1)
        if depth < MAX_DEPTH and (text := readable(simple, limit, depth)) is None:
            text = _members_text(simple, inner)
        return f"{simple.java_class.name} {simple.address:#x}" if text is None else text
    if simple is None or isinstance(simple, bool):
        return KEYWORDS[simple]
    return numbers.floating(simple) if isinstance(simple, float) else str(simple)
