"""The VM's own locks: the named monitors of its thread library."""

from collections.abc import Iterator, Mapping

from ddrshell.backends.openj9.structures import os_threads, thread_library
from ddrshell.layout.types import Struct
from ddrshell.model.locks import Mutex
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problems

# In place of an entry count, which no monitor could reach.
# FREE_TAG in OMR's include_core/thrtypes.h, OpenJ9 0.46 to 0.59.
FREE_MONITOR_COUNT = (1 << 64) - 1


def mutexes(java_vm: Struct, problems: Problems, java_threads: Mapping[int, JavaThread]) -> list[Mutex]:
    """Return the named monitors with their owners and queues. `java_threads` is keyed by J9Thread."""

    def describe(os_thread: int) -> str:
        known = java_threads.get(os_thread)
        return known.name if known else f"native thread {java_vm.types.view('J9Thread', os_thread)['tid']}"

    named = []
    with problems.guard("the VM's mutexes"):
        library = thread_library(java_vm)
        blocked, waiting = _queues(java_vm, problems, "BLOCKED"), _queues(java_vm, problems, "WAITING")
        for monitor in _monitors(library):
            with problems.guard(f"the mutex at {monitor.address:#x}"):
                if name := monitor.text("name"):
                    owner = describe(monitor["owner"]) if monitor["owner"] else None
                    queues = ([*map(describe, queue.get(monitor.address, ()))] for queue in (blocked, waiting))
                    named.append(Mutex(name, monitor.address, owner, *queues))
    return named


def _queues(java_vm: Struct, problems: Problems, flag_name: str) -> dict[int, list[int]]:
    """Return the threads with a flag, by monitor. Asking each thread finds those between two queues too."""
    flag = java_vm.types.constant("J9AbstractThread", f"J9THREAD_FLAG_{flag_name}")
    queues: dict[int, list[int]] = {}
    with problems.guard("the threads of the thread library"):
        for thread in os_threads(java_vm):
            if thread["flags"] & flag:
                queues.setdefault(thread["monitor"], []).append(thread.address)
    return queues


def _monitors(library: Struct) -> Iterator[Struct]:
    """Yield the monitors that are in use, and not for a Java object."""
    count = library.types.constant("J9ThreadMonitorPool", "MONITOR_POOL_SIZE")
    of_object = library.types.constant("J9ThreadAbstractMonitor", "J9THREAD_MONITOR_OBJECT")
    for pool in library.follow("monitor_pool", as_type="J9ThreadMonitorPool").linked("next"):
        for monitor in pool.follow("entries", as_type="J9ThreadMonitor").array(count):
            if monitor["count"] != FREE_MONITOR_COUNT and (monitor["flags"] & of_object) != of_object:
                yield monitor
