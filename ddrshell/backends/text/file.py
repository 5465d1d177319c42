"""A dump that is text, and that may lie anywhere in a large log."""

import io
import json
import re
from collections.abc import Iterator
from mmap import mmap
from pathlib import Path

from ddrshell.backends.text.prefixes import Line, without_prefix
from ddrshell.plumbing.errors import CannotOpen
from ddrshell.target.cache import CachedValues, source_of
from ddrshell.target.containers.contents import Contents
from ddrshell.target.dump import Dump

MAX_LINE = 1 << 20  # bytes. A class path is the longest thing that a JVM prints on one line.
MAX_READ = 256 << 20  # bytes of one dump, or of a file that has to be converted to UTF-8
MAX_FILE = 64 << 30  # bytes of a log that is searched
PIECE = 1 << 18  # bytes that are split or counted at once; they fit in a CPU's cache
PROBED = 4096  # bytes that show how lines end
MIN_FOR_NUMPY = 64 << 20  # bytes. For fewer, importing it takes longer than counting lines without it.
COLOUR = re.compile(r"\x1b\[[\d;]{0,40}+m")  # A console's log may have these.
HARD_SPACE = "\xa0"  # Text that is copied from a web page has these.
ERRORS = "backslashreplace"  # Names in another code page stay distinct.


def as_utf8(content: bytes) -> bytes:
    """Return text in UTF-8, UTF-16 or UTF-32 as UTF-8, with no byte order mark and with a line feed after each line."""
    return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), ERRORS).read().encode()


def _decoded(content: bytes) -> str:
    return COLOUR.sub("", content.decode(errors=ERRORS).replace(HARD_SPACE, " "))


class Text:
    """Finds headings in a file's bytes, and decodes only the lines that are asked for. Offsets are in `content`."""

    def __init__(self, image: mmap | bytes) -> None:
        head = image[:PROBED]
        is_plain = json.detect_encoding(head).startswith("utf-8") and (b"\n" in head or b"\r" not in head)
        if is_plain and len(image) > MAX_FILE:
            raise CannotOpen(f"it is text of more than {MAX_FILE >> 30} GiB; cut out the part that has the dump")
        if not is_plain and len(image) > MAX_READ:
            raise CannotOpen(f"it has more than {MAX_READ >> 20} MiB, and is not plain UTF-8; save it as UTF-8")
        self.content = image if is_plain else as_utf8(image[:])
        if HARD_SPACE.encode() in self.content[:PROBED] and len(image) <= MAX_READ:  # A heading may have them too.
            self.content = self.content[:].replace(HARD_SPACE.encode(), b" ")
        self._first = 3 if self.content[:3] == "\ufeff".encode() else 0
        self._counted = (0, 1)  # an offset, and the number of its line

    def find(self, heading: bytes, start: int = 0, end: int | None = None) -> Iterator[int]:
        """Yield the offset of each occurrence of some words."""
        end = len(self.content) if end is None else end
        while (start := self.content.find(heading, start, end)) >= 0:
            yield start
            start += len(heading)

    def line_start(self, offset: int) -> int:
        """Return the offset of the line that holds an offset."""
        start = self.content.rfind(b"\n", max(offset - MAX_LINE - 1, 0), offset) + 1
        if offset - start > MAX_LINE:
            raise self._too_long(offset)
        return max(start, self._first)

    def line_number(self, offset: int) -> int:
        """Return the number, from 1, of the line that holds an offset."""
        known, number = self._counted
        number += self._line_feeds(known, offset) - self._line_feeds(offset, known)
        self._counted = offset, number
        return number

    def lines(self, anchor: int = 0, end: int | None = None, start: int | None = None) -> Iterator[Line]:
        """Yield numbered lines without their prefix, from the one that holds `start` (by default `anchor`) to `end`.

        `anchor` is the offset of words that the JVM prints at the start of a line. What stands before them shows the
        prefix, such as a container's timestamp. A line that lacks it is yielded as it is.
        """
        anchor = max(anchor, self._first)
        prefix = _decoded(self.content[self.line_start(anchor) : anchor])
        first = self.line_start(anchor if start is None else start)
        return without_prefix(self._raw_lines(first, len(self.content) if end is None else end), prefix)

    def _raw_lines(self, start: int, end: int) -> Iterator[Line]:
        number, limit = self.line_number(start), start + MAX_READ
        while start < end:
            if start > limit:
                raise CannotOpen(f"the dump that reaches line {number:,} has more than {MAX_READ >> 20} MiB")
            stop = self.content.rfind(b"\n", start, min(start + PIECE, end))
            if stop < 0:
                stop = self.content.find(b"\n", start, min(start + MAX_LINE + 2, end))
            if stop < 0:
                stop = end
            if stop - start > MAX_LINE + 1:
                raise self._too_long(start)
            piece = _decoded(self.content[start:stop])
            texts = [text.rstrip("\r") for text in piece.split("\n")] if "\r" in piece else piece.split("\n")
            yield from map(Line._make, enumerate(texts, number))
            start, number = stop + 1, number + len(texts)

    def _line_feeds(self, start: int, end: int) -> int:
        pieces = (self.content[at : min(at + PIECE, end)] for at in range(start, end, PIECE))
        if end - start < MIN_FOR_NUMPY:
            return sum(piece.count(b"\n") for piece in pieces)
        import numpy as np

        return sum(int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n"))) for piece in pieces)

    def _too_long(self, offset: int) -> CannotOpen:
        return CannotOpen(f"line {self.line_number(offset):,} has more than {MAX_LINE >> 20} MiB")


class TextFile(Dump):
    def __init__(self, path: Path, contents: Contents) -> None:
        super().__init__(path, contents)
        self.facts = CachedValues([source_of(self.plain_path)])
        self.text = Text(self.image)
