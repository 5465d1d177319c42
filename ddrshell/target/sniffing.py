"""Tells a dump by its content. Text is found in a log of any size, and not in a binary file that happens to have it."""

import re
from collections.abc import Sequence
from mmap import mmap
from typing import NamedTuple

HEAD = 1 << 16  # bytes that patterns are tried on
NOT_CONTROLS = bytes([*b"\a\b\t\n\v\f\r\x1b", *range(32, 256)])  # A console has bells, backspaces and escapes.
MAX_CONTROL_SHARE = 0.02  # Random bytes have a tenth.
CONTEXT = 200  # bytes after a mark that must be text too
MAX_FALSE_MARKS = 100


class Format(NamedTuple):
    """A kind of file. Its module is imported on first use.

    That has `open_file(path, sources, contents)` and `find_vm(dump, problems)`. If a plain file tells its process and
    its time without being opened, it also has `moments(path)`, which returns a Moment for each snapshot.
    """

    pattern: bytes  # matches somewhere in the first bytes of such a file
    module: str
    name: str = "dump"
    marks: Sequence[str] = ()  # Only text has these. One anywhere in a log shows that it holds such a dump.


def format_of(content: mmap | bytes, formats: Sequence[Format]) -> Format | None:
    """Return the format of a file, or None if it is no dump. Of two kinds of text, the earlier one counts."""
    head = content[:HEAD]
    for kind in formats:
        if not kind.marks and re.search(kind.pattern, head):
            return kind
    if not is_text(head):
        return None
    letters = head.replace(b"\0", b"")
    matches = [(match.start(), kind) for kind in formats if kind.marks and (match := re.search(kind.pattern, letters))]
    if matches:
        return min(matches)[1]
    # Each mark costs a pass over the file, so every format's likeliest goes before any format's second.
    marks = [(rank, mark, kind) for kind in formats for rank, mark in enumerate(kind.marks)]
    return next((kind for _, mark, kind in sorted(marks, key=lambda each: each[0]) if has_mark(content, mark)), None)


def is_text(head: bytes) -> bool:
    """Return whether a file's first bytes may be text.

    Zeros do not count: UTF-16 has one beside each letter, and a log that was rotated in place starts with a run.
    """
    letters = head.replace(b"\0", b"")
    return len(letters.translate(None, NOT_CONTROLS)) <= len(letters) * MAX_CONTROL_SHARE


def has_mark(content: mmap | bytes, mark: str) -> bool:
    """Return whether some words stand anywhere in a file, with text after them."""
    is_wide = content[:2] in (b"\xff\xfe", b"\xfe\xff") or content[:4].count(0) == 2
    wanted, gap = (mark.encode("utf-16-le")[:-1], b"\0\0\0") if is_wide else (mark.encode(), b"\0")
    position = -1
    for _ in range(MAX_FALSE_MARKS):
        position = content.find(wanted, position + 1)
        if position < 0:
            break
        if gap not in content[position : position + CONTEXT]:
            return True
    return False
