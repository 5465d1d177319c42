"""The VM's list of platform threads, and what the JavaThread and the java.lang.Thread of each say."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import takewhile
from typing import Literal

from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.javalib.thread_objects import describe
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import Problems, bounded, chain
from ddrshell.target.memory import WORD
from ddrshell.target.process import NativeThread, Target

MAX_THREADS = 1 << 22
MAX_VM_DEPTH = 1 << 18  # bytes of the VM's own frames below the last Java frame
MAX_MISALIGNED = 16  # A few are damaged entries. More mean that the list's pointer leads to other data.
VM_STATES = {  # the commonest first
    "_thread_blocked": "blocked in the VM",
    "_thread_in_native": "in native",
    "_thread_in_vm": "in the VM",
    "_thread_in_Java": "in Java",
    "_thread_new": "starting",
}


# Given the id that the VM recorded for a thread, it returns the core's record of that thread, with its registers.
FindNativeThread = Callable[[int | None], NativeThread | None]
STACK_SEARCHED = 64 << 10  # bytes of the stack of a thread that is not a Java thread
# ThreadSafepointState in runtime/safepoint.hpp, JDK 8 to 25. It must point back to its thread.
SAFEPOINT_CALLED_BACK, SAFEPOINT_THREAD, SAFEPOINT_STATUS = 1, 8, 16
NOT_COUNTED, TO_CALL_BACK = 0, 2  # The second is gone since JDK 13, where the status is a bool.
FIRST_WITH_BOOL = 13


def platform_threads(types: VmStructs, problems: Problems, objects: Lazy[HotSpotObjects]) -> list[JavaThread]:
    """Return the platform threads in the order in which they were started."""
    addresses: list[int] = []
    with problems.guard("the thread list"):
        addresses.extend(thread_addresses(types))
        _check_count(types, addresses)
    if types.has("Threads", "_thread_list"):
        addresses.reverse()
    return [_thread(types, problems, objects, address) for address in addresses]


def native_id_of(types: VmStructs, address: int) -> int:
    """Return the operating system's id for a thread. Every kind of thread has its OSThread where a JavaThread does."""
    return types.view("JavaThread", address).follow("_osthread")["_thread_id"]


def vm_state(types: VmStructs, address: int) -> str | None:
    """Return a thread's key of VM_STATES. One in transition counts as in the state that it is leaving."""
    state, known = types.view("JavaThread", address)["_thread_state"], types.constants(GLOBAL)
    # Up to JDK 27, each state is followed by that of the transition from it.
    for number in (state, state - 1):
        for name in VM_STATES:
            if known.get(name) == number:
                return name
        if missing := [name for name in VM_STATES if name not in known]:
            raise MissingLayout(f"vmStructs has no constant {' or '.join(missing)}")
    return None


def stack_extent(types: VmStructs, address: int) -> range:
    """Return the addresses of a thread's stack. It is empty for a thread that has not started."""
    thread = types.view("JavaThread", address)
    base = thread["_stack_base"]
    return range(base and base - thread["_stack_size"], base)


def words_pushed_by_vm(types: VmStructs, native_thread: FindNativeThread, thread: JavaThread) -> Sequence[int]:
    """Return the words that the VM has pushed on a platform thread's stack since it left Java code."""
    native = native_thread(thread.native_id)
    last_java = types.view("JavaThread", thread.address).follow("_anchor")["_last_Java_sp"]
    if native is None or not 0 < last_java - native.registers.sp < MAX_VM_DEPTH:
        return ()
    start = native.registers.sp & -WORD
    return types.memory.words(start, (last_java - start) // WORD)


def lock_stack(types: VmStructs, address: int) -> Sequence[int]:
    """Return a word for each entry of a lightweight lock that a thread has made."""
    stack = types.view("JavaThread", address).follow("_lock_stack")
    base, end = stack.address_of("_base[0]"), stack.address + types.size("LockStack")
    # The top is an offset from the thread.
    size = bounded(address + stack["_top"] - base, end - base, "the size of the lock stack", base)
    return types.memory.words(base, size // WORD)


def thread_addresses(types: VmStructs) -> Iterator[int]:
    if types.has("Threads", "_thread_list"):
        yield from chain(types.view("Threads")["_thread_list"], lambda node: types.view("JavaThread", node)["_next"])
        return
    threads = types.view("ThreadsSMRSupport").follow("_java_thread_list")
    count = bounded(threads["_length"], MAX_THREADS, "the number of threads", threads.address)
    misaligned = 0
    for address in takewhile(bool, types.memory.words(threads["_threads"], count)):  # A null follows the last.
        misaligned += bool(address % WORD)
        if misaligned > MAX_MISALIGNED:
            raise Damaged(f"what lies at {threads['_threads']:#x} is not a list of threads", threads.address)
        yield address


def _check_count(types: VmStructs, addresses: list[int]) -> None:
    """Raise Damaged unless the list agrees with the VM's count. One thread may be listed and not yet counted."""
    if len(set(addresses)) < len(addresses):
        raise Damaged("it has the same thread twice", max(addresses, key=Counter(addresses).__getitem__))
    counter = types.view("Threads")
    if counter.has("_number_of_threads") and abs((count := counter["_number_of_threads"]) - len(addresses)) > 1:
        message = f"it has {len(addresses):,} threads, and the VM counts {count:,}"
        raise Damaged(message, counter.address_of("_number_of_threads"))


def _thread(types: VmStructs, problems: Problems, objects: Lazy[HotSpotObjects], address: int) -> JavaThread:
    """Read a thread part by part, so that a damaged heap still leaves its ids and its stack."""
    thread = JavaThread(f"thread@{address:#x}", address, 0, None, None, "UNKNOWN", None)
    native = types.view("JavaThread", address)
    with problems.guard(f"the thread at {address:#x}"):
        if os_thread := native.follow("_osthread"):
            thread.native_id = os_thread["_thread_id"]
    with problems.guard(f"the thread at {address:#x}"):
        thread.activity = VM_STATES.get(vm_state(types, address) or "")
    with problems.guard(f"the Thread object of the thread at {address:#x}"):
        thread.object = objects().from_field(native, "_threadObj")
        if thread.object:
            describe(thread, JavaObject(objects(), thread.object))
    return thread


def safepoint_answer(types: VmStructs, thread: int) -> Literal["not counted", "asked", "stopped"]:
    """Return what the VM thread has noted of a Java thread. Outside a safepoint, no thread is counted."""
    memory = types.memory
    state = memory.u64(thread + types.offset("JavaThread", "_saved_exception_pc") - WORD)
    if memory.u64(state + SAFEPOINT_THREAD) != thread:
        raise Damaged(f"the safepoint state at {state:#x} is not that of the thread at {thread:#x}", state)
    width = 1 if types.release >= FIRST_WITH_BOOL else 4
    status = memory.u8(state + SAFEPOINT_STATUS + memory.order.low_part(1, of=width))
    if status == NOT_COUNTED:
        return "not counted"
    return "asked" if status == TO_CALL_BACK and not memory.u8(state + SAFEPOINT_CALLED_BACK) else "stopped"


def stacks_of_vm_threads(target: Target, java_ids: Container[int]) -> Iterator[bytes]:
    """Yield the live part of the stack of each thread whose id is not among those of the Java threads."""
    for thread in target.threads.values():
        start = thread.registers.sp & -WORD
        if thread.id not in java_ids and (held := next(iter(target.memory.held(start, start + STACK_SEARCHED)), None)):
            yield target.memory.read(held.start, held.end - held.start)
