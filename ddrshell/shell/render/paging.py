"""Holds a command's output at the prompt each time that it has filled the screen."""

import os
from collections.abc import Callable
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from ddrshell.plumbing.text import width_of

QUESTION = "-- more: Space a page, Enter a line, a all, q no more --"
KEYS = {" ": "page", "enter": "line", "down": "line", "a": "all", "q": "stop", "c-c": "stop", "c-d": "stop"}


class Pager:
    """Counts the rows that are shown, and waits for a key after each screenful. The command waits too."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._rows_left = self._page()

    def restart(self) -> None:
        self._rows_left = self._page()

    def before(self, line: str) -> bool:
        """Return whether to show a line, after asking the user if the screen is full."""
        columns = os.get_terminal_size(self._stream.fileno()).columns or 1
        rows = max(-(-width_of(line) // columns), 1)
        if self._rows_left < rows:
            self._stream.flush()
            answer = _wait_for_key()
            if answer == "stop":
                return False
            self._rows_left = {"page": self._page(), "line": rows, "all": float("inf")}[answer]
        self._rows_left -= rows
        return True

    def _page(self) -> float:
        lines = os.get_terminal_size(self._stream.fileno()).lines
        return lines - 1 if lines > 2 else float("inf")


def _wait_for_key() -> str:
    def giving(answer: str) -> Callable[[KeyPressEvent], None]:
        return lambda event: event.app.exit(result=answer)

    bindings = KeyBindings()
    bindings.add("<any>")(lambda _: None)
    for key, answer in KEYS.items():
        bindings.add(key)(giving(answer))
    return PromptSession[str](QUESTION, key_bindings=bindings, erase_when_done=True).prompt()
