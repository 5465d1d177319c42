"""Takes off what a container, the journal, a service wrapper or a logger puts before every line."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

MAX_PREFIX = 400  # characters. More is some other text that did not end its line.
MAX_PARTS = 64  # of a line that a container runtime split, into parts of 16 KiB
MESSAGE_KEYS = ("log", "MESSAGE", "message", "msg", "textPayload")  # Docker, the journal, and loggers that write JSON
JSON_START = re.compile(r'\s*+\{\s*+"')
CRI = re.compile(r"\d{4}-\d\d-\d\dT\S++ std(?:out|err) ([FP])(?: |$)")  # Kubernetes; P is a part of a line
SYSLOG_TAB = "#011"
NAMES = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun|AM|PM"
# What may differ between the prefixes of two lines: a number with any fraction, padding, and a date's names.
VARYING = re.compile(rf"(?P<number>\d++(?:[.,]\d++)*+)|(?P<space> ++)|(?P<name>\b(?:{NAMES})\b)|.", re.DOTALL)
SHAPES = {"number": r"\d++(?:[.,]\d++)*+", "space": " ++", "name": f"(?:{NAMES})"}


class Line(NamedTuple):
    number: int  # in the user's file, from 1
    text: str


def without_prefix(lines: Iterable[Line], example: str) -> Iterator[Line]:
    """Yield the lines without any prefix that has the shape of `example`."""
    if not example:
        return iter(lines)
    if JSON_START.match(example):
        return _joined(map(_json_part, lines))
    if wrapping := CRI.match(example):
        return without_prefix(_joined(map(_cri_part, lines)), example[wrapping.end() :][:MAX_PREFIX])
    return iter(lines) if len(example) > MAX_PREFIX else _stripped(lines, example)


def _stripped(lines: Iterable[Line], example: str) -> Iterator[Line]:
    body = example.rstrip(" ")
    shape = "".join(SHAPES.get(part.lastgroup or "", re.escape(part[0])) for part in VARYING.finditer(body))
    prefix = re.compile(f"{shape} {{0,{len(example) - len(body)}}}")  # An empty line may have lost the last spaces.
    for line in lines:
        if match := prefix.match(line.text):
            text = line.text[match.end() :]
            yield Line(line.number, text.replace(SYSLOG_TAB, "\t") if text.startswith(SYSLOG_TAB) else text)
        else:
            yield line


def _json_part(line: Line) -> tuple[Line, bool]:
    """Return the message in a line of JSON, and whether it ends a line. Only Docker's may not."""
    with suppress(ValueError, RecursionError, AttributeError):
        entry = json.loads(line.text)
        for key in MESSAGE_KEYS:
            if isinstance(message := entry.get(key), str):
                is_part = key == "log" and "stream" in entry and not message.endswith("\n")
                return Line(line.number, message.removesuffix("\n")), not is_part
    return line, True


def _cri_part(line: Line) -> tuple[Line, bool]:
    match = CRI.match(line.text)
    return (Line(line.number, line.text[match.end() :]), match[1] == "F") if match else (line, True)


def _joined(parts: Iterable[tuple[Line, bool]]) -> Iterator[Line]:
    pending: list[Line] = []
    for part, is_last in parts:
        pending.append(part)
        if is_last or len(pending) == MAX_PARTS:
            yield from _split(pending)
            pending = []
    if pending:
        yield from _split(pending)


def _split(parts: list[Line]) -> Iterator[Line]:
    for text in "".join(part.text for part in parts).split("\n"):
        yield Line(parts[0].number, text.rstrip("\r"))
