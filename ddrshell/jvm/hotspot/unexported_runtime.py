"""Facts about locks, safepoints and properties that vmStructs leaves out, each with what confirms it on a dump."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from ddrshell.dump import elf
from ddrshell.dump.memory import WORD, Memory
from ddrshell.errors import Damaged
from ddrshell.layout.table import Types

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot


# The owner of a monitor that is being deflated: -1 up to JDK 20, then 2. Neither is a thread, a stack or an id.
DEFLATER_MARKERS = ((1 << 64) - 1, 2)
ANONYMOUS_OWNER = 1  # Later updates of JDK 21 export it.

# ObjectWaiter. Its handle must lead back to the virtual thread.
WAITER_THREAD_HANDLE, WAITER_MONITOR = 24, 32

# ThreadSafepointState. It must point back to its thread.
SAFEPOINT_CALLED_BACK, SAFEPOINT_THREAD, SAFEPOINT_STATUS = 1, 8, 16
NOT_COUNTED, TO_CALL_BACK = 0, 2  # The second is gone since JDK 13, where the status is a bool.

# While it runs an operation, the VM thread has the text of its event log entry in a frame.
OPERATION_EVENT = re.compile(rb"Executing [a-z -]*VM operation: ([ -~]{1,200})\0")
# A VM_Operation is a pointer to its virtual functions, then the thread that asked for it, in whose stack it lies.
OPERATION_REQUESTER = 8


class MutexLayout(NamedTuple):
    owner: int
    name: int
    name_is_inline: bool
    entry_futexes: range = range(0)  # the pthread mutex
    wait_futexes: range = range(0)  # the pthread condition


# The right one gives some global of libjvm the name KNOWN_MUTEX. Up to JDK 12, a mutex is not built on pthreads.
KNOWN_MUTEX = "Threads_lock"
MUTEX_LAYOUTS = (
    MutexLayout(0, 96, False, range(8, 48), range(48, 96)),
    MutexLayout(0, 96, True, range(8, 48), range(48, 96)),
    MutexLayout(8, 56, True),
    MutexLayout(8, 49, True),
)


class PropertyLayout(NamedTuple):
    key: int
    value: int
    next: int


# SystemProperty, since JDK 9 and before. The list's head lies among Arguments' statics, and starts with this key.
FIRST_PROPERTY = "java.vm.specification.name"
PROPERTY_LAYOUTS = (PropertyLayout(8, 0, 16), PropertyLayout(0, 8, 16))


def waiter_monitor(vm: "HotSpot", waiter: int, virtual_thread: int) -> int:
    if vm.objects.from_handle(waiter + WAITER_THREAD_HANDLE) != virtual_thread:
        raise Damaged(f"the waiter at {waiter:#x} is not that of the virtual thread at {virtual_thread:#x}", waiter)
    return vm.memory.u64(waiter + WAITER_MONITOR)


def safepoint_answer(types: Types, thread: int) -> Literal["not counted", "asked", "stopped"]:
    """What the VM thread has noted of a Java thread. Outside a safepoint, no thread is counted."""
    memory = types.memory
    state = memory.u64(thread + types.offset("JavaThread", "_saved_exception_pc") - WORD)
    if memory.u64(state + SAFEPOINT_THREAD) != thread:
        raise Damaged(f"the safepoint state at {state:#x} is not that of the thread at {thread:#x}", state)
    status = memory.u8(state + SAFEPOINT_STATUS)
    if status == NOT_COUNTED:
        return "not counted"
    return "asked" if status == TO_CALL_BACK and not memory.u8(state + SAFEPOINT_CALLED_BACK) else "stopped"


def text_or_none(memory: Memory, address: int, *, inline: bool = False) -> str | None:
    """For probing: the short C string at an address, or behind the pointer there."""
    try:
        return memory.c_string(address if inline else memory.u64(address), 128)
    except Damaged:
        return None


def libjvm_globals(vm: "HotSpot") -> Iterator[int]:
    """The words of libjvm's writable data, in address order."""
    libjvm = vm.libjvm
    for header in libjvm.headers:
        if header.type == elf.PT_LOAD and header.flags & elf.WRITABLE:
            start = (libjvm.bias + header.address) & -WORD
            for low, high, _, _ in vm.memory.held(start, start + header.memory_size):
                yield from vm.memory.words(low, (high - low) // WORD)
