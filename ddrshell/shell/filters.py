"""The commands that stand after `|` and work on records. Problems and errors never pass through them."""

import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby
from typing import Annotated, Any, NamedTuple

from ddrshell.api.records import HEADING, Fields, Pointer, Record
from ddrshell.api.records import record as new_record
from ddrshell.api.wording import value_text
from ddrshell.javalib.readable.forms import readable
from ddrshell.javalib.values import simple_value
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import NullInPath, ShellError, suggestion
from ddrshell.shell.cutting import charsfrom, charsto, tokens
from ddrshell.shell.line import Piped
from ddrshell.shell.piping import piped_address
from ddrshell.shell.render.alignment import cell_text
from ddrshell.shell.render.renderers import json_form, plain_lines


class CountFields(Fields, kind="count"):
    count: int
    partial: bool


Count = Annotated[int, "how many; -N means the same"]
Lines = Annotated[int | None, "the same as COUNT", "-n"]
SortKey = Annotated[str | None, "a column's title, a JSON field, 'retained', 'size' or a .path; by default, the text"]


def grep(
    piped: Piped,
    pattern: Annotated[str, "text to look for; * stands for any text, and [a|b] for a or b"],
    *,
    ignore_case: Annotated[bool, "ignore letter case", "-i"] = False,
    invert: Annotated[bool, "keep what does not match", "-v"] = False,
    regex: Annotated[bool, "the pattern is a regular expression", "-E"] = False,
    fixed: Annotated[bool, "no character of the pattern is special", "-F"] = False,
    after: Annotated[int | None, "also keep this many lines after each match", "-A"] = None,
    before: Annotated[int | None, "also keep this many lines before each match", "-B"] = None,
    context: Annotated[int, "both", "-C"] = 0,
) -> Iterator[Record]:
    """Keep the lines that contain a pattern.

    JSON, and a command further down the pipeline, get each record that has such a line.

    Example:
        !threads | grep -i blocked
        !stack --all | grep -A2 park
    """
    translate = re.escape if fixed else _wildcards
    try:
        search = re.compile(pattern if regex else translate(pattern), re.IGNORECASE if ignore_case else 0).search
    except re.error as error:
        raise ShellError(f"'{pattern}' is not a regular expression: {error}") from error
    before, after = (context if count is None else count for count in (before, after))
    if min(before, after) < 0:
        raise ShellError(f"grep cannot keep {min(before, after)} lines around a match")
    kept = _around(piped.records, lambda line: bool(search(line)) != invert, before, after)
    run = 1
    for _, of_one_record in groupby(kept, key=lambda line: line.record_number):
        lines = []
        for line in of_one_record:
            if (before or after) and line.run != run and not line.record.cells:
                lines.append("--")
            record, run = line.record, line.run
            lines.append(line.text)
        yield record if record.cells else replace(record, lines=lines)


class _KeptLine(NamedTuple):
    record: Record
    record_number: int
    text: str
    run: int = 0  # Lines that adjoin share it.


def _around(records: Iterable[Record], matches: Callable[[str], bool], before: int, after: int) -> Iterator[_KeptLine]:
    """Yield the lines that match, with up to `before` and `after` lines around each."""
    recent: deque[_KeptLine] = deque(maxlen=before)
    run = owed = 0
    skipped = True
    for number, record in enumerate(records):
        for text in plain_lines(record):
            if matches(text):
                run += skipped
                yield from (line._replace(run=run) for line in recent)
                yield _KeptLine(record, number, text, run)
                recent.clear()
                owed, skipped = after, False
            elif owed:
                owed -= 1
                yield _KeptLine(record, number, text, run)
            else:
                skipped |= len(recent) == before
                recent.append(_KeptLine(record, number, text))


def _wildcards(pattern: str) -> str:
    alternatives = pattern[1:-1].split("|") if re.fullmatch(r"\[.*\|.*\]", pattern) else [pattern]
    return "|".join(".*".join(map(re.escape, filter(None, text.split("*")))) for text in alternatives)


def head(piped: Piped, count: Count = 10, *, lines: Lines = None) -> Iterator[Record]:
    """Keep the first records, and stop the command that makes them.

    Example:
        !classes | head 5
    """
    left = abs(count if lines is None else lines)
    while left and (record := next(piped.records, None)):
        yield record
        left -= record.is_result


def tail(piped: Piped, count: Count = 10, *, lines: Lines = None) -> Iterator[Record]:
    """Keep the last records, and the notes and totals after them.

    Example:
        !histogram | tail 5
    """
    kept: deque[list[Record]] = deque(maxlen=min(abs(count if lines is None else lines), sys.maxsize))
    for record in piped.records:
        if record.is_result:
            kept.append([record])
        elif kept:
            kept[-1].append(record)
    yield from chain.from_iterable(kept)


def sort(
    piped: Piped, field: SortKey = None, *, reverse: Annotated[bool, "the largest first", "-r"] = False
) -> Iterator[Record]:
    """Sort records; numbers and addresses sort by value.

    Records of objects also sort by what each retains, by its size, or by a path of fields. The value is added to them.

    Example:
        !threads | sort -r state
        !instances java.lang.Thread | sort -r retained | head 3
        !instances java.lang.Thread | sort .name
    """
    everything = [record for record in piped.records if record.kind != HEADING]
    results = [record for record in everything if record.is_result]
    if field is None:
        yield from sorted(results, key=lambda record: list(plain_lines(record)), reverse=reverse)
    else:
        name = field.lower()
        known = {key for record in results for key in _named_values(record)}
        if name not in known and (name in ("retained", "size") or name.startswith(".")):
            name = field if field.startswith(".") else name
            results = [_measured(piped, record, name) for record in results]
        elif results and name not in known:
            hint = suggestion(name, known) or f"; they have {', '.join(sorted(known))}"
            raise ShellError(f"these records have no field '{field}'{hint}")
        yield from sorted(results, key=lambda record: _order(_named_values(record).get(name)), reverse=reverse)
    yield from (record for record in everything if not record.is_result)


def _measured(piped: Piped, record: Record, what: str) -> Record:
    """Return a record with its object's size, retained size or value at a path added, to sort by."""
    session, address = piped.session, piped_address(record, JavaObject)
    if address is None:
        raise ShellError(f"the {record.kind} records have no object, so they cannot be sorted by {what}")
    subject, value = session.object_at(address), None
    if what.startswith("."):
        with session.problems.guard(f"{what} of {address:#x}"), suppress(NullInPath):
            value = _comparable(simple_value(session.value(f"({address:#x}){what}")))
    else:
        value = session.heap.retained(subject).bytes if what == "retained" else subject.shallow_size
    text, fields = cell_text(value) if type(value) is int else value_text(value), record.fields | {what: value}
    if record.cells:
        return replace(record, fields=fields, cells={what: value if type(value) is int else text, **record.cells})
    first = [f"{text:>11}  {line}" for line in record.lines[:1]]
    return replace(record, fields=fields, lines=[*first, *record.lines[1:]])


def _comparable(value: Any) -> Any:
    """Return what a value sorts by: a BigDecimal's number, a Date's milliseconds, another readable value's text."""
    if not isinstance(value, JavaObject):
        return value
    if value.java_class.name == "java.util.Date":
        return value.integer("fastTime")
    text = readable(value)
    if text and re.fullmatch(r"-?\d{1,100}(\.\d+)?(E[+-]\d\d?)?", text):
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return value if text is None else text


def _named_values(record: Record) -> dict[str, Any]:
    return {title.lower(): value for title, value in (record.cells or {}).items() if title} | record.fields


def _order(value: Any) -> tuple[int, float, str]:
    if value is None:
        return 0, 0, ""
    if isinstance(value, Pointer | int | float):
        return 1, value.address if isinstance(value, Pointer) else value, ""
    return 2, 0, str(value if isinstance(value, str | list | dict) else json_form(value))


def count(piped: Piped) -> Iterator[Record]:
    """Count records, other than notes and totals.

    Example:
        !threads | count
    """
    total = sum(record.is_result for record in piped.records)
    partial = piped.line.partial
    yield new_record(CountFields(count=total, partial=partial), f"{total} (partial)" if partial else str(total))


_FILTERS: list[Callable[..., Iterable[Record]]] = [grep, head, tail, sort, count, tokens, charsfrom, charsto]
COMMANDS = {function.__name__: function for function in _FILTERS}
