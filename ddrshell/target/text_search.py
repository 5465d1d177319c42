"""Finds a dump's words in a log of any size, and not in a binary file that happens to have them."""

import re
from mmap import mmap

HEAD = 1 << 16  # bytes that patterns are tried on
CONTROLS = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")  # A console has bells, backspaces and escapes.
MAX_CONTROL_SHARE = 0.02  # Random bytes have a tenth.
CONTEXT = 200  # bytes after a mark that must be text too
MAX_FALSE_MARKS = 100


def text_of(head: bytes) -> bytes | None:
    """Return a file's first bytes for a pattern in ASCII to match, or None if the file is not text.

    Zeros are left out: UTF-16 has one beside each letter, and a log that was rotated in place starts with a run.
    """
    letters = head.replace(b"\0", b"")
    return letters if len(CONTROLS.findall(letters)) <= len(letters) * MAX_CONTROL_SHARE else None


def has_mark(image: mmap, mark: str) -> bool:
    """Return whether some words stand anywhere in a file, with text after them."""
    is_wide = image[:2] in (b"\xff\xfe", b"\xfe\xff")
    wanted, gap = (mark.encode("utf-16-le")[:-1], b"\0\0\0") if is_wide else (mark.encode(), b"\0")
    position = -1
    for _ in range(MAX_FALSE_MARKS):
        position = image.find(wanted, position + 1)
        if position < 0:
            break
        if gap not in image[position : position + CONTEXT].rstrip(b"\0"):
            return True
    return False
