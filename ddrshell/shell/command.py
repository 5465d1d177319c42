"""A command, as its function's signature and docstring describe it."""

import inspect
import sys
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from ddrshell.api.records import Record
from ddrshell.shell.parse.conversions import CONVERSIONS

# What the function's first parameter receives: the session, the dispatcher, or the records of the stage before.
Role = Literal["plugin", "builtin", "filter"]


class Parameter(NamedTuple):
    name: str
    type: Any
    choices: tuple[str, ...]
    description: str
    short: str | None  # such as "-i"
    value_name: str | None  # such as "TYPE"
    is_option: bool
    repeats: bool
    default: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def flag(self) -> str:
        return "--" + self.name.rstrip("_").replace("_", "-")

    @property
    def placeholder(self) -> str:
        if self.choices and len("|".join(self.choices)) <= 30:
            return "|".join(self.choices)
        by_type = CONVERSIONS[self.type].placeholder if self.is_option else None
        return self.value_name or by_type or self.name.rstrip("_").upper()

    @property
    def synopsis(self) -> str:
        if not self.is_option:
            return self.placeholder
        return self.flag if self.type is bool else f"{self.flag} {self.placeholder}"


class Listed(NamedTuple):
    """A command's line in the list that 'help' shows."""

    name: str
    role: Role
    summary: str


class Command:
    def __init__(self, name: str, function: Callable[..., Iterable[Record]], role: Role) -> None:
        self.name = f"!{name}" if role == "plugin" else name
        self.function = function
        self.role = role
        hints = typing.get_type_hints(function, include_extras=True)
        _, *declared = inspect.signature(function).parameters.values()
        self.parameters = [_parameter(parameter, hints.get(parameter.name, str)) for parameter in declared]
        self.positionals = [parameter for parameter in self.parameters if not parameter.is_option]
        # What is piped in is never one of a fixed set of words, such as the name of an action.
        self.piped_into = next((parameter for parameter in self.positionals if not parameter.choices), None)
        self.options = [parameter for parameter in self.parameters if parameter.is_option]
        manual = function.__doc__ or sys.modules[function.__module__].__doc__ or ""
        text, _, examples = inspect.cleandoc(manual).partition("Example:")
        self.summary, _, details = text.strip().partition("\n")
        self.details = details.strip()
        self.examples = [line.strip() for line in examples.splitlines() if line.strip()]

    @property
    def usage(self) -> str:
        parts = (p.synopsis if p.required else f"[{p.synopsis}]" for p in self.parameters)
        return " ".join([self.name, *parts])

    def option(self, word: str) -> Parameter | None:
        """Return the option that a word such as `-i` or `--all` names, or None."""
        return next((option for option in self.options if word == option.short or word.lower() == option.flag), None)


def _parameter(parameter: inspect.Parameter, hint: Any) -> Parameter:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"the parameter {parameter} is not supported; the last argument takes all remaining words")
    notes: list[str] = []
    repeats = False
    while (origin := typing.get_origin(hint)) in (Annotated, typing.Union, types.UnionType, Sequence):
        first, *rest = typing.get_args(hint)
        notes += [text for text in rest if isinstance(text, str)]
        repeats |= origin is Sequence
        hint = first
    choices = typing.get_args(hint) if origin is Literal else ()
    if not choices and hint not in CONVERSIONS:
        raise TypeError(f"the parameter {parameter.name} has the type {hint}, which cannot be read from a command")
    short = next((text for text in notes if len(text) == 2 and text.startswith("-")), None)
    value_name = next((text for text in notes if text.isalpha() and text.isupper()), None)
    description = next((text for text in notes if text not in (short, value_name)), "")
    is_option = parameter.kind is parameter.KEYWORD_ONLY
    kind = str if choices else hint
    return Parameter(
        parameter.name, kind, choices, description, short, value_name, is_option, repeats, parameter.default
    )
