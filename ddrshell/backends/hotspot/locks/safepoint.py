"""The safepoint that the VM was in, or was waiting to reach.

Source: runtime/safepoint.hpp, vmOperation.hpp and vmThread.cpp, JDK 8 to 25.
"""

import re
from collections.abc import Iterable, Sequence

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.locks.owners import LockOwners
from ddrshell.backends.hotspot.locks.safepoint_age import is_in_loop_without_poll, seconds_since_request
from ddrshell.backends.hotspot.probing import libjvm_globals, libjvm_of
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, vm_state
from ddrshell.backends.hotspot.threads.safepoint_state import safepoint_answer, stacks_of_vm_threads
from ddrshell.layout.types import Types
from ddrshell.model.locks import WorldStop
from ddrshell.model.threads import Frame, JavaThread, Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems
from ddrshell.target.process import Target

SAFE_STATES = ("_thread_blocked", "_thread_in_native")

# While it runs an operation, the VM thread has the text of its event log entry in a frame.
OPERATION_EVENT = re.compile(rb"Executing [a-z -]*VM operation: ([ -~]{1,200})\0")
# A VM_Operation is a pointer to its virtual functions, then the thread that asked for it, in whose stack it lies.
OPERATION_REQUESTER = 8


class Safepoint:
    def __init__(
        self,
        target: Target,
        types: Types,
        problems: Problems,
        flags: FlagTable,
        native_thread: FindNativeThread,
        threads: Threads,
        owners: LockOwners,
    ) -> None:
        self._target, self._memory, self._types, self.problems = target, types.memory, types, problems
        self._flags, self._native_thread, self._threads, self._owners = flags, native_thread, threads, owners
        self._libjvm = libjvm_of(target)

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
            spinning = [
                thread for thread in unanswered if is_in_loop_without_poll(self._flags, self._running_frames(thread))
            ]
            stop = stop._replace(seconds=seconds_since_request(self._target, self._types), spinning=spinning)
        java_ids = {native.id for thread in threads if (native := self._native_thread(thread.native_id))}
        for stack in stacks_of_vm_threads(self._target, java_ids):
            if event := OPERATION_EVENT.search(stack):
                frames = self._memory.order.words(stack)
                requester = self._requester(frames) or self._requester(libjvm_globals(self._memory, self._libjvm))
                return stop._replace(requester=requester, reason=event[1].decode())
        return stop

    def _running_frames(self, carrier: JavaThread) -> Sequence[Frame]:
        mounted = (thread for thread in self._threads.virtual() if thread.carrier is carrier)
        return self._threads.frames(next(mounted, carrier))

    def _requester(self, words: Iterable[int]) -> str | None:
        """The one thread whose operation these words point to."""
        found = set()
        for word in set(words):
            thread = self._owners.with_stack_at(word)
            if thread and self._is_operation_of(word, thread):
                found.add(thread)
        return found.pop().name if len(found) == 1 else None

    def _is_operation_of(self, address: int, thread: JavaThread) -> bool:
        native = self._native_thread(thread.native_id)
        if native is None or address < native.registers.sp:
            return False
        try:
            module = self._target.modules.at(self._memory.u64(address))
            requester = self._memory.u64(address + OPERATION_REQUESTER)
        except Damaged:
            return False
        return module is not None and module.name == "libjvm.so" and requester == thread.address
