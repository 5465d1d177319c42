"""Finds the thread behind each thing that HotSpot uses to name a lock's owner."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import lock_stack, stack_extent
from ddrshell.layout.types import Types
from ddrshell.model.locks import Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.problems import Problems, remembered


class ThreadStack(NamedTuple):
    low: int
    high: int
    thread: JavaThread


class LockOwners:
    """Each index is made once, so that a look-up does not depend on the number of threads."""

    def __init__(
        self,
        types: Types,
        problems: Problems,
        objects: HotSpotObjects,
        threads: Threads,
        awaited: Callable[[JavaThread], Wait | None],
    ) -> None:
        self._types, self._objects, self._threads = types, objects, threads
        self._awaited = awaited
        self.problems = problems

    def at(self, address: int) -> JavaThread | None:
        return self._by_address().get(address)

    def with_id(self, java_id: int) -> JavaThread | None:
        return self._platform_by_id().get(java_id) or self._virtual_by_id().get(java_id)

    def with_stack_at(self, address: int) -> JavaThread | None:
        stacks = self._stacks()
        position = bisect_right(stacks, address, key=lambda stack: stack.low) - 1
        return stacks[position].thread if position >= 0 and address < stacks[position].high else None

    def with_lightweight_lock(self, address: int) -> tuple[JavaThread, int | None] | None:
        """The thread and its number of entries, which only the frames tell for an unmounted virtual thread."""
        if found := self._lock_stacks().get(address):
            return found
        thread = self._frozen_locks().get(address)
        return (thread, None) if thread else None

    def acting(self, thread: JavaThread, address: int) -> JavaThread:
        """A lock in a carrier's name is its virtual thread's, unless the carrier's own frames took it."""
        mounted = self._threads.mounted_on(thread)
        return mounted if mounted and address not in self.entered_in_frames(thread) else thread

    @remembered
    def entered_in_frames(self, thread: JavaThread) -> Counter[int]:
        frames = self._threads.frames(thread)
        return Counter(lock.object for frame in frames for lock in frame.locks if not lock.eliminated)

    @remembered
    def _by_address(self) -> Mapping[int, JavaThread]:
        return {thread.address: thread for thread in self._threads.platform()}

    @remembered
    def _platform_by_id(self) -> Mapping[int | None, JavaThread]:
        found: dict[int | None, JavaThread] = {}
        for thread in self._threads.platform():
            with self.problems.guard(f"the id of {thread.name}"):
                # A thread that is attaching, or whose object is lost, still has the id that it locks with.
                native = self._types.view("JavaThread", thread.address)
                found[thread.java_id or native["_monitor_owner_id"]] = thread
        return found

    @remembered
    def _virtual_by_id(self) -> Mapping[int | None, JavaThread]:
        return {thread.java_id: thread for thread in self._threads.virtual()}

    @remembered
    def _stacks(self) -> Sequence[ThreadStack]:
        stacks = []
        for thread in self._threads.platform():
            with self.problems.guard(f"the stack of {thread.name}"):
                if extent := stack_extent(self._types, thread.address):
                    stacks.append(ThreadStack(extent.start, extent.stop, thread))
        return sorted(stacks, key=lambda stack: stack.low)

    @remembered
    def _lock_stacks(self) -> Mapping[int, tuple[JavaThread, int]]:
        found: dict[int, tuple[JavaThread, int]] = {}
        for thread in self._threads.platform():
            with self.problems.guard(f"the lock stack of {thread.name}"):
                found |= {address: (thread, count) for address, count in Counter(self._lock_stack(thread)).items()}
        return found

    def _lock_stack(self, thread: JavaThread) -> list[int]:
        return [
            self._objects.collector.resolve_in_frame(word) for word in lock_stack(self._types, thread.address) if word
        ]

    @remembered
    def _frozen_locks(self) -> Mapping[int, JavaThread]:
        """Unmounting moves a lock stack into the newest stack chunk. Only threads that have one are walked."""
        found: dict[int, JavaThread] = {}
        for thread in self._threads.virtual():
            with self.problems.guard(f"the locks of {thread.name}"):
                if thread.carrier is None and self._has_frozen_locks(JavaObject(self._objects, thread.object)):
                    awaited = self._awaited(thread)
                    entered = self.entered_in_frames(thread)
                    found |= {address: thread for address in entered if not awaited or address != awaited.object}
        return found

    @staticmethod
    def _has_frozen_locks(thread: JavaObject) -> bool:
        chunk = thread.required("cont").reference("tail") if thread.has_field("cont") else None
        return chunk is not None and chunk.has_field("lockStackSize") and chunk.integer("lockStackSize") > 0
