"""Fits lines to a terminal, which would otherwise cut through words, addresses and commands."""

import os
import re
from typing import TextIO

from ddrshell.plumbing.text import width_of

# What is never split: a command that pastes back, a quoted text, a word.
PIECE = re.compile(r'( *)(![a-z]\w*(?: \S+){0,2}? 0x[0-9a-f]+\S*|"(?:\\.|[^"\\])*"\S*|\S+)')
STAYS_WITH_NEXT = re.compile(r" *(#\d+|at)?")  # nothing, or what starts a frame
LABEL_ROOM = 30
MAX_FOLDED = 2000


def columns_of(stream: TextIO) -> int:
    """Return the terminal's width, or 0 for a pipe or a file, whose lines stay whole."""
    return os.get_terminal_size(stream.fileno()).columns if stream.isatty() else 0


def folded(line: str, columns: int, hang: int | None = None) -> list[str]:
    """Split a line to fit. Later parts start at the column `hang`, or further left if they need the room."""
    if not columns or len(line) > MAX_FOLDED or width_of(line) <= columns:
        return [line]
    hang = _hang(line) if hang is None else hang
    lines, indent = [""], len(line) - len(line.lstrip())
    for gap, piece in PIECE.findall(line):
        room = columns - width_of(piece)
        if not STAYS_WITH_NEXT.fullmatch(lines[-1]) and 0 <= room < width_of(lines[-1] + gap):
            lines.append(" " * (hang if hang <= room else min(room, indent + 4)) + piece)
        else:
            lines[-1] += gap + piece
    return lines


def _hang(line: str) -> int:
    """Return where a line continues: under its value if it has a label, and otherwise deeper than its own children."""
    cells = (piece for piece in PIECE.finditer(line) if piece.start() and len(piece[1]) > 1)
    starts = [cell.start(2) for cell in cells if cell.start(2) <= LABEL_ROOM]
    indent = len(line) - len(line.lstrip())
    return starts[-1] if starts else indent + (4 if indent else 2)
