"""The commands that act on the shell itself."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Protocol

from ddrshell.records import Record, note
from ddrshell.shell.command import Command
from ddrshell.shell.help import command_help, overview
from ddrshell.shell.scripts import file_commands


class Quit(BaseException):
    """Ends the run. It is not an Exception, so that no command's handler swallows it."""


class Commands(Protocol):
    def require(self, word: str) -> Command: ...

    def __iter__(self) -> Iterator[Command]: ...


class Shell(Protocol):
    @property
    def registry(self) -> Commands: ...

    def open(self, path: Path) -> None: ...

    def source(self, lines: Iterable[str]) -> None: ...


def help_(shell: Shell, command: Annotated[str | None, "the command to explain"] = None) -> Iterable[Record]:
    """List the commands, or explain one.

    Example:
        help
        help !print
    """
    return [command_help(shell.registry.require(command))] if command else overview(shell.registry)


def open_(shell: Shell, dump: Annotated[Path, "a core file, plain or compressed"]) -> Iterable[Record]:
    """Open another dump in place of this one.

    If it cannot be opened, the present one stays open.

    Example:
        open core.1234
    """
    shell.open(dump)
    return [note(f"Opened {dump}.")]


def source(shell: Shell, file: Annotated[Path, "a UTF-8 text file"]) -> Iterable[Record]:
    """Run the commands in a file.

    It has one command a line. Blank lines, and lines that start with # or //, are skipped.

    Example:
        source checks.ddr
    """
    shell.source(file_commands(file))
    return []


def quit_(shell: Shell) -> Iterable[Record]:
    """Leave the shell.

    Example:
        quit
    """
    raise Quit


def exit_(shell: Shell) -> Iterable[Record]:
    """The same as quit.

    Example:
        exit
    """
    raise Quit


COMMANDS: dict[str, Callable[..., Iterable[Record]]] = {
    "help": help_,
    "open": open_,
    "source": source,
    "quit": quit_,
    "exit": exit_,
}
