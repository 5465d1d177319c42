"""The safepoint that the VM was in or was waiting to reach, for how long, and which threads cannot answer it.

Source: runtime/safepoint.hpp, vmOperation.hpp and vmThread.cpp, JDK 8 to 25.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.locks.owners import LockOwners
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.code_paths import MAX_INSTRUCTIONS
from ddrshell.backends.hotspot.threads.platform import (
    FindNativeThread,
    safepoint_answer,
    stacks_of_vm_threads,
    vm_state,
)
from ddrshell.backends.hotspot.vitals.counters import counters
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.locks import WorldStop
from ddrshell.model.threads import Frame, JavaThread, Threads
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.plumbing.problems import Problems
from ddrshell.target.process import Target

SAFE_STATES = ("_thread_blocked", "_thread_in_native")

# While it runs an operation, the VM thread has the text of its event log entry in a frame.
OPERATION_EVENT = re.compile(rb"Executing [a-z -]*VM operation: ([ -~]{1,200})\0")
# A VM_Operation is a pointer to its virtual functions, then the thread that asked for it, in whose stack it lies.
OPERATION_REQUESTER = 8
# From this release the timers start with the VM thread, and the time in a safepoint leaves out that to reach it.
FIRST_WITH_SAFEPOINT_TRACING = 13
UNTIMED_SECONDS = 1e-6  # Before it, about this much passes between stopping one timer and starting the other.


@dataclass(eq=False, repr=False)
class Safepoint:
    _types: VmStructs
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
        in_stacks = ((word, self._owners.with_stack_at(word)) for word in set(words))
        requesters = {thread for word, thread in in_stacks if thread and self._is_operation_of(word, thread)}
        return requesters.pop().name if len(requesters) == 1 else None

    def _is_operation_of(self, address: int, thread: JavaThread) -> bool:
        native, read = self._native_thread(thread.native_id), self._types.memory.u64
        if native is not None and address >= native.registers.sp:
            with suppress(Damaged):
                return read(address) in self._libjvm and read(address + OPERATION_REQUESTER) == thread.address
        return False


def seconds_since_request(target: Target, types: VmStructs) -> float | None:
    """Return a lower bound on the age of the current safepoint, or None if the dump has no counters or no clock.

    Counters add up the time in and between safepoints, and stand still from the start of one until its end.
    Source: services/runtimeService.cpp and runtime/safepoint.cpp, JDK 8 to 27.
    """
    try:
        values = counters(types)
        frequency, created = values["sun.os.hrt.frequency"], values["sun.rt.createVmBeginTime"] / 1000
        timed = (values["sun.rt.applicationTime"] + values["sun.rt.safepointTime"]) / frequency
        if types.release >= FIRST_WITH_SAFEPOINT_TRACING:
            timed += values["sun.rt.safepointSyncTime"] / frequency
            timers_started = values["sun.rt.vmInitDoneTime"] / 1000 - created
        else:
            timed += values["sun.rt.safepoints"] * UNTIMED_SECONDS
            timers_started = values["sun.rt.createVmEndTime"] / 1000 - created
    except (Unsupported, KeyError, ZeroDivisionError):
        return None
    if ticks := values.get("sun.os.hrt.ticks"):  # Until JDK 24, a sampler goes on counting during a safepoint.
        uptime = ticks / frequency
    elif target.snapshot_time is not None:
        uptime = target.snapshot_time - created
    else:
        return None
    return max(uptime - timers_started - timed, 0)


def is_in_loop_without_poll(frames: Sequence[Frame]) -> bool:
    """Return whether a running thread is in a compiled loop that may go round any number of times with no poll."""
    top = frames[0].activation if frames and isinstance(frames[0], HotSpotFrame) else None
    if top is None or top.code is None or top.registers is None:
        return False
    # Some path must lead from its pc back to it, past no poll and no call.
    cpu, code, start = top.cpu, top.code, top.cursor.pc
    pending, seen = [start], set[int]()
    while pending and len(seen) < MAX_INSTRUCTIONS:
        pc = pending.pop()
        if pc in seen or not code.code_start <= pc < code.end or cpu.is_poll(pc):
            continue
        seen.add(pc)
        (kind, target), end = cpu.flow_at(pc)
        following = [end] if kind in ("next", "branch") else []
        if kind in ("jump", "branch") and target:
            following.append(target)
        if start in following:
            return True
        pending += following
    return False
