"""The one open dump that all commands share, and the owner of its caches."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from ddrshell.dump.core import Core, open_core
from ddrshell.dump.memory import Memory
from ddrshell.dump.overlay import Change, History, overlaid
from ddrshell.dump.sources import NO_SOURCES, Sources
from ddrshell.errors import CannotOpen, PartialAnswer, ShellError
from ddrshell.expressions.evaluate import evaluate
from ddrshell.expressions.lookup import classes_named, find_thread
from ddrshell.expressions.values import Value
from ddrshell.jvm.classes import JavaClass
from ddrshell.jvm.detect import open_vm
from ddrshell.jvm.objects import JavaObject
from ddrshell.jvm.threads import Frame, JavaThread
from ddrshell.jvm.values import PlainValues
from ddrshell.jvm.vm import Vm
from ddrshell.notes import Notes
from ddrshell.problems import Problems
from ddrshell.records import Record
from ddrshell.scope import Scope

Answer = TypeVar("Answer")


class Session:
    """An open dump.

    `value`, `object_at`, `plain`, `read`, `classes`, `instances`, `threads`, `thread` and `frames` are its public
    interface, with `path` and `problems.guard`. The rest serves the built-in commands, and may change.

    What cannot be read raises Damaged. A list that damage made partial comes with a problem: in a command that is
    a record, and in a script a PartialAnswer warning.
    """

    def __init__(self, path: Path | None = None, sources: Sources = NO_SOURCES) -> None:
        """With no path, it serves the commands that need no dump."""
        self.path, self.sources = path, sources
        self.problems = Problems()
        self.warns = False  # No dispatcher is there to turn problems into records.
        self.history = History()
        self.command_words: frozenset[str] = frozenset()  # A type with one of these names needs another spelling.
        self.views: Callable[[Session, JavaObject], Iterable[Record]] = lambda *_: ()  # The shell finds them.
        self._services: dict[object, Any] = {}
        self._vm: Vm | None = None
        if path is not None:
            try:
                self._vm = self._ready(open_vm(open_core(path, sources), self.problems))
            except ShellError as error:
                raise CannotOpen(f"cannot open {path}: {error}") from error
        self._unaltered = self._vm

    def __repr__(self) -> str:
        return f"<{self._vm.family} dump {self.path}{', altered' * bool(self.changes)}>" if self._vm else "<no dump>"

    def value(self, expression: str) -> Any:
        """What an expression stands for: None, a bool, a number, a char, a JavaObject or a JavaClass.

        A number that is typed stays a number; `(0xffbc84b8).next` reads from the object there.
        """
        return self._checked(lambda: self.evaluate(expression).content)

    def object_at(self, address: int) -> JavaObject:
        """The object at an address, or behind a compressed or coloured reference."""
        return self._checked(lambda: self.vm.objects.identify(address))

    def plain(self, value: Any) -> Any:
        """A String, box, enum, array or standard collection as Python data, as `!print` reads it."""
        values = PlainValues(self.problems)

        def convert() -> Any:
            data = values.of(value)
            if values.truncated:
                self.problems.report(f"{value!r} is too large, so only its start was read")
            return data

        return self._checked(convert)

    def read(self, address: int, size: int) -> bytes:
        """Raises Fault if the dump does not hold them all."""
        return self.memory.read(address, size)

    def classes(self, name: str | None = None) -> Sequence[JavaClass]:
        """Every loaded class, or those with this name: one for each loader that defines it."""
        return self._checked(lambda: self.vm.classes.all() if name is None else classes_named(self.vm, name))

    def instances(self, java_class: JavaClass | str, *, live: bool = False) -> Iterator[JavaObject]:
        """The objects of a class and its subtypes. Without `live`, garbage may be among them."""
        from ddrshell.heap.model import Heap
        from ddrshell.jvm.subtypes import is_subtype

        def find() -> Iterator[JavaObject]:
            wanted = self.evaluate(java_class).as_class(self.vm) if isinstance(java_class, str) else java_class
            heap = self.service(Heap)
            nodes = heap.index().instances(lambda found: is_subtype(found, wanted))
            return map(heap.index().object, nodes[heap.reach().live(nodes)] if live else nodes)

        return self._checked(find)

    def threads(self) -> Sequence[JavaThread]:
        """Platform threads, then virtual ones."""
        return self._checked(self.vm.threads.all)

    def thread(self, name: str | int) -> JavaThread:
        """By name, id or address."""
        return self._checked(lambda: find_thread(self.vm, str(name)))

    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        """Innermost first, inlined calls included."""
        return self._checked(lambda: self.vm.threads.frames(thread))

    @property
    def scope(self) -> Scope:
        return self.problems.scope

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

    @property
    def notes(self) -> Notes:
        return Notes((self._unaltered or self.vm).core)

    @property
    def changes(self) -> tuple[Change, ...]:
        return self.history.states[-1]

    def alter(self, changes: Sequence[Change]) -> None:
        self._show(changes)
        self.history.states.append(tuple(changes))

    def undo(self) -> None:
        if len(self.history.states) == 1:
            raise ShellError("there is nothing to undo")
        self._show(self.history.states[-2])
        self.history.states.pop()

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

    def service(self, make: Callable[[Vm], Answer]) -> Answer:
        """`make(vm)`, made once and kept until the dump is altered."""
        if make not in self._services:
            self._services[make] = make(self.vm)
        return cast(Answer, self._services[make])

    def _show(self, changes: Sequence[Change]) -> None:
        """The whole model is made anew, as any of its caches may rest on the changed bytes."""
        vm = self._unaltered or self.vm
        if changes:
            core = overlaid(vm.core, changes)
            try:
                with self.problems.held_back():
                    was_lost, vm = vm.lost, self._ready(open_vm(core, self.problems))
                if vm.lost and not was_lost:
                    raise ShellError(vm.lost)
            except ShellError as error:
                raise ShellError(f"with that change the VM cannot be read, so it was not made: {error}") from error
        self._vm, self._services = vm, {}

    def require_unchanged(self) -> None:
        """Raises FileChanged if the dump's file is no longer what was opened."""
        if self._vm is not None:
            self._vm.core.watch.require_unchanged()

    def _ready(self, vm: Vm) -> Vm:
        def live_instances(java_class: JavaClass) -> list[JavaObject]:
            from ddrshell.heap.model import Heap

            return Heap(vm).live_instances(java_class)

        vm.search_heap = live_instances
        return vm

    def _checked(self, ask: Callable[[], Answer]) -> Answer:
        self.require_unchanged()
        answer = ask()
        for problem in dict.fromkeys(self.problems.drain()) if self.warns else ():
            warnings.warn(problem.message, PartialAnswer, stacklevel=3)
        return answer
