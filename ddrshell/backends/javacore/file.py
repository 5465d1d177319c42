"""A javacore's lines, sorted by their tags.

Each line starts with a tag, such as 3XMTHREADINFO: a depth, two letters for the section, and a name.
Source, for this package: runtime/rasdump/javadump.cpp in OpenJ9 0.60, and files of IBM Java 6 to 8.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ddrshell.backends.text.file import Text, TextFile
from ddrshell.backends.text.prefixes import Line

FIRST_TAG = b"1TISIGINFO"
OTHER_TAGS = (b"0SECTION", b"3XMTHREADINFO")  # with which a part that was cut out of a javacore may start
END = "END OF DUMP"
TAGGED = re.compile(r"\s*+(\d[A-Z]{2}[A-Z0-9]*+|NULL)(?:\s++|$)")
SAME_SECTION = {"XE": "XM"}  # Stacks lie among the threads.
# A thread's name and an exception's message may have line breaks. These words show that such a line is whole.
LAST_WORDS = {"3XMTHREADINFO": ("state:", "Anonymous"), "1TISIGINFO": (" received", "Requested")}
MAX_CONTINUATIONS = 20
HEX = r"(?:0[xX])?([0-9A-Fa-f]{1,16})\b"


class Entry(NamedTuple):
    tag: str
    text: str
    line: int


class Sections:
    """The entries of one javacore."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self._sections: dict[str, list[Entry]] = defaultdict(list)
        self._tags: dict[str, list[Entry]] = defaultdict(list)
        self.unfinished: str | None = None  # the letters of the section in which the text stops
        self.has_end, self.last_line = False, 0
        for entry in _entries(lines):
            self.last_line = entry.line
            if entry.tag == "NULL" and END in entry.text:
                self.has_end, self.unfinished = True, None
                break
            if entry.tag == "0SECTION" or (entry.tag == "NULL" and entry.text.startswith("-" * 60)):
                # The user's limits and environment have such rules inside their section.
                self.unfinished = "CI" if self.unfinished == "CI" and entry.tag == "NULL" else None
            elif entry.tag != "NULL":
                self.unfinished = SAME_SECTION.get(entry.tag[1:3], entry.tag[1:3])
                self._sections[self.unfinished].append(entry)
                self._tags[entry.tag].append(entry)

    def section(self, letters: str) -> Sequence[Entry]:
        return self._sections.get(letters, ())

    def tagged(self, tag: str) -> Sequence[Entry]:
        return self._tags.get(tag, ())

    def text(self, tag: str) -> str:
        """Return the text of the first entry with a tag, or "" if there is none."""
        return next((entry.text for entry in self.tagged(tag)), "")

    def value(self, tag: str) -> str:
        """Return what follows the label of the first entry with a tag."""
        return self.text(tag).partition(":")[2].strip()

    def search(self, tag: str, pattern: str) -> tuple[re.Match[str], int] | None:
        """Return the first match of a pattern in the entries with a tag, and its line."""
        matches = ((re.search(pattern, entry.text), entry.line) for entry in self.tagged(tag))
        return next(((match, line) for match, line in matches if match), None)


def _entries(lines: Iterable[Line]) -> Iterator[Entry]:
    pending, continuations = None, 0
    for number, text in lines:
        if tagged := TAGGED.match(text):
            if pending:
                yield pending
            pending, continuations = Entry(tagged[1], text[tagged.end() :].rstrip(), number), 0
        elif pending and pending.tag in LAST_WORDS and continuations < MAX_CONTINUATIONS:
            continuations += 1
            if not any(words in pending.text for words in LAST_WORDS[pending.tag]):
                pending = pending._replace(text=f"{pending.text}\n{text.rstrip()}")
    if pending:
        yield pending


def starts_in(text: Text) -> list[int]:
    """Return the offset of each javacore. A console has several if -Xdump writes them to /STDOUT/."""
    if starts := list(text.find(FIRST_TAG)):
        return starts
    return sorted(start for tag in OTHER_TAGS if (start := next(text.find(tag), None)) is not None)[:1]


def sections_at(text: Text, starts: Sequence[int], index: int) -> Sections:
    end = text.line_start(starts[index + 1]) if index + 1 < len(starts) else None
    return Sections(text.lines(starts[index], end))


class JavacoreFile(TextFile):
    @cached_property
    def starts(self) -> Sequence[int]:
        return starts_in(self.text)
