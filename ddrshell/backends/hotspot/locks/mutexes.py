"""The VM's own global locks, with their owners and the threads asleep on them.

Source: runtime/mutex.hpp, and PlatformMonitor in os/posix/mutex_posix.hpp (os_posix.hpp before 20), JDK 8 to 25.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from ddrshell.backends.hotspot.libjvm import Libjvm, text_or_none
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, native_id_of
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.locks import Mutex
from ddrshell.model.threads import Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded

MAX_MUTEXES = 10_000
VM_THREAD = "VM Thread"
NAME = re.compile(r"[A-Za-z][\w :.-]{3,}", re.ASCII)

# The right one gives some global of libjvm the name KNOWN_MUTEX. Up to JDK 12, a mutex is not built on pthreads.
KNOWN_MUTEX = "Threads_lock"


class MutexLayout(NamedTuple):
    owner: int
    name: int
    name_is_inline: bool
    entry_futexes: range = range(0)  # the pthread mutex
    wait_futexes: range = range(0)  # the pthread condition


CONDITION_SIZE = 48


@dataclass(eq=False, repr=False)
class VmMutexes:
    _types: VmStructs
    problems: Problems
    _libjvm: Libjvm
    _native_thread: FindNativeThread
    _threads: Threads

    def all(self) -> list[Mutex]:
        is_exported = all(self._types.has("Mutex", name) for name in ("_mutex_array", "_num_mutex", "_owner", "_name"))
        layout, addresses = self._exported() if is_exported else self._discovered()
        sleepers, mutexes = self._sleepers(), []

        def asleep_on(address: int, futexes: range) -> list[str]:
            return [name for offset in futexes for name in sleepers.get(address + offset, ())]

        for address in addresses:
            with self.problems.guard(f"the mutex at {address:#x}"):
                name = self._name(layout, address)
                if name is None:
                    raise Damaged("its name cannot be read", address)
                owner = self._thread_name(self._types.memory.u64(address + layout.owner))
                blocked, waiting = asleep_on(address, layout.entry_futexes), asleep_on(address, layout.wait_futexes)
                mutexes.append(Mutex(name, address, owner, blocked, waiting))
        return mutexes

    def _layouts(self) -> list[MutexLayout]:
        mutex = range(8, 8 + self._libjvm.target.arch.mutex_size)
        condition = range(mutex.stop, mutex.stop + CONDITION_SIZE)
        on_pthreads = [MutexLayout(0, condition.stop, is_inline, mutex, condition) for is_inline in (False, True)]
        return [*on_pthreads, MutexLayout(8, 56, True), MutexLayout(8, 49, True)]

    def _exported(self) -> tuple[MutexLayout, Sequence[int]]:
        table, usual = self._types.view("Mutex"), self._layouts()[0]
        layout = usual._replace(owner=self._types.offset("Mutex", "_owner"), name=self._types.offset("Mutex", "_name"))
        if layout != usual:
            layout = layout._replace(entry_futexes=range(0), wait_futexes=range(0))
        count = bounded(table["_num_mutex"], MAX_MUTEXES, "the number of mutexes", table.address_of("_num_mutex"))
        return layout, self._types.memory.words(table["_mutex_array"], count)

    def _discovered(self) -> tuple[MutexLayout, Sequence[int]]:
        """Find the VM's array of mutexes among libjvm's globals: the longest run of them around a known one."""
        words, pointers = list(self._libjvm.globals()), self._libjvm.outside_pointers()
        for layout in self._layouts():
            known = {pointer for pointer in pointers if self._name(layout, pointer) == KNOWN_MUTEX}
            runs = [
                [*reversed(self._run(layout, reversed(words[:index]))), *self._run(layout, words[index:])]
                for index, word in enumerate(words)
                if word in known
            ]
            if runs:
                longest = max(runs, key=len)
                return layout, list(dict.fromkeys(longest))
        raise Damaged(f"no global of libjvm leads to {KNOWN_MUTEX}, so the VM's mutexes cannot be found")

    def _run(self, layout: MutexLayout, words: Iterable[int]) -> list[int]:
        """Return the words up to the first that does not point to a named mutex."""
        return list(takewhile(lambda word: self._name(layout, word), words))

    def _name(self, layout: MutexLayout, address: int) -> str | None:
        name = text_or_none(self._types.memory, address + layout.name, inline=layout.name_is_inline)
        return name if name and NAME.fullmatch(name) else None

    def _thread_name(self, address: int) -> str | None:
        if not address:
            return None
        if thread := self._threads.by_address().get(address):
            return thread.name
        # Not every thread is a NamedThread, so only the one name that matters most is trusted.
        if text_or_none(self._types.memory, address + self._types.offset("NamedThread", "_name")) == VM_THREAD:
            return VM_THREAD
        return _other_thread(native_id_of(self._types, address))

    def _sleepers(self) -> dict[int, list[str]]:
        """Return the names of the threads in a futex call, by the address that they sleep on."""
        natives = ((self._native_thread(java.native_id), java) for java in self._threads.platform())
        names = {native.id: java.name for native, java in natives if native}
        sleepers: dict[int, list[str]] = {}
        for thread in self._libjvm.target.threads.values():
            with self.problems.guard(f"what thread {thread.id} sleeps on"):
                if futex := self._libjvm.target.arch.futex_of(thread.registers, self._types.memory.read):
                    sleepers.setdefault(futex, []).append(names.get(thread.id) or _other_thread(thread.id))
        return sleepers


def _other_thread(native_id: int) -> str:
    return f"native thread {native_id}"
