"""Keeps the program's data out of a rule's sentences under --no-data, even if the rule took no care.

A plain str does not say where it came from, so only those of its words stay that are known not to be data.
"""

import re
from collections.abc import Callable, Collection
from functools import cached_property

from ddrshell.analysis.facts.data import WITHHELD, Data

WORD = re.compile(r"""[^\s"'(),;{}]*[^\s"'(),;{}.:]""")
FIGURE = re.compile(r"#?\d{1,9}(\.\d+)?%?|0x[0-9a-f]+|\w+\.(java|kt|scala|groovy|clj)(:\d+)?")  # or a source line
SHARED_WORDS = f"{WITHHELD} byte KiB MiB GiB TiB Native Method Unknown Source"  # of `size_text` and `frame_text`


class Vocabulary:
    def __init__(self, class_names: Callable[[], Collection[str]]) -> None:
        self._words, self._read_class_names = set(WORD.findall(SHARED_WORDS)), class_names
        self._seen: dict[int, object] = {}  # Thousands of threads may share one list of frames.

    def learn(self, *values: object) -> None:
        """Add the words of each str and stand-in among plain data, such as facts or a rule's source."""
        pending = list(values)
        while pending:
            value = pending.pop()
            if isinstance(value, str | Data):
                self._words.update(WORD.findall(str(value)))
            elif isinstance(value, dict | list | tuple) and id(value) not in self._seen:
                self._seen[id(value)] = value
                pending += [*value, *value.values()] if isinstance(value, dict) else value

    def censored(self, text: str) -> str:
        """Return the text with a mark for each word that is neither known, nor a figure, nor a class or its member."""
        return WORD.sub(lambda word: word[0] if self._is_known(word[0]) else WITHHELD, text)

    def _is_known(self, word: str) -> bool:
        if word in self._words or word.removesuffix("s") in self._words or FIGURE.fullmatch(word):
            return True
        name = word.rstrip("[]")
        return name in self._class_names or name.rpartition(".")[0] in self._class_names

    @cached_property
    def _class_names(self) -> Collection[str]:
        """Return the names of the classes, and those of lambdas also without the suffix that differs in each run."""
        names = {name.rstrip("[]") for name in self._read_class_names()}
        return names | {"".join(name.partition("$$Lambda")[:2]) for name in names}
