"""Aligns rows as they stream past."""

from collections.abc import Iterator, Mapping

from ddrshell.api.records import Bar
from ddrshell.plumbing.text import printable, width_of

BAR_WIDTH = 10
LOOKAHEAD = 500  # Rows held back to find the widths; later ones print at once.
MAX_WIDTH = 56  # A longer cell pushes its own row out, and does not widen the column.


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _with_bar(share: Bar) -> str:
    whole, eighths = divmod(round(min(max(share, 0), 1) * BAR_WIDTH * 8), 8)
    return f"{share} {'█' * whole}{' ▏▎▍▌▋▊▉'[eighths]}".rstrip()


class TextTable:
    def __init__(self, bars: bool = False) -> None:
        self._bars = bars
        self.titles: list[str] = []  # empty between tables
        self._held: list[list[object]] = []
        self._columns: list[tuple[int, bool]] = []  # width, and whether it is aligned right

    @property
    def last_column(self) -> int | None:
        """Return where the last column starts, or None if no table is being written."""
        return sum(width + 2 for width, _ in self._columns[:-1]) if self._columns else None

    def add(self, cells: Mapping[str, object]) -> Iterator[str]:
        """Take a row, and yield the lines that are ready. A row with other titles starts a new table."""
        if list(cells) != self.titles:
            if self.titles:
                yield from self.finish()
                yield ""
            self.titles = list(cells)
        self._held.append([_with_bar(cell) if self._bars and type(cell) is Bar else cell for cell in cells.values()])
        if self._columns or len(self._held) >= LOOKAHEAD:
            yield from self._held_lines()

    def finish(self) -> Iterator[str]:
        yield from self._held_lines()
        self.titles, self._columns = [], []

    def _held_lines(self) -> Iterator[str]:
        rows, self._held = self._held, []
        if rows and not self._columns:
            for title, *values in zip(self.titles, *rows, strict=True):
                widths = (width_of(printable(cell_text(value))) for value in values)
                numeric = any(isinstance(value, int) and not isinstance(value, bool) for value in values)
                self._columns.append((max([len(str(title)), *(w for w in widths if w <= MAX_WIDTH)]), numeric))
            yield self._line([title.upper() for title in self.titles])
        for values in rows:
            yield self._line([printable(cell_text(value)) for value in values])

    def _line(self, texts: list[str]) -> str:
        parts = []
        for text, (width, right) in zip(texts, self._columns, strict=True):
            padding = " " * (width - width_of(text))
            parts.append(padding + text if right else text + padding)
        return "  ".join(parts).rstrip()
