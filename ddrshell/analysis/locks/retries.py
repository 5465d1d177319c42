"""Waits for a lock that the VM knows nothing of: a loop round `tryLock`, or a lock that the program made itself."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from ddrshell.analysis.code_paths import CodePaths
from ddrshell.analysis.frame_objects import objects_in, references
from ddrshell.analysis.locks.ownership import Awaited, Locking
from ddrshell.javalib.blocking import blocking
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.javalib.synchronizers import LOCKS, OWNABLE
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread

MAX_FRAMES = 2  # of the program's own: the loop, and perhaps a helper that pauses
TRIES = re.compile(r"\.(try\w*[lL]ock|tryAcquire)\w*\(")
OWNER = re.compile(r"(?i)own|hold|lock(er|ing|ed)|writer|activeThread")  # in the name of a field
EXCLUSIVE = (f"{LOCKS}.ReentrantLock", f"{LOCKS}.ReentrantReadWriteLock")


class Retries:
    """It needs the code of the loop, so it finds them only in a core."""

    def __init__(self, locking: Locking) -> None:
        self._locking, self._vm, self._code = locking, locking.vm, CodePaths(locking.vm)

    def of(self, thread: JavaThread) -> Awaited | None:
        """Return the lock that a pausing thread tries for, if just one that it has at hand is another thread's."""
        if thread.state not in ("WAITING", "TIMED_WAITING") or thread.virtual or not self._code.has_code:
            return None
        frames = self._vm.threads.frames(thread)
        own = islice((each for each in frames if not is_library(each)), MAX_FRAMES)
        frame, loop = next(((each, loop) for each in own if (loop := self._code.innermost_loop(each))), (None, ()))
        if not (frame and _may_try_a_lock(loop) and self._vm.has(Service.FRAME_SLOTS)):
            return None
        if blocking(thread, frames).kind not in ("sleep", "condition", ""):
            return None
        held = {lock: owner for lock, owner in self._held(frame, loop) if owner is not thread}
        if len(held) != 1:
            return None
        ((lock, owner),) = held.items()
        return Awaited("waiting", lock, owner, is_inferred=True)

    def _held(self, frame: Frame, loop: Sequence[str]) -> Iterator[tuple[JavaObject, JavaThread]]:
        """Yield the locks that a loop may try for, each with its owner."""
        tries, owners = any(map(TRIES.search, loop)), _thread_fields(loop)
        fields = {member.partition(":")[0].rpartition(".")[2] for member in loop if "(" not in member}
        at_hand = objects_in(self._vm, frame)
        named = [value for each in at_hand for name, value in references(each) if name in fields]
        for lock in [*at_hand, *named, *(value for _, value in self._code.statics(loop))]:
            for owner in self._owners(lock, tries, owners):
                if isinstance(owner, JavaObject) and (thread := self._locking.threads_by_object().get(owner.address)):
                    yield lock, thread

    def _owners(self, lock: JavaObject, tries: bool, fields: set[str]) -> list[object]:
        if lock.class_name.startswith(EXCLUSIVE) and tries and lock.has_field("sync"):
            return [lock.required("sync").field_of(OWNABLE, "exclusiveOwnerThread")]
        if lock.class_name.startswith(CLASS_LIBRARY):
            return []
        return [value for name, value in references(lock) if OWNER.search(name) and (tries or name in fields)]


def _may_try_a_lock(loop: Sequence[str]) -> bool:
    return any(map(TRIES.search, loop)) or any(map(OWNER.search, _thread_fields(loop)))


def _thread_fields(loop: Sequence[str]) -> set[str]:
    """Return the names of the loop's fields that hold a thread."""
    return {member.partition(":")[0].rpartition(".")[2] for member in loop if member.endswith("/Thread;")}
