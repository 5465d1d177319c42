"""The fatal error that HotSpot was reporting: what the top of its hs_err file says."""

from contextlib import suppress

from ddrshell.backends.hotspot.first_error import (
    FAILED_CALLS,
    JAVA_HEAP_ERROR,
    JAVA_MEMORY_PREFIX,
    from_object,
    from_statics,
)
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, native_id_of
from ddrshell.layout.types import Types
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.target.modules import Module
from ddrshell.target.process import Target
from ddrshell.target.signals import context_at


def incident(target: Target, types: Types, libjvm: Module, native_thread: FindNativeThread) -> Incident | None:
    error = from_statics(target, libjvm) or from_object(target, libjvm)
    if error is None:
        return None
    evidence, native_id = (
        [f"the VM's record of its first error, at {error.address:#x}"],
        _native_id(types, native_thread, error.thread),
    )
    if error.context:
        context = context_at(target, error.context)
        if context.info is None:
            raise Damaged(f"the signal context at {error.context:#x} describes no signal", error.context)
        evidence.append(f"the signal context that it points to, at {error.context:#x}")
        trap = Trap(context.info, context.registers, context.address)
        return Incident(Reason.CRASH, evidence, native_id=native_id, trap=trap)

    def text(address: int) -> str:
        try:
            return types.memory.c_string(address).strip() if address else ""
        except Fault:
            if target.modules.at(address) is not libjvm:
                raise
            evidence.append(f"its text at {address:#x} is in {libjvm.name}, which is not at hand")
            return ""

    summary, detail, file = text(error.message), text(error.detail), text(error.file)
    reason = Reason.FATAL_ERROR
    message = ": ".join(part for part in (summary, detail) if part not in ("", "fatal error"))
    if call := FAILED_CALLS.get(error.id):
        reason, message = Reason.NATIVE_MEMORY, f"{call} of {error.size:,} bytes failed: {message}".removesuffix(": ")
    elif error.id == JAVA_HEAP_ERROR or message.startswith(JAVA_MEMORY_PREFIX):
        reason, message = Reason.JAVA_MEMORY, message.removeprefix(JAVA_MEMORY_PREFIX)
    elif message.startswith(("assert(", "guarantee(")):
        reason = Reason.ASSERTION
    source = f"{file.rpartition('/')[2]}:{error.line}" if file else None
    return Incident(reason, evidence, message or None, source, native_id)


def _native_id(types: Types, native_thread: FindNativeThread, thread: int) -> int | None:
    """Every kind of thread has its OSThread where a JavaThread does."""
    with suppress(Damaged):
        number = native_id_of(types, thread)
        return number if native_thread(number) else None
    return None
