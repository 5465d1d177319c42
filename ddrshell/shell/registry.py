"""Finds commands by file name, and loads each on first use."""

import ast
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from ddrshell.errors import ShellError, suggestion
from ddrshell.shell import builtins, filters
from ddrshell.shell.command import Command, Listed
from ddrshell.shell.render import warn
from ddrshell.shell.views import Views

NAMESPACE = "ddrshell_plugins"


class Registry:
    def __init__(self, folders: Sequence[Path] = ()) -> None:
        for folder in folders:
            if not folder.is_dir():
                raise ShellError(f"the plugin folder {folder} does not exist")
        # A relative entry of sys.path is the current folder, from which nothing is loaded unasked.
        installed = [Path(entry, NAMESPACE) for entry in sys.path if Path(entry).is_absolute()]
        self._files: dict[str, list[Path]] = {}
        for folder in dict.fromkeys([*folders, *installed]):
            for file in sorted(folder.glob("[!_.]*.py")):
                self._files.setdefault(file.stem.lower(), []).append(file)
        self._loaded: dict[str, Command | None] = {}
        self.views = Views([*folders, *installed], lambda name, file: _module(f"views.{name}", file).view)

    def names(self) -> list[str]:
        """As they are typed."""
        return [*sorted(f"!{name}" for name in self._files), *builtins.COMMANDS, *filters.COMMANDS]

    def words(self) -> frozenset[str]:
        return frozenset(name.removeprefix("!") for name in self.names())

    def find(self, word: str) -> Command | None:
        """Letter case and the `!` do not matter."""
        name = word.lower().removeprefix("!")
        if name not in self._loaded:
            if name in builtins.COMMANDS:
                self._loaded[name] = Command(name, builtins.COMMANDS[name], "builtin")
            elif name in filters.COMMANDS:
                self._loaded[name] = Command(name, filters.COMMANDS[name], "filter")
            else:
                self._loaded[name] = next(filter(None, (_load(name, file) for file in self._files.get(name, ()))), None)
        return self._loaded[name]

    def require(self, word: str, others: Iterable[str] = ()) -> Command:
        """`others` are more words to suggest."""
        command = self.find(word)
        if command is not None:
            return command
        if word.lower().removeprefix("!") in self._files:
            raise ShellError(f"{word} cannot run: its plugin is broken")
        alike = [name for name in [*self.names(), *others] if name.startswith("!") or not word.startswith("!")]
        hint = suggestion(word.lower(), alike) or "; 'help' lists the commands"
        raise ShellError(f"there is no command {word}{hint}")

    def listing(self) -> Iterator[Listed]:
        """Summaries are read from the plugins' source, as to load them all would import every heavy library."""
        for name in self.names():
            if name.startswith("!") and (summary := _summary(self._files[name[1:]][0])):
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


def _module(name: str, file: Path) -> ModuleType:
    specification = importlib.util.spec_from_file_location(f"{NAMESPACE}.{name}", file)
    assert specification is not None and specification.loader is not None
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def _load(name: str, file: Path) -> Command | None:
    try:
        return Command(name, _module(name, file).run, "plugin")
    except (Exception, SystemExit) as error:
        sys.modules.pop(f"{NAMESPACE}.{name}", None)
        warn(f"the plugin {file} is broken: {type(error).__name__}: {error}")
        return None
