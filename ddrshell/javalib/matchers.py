"""What a java.util.regex.Matcher is at work on. Source: Matcher.java and Pattern.java, JDK 8 to 27."""

from typing import NamedTuple

from ddrshell.javalib.readable.forms import readable
from ddrshell.javalib.strings import string_text
from ddrshell.model.objects import JavaObject

MATCHER = "java.util.regex.Matcher"
MAX_INPUT = 4 << 20  # characters
END_ANCHOR = 1  # Matcher.acceptMode


class Attempt(NamedTuple):
    pattern: str
    text: str
    flags: int = 0
    is_search: bool = False  # find(), which tries each start
    is_whole: bool = True  # matches(), which must reach the end
    remembers: bool = False  # Some of its groups note where they have failed.


def attempt_of(matcher: JavaObject, is_search: bool) -> Attempt | None:
    """Return None if the input is too long, or is neither a String nor a builder of one."""
    pattern, source, end = matcher.required("parentPattern"), matcher.required("text"), matcher.integer("to")
    if end > MAX_INPUT or not source.class_name.startswith("java.lang.String"):
        return None
    text = string_text(source, end) if source.class_name == "java.lang.String" else readable(source, end) or ""
    notes = matcher.field_of(MATCHER, "localsPos")
    return Attempt(
        string_text(pattern.required("pattern")),
        text[max(matcher.integer("from"), matcher.integer("first")) : end],
        pattern.integer("flags"),
        is_search,
        matcher.integer("acceptMode") == END_ANCHOR,
        isinstance(notes, JavaObject) and notes.array_length > 0,
    )
