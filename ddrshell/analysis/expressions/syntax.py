"""The tokens of an expression, and how numbers are written."""

import re
from typing import NamedTuple

from ddrshell.plumbing.errors import ShellError

MAX_DIGITS = 32
TOKEN = re.compile(
    r"""\s*(?:
      (?P<fraction>\d+\.\d+(?:[eE][-+]?\d+)?)
    | (?P<number>\d\w*)
    | (?P<name>(?:[^\W\d]|\$)[\w$]*(?:/[\w$]+)*)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<symbol>->|::|\[\]|\S))""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str  # a group of TOKEN, or "end"
    text: str
    start: int
    end: int


def read_number(word: str) -> int | None:
    """Return a word's number, or None. Bare digits are decimal, as in DDR, unless they are plainly a pasted address."""
    if len(word) > MAX_DIGITS:
        return None
    if re.fullmatch(r"0[xX][0-9a-fA-F]+", word):
        return int(word, 16)
    if re.fullmatch(r"[0-9a-fA-F]{8,}", word) and (word.startswith("0") or not word.isdigit()):
        return int(word, 16)
    return int(word) if re.fullmatch(r"[0-9]+", word) else None


def tokens(text: str, start: int = 0) -> list[Token]:
    matches = TOKEN.finditer(text, start)
    read = [Token(m.lastgroup, m[m.lastgroup], *m.span(m.lastgroup)) for m in matches if m.lastgroup]
    if not read:
        raise ShellError("the expression is empty")
    return [*read, Token("end", "", len(text), len(text))]
