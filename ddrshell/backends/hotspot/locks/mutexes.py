"""The VM's own global locks, with their owners and the threads asleep on them.

Source: runtime/mutex.hpp, and PlatformMonitor in os/posix/mutex_posix.hpp (os_posix.hpp before 20), JDK 8 to 25.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.hotspot.probing import libjvm_globals, text_or_none
from ddrshell.model.locks import Mutex
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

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


def _layouts(vm: "HotSpot") -> list[MutexLayout]:
    mutex = range(8, 8 + vm.target.arch.mutex_size)
    condition = range(mutex.stop, mutex.stop + CONDITION_SIZE)
    on_pthreads = [MutexLayout(0, condition.stop, is_inline, mutex, condition) for is_inline in (False, True)]
    return [*on_pthreads, MutexLayout(8, 56, True), MutexLayout(8, 49, True)]


def vm_mutexes(vm: "HotSpot") -> list[Mutex]:
    is_exported = all(vm.types.has("Mutex", name) for name in ("_mutex_array", "_num_mutex", "_owner", "_name"))
    layout, addresses = _exported(vm) if is_exported else _discovered(vm)
    sleepers, found = _sleepers(vm), []

    def asleep_on(address: int, futexes: range) -> list[str]:
        return [name for offset in futexes for name in sleepers.get(address + offset, ())]

    for address in addresses:
        with vm.problems.guard(f"the mutex at {address:#x}"):
            name = _name(vm, layout, address)
            if name is None:
                raise Damaged("its name cannot be read", address)
            owner = _thread_name(vm, vm.memory.u64(address + layout.owner))
            blocked, waiting = asleep_on(address, layout.entry_futexes), asleep_on(address, layout.wait_futexes)
            found.append(Mutex(name, address, owner, blocked, waiting))
    return found


def _exported(vm: "HotSpot") -> tuple[MutexLayout, Sequence[int]]:
    table, usual = vm.types.view("Mutex"), _layouts(vm)[0]
    layout = usual._replace(owner=vm.types.offset("Mutex", "_owner"), name=vm.types.offset("Mutex", "_name"))
    if layout != usual:
        layout = layout._replace(entry_futexes=range(0), wait_futexes=range(0))
    count = bounded(table["_num_mutex"], MAX_MUTEXES, "the number of mutexes", table.address_of("_num_mutex"))
    return layout, vm.memory.words(table["_mutex_array"], count)


def _discovered(vm: "HotSpot") -> tuple[MutexLayout, Sequence[int]]:
    """The VM lists its mutexes in an array among libjvm's globals: the longest run of them around a known one."""
    words, libjvm = list(libjvm_globals(vm)), vm.libjvm
    pointers = [word for word in set(words) if not libjvm.start <= word < libjvm.end and vm.memory.readable(word)]
    for layout in _layouts(vm):
        known = {pointer for pointer in pointers if _name(vm, layout, pointer) == KNOWN_MUTEX}
        runs = [
            [*reversed(_run(vm, layout, reversed(words[:index]))), *_run(vm, layout, words[index:])]
            for index, word in enumerate(words)
            if word in known
        ]
        if runs:
            longest = max(runs, key=len)
            return layout, list(dict.fromkeys(longest))
    raise Damaged(f"no global of libjvm leads to {KNOWN_MUTEX}, so the VM's mutexes cannot be found")


def _run(vm: "HotSpot", layout: MutexLayout, words: Iterable[int]) -> list[int]:
    return list(takewhile(lambda word: _name(vm, layout, word), words))


def _name(vm: "HotSpot", layout: MutexLayout, address: int) -> str | None:
    name = text_or_none(vm.memory, address + layout.name, inline=layout.name_is_inline)
    return name if name and NAME.fullmatch(name) else None


def _thread_name(vm: "HotSpot", address: int) -> str | None:
    if not address:
        return None
    if thread := vm.locks.owners.at(address):
        return thread.name
    # Not every thread is a NamedThread, so only the one name that matters most is trusted.
    if text_or_none(vm.memory, address + vm.types.offset("NamedThread", "_name")) == VM_THREAD:
        return VM_THREAD
    # JavaThread inherits this field from Thread, though some releases export it only here.
    return _other_thread(vm.types.view("JavaThread", address).follow("_osthread")["_thread_id"])


def _other_thread(native_id: int) -> str:
    return f"native thread {native_id}"


def _sleepers(vm: "HotSpot") -> dict[int, list[str]]:
    """The names of the threads in a futex call, by the address that they sleep on."""
    names = {native.id: java.name for java in vm.threads.platform() if (native := vm.native_thread(java.native_id))}
    found: dict[int, list[str]] = {}
    for thread in vm.target.threads.values():
        futex = None
        with vm.problems.guard(f"what thread {thread.id} sleeps on"):
            futex = vm.target.arch.futex_of(thread.registers, vm.memory.read)
        if futex:
            found.setdefault(futex, []).append(names.get(thread.id) or _other_thread(thread.id))
    return found
