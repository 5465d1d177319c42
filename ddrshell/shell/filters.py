"""The commands that stand after `|` and work on records. Problems and errors never pass through them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Annotated, Any

from ddrshell.errors import ShellError, suggestion
from ddrshell.records import HEADING, Pointer, Record, record
from ddrshell.shell.render import json_form, plain_lines


def _results(records: Iterable[Record]) -> Iterator[Record]:
    return (found for found in records if found.is_result)


def grep(
    records: Iterable[Record],
    pattern: Annotated[str, "text to look for; * stands for any text, and [a|b] for a or b"],
    *,
    ignore_case: Annotated[bool, "ignore letter case", "-i"] = False,
    invert: Annotated[bool, "keep what does not match", "-v"] = False,
    regex: Annotated[bool, "the pattern is a regular expression", "-E"] = False,
    fixed: Annotated[bool, "no character of the pattern is special", "-F"] = False,
) -> Iterator[Record]:
    """Keep the lines that contain a pattern.

    JSON, and a command further down the pipeline, get each record that has such a line.

    Example:
        !threads | grep -i blocked
    """
    source = pattern if regex else re.escape(pattern) if fixed else _wildcards(pattern)
    try:
        search = re.compile(source, re.IGNORECASE if ignore_case else 0).search
    except re.error as error:
        raise ShellError(f"'{pattern}' is not a regular expression: {error}") from error
    for found in records:
        lines = [line for line in plain_lines(found) if bool(search(line)) != invert]
        if lines:
            yield found if found.cells else replace(found, lines=lines)


def _wildcards(pattern: str) -> str:
    alternatives = pattern[1:-1].split("|") if re.fullmatch(r"\[.*\|.*\]", pattern) else [pattern]
    return "|".join(".*".join(map(re.escape, filter(None, text.split("*")))) for text in alternatives)


def head(
    records: Iterable[Record],
    count: Annotated[int, "how many; -N means the same"] = 10,
    *,
    lines: Annotated[int | None, "the same as COUNT", "-n"] = None,
) -> Iterator[Record]:
    """Keep the first records, and stop the command that makes them.

    Example:
        !classes | head 5
    """
    left = abs(count if lines is None else lines)
    for found in records if left else ():
        yield found
        left -= found.is_result
        if not left:
            return


def sort(
    records: Iterable[Record],
    field: Annotated[str | None, "a column's title or a JSON field; by default, the text"] = None,
    *,
    reverse: Annotated[bool, "the largest first", "-r"] = False,
) -> Iterator[Record]:
    """Sort records; numbers and addresses sort by value.

    Example:
        !threads | sort -r state
    """
    everything = [found for found in records if found.kind != HEADING]
    results = list(_results(everything))
    if field is None:
        yield from sorted(results, key=lambda found: list(plain_lines(found)), reverse=reverse)
    else:
        name = field.lower()
        known = {key for found in results for key in _named_values(found)}
        if results and name not in known:
            hint = suggestion(name, known) or f"; they have {', '.join(sorted(known))}"
            raise ShellError(f"these records have no field '{field}'{hint}")
        yield from sorted(results, key=lambda found: _order(_named_values(found).get(name)), reverse=reverse)
    yield from (found for found in everything if not found.is_result)


def _named_values(found: Record) -> dict[str, Any]:
    return {title.lower(): value for title, value in (found.cells or {}).items() if title} | found.fields


def _order(value: Any) -> tuple[int, float, str]:
    if value is None:
        return 0, 0, ""
    if isinstance(value, Pointer | int | float):
        return 1, value.address if isinstance(value, Pointer) else value, ""
    return 2, 0, str(value if isinstance(value, str | list | dict) else json_form(value))


def count(records: Iterable[Record]) -> Iterator[Record]:
    """Count records.

    Example:
        !threads | count
    """
    total = sum(1 for _ in _results(records))
    yield record("count", str(total), count=total)


COMMANDS: dict[str, Callable[..., Iterable[Record]]] = {"grep": grep, "head": head, "sort": sort, "count": count}
