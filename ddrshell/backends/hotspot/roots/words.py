"""Turns the words of a table into objects."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD


class WordRange(NamedTuple):
    """A run of words."""

    start: int
    length: int

    @property
    def slots(self) -> range:
        return range(self.start, self.start + self.length * WORD, WORD)


def resolved(problems: Problems, resolve: Callable[[int], int], words: Iterable[int], what: str | None) -> list[int]:
    """Return the words' objects, less nulls. With no `what` to report under, a word that leads nowhere is dead."""
    targets: list[int] = []
    remaining = filter(None, words)
    while True:
        try:
            targets.extend(filter(None, map(resolve, remaining)))
            return targets
        except Damaged as damage:
            if what is not None:
                problems.report(f"{what}: {damage}", damage.address)
