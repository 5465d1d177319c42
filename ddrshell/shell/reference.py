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
        lines.append(f"| {_text(title)} | {' '.join(links)} |")
    for title, members in groups.items():
        lines += ["", f"## {_text(title)}", *(line for command in members for line in _entry(command))]
    return "\n".join(lines) + "\n"


def _entry(command: Command) -> Iterator[str]:
    yield from ("", f"### {command.name}", "", f"    {command.usage}", "", _text(command.summary))
    yield from ("", _text(command.details)) if command.details else ()
    if parameters := [*command.positionals, *command.options]:
        yield from ("", "| Argument | Meaning |", "|---|---|")
        for parameter in parameters:
            yield f"| `{label(parameter).replace('|', chr(92) + '|')}` | {_text(explanation(parameter))} |"
    yield from ("", "```", *command.examples, "```") if command.examples else ()


def _text(plain: str) -> str:
    return plain.translate({ord(char): f"\\{char}" for char in "*<|$~"})


if __name__ == "__main__":
    print(reference(Registry()), end="")
