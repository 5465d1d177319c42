"""What keeps a report small, whatever its dump holds. Each cut is stated where it is made."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from ddrshell.internal import printable

Text = TypeVar("Text", bound=str)
MAX_TEXT = 2000  # characters


class Room:
    """The bytes that a report may still take."""

    def __init__(self, size: int) -> None:
        self.left = size

    def take(self, parts: Iterable[Text], most: int) -> tuple[list[Text], int]:
        """Return the parts that fit, in at most so many bytes, and the number of the others."""
        taken, others, most = list[Text](), 0, min(most, self.left)
        for part in parts:
            if (size := len(part.encode())) <= most:
                taken.append(part)
                most, self.left = most - size, self.left - size
            else:
                others += 1
        return taken, others


def bounded_text(text: str, length: int = MAX_TEXT) -> str:
    """Return a text with its control characters escaped, and cut if it is too long."""
    if len(text) <= length:
        return printable(text)
    return f"{printable(text[:length])}... ({len(text):,} characters)"


def clipped(text: str, length: int) -> str:
    """Return the text without its middle if it is too long, as names differ at their ends."""
    text = printable(text)
    return text if len(text) <= length else text[: length // 3] + "…" + text[len(text) - length + length // 3 + 1 :]


def first_of(lines: Sequence[str], limit: int) -> list[str]:
    return [*lines[:limit], f"... {len(lines) - limit:,} more"] if len(lines) > limit else list(lines)
