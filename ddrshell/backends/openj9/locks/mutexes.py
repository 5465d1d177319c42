"""The VM's own locks: the named monitors of its thread library."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.layout.types import Struct
from ddrshell.model.locks import Mutex
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

# In place of an entry count, which no monitor could reach.
# FREE_TAG in OMR's include_core/thrtypes.h, OpenJ9 0.46 to 0.59.
FREE_MONITOR_COUNT = (1 << 64) - 1


def mutexes(vm: "OpenJ9", java_threads: Mapping[int, JavaThread]) -> list[Mutex]:
    """`java_threads` is keyed by the address of the library's own thread structure."""

    def describe(os_thread: int) -> str:
        known = java_threads.get(os_thread)
        return known.name if known else f"native thread {vm.types.view('J9Thread', os_thread)['tid']}"

    found = []
    with vm.problems.guard("the VM's mutexes"):
        library = vm.java_vm.follow("mainThread").follow("osThread").follow("library")
        blocked, waiting = _queues(vm, library, "BLOCKED"), _queues(vm, library, "WAITING")
        for monitor in _monitors(library):
            with vm.problems.guard(f"the mutex at {monitor.address:#x}"):
                if name := monitor.text("name"):
                    owner = describe(monitor["owner"]) if monitor["owner"] else None
                    queues = ([*map(describe, queue.get(monitor.address, ()))] for queue in (blocked, waiting))
                    found.append(Mutex(name, monitor.address, owner, *queues))
    return found


def _queues(vm: "OpenJ9", library: Struct, flag_name: str) -> dict[int, list[int]]:
    """By monitor, the threads with this flag. Asking each thread finds those that are between two queues too."""
    flag = vm.types.constant("J9AbstractThread", f"J9THREAD_FLAG_{flag_name}")
    queues: dict[int, list[int]] = {}
    with vm.problems.guard("the threads of the thread library"):
        for address in pool_elements(library.follow("thread_pool")):
            thread = vm.types.view("J9Thread", address)
            if thread["flags"] & flag:
                queues.setdefault(thread["monitor"], []).append(address)
    return queues


def _monitors(library: Struct) -> Iterator[Struct]:
    """Those in use, and not for a Java object."""
    types = library.types
    size, count = types.size("J9ThreadMonitor"), types.constant("J9ThreadMonitorPool", "MONITOR_POOL_SIZE")
    of_object = types.constant("J9ThreadAbstractMonitor", "J9THREAD_MONITOR_OBJECT")
    for pool in chain(library["monitor_pool"], lambda address: types.view("J9ThreadMonitorPool", address)["next"]):
        first = pool + types.offset("J9ThreadMonitorPool", "entries")
        for address in range(first, first + count * size, size):
            monitor = types.view("J9ThreadMonitor", address)
            if monitor["count"] != FREE_MONITOR_COUNT and (monitor["flags"] & of_object) != of_object:
                yield monitor
