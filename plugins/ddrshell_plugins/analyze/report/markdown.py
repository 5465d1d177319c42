"""Markdown in which a dump's text stays text.

A backslash does not stop a tracker from making a link of an address, a mention of `@name` or a reference of `#12`.
So whatever is not a plain word or a number goes in a code span or a fenced block, where no dialect looks.
"""

import re
from collections.abc import Iterable
from itertools import pairwise

from .limits import bounded_text

MAX_LINE = 600  # characters
PIECE = re.compile(
    r"""(?<!\S)('[^']*'|"(?:\\.|[^"\\])*"|\S*\((?:Unknown Source|Native Method)\)|\S+?)([,.;:]?)(?!\S)"""
)
PLAIN = re.compile(r"\(?(?:[A-Za-z]+(?:[-'/][A-Za-z]+)*|[0-9]+(?:[,.][0-9]+)*%?)\)?")
LIST_MARKER = re.compile(r"^([0-9]+)([.)])(?!\S)")


def prose(text: str) -> str:
    """Return a sentence, with each run of names, quoted texts and signs as code."""
    parts, run = list[str](), list[str]()
    for (word, stop), (following, _) in pairwise([*PIECE.findall(bounded_text(text, MAX_LINE)), ("", "")]):
        if PLAIN.fullmatch(word):
            parts.append(word + stop)
            continue
        run.append(word)
        if stop or not following or PLAIN.fullmatch(following):
            parts.append(_span(" ".join(run)) + stop)
            run.clear()
    return LIST_MARKER.sub(r"\1\\\2", " ".join(parts))


def code(text: str) -> str:
    return _span(bounded_text(text, MAX_LINE))


def fenced(lines: Iterable[str]) -> str:
    text = "\n".join(bounded_text(line, MAX_LINE) for line in lines)
    fence = _ticks(text).ljust(3, "`")
    return f"{fence}text\n{text}\n{fence}"


def _span(text: str) -> str:
    ticks = _ticks(text)
    padding = " " if len(ticks) > 1 or not text else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _ticks(text: str) -> str:
    """Return more backticks than the text has in a row."""
    return "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
