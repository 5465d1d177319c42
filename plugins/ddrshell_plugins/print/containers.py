"""Plain data as lines of text."""

from collections.abc import Iterator
from typing import Any

from ddrshell.api import Entries, Items, JavaObject, Pairs, object_text, quoted, value_text

SHOWN_CHARACTERS, SHOWN_BY_ALL, WIDTH = 2000, 50_000, 78
Line = tuple[int, str]  # depth, text


def lines_of(value: Any, limit: int | None) -> list[str]:
    return ["  " * depth + text for depth, text in _lines(value, limit)]


def _lines(value: Any, limit: int | None) -> list[Line]:
    """A container stands on one line if it fits, and otherwise has an item on each."""
    if type(value) is str:
        return [(0, quoted(value, limit and SHOWN_CHARACTERS))]
    if not isinstance(value, list | dict | Pairs):
        return [(0, object_text(value) if isinstance(value, JavaObject) else value_text(value))]
    if isinstance(value, list):
        (opening, closing), size, parts = "[]", len(value), [_lines(item, limit) for item in value[:limit]]
    else:
        entries = value.entries if isinstance(value, Pairs) else list(value.items())
        (opening, closing), size, parts = "{}", len(entries), [_entry(*entry, limit) for entry in entries[:limit]]
    total = value.total if isinstance(value, Items | Entries | Pairs) else size
    if total != len(parts):
        parts.append([(0, _rest(len(parts), size, total, len(parts) == limit))])
    if all(len(part) == 1 and "!elementinfo" not in part[0][1] for part in parts):
        texts = [part[0][1] for part in parts]
        if len(flat := opening + ", ".join(texts) + closing) <= WIDTH:
            return [(0, flat)]
        if isinstance(value, list):
            return [(0, opening), *((1, line) for line in _filled(texts)), (0, closing)]
    return [(0, opening), *((depth + 1, text) for part in parts for depth, text in part), (0, closing)]


def _rest(shown: int, read: int, total: int | None, is_limited: bool) -> str:
    if total == read or (total is not None and is_limited and shown < total <= SHOWN_BY_ALL):
        return f"... {total - shown:,} more (--all shows them)"
    if total is None or total < shown:
        return (
            f"... more than {read - shown:,} more" if read > shown else "... more" + " (--all shows more)" * is_limited
        )
    return f"... {total - shown:,} more"


def _entry(key: Any, value: Any, limit: int | None) -> list[Line]:
    (*before, (depth, last)), ((_, first), *after) = _lines(key, limit), _lines(value, limit)
    return [*before, (depth, f"{last}{' ' if isinstance(key, JavaObject) else ''}: {first}"), *after]


def _filled(texts: list[str]) -> Iterator[str]:
    line = texts[0]
    for text in texts[1:]:
        if len(line) + len(text) + 4 > WIDTH:
            yield f"{line},"
            line = text
        else:
            line += f", {text}"
    yield line
