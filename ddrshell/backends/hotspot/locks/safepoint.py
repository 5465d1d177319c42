"""The safepoint that the VM was in, or was waiting to reach.

Source: runtime/safepoint.hpp, vmOperation.hpp and vmThread.cpp, JDK 8 to 25.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from ddrshell.backends.hotspot.locks.safepoint_age import is_in_loop_without_poll, seconds_since_request
from ddrshell.backends.hotspot.probing import libjvm_globals
from ddrshell.backends.hotspot.release import feature_release
from ddrshell.backends.hotspot.threads.platform import vm_state
from ddrshell.layout.types import Types
from ddrshell.model.locks import WorldStop
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

STACK_SEARCHED = 64 << 10
SAFE_STATES = ("_thread_blocked", "_thread_in_native")

# ThreadSafepointState. It must point back to its thread.
SAFEPOINT_CALLED_BACK, SAFEPOINT_THREAD, SAFEPOINT_STATUS = 1, 8, 16
NOT_COUNTED, TO_CALL_BACK = 0, 2  # The second is gone since JDK 13, where the status is a bool.
FIRST_WITH_BOOL = 13
# While it runs an operation, the VM thread has the text of its event log entry in a frame.
OPERATION_EVENT = re.compile(rb"Executing [a-z -]*VM operation: ([ -~]{1,200})\0")
# A VM_Operation is a pointer to its virtual functions, then the thread that asked for it, in whose stack it lies.
OPERATION_REQUESTER = 8


def current_safepoint(vm: "HotSpot") -> WorldStop | None:
    threads, answers = vm.threads.platform(), {}
    for thread in threads:
        with vm.problems.guard(f"the safepoint state of {thread.name}"):
            answers[thread] = safepoint_answer(vm.types, thread.address)
    if all(answer == "not counted" for answer in answers.values()):
        return None
    # Up to JDK 12, no thread can call back until all are counted, so those that were asked are not yet to blame.
    late = "not counted" if "not counted" in answers.values() else "asked"
    uncounted = [thread for thread, answer in answers.items() if answer == late]
    # A debugger stops the threads one by one, so some have come to rest since the VM thread last looked.
    unanswered = [thread for thread in uncounted if vm_state(vm, thread.address) not in SAFE_STATES]
    stop = WorldStop("safepoint", not uncounted, None, None, unanswered)
    if unanswered:
        spinning = [thread for thread in unanswered if is_in_loop_without_poll(vm, _running_frames(vm, thread))]
        stop = stop._replace(seconds=seconds_since_request(vm), spinning=spinning)
    for stack in stacks_of_vm_threads(vm, threads):
        if event := OPERATION_EVENT.search(stack):
            frames = vm.memory.order.words(stack)
            requester = _requester(vm, frames) or _requester(vm, libjvm_globals(vm))
            return stop._replace(requester=requester, reason=event[1].decode())
    return stop


def _running_frames(vm: "HotSpot", carrier: JavaThread) -> Sequence[Frame]:
    mounted = (thread for thread in vm.threads.virtual() if thread.carrier is carrier)
    return vm.threads.frames(next(mounted, carrier))


def stacks_of_vm_threads(vm: "HotSpot", java_threads: Sequence[JavaThread]) -> Iterator[bytes]:
    """The live part of the stack of each thread that is not a Java thread."""
    java_ids = {native.id for thread in java_threads if (native := vm.native_thread(thread.native_id))}
    for thread in vm.target.threads.values():
        if thread.id not in java_ids:
            start = thread.registers.sp & -WORD
            for held in vm.memory.held(start, start + STACK_SEARCHED):
                yield vm.memory.read(held.start, held.end - held.start)
                break


def _requester(vm: "HotSpot", words: Iterable[int]) -> str | None:
    """The one thread whose operation these words point to."""
    found = set()
    for word in set(words):
        thread = vm.locks.owners.with_stack_at(word)
        if thread and _is_operation_of(vm, word, thread):
            found.add(thread)
    return found.pop().name if len(found) == 1 else None


def _is_operation_of(vm: "HotSpot", address: int, thread: JavaThread) -> bool:
    native = vm.native_thread(thread.native_id)
    if native is None or address < native.registers.sp:
        return False
    try:
        module = vm.target.modules.at(vm.memory.u64(address))
        requester = vm.memory.u64(address + OPERATION_REQUESTER)
    except Damaged:
        return False
    return module is not None and module.name == "libjvm.so" and requester == thread.address


def safepoint_answer(types: Types, thread: int) -> Literal["not counted", "asked", "stopped"]:
    """What the VM thread has noted of a Java thread. Outside a safepoint, no thread is counted."""
    memory = types.memory
    state = memory.u64(thread + types.offset("JavaThread", "_saved_exception_pc") - WORD)
    if memory.u64(state + SAFEPOINT_THREAD) != thread:
        raise Damaged(f"the safepoint state at {state:#x} is not that of the thread at {thread:#x}", state)
    width = 1 if feature_release(types) >= FIRST_WITH_BOOL else 4
    status = memory.u8(state + SAFEPOINT_STATUS + memory.order.low_part(1, of=width))
    if status == NOT_COUNTED:
        return "not counted"
    return "asked" if status == TO_CALL_BACK and not memory.u8(state + SAFEPOINT_CALLED_BACK) else "stopped"
