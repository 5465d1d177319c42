"""Finds the thread behind each thing that HotSpot uses to name a lock's owner."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.threads.platform import lock_stack, stack_extent
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.locks import Wait
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.problems import Problems, remembered


@dataclass(eq=False, repr=False)
class LockOwners:
    """Each index is made once, so that a look-up does not depend on the number of threads."""

    _types: VmStructs
    problems: Problems
    _objects: HotSpotObjects
    _threads: Threads
    _awaited: Callable[[JavaThread], Wait | None]

    def at(self, address: int) -> JavaThread | None:
        return self._threads.by_address().get(address)

    def with_id(self, java_id: int) -> JavaThread | None:
        return self._platform_by_id().get(java_id) or self._virtual_by_id().get(java_id)

    def with_stack_at(self, address: int) -> JavaThread | None:
        stacks = self._stacks()
        position = bisect_right(stacks, address, key=lambda stack: stack[0].start) - 1
        return stacks[position][1] if position >= 0 and address in stacks[position][0] else None

    def with_lightweight_lock(self, address: int) -> tuple[JavaThread, int | None] | None:
        """Return the owner and its number of entries. Only the frames tell that for an unmounted virtual thread."""
        if holder := self._lock_stacks().get(address):
            return holder
        thread = self._frozen_locks().get(address)
        return (thread, None) if thread else None

    def acting(self, thread: JavaThread, address: int) -> JavaThread:
        """Return who holds a lock that is in a carrier's name: its virtual thread, unless its own frames took it."""
        mounted = self._threads.mounted_on(thread)
        return mounted if mounted and address not in self.entered_in_frames(thread) else thread

    @remembered
    def entered_in_frames(self, thread: JavaThread) -> Counter[int]:
        frames = self._threads.frames(thread)
        return Counter(lock.object for frame in frames for lock in frame.locks if not lock.eliminated)

    @remembered
    def _platform_by_id(self) -> Mapping[int | None, JavaThread]:
        threads: dict[int | None, JavaThread] = {}
        for thread in self._threads.platform():
            with self.problems.guard(f"the id of {thread.name}"):
                # A thread that is attaching, or whose object is lost, still has the id that it locks with.
                native = self._types.view("JavaThread", thread.address)
                threads[thread.java_id or native["_monitor_owner_id"]] = thread
        return threads

    @remembered
    def _virtual_by_id(self) -> Mapping[int | None, JavaThread]:
        return {thread.java_id: thread for thread in self._threads.virtual()}

    @remembered
    def _stacks(self) -> Sequence[tuple[range, JavaThread]]:
        stacks = []
        for thread in self._threads.platform():
            with self.problems.guard(f"the stack of {thread.name}"):
                if extent := stack_extent(self._types, thread.address):
                    stacks.append((extent, thread))
        return sorted(stacks, key=lambda stack: stack[0].start)

    @remembered
    def _lock_stacks(self) -> Mapping[int, tuple[JavaThread, int]]:
        holders: dict[int, tuple[JavaThread, int]] = {}
        for thread in self._threads.platform():
            with self.problems.guard(f"the lock stack of {thread.name}"):
                words = filter(None, lock_stack(self._types, thread.address))
                entries = Counter(map(self._objects.collector.resolve_in_frame, words))
                holders |= {address: (thread, count) for address, count in entries.items()}
        return holders

    @remembered
    def _frozen_locks(self) -> Mapping[int, JavaThread]:
        """Return unmounted holders by object. Unmounting moves a lock stack into a chunk, so only such are walked."""
        holders: dict[int, JavaThread] = {}
        for thread in self._threads.virtual():
            with self.problems.guard(f"the locks of {thread.name}"):
                if thread.carrier is None and self._has_frozen_locks(JavaObject(self._objects, thread.object)):
                    awaited = self._awaited(thread)
                    entered = self.entered_in_frames(thread)
                    holders |= {address: thread for address in entered if not awaited or address != awaited.object}
        return holders

    @staticmethod
    def _has_frozen_locks(thread: JavaObject) -> bool:
        chunk = thread.required("cont").reference("tail") if thread.has_field("cont") else None
        return chunk is not None and chunk.has_field("lockStackSize") and chunk.integer("lockStackSize") > 0
