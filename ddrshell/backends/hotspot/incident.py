"""The fatal error that HotSpot was reporting: what the top of its hs_err file says."""

from contextlib import suppress

from ddrshell.backends.hotspot import first_error
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, native_id_of
from ddrshell.layout.types import Types
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.target.signals import context_at


def incident(types: Types, libjvm: Libjvm, native_thread: FindNativeThread) -> Incident | None:
    error = first_error.from_statics(libjvm) or first_error.from_object(libjvm)
    if error is None:
        return None
    evidence, native_id = [f"the VM's record of its first error, at {error.address:#x}"], None
    with suppress(Damaged):
        if native_thread(recorded := native_id_of(types, error.thread)):
            native_id = recorded
    if error.context:
        context = context_at(libjvm.target, error.context)
        if context.info is None:
            raise Damaged(f"the signal context at {error.context:#x} describes no signal", error.context)
        evidence.append(f"the signal context that it points to, at {error.context:#x}")
        trap = Trap(context.info, context.registers, context.address)
        return Incident(Reason.CRASH, evidence, native_id=native_id, trap=trap)

    def text(address: int) -> str:
        try:
            return types.memory.c_string(address).strip() if address else ""
        except Fault:
            if libjvm.target.modules.at(address) is not libjvm.module:
                raise
            evidence.append(f"its text at {address:#x} is in libjvm.so, which is not at hand")
            return ""

    summary, detail, file = text(error.message), text(error.detail), text(error.file)
    reason = Reason.FATAL_ERROR
    message = ": ".join(part for part in (summary, detail) if part not in ("", "fatal error"))
    if call := first_error.FAILED_CALLS.get(error.id):
        reason, message = Reason.NATIVE_MEMORY, f"{call} of {error.size:,} bytes failed: {message}".removesuffix(": ")
    elif error.id == first_error.JAVA_HEAP_ERROR or message.startswith(first_error.JAVA_MEMORY_PREFIX):
        reason, message = Reason.JAVA_MEMORY, message.removeprefix(first_error.JAVA_MEMORY_PREFIX)
    elif message.startswith(("assert(", "guarantee(")):
        reason = Reason.ASSERTION
    source = f"{file.rpartition('/')[2]}:{error.line}" if file else None
    return Incident(reason, evidence, message or None, source, native_id)
