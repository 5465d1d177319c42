"""The lines of one crash log. Sections move between releases, and users cut some out, so each is sought by its words.

Source: VMError::report in utilities/vmError.cpp, JDK 6 to 25.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, takewhile

from ddrshell.backends.text.prefixes import Line
from ddrshell.model.crash_report import Figure

MAX_LINES = 2_000_000  # G1 prints one for each region, and Linux one for each mapping.
MAX_GAP = 200  # lines between a heading and the first section; after more, the heading was all
MAX_REPEATS = 3  # of one section, which the VM starts again if it fails in it
MAX_EVENT_LINES = 60
MAX_SHORT_LINE = 4096  # characters. Only options and paths are longer.
HEX = r"0x([0-9a-f]{1,16})\b"
SIZE = r"(\d{1,20}(?:\.\d{1,3})?) ?([kmgt]?)"
SECTION = re.compile(
    r"-{5,30} +[STP] [A-Z ]{5,20}-|Current thread |Stack: \[|(Native|Java) frames: |siginfo:|Java Threads: |Heap:?$"
    r"|Dynamic libraries:|VM Arguments:|vm_info: |Memory: \d|OS:|jvm_args: |rlimit|Registers:|/proc/meminfo|VM state",
    re.IGNORECASE,
)
FIRST_SECTION = re.compile(r"-{5,30} +[ST] [A-Z ]{5,20}-|Current thread \(|Stack: \[|Native frames: ", re.IGNORECASE)
ON_CONSOLE = "An error report file with more information is saved as"
INTERRUPTION = re.compile(r"\[thread -?\w{1,20} also had an error\]")
EVENT_LOG = re.compile(r"([\w /-]{1,60}) \(\d{1,9} events\):$", re.IGNORECASE)
EVENT = re.compile(r"Event: (\d{1,12}[.,]\d{1,9}) ", re.IGNORECASE)
LAST_LINE = re.compile(r"END\.$|elapsed time: \d", re.IGNORECASE)  # from JDK 9, and before


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def size_of(number: str, unit: str) -> int:
    return int(float(number) * 1024 ** " kmgt".index(unit.lower() or " ")) if "." in number or unit else int(number)


class Log:
    """It has no blank line and no indentation. Events stand apart, as they quote other sections."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.heading: list[Line] = []  # without the "#"
        self.lines: list[Line] = []
        self.events: list[tuple[str, list[Line]]] = []  # each with the name of its log
        self.has_end = False
        stripped = (Line(number, text.strip()) for number, text in _mended(islice(lines, MAX_LINES)))
        self._split(line for line in stripped if line.text)
        self._text = "".join(f"\n{line.text}" for line in self.lines) + "\n"
        self._starts = list(accumulate((len(line.text) + 1 for line in self.lines), initial=0))

    def _split(self, lines: Iterator[Line]) -> None:
        name, event, gap = "Events", list[Line](), 0
        first_section = SECTION
        for line in lines:
            if not self.lines and not first_section.match(line.text):
                gap += line.text[0] != "#"
                if gap > MAX_GAP or len(self.heading) > MAX_GAP:
                    return
                if ON_CONSOLE in line.text:  # What follows is the program's, unless someone pasted the file there.
                    first_section = FIRST_SECTION
                if line.text[0] == "#" and line.text.lstrip("# "):
                    self.heading.append(Line(line.number, line.text.lstrip("# ")))
            elif title := EVENT_LOG.match(line.text):
                name, event = title[1], []
            elif EVENT.match(line.text):
                self.events.append((name, event := [line]))
            elif 0 < len(event) < MAX_EVENT_LINES and line.number == event[-1].number + 1 and not _is_title(line):
                event.append(line)
            else:
                self.lines.append(line)
                event = []
                if LAST_LINE.match(line.text):
                    self.has_end = True
                    return

    def find(self, source: str) -> tuple[re.Match[str], int] | None:
        """Return the first match of a pattern at the start of a line, and the number of that line."""
        return next(self.find_all(source), None)

    def find_all(self, source: str) -> Iterator[tuple[re.Match[str], int]]:
        for match in pattern(f"\n(?:{source})").finditer(self._text):
            yield match, self.lines[bisect_right(self._starts, match.start()) - 1].number

    def text(self, source: str) -> str | None:
        """Return the first group of a pattern that starts a line."""
        found = self.find(source)
        return found[0][1] if found else None

    def size(self, source: str) -> Figure | None:
        """Return the size that directly follows a pattern, in bytes; or a count."""
        found = self.find(rf"(?:{source}){SIZE}b?\b")
        return Figure(size_of(*found[0].groups()[-2:]), found[1]) if found else None

    def address(self, source: str) -> Figure | None:
        found = self.find(f"(?:{source}){HEX}")
        return Figure(int(found[0].groups()[-1], 16), found[1]) if found else None

    def after(self, source: str) -> Iterator[Line]:
        """Yield the lines that follow the first title that matches, up to the next of the main sections."""
        return next(self.after_each(source), iter(()))

    def after_each(self, source: str) -> Iterator[Iterator[Line]]:
        for title in islice(pattern(f"\n(?:{source})").finditer(self._text), MAX_REPEATS):
            following = islice(self.lines, bisect_right(self._starts, title.start()), None)
            yield takewhile(lambda line: not SECTION.match(line.text), following)

    def mentions(self, words: str) -> bool:
        return words in self._text

    def headed(self, source: str) -> tuple[re.Match[str], int] | None:
        """Return the first match of a pattern at the start of a line of the heading, and the number of that line."""
        matches = ((pattern(source).match(line.text[:MAX_SHORT_LINE]), line.number) for line in self.heading)
        return next(((match, number) for match, number in matches if match), None)


def _mended(lines: Iterable[Line]) -> Iterator[Line]:
    """Yield the lines without the notes that other failing threads write into the middle of one."""
    begun = None
    for line in lines:
        if begun and line.text.startswith("#"):  # The note came between two lines.
            yield begun
        elif begun:
            line = Line(begun.number, begun.text[:MAX_SHORT_LINE] + line.text)
        note = INTERRUPTION.search(line.text) if line.text.endswith("error]") else None
        begun = Line(line.number, line.text[: note.start()]) if note and note.start() else None
        if note is None:
            yield line
    if begun:
        yield begun


def _is_title(line: Line) -> bool:
    return SECTION.match(line.text) is not None and not line.text.lower().startswith("heap")
