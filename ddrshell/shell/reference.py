"""The manual's command reference, made from the commands themselves: python -m ddrshell.shell.reference"""

from collections.abc import Iterator

from ddrshell.shell.command import Command
from ddrshell.shell.help import explanation, grouped, label
from ddrshell.shell.registry import Registry

INTRODUCTION = """\
# Commands

`make docs` writes this page from the commands' own help. [The shell](shell.md) explains expressions, pipes and JSON,
and [Coming from jdmpview or jhsdb](peers.md) lists the aliases.
"""


def reference(registry: Registry) -> str:
    groups = grouped(registry)
    lines = [INTRODUCTION, "| For | Commands |", "|---|---|"]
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


if __name__ == "__main__":
    print(reference(Registry()), end="")
