"""Help, made from each command's signature and docstring."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ddrshell.api.records import Fields, Record, heading, record, row
from ddrshell.shell.command import Command, Listed, Parameter
from ddrshell.shell.jdmpview.aliases import ALIASES, Alias

Described = TypeVar("Described", Command, Listed)
MIN_WIDTH = 79
MAX_WIDTH = 110  # Longer lines are hard to read.
# By job, and the most used first. A plugin that is not named here is listed under OTHERS.
GROUPS = {
    "First look": "analyze case coreinfo memory files events whatis flags sysprops",
    "Threads and locks": "threads stack stackslots threadmonitors deadlock monitors executors",
    "Objects and classes": "print elementinfo classinfo classes classloaders methods zaddr",
    "The whole heap": "heap histogram instances strings waste exceptions heapcheck heapdump",
    "What keeps memory alive": "leaks dominators owners keepers retained threadmemory rootpath referrers roots",
    "SQL": "sql attach export",
    "Servers and libraries": "requests hikari netty",
    "Native memory": (
        "memtag nativememinfo findallcallsites findcallsite findfreedcallsites findfreedcallsite findheader"
    ),
    "Code": "registers nativestack disassemble bytecodes sym modules",
    "Raw memory and the VM's structures": "struct type findvm hexdump find mappings",
    "What if": "set undo changes snapshot restore",
    "Notes, files and Python": "note pack cache python",
}
OTHERS = {"plugin": "More commands", "builtin": "The shell", "filter": "Filters, after |"}
CLOSING = (
    "",
    "'help COMMAND' gives the options and an example. Tab completes.",
    "jdmpview's commands work too; 'help jdmpview' lists them.",
    "An address or an object is an expression: 0xffbc84b8, (0xffbc84b8).next,",
    "java.lang.System.out, my.Class.array[3]. 'A | !print' passes each address on.",
    "'> FILE' and '>> FILE' save the output.",
)


class AliasFields(Fields, kind="alias"):
    names: list[str]
    usage: str
    runs: str


class HelpFields(Fields, kind="help"):
    name: str
    summary: str
    group: str


class UsageFields(Fields, kind="help"):
    name: str
    summary: str
    usage: str
    examples: list[str]


def grouped(commands: Iterable[Described]) -> dict[str, list[Described]]:
    left = {command.name: command for command in commands}
    groups = {
        title: [left.pop(f"!{name}") for name in names.split() if f"!{name}" in left] for title, names in GROUPS.items()
    }
    groups |= {title: [command for command in left.values() if command.role == role] for role, title in OTHERS.items()}
    return {title: members for title, members in groups.items() if members}


def overview(commands: Iterable[Listed]) -> Iterator[Record]:
    for position, (title, members) in enumerate(grouped(commands).items()):
        yield heading("", title) if position else heading(title)
        width = max(len(command.name) for command in members)
        for command in members:
            lines = _hanging(f"  {command.name:<{width}}  ", command.summary)
            yield record(HelpFields(name=command.name, summary=command.summary, group=title), lines)
    yield heading(*CLOSING)


def alias_overview(start: str = "") -> Iterator[Record]:
    for alias in ALIASES:
        if alias.spellings.startswith(start):
            yield row(_alias_fields(alias), {"jdmpview": alias.spellings, "runs": alias.ours})
    yield heading("", "'help NAME' gives the arguments. '!TYPE ADDRESS' shows any C structure.")


def alias_help(alias: Alias) -> Record:
    meaning = f"As in jdmpview; it runs '{alias.ours}'. {alias.remark}"
    return record(_alias_fields(alias), [*_wrap(alias.usage, "", "    "), "", *_wrap(meaning, "", "")])


def _alias_fields(alias: Alias) -> AliasFields:
    return AliasFields(names=list(alias.names), usage=alias.usage, runs=alias.ours)


def command_help(command: Command) -> Record:
    # A no-break space keeps an option and its value on one line.
    unbroken = command.usage.replace(" ", "\xa0").replace("\xa0[", " [")
    lines = [line.replace("\xa0", " ") for line in _wrap(unbroken, "", "    ")]
    for paragraph in filter(None, [command.summary, *command.details.split("\n\n")]):
        lines += ["", *_wrap(" ".join(paragraph.split()), "", "")]
    if command.parameters:
        width = max(len(label(parameter)) for parameter in command.parameters)
        lines.append("")
        for parameter in command.parameters:
            lines += _hanging(f"  {label(parameter):<{width}}  ", explanation(parameter))
    if command.examples:
        lines += ["", "Example:", *(f"  {example}" for example in command.examples)]
    fields = UsageFields(name=command.name, summary=command.summary, usage=command.usage, examples=command.examples)
    return record(fields, lines)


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
    width = min(max(shutil.get_terminal_size().columns - 1, MIN_WIDTH), MAX_WIDTH)
    return textwrap.wrap(text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
