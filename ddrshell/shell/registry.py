"""Finds commands by file name, and loads each on first use."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ddrshell.plumbing.errors import ShellError, suggestion
from ddrshell.shell import builtins, filters
from ddrshell.shell.command import Command, Listed
from ddrshell.shell.extensions import PluginExtensions
from ddrshell.shell.plugin_files import PluginFile, commands_in, plugin_folders
from ddrshell.shell.render.renderers import warn


class Registry:
    def __init__(self, folders: Sequence[Path] = ()) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise ShellError(f"the plugin folder {folder} does not exist")
        folders = plugin_folders(folders)
        self._files: dict[str, list[PluginFile]] = {}
        for file in commands_in(folders):
            self._files.setdefault(file.name, []).append(file)
        self._loaded: dict[str, Command | None] = {}
        self.extensions = PluginExtensions(folders)

    def names(self) -> list[str]:
        """Return the name of every command, as it is typed."""
        return [*sorted(f"!{name}" for name in self._files), *builtins.COMMANDS, *filters.COMMANDS]

    def words(self) -> frozenset[str]:
        """Return the name of every command, without its `!`."""
        return frozenset(name.removeprefix("!") for name in self.names())

    def find(self, word: str) -> Command | None:
        """Return a command, or None if there is none or it is broken. Letter case and the `!` do not matter."""
        name = word.lower().removeprefix("!")
        if name not in self._loaded:
            if name in builtins.COMMANDS:
                self._loaded[name] = Command(name, builtins.COMMANDS[name], "builtin")
            elif name in filters.COMMANDS:
                self._loaded[name] = Command(name, filters.COMMANDS[name], "filter")
            else:
                self._loaded[name] = next(filter(None, map(_load, self._files.get(name, ()))), None)
        return self._loaded[name]

    def require(self, word: str, others: Iterable[str] = ()) -> Command:
        """Return a command, or raise an error that suggests one of the commands or of the `others`."""
        if command := self.find(word):
            return command
        if word.lower().removeprefix("!") in self._files:
            raise ShellError(f"{word} cannot run: its plugin is broken")
        alike = [name for name in [*self.names(), *others] if name.startswith("!") or not word.startswith("!")]
        hint = suggestion(word.lower(), alike) or "; 'help' lists the commands"
        raise ShellError(f"there is no command {word}{hint}")

    def listing(self) -> Iterator[Listed]:
        """Yield each command's summary. It is read from the source, as loading every plugin would be slow."""
        for name in self.names():
            if name.startswith("!") and (summary := _summary(self._files[name[1:]][0].path)):
                yield Listed(name, "plugin", summary)
            elif command := self.find(name):
                yield Listed(command.name, command.role, command.summary)

    def __iter__(self) -> Iterator[Command]:
        return filter(None, map(self.find, self.names()))


def _summary(file: Path) -> str | None:
    with suppress(OSError, SyntaxError, ValueError):  # Loading it will say what is wrong.
        module = ast.parse(file.read_bytes())
        for node in module.body:
            if isinstance(node, ast.FunctionDef) and node.name == "run":
                return (ast.get_docstring(node) or ast.get_docstring(module) or "").partition("\n")[0]
    return None


def _load(file: PluginFile) -> Command | None:
    try:
        return Command(file.name, file.load().run, "plugin")
    except (Exception, SystemExit) as error:
        warn(f"the plugin {file.path} is broken: {type(error).__name__}: {error}")
        return None
