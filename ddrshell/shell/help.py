"""Help, made from each command's signature and docstring."""

import textwrap
from collections.abc import Iterable, Iterator

from ddrshell.records import Record, heading, record
from ddrshell.shell.command import Command, Parameter

WIDTH = 79
TITLES = {"plugin": "Commands", "builtin": "The shell", "filter": "Filters, after |"}
CLOSING = (
    "",
    "'help COMMAND' gives the options and an example. Tab completes.",
    "An address or an object is an expression: 0xffbc84b8, (0xffbc84b8).next,",
    "java.lang.System.out, my.Class.array[3]. 'A | !print' passes each address on.",
    "'> FILE' and '>> FILE' save the output.",
)


def overview(commands: Iterable[Command]) -> Iterator[Record]:
    listed = list(commands)
    width = max(len(command.name) for command in listed)
    for role, title in TITLES.items():
        yield heading(title) if role == "plugin" else heading("", title)
        for command in listed:
            if command.role == role:
                lines = _hanging(f"  {command.name:<{width}}  ", command.summary)
                yield record("help", lines, name=command.name, summary=command.summary, usage=command.usage)
    yield heading(*CLOSING)


def command_help(command: Command) -> Record:
    # A no-break space keeps an option and its value on one line.
    unbroken = command.usage.replace(" ", "\xa0").replace("\xa0[", " [")
    lines = [line.replace("\xa0", " ") for line in _wrap(unbroken, "", "    ")]
    for paragraph in filter(None, [command.summary, *command.details.split("\n\n")]):
        lines += ["", *_wrap(" ".join(paragraph.split()), "", "")]
    parameters = [*command.positionals, *command.options]
    width = max((len(label(parameter)) for parameter in parameters), default=0)
    lines += [""] if parameters else []
    for parameter in parameters:
        lines += _hanging(f"  {label(parameter):<{width}}  ", explanation(parameter))
    if command.examples:
        lines += ["", "Example:", *(f"  {example}" for example in command.examples)]
    fields = {"name": command.name, "summary": command.summary, "usage": command.usage, "examples": command.examples}
    return record("help", lines, **fields)


def label(parameter: Parameter) -> str:
    return f"{parameter.short}, {parameter.synopsis}" if parameter.short else parameter.synopsis


def explanation(parameter: Parameter) -> str:
    parts = [parameter.description]
    if parameter.choices and "|" not in parameter.placeholder:
        parts.append(f"(one of {', '.join(parameter.choices)})")
    if not parameter.required and parameter.default:
        parts.append(f"(default: {parameter.default})")
    return " ".join(filter(None, parts))


def _hanging(prefix: str, text: str) -> list[str]:
    return _wrap(text, prefix, " " * len(prefix)) or [prefix.rstrip()]


def _wrap(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
