"""The direct buffers that own native blocks, from the class library's list of cleaners and with no heap walk."""

from collections.abc import Iterator
from typing import NamedTuple

from ddrshell.javalib.collections import linked
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import Problem

# From JDK 26 on, java/nio/BufferCleaner.java keeps them in a list of arrays.
CLEANERS = ("java.nio.BufferCleaner", "jdk.internal.ref.Cleaner", "sun.misc.Cleaner")
DEALLOCATOR = "java.nio.DirectByteBuffer$Deallocator"
QUICK = 2000  # cleaners that are read unless the search is to be thorough
# By field, the conditions on a buffer that owns memory. A slice has no cleaner, and a mapped buffer has a file.
OWNING = {"cleaner": "cleaner!=null", "fd": "fd==null"}
THREAD_CACHE = "sun.nio.ch.Util$BufferCache"


def cached_bytes(cache: JavaObject) -> int:
    """Return the bytes of a thread's temporary buffers that count against the limit. From JDK 25 on, none do."""
    buffers = (each for each in cache.required("buffers") if isinstance(each, JavaObject))
    return sum(each.integer("capacity") for each in buffers if each.expect("cleaner"))


class Owner(NamedTuple):
    cleaner: JavaObject
    buffer: JavaObject | None  # None once the collector has found it dead, and until its cleaner has run.


class BufferOwners:
    """Finds the buffer that owns a native block. The list of cleaners is read only as far as a question needs."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm
        self._unread = self._cleaners()
        self._by_pointer: dict[int, JavaObject] = {}
        self._read = 0
        self._damage: list[Problem] = []
        self.exhausted = False

    def of(self, pointer: int, thorough: bool) -> Owner | None:
        """Return the owner of a pointer from Unsafe.allocateMemory. None is a sure answer only if `exhausted`."""
        problems = self._vm.problems
        with problems.held_back() as damage:
            while pointer not in self._by_pointer and not self.exhausted and (thorough or self._read < QUICK):
                self._read_next()
        self._damage += damage
        if cleaner := self._by_pointer.get(pointer):
            with problems.guard(f"the buffer that owns {pointer:#x}"):
                return Owner(cleaner, cleaner.reference("referent"))
        problems.repeat(self._damage)
        return None

    def _read_next(self) -> None:
        self._read += 1
        with self._vm.problems.guard("the list of direct buffers"):
            if (cleaner := next(self._unread, None)) is None:
                self.exhausted = True
                return
            action = cleaner.reference("thunk" if cleaner.has_field("thunk") else "action")
            if action and action.java_class.name == DEALLOCATOR:
                self._by_pointer[action.integer("address")] = cleaner

    def _cleaners(self) -> Iterator[JavaObject]:
        """Yield the cleaners, the newest first."""
        objects = self._vm.objects
        for java_class in self._vm.classes.prepared(*CLEANERS):
            if java_class.static_field("first"):
                yield from linked(objects.static(java_class, "first"), "next")
            elif isinstance(chunks := objects.static(java_class, "cleanerList"), JavaObject):
                for chunk in linked(chunks.expect("head"), "next"):
                    cleaners = reversed(list(chunk.required("arr").elements(0, chunk.integer("size"))))
                    yield from (cleaner for cleaner in cleaners if isinstance(cleaner, JavaObject))
