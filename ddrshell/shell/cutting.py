"""jdmpview's filters that keep a part of each line."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Annotated

from ddrshell.api.records import HEADING, Fields, Pointer, Record, record
from ddrshell.plumbing.errors import ShellError
from ddrshell.shell.line import Piped
from ddrshell.shell.render.renderers import plain_lines

POSITION = r"-?[1-9]\d{0,8}"
SPAN = re.compile(rf"(?P<only>{POSITION})|(?P<first>{POSITION})?\.\.(?P<last>{POSITION})?")
ONE_ADDRESS = re.compile(r"\s*(?:!\w+\s+)?(0x[0-9a-f]{1,16})\s*", re.IGNORECASE)
Pattern = Annotated[str, "the text to look for; no character is special"]
Keep = Annotated[bool, "keep whole the lines that do not have it"]
IgnoreCase = Annotated[bool, "ignore letter case", "-i"]


class LineFields(Fields, kind="line"):
    text: str
    address: Pointer | None  # if the text is no more than an address, or a command with one


def tokens(
    piped: Piped,
    positions: Annotated[str, "as in 2, 1,3 or 3..-1; the first word is 1, and the last is -1"],
    *,
    keep: Annotated[bool, "keep whole the lines that have none of them"] = False,
) -> Iterator[Record]:
    """Keep some words of each line.

    A line that is left with one address can be piped on to a command.

    Example:
        !findvm | tokens 1,-1
    """
    spans = [_span(part) for part in re.split(r"\s*,\s*|\s+", re.sub(r"\s*\.\.\s*", "..", positions))]

    def cut(line: str) -> str | None:
        words = line.split()
        slices = ((max(first if first > 0 else len(words) + first + 1, 1), last) for first, last in spans)
        kept = (word for first, last in slices for word in words[first - 1 : last if last > 0 else last + 1 or None])
        return " ".join(kept) or None

    return _cut(piped.records, cut, keep)


def _span(text: str) -> tuple[int, int]:
    if span := SPAN.fullmatch(text):
        first, last = int(span["only"] or span["first"] or 1), int(span["only"] or span["last"] or -1)
        if first <= last or (first > 0) != (last > 0):
            return first, last
    raise ShellError(f"'{text}' is not a word's position from 1 or from -1, or a range of them such as 2..4")


def charsfrom(
    piped: Piped,
    pattern: Pattern,
    *,
    exclude: Annotated[bool, "leave out the text itself", "-e"] = False,
    keep: Keep = False,
    ignore_case: IgnoreCase = False,
) -> Iterator[Record]:
    """Keep each line from where it first has a text.

    Example:
        !findvm | charsfrom 0x
    """
    search = _search(pattern, ignore_case)

    def cut(line: str) -> str | None:
        match = search(line)
        return line[match.end() if exclude else match.start() :] if match else None

    return _cut(piped.records, cut, keep)


def charsto(
    piped: Piped,
    pattern: Pattern,
    *,
    include: Annotated[bool, "keep the text itself too"] = False,
    keep: Keep = False,
    ignore_case: IgnoreCase = False,
) -> Iterator[Record]:
    """Keep each line up to where it first has a text.

    Example:
        !findvm | charsto 0x
    """
    search = _search(pattern, ignore_case)

    def cut(line: str) -> str | None:
        match = search(line)
        return line[: match.end() if include else match.start()] if match else None

    return _cut(piped.records, cut, keep)


def _search(text: str, ignore_case: bool) -> Callable[[str], re.Match[str] | None]:
    return re.compile(re.escape(text), re.IGNORECASE if ignore_case else 0).search


def _cut(records: Iterable[Record], cut: Callable[[str], str | None], keep: bool) -> Iterator[Record]:
    """Yield a record for each line that is left. Headings are cut too, and notes and totals pass as they are."""
    for source in records:
        if not source.is_result and source.kind != HEADING:
            yield source
            continue
        for line in plain_lines(source):
            text = cut(line)
            if text is None and not keep:
                continue
            text = line if text is None else text
            if source.kind == HEADING:
                yield replace(source, lines=[text])
            else:
                address = ONE_ADDRESS.fullmatch(text)
                yield record(LineFields(text=text, address=Pointer(int(address[1], 16)) if address else None), text)
