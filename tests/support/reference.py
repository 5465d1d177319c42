"""Prints a page of the manual that is made from the code: python -m support.reference commands|records"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ddrshell.api import Fields, JavaClass, JavaObject, JavaThread, Pointer
from ddrshell.shell.command import Command
from ddrshell.shell.help import explanation, grouped, label
from ddrshell.shell.registry import Registry

COMMANDS_INTRODUCTION = """\
# Commands

`make docs` writes this page from the commands' own help. [The shell](shell.md) explains expressions, pipes and JSON,
and [Coming from jdmpview or jhsdb](peers.md) lists the aliases.
"""
RECORDS_INTRODUCTION = """\
# JSON records

`make docs` writes this page from the records' types. [The shell](shell.md) describes the envelope, and the kinds that
any command can give: `error`, `problem` and `note`.

An address is a string such as `"0x7f00"`, and a thread or a class is its name. `?` marks a field that can be null.
"""
WORDS: dict[Any, str] = {
    **dict.fromkeys((Pointer, JavaObject), "address"),
    **dict.fromkeys((int, float), "number"),
    **dict.fromkeys((str, Path), "text"),
    **dict.fromkeys((None, NoneType), "null"),
    dict: "object",
    bool: "boolean",
    JavaThread: "thread",
    JavaClass: "class",
}


def command_reference(registry: Registry) -> str:
    groups = grouped(registry)
    lines = [COMMANDS_INTRODUCTION, "| For | Commands |", "|---|---|"]
    for title, members in groups.items():
        links = (f"[`{command.name}`](#{command.name.lstrip('!')})" for command in members)
        lines.append(f"| {_escaped(title)} | {' '.join(links)} |")
    for title, members in groups.items():
        lines += ["", f"## {_escaped(title)}", *(line for command in members for line in _entry(command))]
    return "\n".join(lines) + "\n"


def _entry(command: Command) -> Iterator[str]:
    yield from ("", f"### {command.name}", "", f"    {command.usage}", "", _escaped(command.summary))
    if command.details:
        yield from ("", _escaped(command.details))
    if command.parameters:
        yield from ("", "| Argument | Meaning |", "|---|---|")
        for parameter in command.parameters:
            yield f"| `{label(parameter).replace('|', chr(92) + '|')}` | {_escaped(explanation(parameter))} |"
    yield from ("", "```", *command.examples, "```")


def _escaped(plain: str) -> str:
    return plain.translate({ord(char): f"\\{char}" for char in "*<|$~"})


def record_reference(registry: Registry) -> str:
    commands = {command.function.__module__: command.name for command in registry if command.role == "plugin"}
    package = next(iter(commands)).partition(".")[0]
    rows = set()
    for declared in _types(Fields):
        if "kind" in vars(declared) and declared.__module__.partition(".")[0] in (package, "ddrshell"):
            hints = get_type_hints(declared)
            fields = ", ".join(f"`{public}` {_word(hints[name])}" for name, public in declared._names.items())
            rows.add(f"| `{declared.kind}` | {_source(declared.__module__, commands)} | {fields} |")
    return "\n".join([RECORDS_INTRODUCTION, "| Kind | Declared by | Fields |", "|---|---|---|", *sorted(rows)]) + "\n"


def _types(base: type[Fields]) -> Iterator[type[Fields]]:
    for declared in base.__subclasses__():
        yield declared
        yield from _types(declared)


def _source(module: str, commands: Mapping[str, str]) -> str:
    """Return the command that declares a type, or else the file that declares it for several."""
    own = [name for root, name in commands.items() if f"{module}.".startswith(f"{root}.")]
    return f"`{own[0]}`" if own else f"`{module.rpartition('.')[2]}.py`"


def _word(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        words = dict.fromkeys(_word(part) for part in arguments if part is not NoneType)
        return " or ".join(words) + ("?" if NoneType in arguments else "")
    if origin in (list, Sequence):
        return f"[{_word(arguments[0])}]"
    return WORDS.get(origin or hint, "any")


if __name__ == "__main__":
    make = {"commands": command_reference, "records": record_reference}[sys.argv[1]]
    print(make(Registry()), end="")
