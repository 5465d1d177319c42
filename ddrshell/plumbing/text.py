"""Text from a dump stays text."""

import fnmatch
import re
from collections.abc import Callable
from unicodedata import combining, east_asian_width


def printable(text: str) -> str:
    """Escapes whatever a terminal would act on or hide: controls, direction marks, lone surrogates."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def width_of(text: str) -> int:
    """In a terminal's columns."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(char) else 2 if east_asian_width(char) in ("W", "F") else 1 for char in text)


def quoted(text: str, limit: int | None = None) -> str:
    """In double quotes, and cut to `limit` characters with the length stated."""
    body = text[:limit].replace("\\", "\\\\").replace('"', '\\"')
    return f'"{body}"' if limit is None or len(text) <= limit else f'"{body}"... ({len(text):,} characters)'


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def matcher(pattern: str | None, whole: bool = False) -> Callable[[str], bool]:
    """Ignores case. A pattern with `*` must match the whole text, and one without any part, unless `whole`."""
    if not pattern or not (whole or "*" in pattern):
        part = (pattern or "").lower()
        return lambda text: part in text.lower()
    # Only `*` is special: brackets are common in the names of classes and threads.
    regex = re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)), re.IGNORECASE)
    return lambda text: regex.match(text) is not None


def size_text(size: int) -> str:
    power = min(max(abs(size).bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else counted(size, "byte")
