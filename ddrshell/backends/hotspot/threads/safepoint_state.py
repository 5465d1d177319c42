"""What the threads show of a safepoint. Source: runtime/safepoint.hpp, JDK 8 to 25."""

from collections.abc import Container, Iterator
from typing import Literal

from ddrshell.backends.hotspot.release import feature_release
from ddrshell.layout.types import Types
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target

STACK_SEARCHED = 64 << 10
# ThreadSafepointState. It must point back to its thread.
SAFEPOINT_CALLED_BACK, SAFEPOINT_THREAD, SAFEPOINT_STATUS = 1, 8, 16
NOT_COUNTED, TO_CALL_BACK = 0, 2  # The second is gone since JDK 13, where the status is a bool.
FIRST_WITH_BOOL = 13


def safepoint_answer(types: Types, thread: int) -> Literal["not counted", "asked", "stopped"]:
    """Return what the VM thread has noted of a Java thread. Outside a safepoint, no thread is counted."""
    memory = types.memory
    state = memory.u64(thread + types.offset("JavaThread", "_saved_exception_pc") - WORD)
    if memory.u64(state + SAFEPOINT_THREAD) != thread:
        raise Damaged(f"the safepoint state at {state:#x} is not that of the thread at {thread:#x}", state)
    width = 1 if feature_release(types) >= FIRST_WITH_BOOL else 4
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
