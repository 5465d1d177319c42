"""Escapes, measures and matches text, and words numbers."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from unicodedata import combining, east_asian_width


def printable(text: str) -> str:
    """Escape whatever a terminal would act on or hide: controls, direction marks and lone surrogates."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def width_of(text: str) -> int:
    """Return how many of a terminal's columns a text takes."""
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in ("W", "F") else 1 for char in text if not combining(char))


def quoted(text: str, limit: int | None = None) -> str:
    """Return a text in double quotes. One over `limit` characters is cut, and its length is stated."""
    body = text[:limit].replace("\\", "\\\\").replace('"', '\\"')
    return f'"{body}"' if limit is None or len(text) <= limit else f'"{body}"... ({len(text):,} characters)'


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def joined(words: Sequence[str]) -> str:
    """Return words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def matcher(pattern: str | None, whole: bool = False) -> Callable[[str], bool]:
    """Return a test of texts that ignores case. A pattern matches any part, unless it has `*` or `whole` is set."""
    if not pattern or not (whole or "*" in pattern):
        part = (pattern or "").lower()
        return lambda text: part in text.lower()
    # Only `*` is special: brackets are common in the names of classes and threads.
    regex = re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)), re.IGNORECASE)
    return lambda text: regex.match(text) is not None


def size_text(size: int) -> str:
    power = min(max(abs(size).bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else counted(size, "byte")
