"""The safepoint that the VM was in, or was waiting to reach."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from ddrshell.dump.memory import WORD
from ddrshell.errors import Damaged
from ddrshell.jvm.hotspot.unexported_runtime import (
    OPERATION_EVENT,
    OPERATION_REQUESTER,
    libjvm_globals,
    safepoint_answer,
)
from ddrshell.jvm.locks import WorldStop
from ddrshell.jvm.threads import JavaThread

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.vm import HotSpot

STACK_SEARCHED = 64 << 10


def current_safepoint(vm: "HotSpot") -> WorldStop | None:
    threads, answers = vm.threads.platform(), {}
    for thread in threads:
        with vm.problems.guard(f"the safepoint state of {thread.name}"):
            answers[thread] = safepoint_answer(vm.types, thread.address)
    if all(answer == "not counted" for answer in answers.values()):
        return None
    # Up to JDK 12, no thread can call back until all are counted, so those that were asked are not yet to blame.
    late = "not counted" if "not counted" in answers.values() else "asked"
    unanswered = [thread for thread, answer in answers.items() if answer == late]
    for stack in stacks_of_vm_threads(vm, threads):
        if event := OPERATION_EVENT.search(stack):
            frames = memoryview(stack[: len(stack) & -WORD]).cast("Q")
            requester = _requester(vm, frames) or _requester(vm, libjvm_globals(vm))
            return WorldStop("safepoint", not unanswered, requester, event[1].decode(), unanswered)
    return WorldStop("safepoint", not unanswered, None, None, unanswered)


def stacks_of_vm_threads(vm: "HotSpot", java_threads: Sequence[JavaThread]) -> Iterator[bytes]:
    """The live part of the stack of each thread that is not a Java thread."""
    java_ids = {native.id for thread in java_threads if (native := vm.native_thread(thread.native_id))}
    for thread in vm.core.threads.values():
        if thread.id not in java_ids:
            start = thread.registers["rsp"] & -WORD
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
    if native is None or address < native.registers["rsp"]:
        return False
    try:
        module = vm.core.modules.at(vm.memory.u64(address))
        requester = vm.memory.u64(address + OPERATION_REQUESTER)
    except Damaged:
        return False
    return module is not None and module.name == "libjvm.so" and requester == thread.address
