"""Plain data as lines of text."""

from collections.abc import Iterator
from typing import Any

from ddrshell.api import JavaObject, quoted, value_text
from ddrshell.internal import BareName, Entries, Items, Pairs

SHOWN_CHARACTERS = 2000
SHOWN_BY_ALL = 50_000  # items that --all surely shows within the budget for one value
WIDTH = 78
Line = tuple[int, str]  # depth, text


def lines_of(value: Any, limit: int | None) -> list[str]:
    return ["  " * depth + text for depth, text in _lines(value, limit)]


def _lines(value: Any, limit: int | None) -> list[Line]:
    """Return a value's lines. A container stands on one if it fits, and otherwise has an item on each."""
    if type(value) is str:
        return [(0, quoted(value, limit and SHOWN_CHARACTERS))]
    if not isinstance(value, list | dict | Pairs):
        return [(0, value_text(value))]
    if isinstance(value, list):
        (opening, closing), size, parts = "[]", len(value), [_lines(item, limit) for item in value[:limit]]
    else:
        entries = value.entries if isinstance(value, Pairs) else list(value.items())
        (opening, closing), size, parts = "{}", len(entries), [_entry_lines(*entry, limit) for entry in entries[:limit]]
    total = value.total if isinstance(value, Items | Entries | Pairs) else size
    if total != len(parts):
        parts.append([(0, _omitted_text(len(parts), size, total, len(parts) == limit))])
    if all(len(part) == 1 and "!elementinfo" not in part[0][1] for part in parts):
        texts = [part[0][1] for part in parts]
        if len(flat := opening + ", ".join(texts) + closing) <= WIDTH:
            return [(0, flat)]
        if isinstance(value, list):
            return [(0, opening), *((1, line) for line in _filled(texts)), (0, closing)]
    return [(0, opening), *((depth + 1, text) for part in parts for depth, text in part), (0, closing)]


def _omitted_text(shown: int, read: int, total: int | None, is_limited: bool) -> str:
    """Return the words for the items that are not shown."""
    if total == read or (total is not None and is_limited and shown < total <= SHOWN_BY_ALL):
        return f"... {total - shown:,} more (--all shows them)"
    if total is not None and total >= shown:
        return f"... {total - shown:,} more"
    if read > shown:
        return f"... more than {read - shown:,} more"
    return "... more (--all shows more)" if is_limited else "... more"


def _entry_lines(key: Any, value: Any, limit: int | None) -> list[Line]:
    (*before, (depth, last)), ((_, first), *after) = _lines(key, limit), _lines(value, limit)
    is_keyword = isinstance(key, BareName) and key.startswith(":")  # As in Clojure, its own colon is enough.
    separator = " " if is_keyword else f"{' ' * isinstance(key, JavaObject)}: "
    return [*before, (depth, f"{last}{separator}{first}"), *after]


def _filled(texts: list[str]) -> Iterator[str]:
    """Yield lines with as many of the texts on each as fit."""
    line = texts[0]
    for text in texts[1:]:
        if len(line) + len(text) + 4 > WIDTH:
            yield f"{line},"
            line = text
        else:
            line += f", {text}"
    yield line
