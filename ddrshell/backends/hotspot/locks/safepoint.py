"""The safepoint that the VM was in, or was waiting to reach.

Source: runtime/safepoint.hpp, vmOperation.hpp and vmThread.cpp, JDK 8 to 25.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.locks.owners import LockOwners
from ddrshell.backends.hotspot.locks.safepoint_age import is_in_loop_without_poll, seconds_since_request
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, vm_state
from ddrshell.backends.hotspot.threads.safepoint_state import safepoint_answer, stacks_of_vm_threads
from ddrshell.layout.types import Types
from ddrshell.model.locks import WorldStop
from ddrshell.model.threads import JavaThread, Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems

SAFE_STATES = ("_thread_blocked", "_thread_in_native")

# While it runs an operation, the VM thread has the text of its event log entry in a frame.
OPERATION_EVENT = re.compile(rb"Executing [a-z -]*VM operation: ([ -~]{1,200})\0")
# A VM_Operation is a pointer to its virtual functions, then the thread that asked for it, in whose stack it lies.
OPERATION_REQUESTER = 8


@dataclass(eq=False, repr=False)
class Safepoint:
    _types: Types
    problems: Problems
    _flags: FlagTable
    _libjvm: Libjvm
    _native_thread: FindNativeThread
    _threads: Threads
    _owners: LockOwners

    def current(self) -> WorldStop | None:
        threads, answers = self._threads.platform(), {}
        for thread in threads:
            with self.problems.guard(f"the safepoint state of {thread.name}"):
                answers[thread] = safepoint_answer(self._types, thread.address)
        if all(answer == "not counted" for answer in answers.values()):
            return None
        # Up to JDK 12, no thread can call back until all are counted, so those that were asked are not yet to blame.
        late = "not counted" if "not counted" in answers.values() else "asked"
        uncounted = [thread for thread, answer in answers.items() if answer == late]
        # A debugger stops the threads one by one, so some have come to rest since the VM thread last looked.
        unanswered = [thread for thread in uncounted if vm_state(self._types, thread.address) not in SAFE_STATES]
        stop = WorldStop("safepoint", not uncounted, None, None, unanswered)
        if unanswered:
            spinning = list(filter(self._is_spinning, unanswered))
            stop = stop._replace(seconds=seconds_since_request(self._libjvm.target, self._types), spinning=spinning)
        java_ids = {native.id for thread in threads if (native := self._native_thread(thread.native_id))}
        for stack in stacks_of_vm_threads(self._libjvm.target, java_ids):
            if event := OPERATION_EVENT.search(stack):
                frames = self._types.memory.order.words(stack)
                requester = self._requester(frames) or self._requester(self._libjvm.globals())
                return stop._replace(requester=requester, reason=event[1].decode())
        return stop

    def _is_spinning(self, carrier: JavaThread) -> bool:
        if self._flags.value("UseCountedLoopSafepoints"):  # A counted loop then runs a short strip, and polls.
            return False
        return is_in_loop_without_poll(self._threads.frames(self._threads.mounted_on(carrier) or carrier))

    def _requester(self, words: Iterable[int]) -> str | None:
        """Return the name of the one thread whose VM operation these words point to."""
        requesters = set()
        for word in set(words):
            thread = self._owners.with_stack_at(word)
            if thread and self._is_operation_of(word, thread):
                requesters.add(thread)
        return requesters.pop().name if len(requesters) == 1 else None

    def _is_operation_of(self, address: int, thread: JavaThread) -> bool:
        native, read = self._native_thread(thread.native_id), self._types.memory.u64
        if native is not None and address >= native.registers.sp:
            with suppress(Damaged):
                return read(address) in self._libjvm and read(address + OPERATION_REQUESTER) == thread.address
        return False
