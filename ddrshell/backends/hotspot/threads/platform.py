"""The VM's list of platform threads, and what each one's java.lang.Thread says."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from ddrshell.javalib.thread_objects import describe
from ddrshell.layout.vmstructs import GLOBAL
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged, MissingLayout
from ddrshell.plumbing.problems import bounded, chain
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

MAX_THREADS, MAX_VM_DEPTH = 1 << 22, 1 << 18
MAX_MISALIGNED = 16  # A few are damaged entries. More mean that the list's pointer leads to other data.
VM_STATES = {  # the commonest first
    "_thread_blocked": "blocked in the VM",
    "_thread_in_native": "in native",
    "_thread_in_vm": "in the VM",
    "_thread_in_Java": "in Java",
    "_thread_new": "starting",
}


def platform_threads(vm: "HotSpot") -> list[JavaThread]:
    """In the order in which they were started."""
    addresses: list[int] = []
    with vm.problems.guard("the thread list"):
        addresses.extend(thread_addresses(vm))
        _check_count(vm, addresses)
    if vm.types.has("Threads", "_thread_list"):
        addresses.reverse()
    return [_thread(vm, address) for address in addresses]


def vm_state(vm: "HotSpot", address: int) -> str | None:
    """Return a thread's key of VM_STATES. One in transition counts as in the state that it is leaving."""
    state, known = vm.types.view("JavaThread", address)["_thread_state"], vm.types.constants(GLOBAL)
    # Up to JDK 27, each state is followed by that of the transition from it.
    for number in (state, state - 1):
        for name in VM_STATES:
            if known.get(name) == number:
                return name
        if missing := [name for name in VM_STATES if name not in known]:
            raise MissingLayout(f"vmStructs has no constant {' or '.join(missing)}")
    return None


def stack_extent(vm: "HotSpot", address: int) -> range:
    """Empty for a thread that has not started."""
    thread = vm.types.view("JavaThread", address)
    base = thread["_stack_base"]
    return range(base and base - thread["_stack_size"], base)


def vm_part_of_stack(vm: "HotSpot", thread: JavaThread) -> range:
    """What the VM has pushed since the thread left Java code."""
    native = vm.native_thread(thread.native_id)
    last_java = vm.types.view("JavaThread", thread.address).follow("_anchor")["_last_Java_sp"]
    if native is None or not 0 < last_java - native.registers.sp < MAX_VM_DEPTH:
        return range(0)
    return range(native.registers.sp & -WORD, last_java)


def lock_stack(vm: "HotSpot", address: int) -> Sequence[int]:
    """A word for each entry of a lightweight lock."""
    stack = vm.types.view("JavaThread", address).follow("_lock_stack")
    base, end = stack.address_of("_base[0]"), stack.address + vm.types.size("LockStack")
    # The top is an offset from the thread.
    size = bounded(address + stack["_top"] - base, end - base, "the size of the lock stack", base)
    return vm.memory.words(base, size // WORD)


def thread_addresses(vm: "HotSpot") -> Iterator[int]:
    types = vm.types
    if types.has("Threads", "_thread_list"):
        yield from chain(types.view("Threads")["_thread_list"], lambda node: types.view("JavaThread", node)["_next"])
        return
    threads = types.view("ThreadsSMRSupport").follow("_java_thread_list")
    count = bounded(threads["_length"], MAX_THREADS, "the number of threads", threads.address)
    misaligned = 0
    for address in takewhile(bool, vm.memory.words(threads["_threads"], count)):  # A null follows the last.
        misaligned += bool(address % WORD)
        if misaligned > MAX_MISALIGNED:
            raise Damaged(f"what lies at {threads['_threads']:#x} is not a list of threads", threads.address)
        yield address


def _check_count(vm: "HotSpot", addresses: list[int]) -> None:
    """One thread may be between being listed and being counted."""
    if len(set(addresses)) < len(addresses):
        raise Damaged("it has the same thread twice", max(addresses, key=Counter(addresses).__getitem__))
    counter = vm.types.view("Threads")
    if counter.has("_number_of_threads") and abs((count := counter["_number_of_threads"]) - len(addresses)) > 1:
        message = f"it has {len(addresses):,} threads, and the VM counts {count:,}"
        raise Damaged(message, counter.address_of("_number_of_threads"))


def _thread(vm: "HotSpot", address: int) -> JavaThread:
    """Each part is read on its own, so that a damaged heap still leaves the ids and the stack."""
    thread = JavaThread(f"thread@{address:#x}", address, 0, None, None, "UNKNOWN", None)
    native = vm.types.view("JavaThread", address)
    with vm.problems.guard(f"the thread at {address:#x}"):
        if os_thread := native.follow("_osthread"):
            thread.native_id = os_thread["_thread_id"]
    with vm.problems.guard(f"the thread at {address:#x}"):
        thread.activity = VM_STATES.get(vm_state(vm, address) or "")
    with vm.problems.guard(f"the Thread object of the thread at {address:#x}"):
        thread.object = vm.objects.from_field(native, "_threadObj")
        if thread.object:
            describe(thread, JavaObject(vm.objects, thread.object))
    return thread
