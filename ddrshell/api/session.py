"""The one open dump that all commands share, and the owner of its caches."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar, cast

from ddrshell.analysis.expressions.lookup import classes_named, find_thread
from ddrshell.analysis.expressions.values import Value
from ddrshell.analysis.frame_objects import objects_in
from ddrshell.api.extensions import Extensions
from ddrshell.api.records import Record
from ddrshell.backends.detection import FORMATS, open_vm
from ddrshell.case.earlier import require_series, shots_before
from ddrshell.case.files import CaseFiles
from ddrshell.case.grouping import CORE, MAX_SERIES
from ddrshell.case.identity import CaseFile, Shot, moment_of
from ddrshell.javalib.readable.contents import stored_bytes
from ddrshell.javalib.thread_locals import values_by_thread
from ddrshell.javalib.values import BUDGET, PIPE_BUDGET, PlainValues, simple_value
from ddrshell.model.classes import ABSTRACT, NATIVE, JavaClass, JavaField, JavaMethod
from ddrshell.model.objects import JavaObject, JavaValue, Slot
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, FrameSlot, JavaThread
from ddrshell.model.vm import Vm
from ddrshell.notes import Notes
from ddrshell.outputs import new_file
from ddrshell.plumbing.errors import CannotOpen, NoSuchField, PartialAnswer, ShellError
from ddrshell.plumbing.problems import Problem, Problems
from ddrshell.plumbing.scope import Scope
from ddrshell.target.dump import Dump
from ddrshell.target.dump_file import open_dumps
from ddrshell.target.memory import Memory
from ddrshell.target.overlay import Change, History, overlaid
from ddrshell.target.process import Target
from ddrshell.target.sources import NO_SAMPLING, NO_SOURCES, Sampling, Sources

if TYPE_CHECKING:
    from ddrshell.analysis.facts.health import Health
    from ddrshell.analysis.heap import stages
    from ddrshell.analysis.heap.queries import Heap
    from ddrshell.api.locks import SessionLocks
    from ddrshell.api.sql import Sql
    from ddrshell.javalib.executors import Executor
    from ddrshell.javalib.throwables import Thrown

Answer = TypeVar("Answer")
NO_DUMP = "no dump is open; use 'open FILE', or name one on the command line"
KEPT_BESIDE = 12  # other dumps of the case, with their caches
SHOWN_LOSSES = 5
JavaObject.repr_value = simple_value


class Session:
    """An open dump.

    Its public interface is what docs/python.md lists, which comes first here. The rest, from `has_dump` on, serves the
    built-in commands on native state, and may change.

    What cannot be read raises Damaged. A list that damage made partial comes with a problem: in a command that is
    a record, and in a script a PartialAnswer warning.

    Internal, and may change: alter, beside, bytes_in, case_file, case_files, changes, command_words, core, earlier,
    evaluate, extensions, follow, has_case, has_dump, history, is_watched, load, members_named_by, memory, move,
    nearest, notes, object_of, other, picked_snapshot, plain_start, require_unchanged, service, shot, slots, sources,
    static_slot, target, undo, views, vm, warns, wrap.
    """

    def __init__(
        self,
        path: Path | None = None,
        sources: Sources = NO_SOURCES,
        pid: int | None = None,
        snapshot: int | None = None,
        sampling: Sampling = NO_SAMPLING,
        problems: Problems | None = None,
    ) -> None:
        """Open a file, a folder or a process. With neither, the session serves the commands that need no dump."""
        self.path, self.sources = path, sources
        self.problems = problems or Problems()
        self.warns = False  # No dispatcher is there to turn problems into records.
        self.history = History()
        self.command_words: frozenset[str] = frozenset()  # A type with one of these names needs another spelling.
        self.extensions = Extensions()  # The shell puts the plugins' in their place.
        self._services: dict[object, Any] = {}
        self._core: Dump | None = None
        self._vm: Vm | None = None
        self._unaltered: Vm | None = None
        self.picked_snapshot = snapshot is not None
        self._files: CaseFiles | None = None
        self._file: CaseFile | None = None
        self._beside: dict[Shot, Session] = {}
        self._followed: tuple[Dump | None, list[Session]] = None, []  # a dump, and those that --earlier named for it
        try:
            if pid is not None:
                from ddrshell.target.live.snapshot import snapshot as take_snapshot

                self._load(take_snapshot(pid, sources, sampling))
                self.path = self.core.path
            elif path is not None:
                self._open_case(CaseFiles(path, sources), snapshot)
        except ShellError as error:
            raise CannotOpen(f"cannot open {path if pid is None else f'process {pid}'}: {error}") from error

    def __repr__(self) -> str:
        altered = ", altered" if self.changes else ""
        return f"<{self._vm.family} dump {self.path}{altered}>" if self._vm else "<no dump>"

    def value(self, expression: str) -> Any:
        """Return what an expression stands for: None, a bool, a number, a char, a JavaObject or a JavaClass.

        A number that is typed stays a number; `(0xffbc84b8).next` reads from the object there.
        """
        return self._checked(lambda: self.evaluate(expression).content)

    def object_at(self, address: int) -> JavaObject:
        """Return the object at an address, or behind a compressed or coloured reference."""
        return self._checked(lambda: self.vm.objects.identify(address))

    def wrap(self, address: int) -> JavaObject:
        """Return the object at an address that this API gave, such as a thread's `object`, with no check."""
        return JavaObject(self.vm.objects, address)

    def object_of(self, value: Value) -> JavaObject:
        """Return the object that an argument stands for. A class stands for its java.lang.Class object."""
        return value.as_object(self.vm)

    def loader_of(self, java_class: JavaClass) -> JavaObject | None:
        """Return the class's ClassLoader object, or None for the boot loader."""
        return self.vm.objects.wrap(java_class.loader)

    def class_of(self, expression: str) -> JavaClass:
        """Return the one class that a name or an address stands for."""
        return self._checked(lambda: self.evaluate(expression).as_class(self.vm))

    def plain(self, value: Any) -> Any:
        """Return a String, box, enum, array or standard collection as Python data, as `!print` reads it."""

        def convert() -> Any:
            data, truncated = self.plain_start(value)
            if truncated:
                self.problems.report(f"{value!r} is too large, so only its start was read")
            return data

        return self._checked(convert)

    def plain_start(self, value: Any, large: bool = False, items: int | None = None) -> tuple[Any, bool]:
        """Return as much of `plain` as a screen needs, or if `large` a pipe; and whether that is not all.

        With `items`, no more of a collection is read. That alone does not count as "not all".
        """
        reader = partial(self.extensions.read, self)
        values = PlainValues(self.problems, PIPE_BUDGET if large else BUDGET, reader, items)
        return values.of(value), values.truncated

    def thrown(self, throwable: JavaObject) -> "list[Thrown]":
        """Return it, what it suppressed and its causes, each with its frames, in the order of `printStackTrace`."""
        from ddrshell.javalib.throwables import thrown

        return self._checked(lambda: list(thrown(self.vm, throwable)))

    def thread_local(self, local: JavaObject) -> dict[JavaThread, JavaValue]:
        """Return a ThreadLocal's value in each thread that has one."""
        return self._checked(lambda: dict(values_by_thread(self.vm, local)))

    def bytes_in(self, obj: JavaObject) -> Iterator[bytes]:
        """Yield in pieces the bytes of a byte[], a stream over an array, or a ByteBuffer up to its limit."""
        return stored_bytes(obj, self.read)

    def static(self, java_class: JavaClass, name: str) -> JavaValue:
        if java_class.static_field(name) is None:
            raise NoSuchField(java_class.name, name, [field.name for field in _static_fields(java_class)])
        return self.vm.objects.static(java_class, name)

    def statics(self, java_class: JavaClass) -> dict[str, JavaValue]:
        """Return the static fields that the class itself declares. It has none until the VM has prepared it."""
        fields = _static_fields(java_class) if java_class.static_base else ()
        return self._checked(lambda: {field.name: self.load(self.static_slot(field)) for field in fields})

    def static_slot(self, field: JavaField) -> Slot:
        return self.vm.objects.static_slot(field)

    def load(self, slot: Slot) -> JavaValue:
        """Return what a field or an element holds."""
        return self.vm.objects.read(slot)

    def read(self, address: int, size: int) -> bytes:
        """Return the process's bytes. Raise Fault if the dump does not hold them all."""
        return self.memory.read(address, size)

    def classes(self, name: str | None = None) -> Sequence[JavaClass]:
        """Return every loaded class, or those with this name: one for each loader that defines it."""
        return self._checked(lambda: self.vm.classes.all() if name is None else classes_named(self.vm, name))

    def instances(self, java_class: JavaClass | str, *, live: bool = False) -> Iterator[JavaObject]:
        """Yield the objects of a class and its subtypes. Without `live`, garbage may be among them."""
        wanted = self.class_of(java_class) if isinstance(java_class, str) else java_class
        return self._checked(lambda: iter(self.heap.instances(wanted, live=live)))

    def threads(self, virtual: bool | None = None) -> Sequence[JavaThread]:
        """Return the platform threads and then the virtual ones, or only one of the two kinds."""
        if virtual is None:
            return self._checked(self.vm.threads.all)
        return self._checked(self.vm.threads.virtual if virtual else self.vm.threads.platform)

    def thread(self, name: str | int) -> JavaThread:
        """Return the thread that has this name, id or address."""
        return self._checked(lambda: find_thread(self.vm, str(name)))

    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        """Return the thread's frames, innermost first, inlined calls included."""
        return self._checked(lambda: self.vm.threads.frames(thread))

    def lookalikes(self, threads: Sequence[JavaThread]) -> dict[JavaThread, JavaThread]:
        """Map each thread to one whose frames are at the same places: itself, or for a virtual thread often another.

        Asking only those for their frames saves unwinding the rest. Their locals and locks may differ.
        """
        groups = self._checked(lambda: self.vm.threads.known_alike(threads))
        return {thread: group[0] for group in groups for thread in group}

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        """Return the frame's locals, operands and monitors, whether or not their types are known."""
        return self._checked(lambda: self.vm.threads.slots(frame))

    def locals(self, frame: Frame) -> dict[str, JavaValue]:
        """Return the locals whose values are known, by name. One with no name in the class file is `local N`."""
        known = (
            slot for slot in self.slots(frame) if slot.role == "local" and slot.signature and slot.word is not None
        )
        return {slot.name or f"local {slot.number}": slot.value for slot in known}

    def objects_in(self, frame: Frame) -> list[JavaObject]:
        """Return all that the frame seems to refer to. A word of unknown type may be stale, so check each object."""
        return self._checked(lambda: objects_in(self.vm, frame))

    def members_named_by(self, method: JavaMethod) -> list[str]:
        """Return the fields and methods that its code names, as `!bytecodes` writes them. A heap dump has no code."""
        code = self.vm.code
        if method.modifiers & (NATIVE | ABSTRACT):
            return []
        constants = self._checked(lambda: [bytecode.constant for bytecode in code.bytecodes(method)])
        return [str(constant.value) for constant in constants if constant and constant.kind in ("field", "method")]

    def executors(self) -> "Sequence[Executor]":
        """Return the thread pools and timers that have a thread."""
        from ddrshell.analysis.locks.pools import Pools

        return self._checked(self.service(Pools).all)

    @property
    def health(self) -> "Health":
        from ddrshell.analysis.crash.cause import Cause
        from ddrshell.analysis.facts.health import Health

        def counted_bytes() -> int:
            return int(self._heap_stages().census().counts[:, 1].sum())

        return self._kept(Health, lambda: Health(self.vm, self.service(Cause), counted_bytes))

    @property
    def heap(self) -> "Heap":
        from ddrshell.analysis.heap.queries import Heap

        return self._kept(Heap, lambda: Heap(self.vm, self._heap_stages))

    @property
    def locks(self) -> "SessionLocks":
        from ddrshell.analysis.locks.ownership import locking_of
        from ddrshell.analysis.locks.pools import Pools
        from ddrshell.api.locks import SessionLocks

        def live_locks() -> list[int]:
            from ddrshell.analysis.heap.held_locks import all_locks

            return all_locks(self._heap_stages())

        return self._kept(SessionLocks, lambda: SessionLocks(self.service(locking_of), self.service(Pools), live_locks))

    @cached_property
    def sql(self) -> "Sql":
        from ddrshell.api.sql import Sql

        return Sql(self)

    def views(self, obj: JavaObject) -> Iterable[Record]:
        """Return what plugins have to show of the object."""
        return self.extensions.views(self, obj)

    def new_file(self, path: Path, overwrite: bool = False) -> AbstractContextManager[BinaryIO]:
        """Return a file that is written whole or not at all, and never over an open dump."""
        return new_file(path, overwrite)

    @contextmanager
    def other(self, path: Path) -> Iterator["Session"]:
        """Open a second dump, to compare with. Its problems become this one's, under its name."""
        other = Session(path, self.sources)
        try:
            yield other
        finally:
            self._report_in(path, other.problems.drain())

    @property
    def scope(self) -> Scope:
        return self.problems.scope

    def has(self, service: Service) -> bool:
        return self.vm.has(service)

    def require(self, service: Service) -> Any:
        """Return a service, or raise Unsupported, which says what kind of dump has it."""
        return self.vm.require(service)

    def missing(self, service: Service) -> str | None:
        """Return why the dump lacks a service and which kinds of dump have it, or None if it has the service."""
        return self.vm.missing(service)

    @property
    def has_dump(self) -> bool:
        return self._vm is not None

    @property
    def vm(self) -> Vm:
        if self._vm is None:
            raise ShellError(NO_DUMP)
        return self._vm

    @property
    def core(self) -> Dump:
        """Return the file as it was dumped, without any change."""
        if self._core is None:
            raise ShellError(NO_DUMP)
        return self._core

    @property
    def case_files(self) -> CaseFiles:
        if self._files is None:
            raise ShellError("the snapshot of a running JVM is of no case" if self._vm else NO_DUMP)
        return self._files

    @property
    def case_file(self) -> CaseFile:
        return self._file or self.case_files.files[0]

    @property
    def has_case(self) -> bool:
        """Return whether other dumps came with the open one, in its file or beside it."""
        return self._files is not None and (len(self._files.files) > 1 or self.core.snapshots > 1)

    @property
    def shot(self) -> Shot | None:
        """Return the open dump as its case lists it."""
        shots = self.case_files.shots(self._file) if self._file else []
        return next((shot for shot in shots if shot.snapshot == self.core.snapshot), None)

    def nearest(self) -> dict[str, Shot]:
        """Return the nearest dump of each other kind that the case has of this process."""
        return self.case_files.nearest(self.shot) if self.has_case and self.shot else {}

    def move(self, file: CaseFile, snapshot: int | None) -> None:
        """Open another dump of the case in place of this one, which stays if that fails."""
        try:
            self._load(self.case_files.open(file, snapshot))
        except ShellError as error:
            raise CannotOpen(f"cannot open {file.name}: {error}") from error
        self._file, self.picked_snapshot = file, snapshot is not None

    def beside(self, shot: Shot) -> "Session":
        """Return another dump of the case. It reports to this session's problems."""
        other = self._beside.pop(shot, None)
        if other is None:
            other = Session(sources=self.sources)
            other.path, other.problems, other._files = self.path, self.problems, self._files
            other.move(shot.file, shot.snapshot)
        other.extensions, other.command_words = self.extensions, self.command_words
        other._beside, self._beside[shot] = self._beside, other  # Each of a series asks for those before it.
        if len(self._beside) > KEPT_BESIDE:
            del self._beside[next(iter(self._beside))]
        return other

    def follow(self, paths: Sequence[Path]) -> None:
        """Take these as earlier dumps of the open one's process, oldest first. Raise CannotOpen if they are not."""
        sessions: list[Session] = []
        for path in paths:
            with self.problems.held_back() as remarks:
                other = Session(path, self.sources, problems=self.problems)  # Its model keeps what it is opened with.
            self._report_in(path, remarks)
            sessions += [*other.earlier(), other]
        require_series([each._own_shot() for each in [*sessions, self]])
        self._followed = self._core, sessions

    def earlier(self) -> Sequence["Session"]:
        """Return the dumps that show this process before the open one, oldest first."""
        dump, named = self._followed
        shot = self.shot if self.has_case else None
        if dump is not None and dump is self._core:
            for other in named:
                other.extensions = self.extensions
            return named[-MAX_SERIES:]
        return [self.beside(each) for each in shots_before(shot, self.case_files.process_of(shot))] if shot else []

    @property
    def is_watched(self) -> bool:
        """Return whether --earlier or --samples shows the process at other times too."""
        return self._followed[0] is self.core or (isinstance(self.core, Target) and len(self.core.readings.looks) > 1)

    def _own_shot(self) -> Shot:
        """Return the open dump as a case would list it, even if it is the snapshot of a running JVM."""
        kind = next(kind for kind in FORMATS if kind.name == CORE)
        return self.shot or Shot(CaseFile(1, self.core.path, self.core.contents, kind), 1, moment_of(self.vm))

    @property
    def target(self) -> Target:
        """Return the process. Like `memory`, this raises Unsupported for a dump that has none."""
        return self.vm.target

    @property
    def memory(self) -> Memory:
        return self.vm.target.memory

    @property
    def notes(self) -> Notes:
        return Notes(self.core)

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
        from ddrshell.analysis.expressions.evaluate import evaluate

        return evaluate(expression, lambda: self.vm)

    def service(self, make: Callable[[Vm], Answer]) -> Answer:
        """Return `make(vm)`, made once and kept until the dump is altered."""
        return self._kept(make, lambda: make(self.vm))

    def _open_case(self, files: CaseFiles, snapshot: int | None) -> None:
        """Open the most telling dump that can be opened."""
        self._files, errors = files, []
        for file, number in files.most_telling(snapshot):
            try:
                with self.problems.held_back() as remarks:
                    self._load(files.open(file, number))
            except ShellError as error:
                files.unreadable[file] = str(error)
                errors.append(CannotOpen(f"{file.name}: {error}") if files.path.is_dir() else error)
                continue
            self._file, losses = file, files.losses
            self.problems.repeat(remarks)
            for name, reason, _ in losses[:SHOWN_LOSSES]:
                self.problems.report(f"{name} is passed over: {reason}")
            if len(losses) > SHOWN_LOSSES:
                self.problems.report(f"so are {len(losses) - SHOWN_LOSSES:,} more; '!case' lists them")
            return
        raise errors[0]

    def _load(self, dump: Dump) -> None:
        self._vm = self._unaltered = self._open_vm(dump)
        self._core, self._services, self.history = dump, {}, History()
        vars(self).pop("sql", None)
        open_dumps.add(dump)

    def _report_in(self, path: Path | None, problems: Sequence[Problem]) -> None:
        for message, address in problems:
            self.problems.report(f"in {path}: {message}", address)

    def _kept(self, key: object, make: Callable[[], Answer]) -> Answer:
        if key not in self._services:
            self._services[key] = make()
        return cast(Answer, self._services[key])

    def _heap_stages(self) -> "stages.HeapStages":
        from ddrshell.analysis.heap import stages

        return self.service(stages.HeapStages)

    def _show(self, changes: Sequence[Change]) -> None:
        """Open the model anew with these changes, as any of its caches may rest on the changed bytes."""
        vm = self._unaltered or self.vm
        if changes:
            core = overlaid(self.core, changes)
            try:
                with self.problems.held_back():
                    had_threads, vm = vm.has(Service.THREADS), self._open_vm(core)
                if had_threads:
                    vm.require(Service.THREADS)
            except ShellError as error:
                raise ShellError(f"with that change the VM cannot be read, so it was not made: {error}") from error
        self._vm, self._services = vm, {}

    def require_unchanged(self) -> None:
        """Raise FileChanged if the dump's file is no longer what was opened."""
        if self._vm is not None:
            self._vm.dump.require_unchanged()

    def _open_vm(self, dump: Dump) -> Vm:
        vm = open_vm(dump, self.problems)

        def live_instances(java_class: JavaClass) -> list[JavaObject]:
            from ddrshell.analysis.heap.stages import HeapStages

            return HeapStages(vm).live_instances(java_class)

        vm.search_heap = live_instances
        return vm

    def _checked(self, ask: Callable[[], Answer]) -> Answer:
        """Return an answer if the file is unchanged. In a script, turn the problems that it met into warnings."""
        self.require_unchanged()
        answer = ask()
        for problem in dict.fromkeys(self.problems.drain()) if self.warns else ():
            warnings.warn(problem.message, PartialAnswer, stacklevel=3)
        return answer


def _static_fields(java_class: JavaClass) -> list[JavaField]:
    return [field for field in java_class.declared_fields if field.is_static]
