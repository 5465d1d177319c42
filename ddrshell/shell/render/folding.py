"""Fits lines to a terminal, which would otherwise cut through words, addresses and commands."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

from ddrshell.plumbing.packages import shortened
from ddrshell.plumbing.text import width_of

NEVER_SPLIT = (
    r"![a-z]\w*(?: \S+){0,2}? 0x[0-9a-f]+\S*",  # a command that pastes back
    r"(?<=  )![a-z]\w*(?: \S+)*",  # any command that is set apart
    r"\(?'(?:![a-z]|ddrshell |jcmd |jstack |kill )[^']*'\S*",  # or quoted in a sentence
    r'"(?:\\.|[^"\\])*"\S*',  # a quoted text
    r"\(?[\d.,]+ (?:[KMGT]iB|bytes?|characters|s)\b\S*",  # a quantity
    r"(?:class|static) [\w$]+\.\S+",
    r"\S*\((?:Native Method|Unknown Source)\S*",
    r"\S+",
)
PIECE = re.compile(f"( *)({'|'.join(NEVER_SPLIT)})")
STAYS_WITH_NEXT = re.compile(r" *(#\d+|at)?")  # nothing, or what starts a frame
FRAME = re.compile(r"([\w$.<>/]+)(\(\w+\.\w+:\d+\)\S*)")  # a method, and its line
NUMBERED = re.compile(r"\d+\. ")
LABEL_ROOM = 30
MAX_FOLDED = 2000


def columns_of(stream: TextIO) -> int:
    """Return the terminal's width, or 0 for a pipe or a file, whose lines stay whole."""
    return os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0


def fitted(lines: Sequence[str], columns: int, shortens: bool) -> Iterator[str]:
    """Yield a record's lines to fit. One is folded only if to shorten its packages is not enough."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if len(line) > MAX_FOLDED or width_of(line) <= columns:
            yield line
        elif shortens and width_of(short := shortened(line, columns)) <= columns:
            yield short
        else:
            hang = _hang(line)
            starts_list = hang == _indent(following) and not NUMBERED.match(line)  # Its rest would pass for an item.
            yield from folded(line, columns, hang + 4 * starts_list, shortens)


def folded(line: str, columns: int, hang: int | None = None, shortens: bool = False, is_row: bool = False) -> list[str]:
    """Split a line to fit. Later parts start at the column `hang`, or further left if they need the room.

    In a row of a table they move no further than they must, so that they stay near their column.
    """
    if not columns or len(line) > MAX_FOLDED or width_of(line) <= columns:
        return [line]
    hang = _hang(line) if hang is None else hang
    lines = [""]
    for gap, piece in PIECE.findall(line):
        stays, used = STAYS_WITH_NEXT.fullmatch(lines[-1]), width_of(lines[-1] + gap)
        if shortens and used + width_of(piece) > columns:
            starts_value = (used == hang and len(gap) > 1) or lines[-1].endswith((" =", " ->"))
            is_here = stays or (starts_value and used + width_of(shortened(piece)) <= columns)
            piece = shortened(piece, columns - (used if is_here else hang))
        room = columns - width_of(piece)
        start = used if stays else hang
        frame = FRAME.fullmatch(piece) if room < min(start, used) else None
        if frame and start + width_of(frame[1]) <= columns:
            lines[-1:] = [lines[-1] + gap + frame[1]] if start == used else [lines[-1], " " * hang + frame[1]]
            lines.append(" " * min(hang, max(columns - width_of(frame[2]), 0)) + frame[2])
        elif not stays and 0 <= room < used:
            lines.append(" " * min(room, hang if hang <= room or is_row else _indent(line) + 4) + piece)
        else:
            lines[-1] += gap + piece
    return lines


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _hang(line: str) -> int:
    """Return where a line continues: under its value if it has a label, and otherwise deeper than its own children."""
    if number := NUMBERED.match(line):
        return number.end()
    cells = (piece for piece in PIECE.finditer(line) if piece.start() and len(piece[1]) > 1 and piece[2] != "=")
    starts = [cell.start(2) for cell in cells if cell.start(2) <= LABEL_ROOM]
    return starts[-1] if starts else _indent(line) + (4 if _indent(line) else 2)
