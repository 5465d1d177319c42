"""Objects that are only names, and so read as an enum's constant does: bare, wherever they stand.

Source: Keyword.java and Symbol.java in clojure/lang, Clojure 1.11; AsciiString.java in io/netty/util, Netty 4.1.
"""

from collections.abc import Callable, Mapping

from ddrshell.javalib.library_names import library_name
from ddrshell.javalib.strings import string_text
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.problems import bounded


def symbol(obj: JavaObject, limit: int) -> str:
    return "/".join(string_text(part, limit) for part in (obj.reference("ns"), obj.required("name")) if part)


def _ascii_string(obj: JavaObject, limit: int) -> str:
    array = obj.required("value")
    start = bounded(obj.integer("offset"), array.array_length, "the offset", obj.address)
    length = bounded(obj.integer("length"), array.array_length - start, "the length", obj.address)
    return array.element_bytes(start, start + min(length, limit)).decode("latin-1")


NAMES: Mapping[str | None, Callable[[JavaObject, int], str]] = {
    "clojure.lang.Keyword": lambda obj, limit: f":{symbol(obj.required('sym'), limit)}",
    "clojure.lang.Symbol": symbol,
    "io.netty.util.AsciiString": _ascii_string,
}


def is_name(java_class: JavaClass) -> bool:
    return library_name(java_class.name) in NAMES


def name_text(obj: JavaObject, limit: int) -> str:
    return NAMES[library_name(obj.class_name)](obj, limit)
