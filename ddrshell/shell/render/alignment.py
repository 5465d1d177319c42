"""Aligns rows as they stream past, and on a terminal fits them to its width."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ddrshell.api.records import Bar
from ddrshell.plumbing.packages import shortened
from ddrshell.plumbing.text import printable, width_of
from ddrshell.shell.render.folding import MAX_FOLDED, folded

BAR_WIDTH = 10
GAP = 2
LOOKAHEAD = 500  # Rows held back to find the widths; later ones print at once.
MAX_WIDTH = 56  # A longer cell pushes its own row out, and does not widen the column.
LAST_ROOM = 28  # With this much, the last column is folded where it stands. With less, it may move to the next line.
INDENT = 4  # of a row's second line


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _with_bar(share: Bar) -> str:
    whole, eighths = divmod(round(min(max(share, 0), 1) * BAR_WIDTH * 8), 8)
    return f"{share} {'█' * whole}{' ▏▎▍▌▋▊▉'[eighths]}".rstrip()


@dataclass
class _Column:
    place: int  # among a row's cells
    width: int
    is_numeric: bool
    wanted: int  # the width that would show its packages, or its bars
    has_bars: bool


class TextTable:
    def __init__(self) -> None:
        self.titles: list[str] = []  # empty between tables
        self._held: list[list[object]] = []
        self._lines: list[list[_Column]] = []  # the columns on each line of a row
        self._room, self._shortens = 0, False

    def add(self, cells: Mapping[str, object], room: int = 0, shortens: bool = False) -> Iterator[str]:
        """Take a row, and yield the lines that are ready. A row with other titles starts a new table.

        `room` is the terminal's width, or 0 if lines stay whole.
        """
        if list(cells) != self.titles:
            if self.titles:
                yield from self.finish()
                yield ""
            self.titles, self._room, self._shortens = list(cells), room, shortens
        self._held.append(list(cells.values()))
        if self._lines or len(self._held) >= LOOKAHEAD:
            yield from self._held_lines()

    def finish(self) -> Iterator[str]:
        yield from self._held_lines()
        self.titles, self._lines = [], []

    def _held_lines(self) -> Iterator[str]:
        rows, self._held = self._held, []
        if rows and not self._lines:
            columns = [self._measured(place, values) for place, values in enumerate(zip(*rows, strict=True))]
            self._lines = _arranged(columns, self._room) if self._room else [columns]
            rows.insert(0, [title.upper() for title in self.titles])
        for values in rows:
            if not self._room:
                yield self._joined(self._lines[0], values)
                continue
            for number, columns in enumerate(self._lines):
                if not number or any(values[column.place] is not None for column in columns):
                    yield from self._fitted(columns, values, INDENT if number else 0)

    def _measured(self, place: int, values: Sequence[object]) -> _Column:
        texts, title = [printable(cell_text(value)) for value in values], len(self.titles[place])
        is_numeric = any(isinstance(value, int) and not isinstance(value, bool) for value in values)
        bars = [_with_bar(value) for value in values if type(value) is Bar] if self._room else []
        least = sorted(width_of(self._short(text, 0)) for text in texts)
        width = max([title, *(each for each in least if each <= MAX_WIDTH)])
        if not self._room:
            return _Column(place, width, is_numeric, width, False)
        if place == len(self.titles) - 1:  # It has the rest of the line, and a few cells may well be folded.
            width = max(title, min(least[len(least) * 9 // 10], MAX_WIDTH))
        wanted = max(width, min(max(map(width_of, bars or texts)), MAX_WIDTH) if bars or self._shortens else 0)
        return _Column(place, width, is_numeric, wanted, bool(bars))

    def _short(self, text: str, width: int) -> str:
        return shortened(text, width) if self._room and self._shortens and len(text) <= MAX_FOLDED else text

    def _joined(self, columns: Sequence[_Column], values: Sequence[object], indent: int = 0) -> str:
        parts = []
        for column in columns:
            value = values[column.place]
            text = _with_bar(value) if column.has_bars and type(value) is Bar else printable(cell_text(value))
            if self._room and column is not columns[-1]:
                text = self._short(text, column.width)
            padding = " " * (column.width - width_of(text))
            parts.append(padding + text if column.is_numeric else text + padding)
        return (" " * indent + (" " * GAP).join(parts)).rstrip()

    def _fitted(self, columns: Sequence[_Column], values: Sequence[object], indent: int) -> list[str]:
        line, last = self._joined(columns, values, indent), indent + _width(columns) - columns[-1].width
        if self._shortens and width_of(line) > self._room:
            # Only the last cell gives way, as the others would leave their columns.
            text = printable(cell_text(values[columns[-1].place]))
            start = line.removesuffix(text)
            if start != line:
                short = self._short(text, self._room - width_of(start))
                line = start + short if width_of(start + short) <= self._room else line
        hang = last if len(columns) > 1 else indent + INDENT
        return folded(line, self._room, hang, self._shortens, is_row=True)


def _width(columns: Sequence[_Column]) -> int:
    return sum(column.width + GAP for column in columns) - GAP


def _arranged(columns: Sequence[_Column], room: int) -> list[list[_Column]]:
    """Return the columns of each line. All rows break at the same places, and spare room goes to bars, then names."""
    lines: list[list[_Column]] = [[]]
    for column in columns:
        needed = min(column.width, LAST_ROOM) if column is columns[-1] else column.width
        if lines[-1] and INDENT * (len(lines) > 1) + _width(lines[-1]) + GAP + needed > room:
            lines.append([])
        lines[-1].append(column)
    for number, line in enumerate(lines):
        for column in sorted(line, key=lambda column: not column.has_bars):
            spare = max(room - INDENT * bool(number) - _width(line), 0)
            if column.has_bars and column.width + spare < column.wanted:
                column.has_bars = False
            else:
                column.width = min(column.wanted, column.width + spare)
    return lines
