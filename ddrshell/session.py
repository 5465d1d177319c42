"""The one open dump that all commands share, and the owner of its caches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from ddrshell.dump.core import Core
from ddrshell.dump.memory import Memory
from ddrshell.dump.sources import NO_SOURCES, Sources
from ddrshell.errors import CannotOpen, ShellError
from ddrshell.expressions.evaluate import evaluate
from ddrshell.expressions.values import Value
from ddrshell.jvm.detect import open_vm
from ddrshell.jvm.vm import Vm
from ddrshell.problems import Problems

Service = TypeVar("Service")


class Session:
    """A session with no path serves the commands that need no dump."""

    def __init__(self, path: Path | None = None, sources: Sources = NO_SOURCES) -> None:
        self.path, self.sources = path, sources
        self.problems = Problems()
        self.command_words: frozenset[str] = frozenset()  # A type with one of these names needs another spelling.
        self._services: dict[object, Any] = {}
        self._vm: Vm | None = None
        if path is not None:
            try:
                self._vm = open_vm(Core(path, sources), self.problems)
            except ShellError as error:
                raise CannotOpen(f"cannot open {path}: {error}") from error

    @property
    def has_dump(self) -> bool:
        return self._vm is not None

    @property
    def vm(self) -> Vm:
        if self._vm is None:
            raise ShellError("no dump is open; use 'open FILE', or name one on the command line")
        return self._vm

    @property
    def core(self) -> Core:
        return self.vm.core

    @property
    def memory(self) -> Memory:
        return self.vm.memory

    @property
    def own_files(self) -> list[Path]:
        """The files that no output may replace."""
        return [self.core.path, self.core.plain_path] if self.has_dump else []

    def evaluate(self, expression: str) -> Value:
        return evaluate(expression, lambda: self.vm)

    @contextmanager
    def other(self, path: Path) -> Iterator["Session"]:
        """A second dump, to compare with. Its problems become this one's, under its name."""
        other = Session(path, self.sources)
        try:
            yield other
        finally:
            for message, address in other.problems.drain():
                self.problems.report(f"in {path}: {message}", address)

    def service(self, make: Callable[[Vm], Service]) -> Service:
        """`make(vm)`, made once and kept as long as the dump is open."""
        if make not in self._services:
            self._services[make] = make(self.vm)
        return cast(Service, self._services[make])
