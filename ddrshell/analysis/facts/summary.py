"""Compares dumps by their summaries: figures under keys that hold across dumps, and so never under addresses."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

Key = TypeVar("Key")
Figures = tuple[int, ...]  # such as a count and its bytes


class Difference(NamedTuple, Generic[Key]):
    key: Key
    before: Figures  # zeros if the earlier dump lacks the key
    after: Figures  # zeros if the later one does

    @property
    def growth(self) -> Figures:
        return tuple(after - before for before, after in zip(self.before, self.after, strict=True))


def summed(rows: Iterable[tuple[Key, Sequence[int]]]) -> dict[Key, Figures]:
    """Return a summary in which the figures of rows with the same key are added up."""
    summary: dict[Key, Figures] = {}
    for key, figures in rows:
        summary[key] = tuple(map(sum, zip(summary[key], figures, strict=True))) if key in summary else tuple(figures)
    return summary


def changes(before: Mapping[Key, Figures], after: Mapping[Key, Figures]) -> list[Difference[Key]]:
    """Return the keys whose figures differ, in the later summary's order and then the earlier one's."""
    differences = []
    for key, figures in {**after, **before}.items():
        zeros = (0,) * len(figures)
        differences.append(Difference(key, before.get(key, zeros), after.get(key, zeros)))
    return [difference for difference in differences if any(difference.growth)]
