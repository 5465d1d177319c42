"""Matches the words of a command to its parameters."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ddrshell.analysis.expressions.crash_log_values import StoredWord
from ddrshell.analysis.expressions.values import Address, Gathered, NativeValue, Value
from ddrshell.api.session import Session
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import ShellError, suggestion
from ddrshell.shell.command import Command, Parameter
from ddrshell.shell.parse.conversions import CONVERSIONS, expanded_path

OPTION = re.compile(r"--[A-Za-z][\w-]*(=.*)?|-[A-Za-z]+", re.DOTALL)
WITH_COUNT = re.compile(r"-([A-Za-z]+)(\d+)")  # as in -A2 and -n5
PATH = re.compile(r"\.[\w$]|\[")  # from each object that is piped in
TAKE_PATHS = (Value, NativeValue, StoredWord, Address, JavaObject, JavaClass, Gathered)


class Arguments:
    """The words given to one command. Usage is checked at once, and values are read only when it is about to run."""

    def __init__(self, command: Command, words: Sequence[str], piped: bool = False) -> None:
        self.command, self.words = command, words
        self._words: dict[str, list[str]] = {}
        positionals = command.positionals
        if piped and not positionals:
            raise ShellError(f"{command.name} takes no address, so nothing can be piped into it")
        plain, self._path = self._take_options(list(words)), ""
        if piped and plain and PATH.match(plain[0]) and positionals[0].type in TAKE_PATHS:
            taken = len(plain) if len(positionals) == 1 else 1
            self._path, plain = " ".join(plain[:taken]), plain[taken:]
        self._assign_positionals(positionals[1:] if piped else positionals, plain)

    @property
    def paths(self) -> list[Path]:
        """Return the files and folders that the command is given."""
        paths: list[Path] = []
        for parameter in self.command.parameters:
            if parameter.type is Path:
                words = self._words.get(parameter.name, [])
                paths += map(expanded_path, words if parameter.repeats else words[-1:])
        return paths

    def values(self, session: Session, piped: Sequence[str] | None = None) -> dict[str, Any]:
        """Return the command's keyword arguments. `piped` has the words of its first argument, after a `|`."""
        words = self._words
        if piped is not None:
            first = [f"({word}){self._path}" if self._path else word for word in piped]
            words = {**words, self.command.positionals[0].name: first}
        values = {}
        for parameter in [*self.command.options, *self.command.positionals]:
            if parameter.name in words:
                converted = [_convert(parameter, session, word) for word in words[parameter.name]]
                values[parameter.name] = converted if parameter.repeats else converted[-1]
        return values

    def _take_options(self, words: list[str]) -> list[str]:
        """Store the options among the words, and return the other words."""
        plain: list[str] = []
        while words:
            word = words.pop(0)
            if word == "--":
                return plain + words
            if (counted := WITH_COUNT.fullmatch(word)) and self.command.option(f"-{counted[1][-1]}"):
                words[:0] = [f"-{counted[1]}", counted[2]]
            elif not OPTION.fullmatch(word):
                plain.append(word)
            elif not word.startswith("--") and len(word) > 2 and self.command.option(word[:2]):
                words[:0] = [f"-{letter}" for letter in word[1:]]
            else:
                self._take_option(word, words)
        return plain

    def _take_option(self, word: str, following: list[str]) -> None:
        flag, equals, value = word.partition("=")
        option = self.command.option(flag)
        if option is None:
            hint = suggestion(flag, [option.flag for option in self.command.options])
            raise self._misuse(f"has no option {flag}{hint}")
        if not equals:
            if option.type is not bool and not following:
                raise self._misuse(f"needs a value after {flag}")
            value = "true" if option.type is bool else following.pop(0)
        self._words.setdefault(option.name, []).append(value)

    def _assign_positionals(self, positionals: Sequence[Parameter], words: list[str]) -> None:
        if words and not positionals:
            raise self._misuse(f"does not take '{' '.join(words)}'")
        for position, parameter in enumerate(positionals[: len(words)]):
            # The last takes the rest, so that `0x10 + 8` and `Signal Dispatcher` need no quotes.
            taken = words[position:] if parameter is positionals[-1] else [words[position]]
            self._words[parameter.name] = taken if parameter.repeats else [" ".join(taken)]
        for parameter in [*positionals, *self.command.options]:
            if parameter.required and parameter.name not in self._words:
                raise self._misuse(f"needs {parameter.synopsis}")

    def _misuse(self, complaint: str) -> ShellError:
        stop = "" if complaint.endswith("?") else "."
        return ShellError(f"{self.command.name} {complaint}{stop} Usage: {self.command.usage}")


def _convert(parameter: Parameter, session: Session, word: str) -> Any:
    if not parameter.choices:
        return CONVERSIONS[parameter.type].convert(session, word)
    for choice in parameter.choices:
        if choice.lower() == word.lower():
            return choice
    raise ShellError(f"'{word}' is not one of {', '.join(parameter.choices)}")
