"""The commands that act on the shell itself."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Protocol

from ddrshell.api.records import Record, heading, note
from ddrshell.api.session import Session
from ddrshell.model.services import Service
from ddrshell.shell import loops
from ddrshell.shell.command import Command, Listed
from ddrshell.shell.jdmpview.aliases import find_alias
from ddrshell.shell.jdmpview.lacking import find_lack
from ddrshell.shell.parse.command_files import file_commands


class Quit(BaseException):
    """Ends the run. It is not an Exception, so that no command's handler swallows it."""


class Commands(Protocol):
    """The part of the registry that these commands use. The registry itself imports this module."""

    def require(self, word: str) -> Command: ...

    def words(self) -> frozenset[str]: ...

    def listing(self) -> Iterator[Listed]: ...


class Shell(Protocol):
    """The part of the dispatcher that these commands use."""

    session: Session

    @property
    def registry(self) -> Commands: ...

    def open(self, path: Path, *, snapshot: int | None = None) -> None: ...

    def source(self, lines: Iterable[str]) -> None: ...


def help_(shell: Shell, command: Annotated[str | None, "the command to explain"] = None) -> Iterable[Record]:
    """List the commands, or explain one.

    Example:
        help
        help !print
        help jdmpview
    """
    from ddrshell.shell.help import alias_help, alias_overview, command_help, overview

    if not command:
        return overview(shell.registry.listing())
    if command.lower() == "jdmpview":
        return alias_overview()
    word = command.lower().removeprefix("!")
    if word not in shell.registry.words() and (matched := find_alias(command.split(), shell.registry.words())):
        alias, _ = matched
        return [alias_help(alias), heading(), command_help(shell.registry.require(alias.ours.split()[0]))]
    if word == "info":
        return alias_overview("info")
    session = shell.session
    has_types = session.has_dump and session.has(Service.TYPES)
    is_type = word not in shell.registry.words() and has_types and session.vm.shapes.find(word)
    if not is_type and (lack := find_lack(command.split(), shell.registry.words())):
        return [note(f"{lack}.")]
    return [command_help(shell.registry.require("struct" if is_type else command))]


def open_(
    shell: Shell,
    dump: Annotated[Path, "a dump of any kind, or a folder or an archive of them"],
    *,
    snapshot: Annotated[int | None, "N", "the Nth of several thread dumps, from 1; by default the last"] = None,
) -> Iterable[Record]:
    """Open another dump in place of this one.

    If it cannot be opened, the present one stays open.

    Example:
        open core.1234
    """
    shell.open(dump, snapshot=snapshot)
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
        exit
    """
    raise Quit


COMMANDS: dict[str, Callable[..., Iterable[Record]]] = {
    "help": help_,
    "open": open_,
    "source": source,
    **loops.COMMANDS,
    "quit": quit_,
    "exit": quit_,
}
