"""Threads and locks as plain data, which a reader of text adds one at a time."""

from collections.abc import Sequence
from functools import cache, partial
from operator import attrgetter

from ddrshell.model.classes import NamedMethod
from ddrshell.model.locks import ListedLocks
from ddrshell.model.services import DumpKind
from ddrshell.model.threads import FrameKind, FrameLock, JavaThread, NamedFrame, Threads
from ddrshell.plumbing.problems import Problems

PLACE = attrgetter("method", "kind", "source_line")


class Listing(Threads):
    """It serves as `Vm.threads`, and its `locks` as `Vm.locks`. Each lock needs an entry in `locks.class_names`."""

    def __init__(self, kind: DumpKind, problems: Problems) -> None:
        self.kind, self.problems = kind, problems
        self.stacks: dict[JavaThread, list[NamedFrame]] = {}
        self.locks = ListedLocks(self)
        self.losses: list[str] = []  # They make every list of threads partial.
        self.method = cache(partial(NamedMethod, kind))  # from a class's name with dots, a name and a source file

    def add(self, thread: JavaThread) -> JavaThread:
        self.stacks[thread] = []
        return thread

    def add_frame(
        self, thread: JavaThread, method: NamedMethod, kind: FrameKind, source_line: int | None, dump_line: int | None
    ) -> NamedFrame:
        """Add the caller of the thread's last frame."""
        frame = NamedFrame(method, kind, source_line=source_line, dump_line=dump_line)
        self.stacks[thread].append(frame)
        return frame

    def add_monitor(self, thread: JavaThread, lock: int, class_name: str, eliminated: bool = False) -> None:
        """Note that the thread's last frame entered a monitor, before those that are already noted."""
        self.locks.class_names.setdefault(lock, class_name)
        if frames := self.stacks[thread]:
            frames[-1].locks = [FrameLock(lock, "bytecode", eliminated), *frames[-1].locks]
        else:
            self.locks.owners[lock] = thread

    def platform(self) -> Sequence[JavaThread]:
        for loss in self.losses:
            self.problems.report(loss)
        return [thread for thread in self.stacks if not thread.virtual]

    def virtual(self) -> Sequence[JavaThread]:
        return [thread for thread in self.stacks if thread.virtual]

    def frames(self, thread: JavaThread) -> Sequence[NamedFrame]:
        return self.stacks[thread]

    def known_alike(self, threads: Sequence[JavaThread]) -> list[list[JavaThread]]:
        groups: dict[object, list[JavaThread]] = {}
        for thread in threads:
            frames = self.stacks[thread]
            places = tuple(map(PLACE, frames)) if frames else thread
            groups.setdefault((places, thread.virtual, thread.omits_frames), []).append(thread)
        return list(groups.values())
