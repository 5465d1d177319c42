from collections.abc import Iterator
from typing import Annotated

from ddrshell.analysis.crash.cause import Cause
from ddrshell.api import Case, JavaThread, Record, Service, Session, ShellError, Unsupported, heading, thread_text

from ._meanings import Meanings
from ._native_stacks import chosen_thread
from ._registers import register_records


def run(
    session: Session,
    thread: Annotated[str | None, "a name, id or address, or the kernel id of any thread"] = None,
    *,
    now: Annotated[bool, "as they were when the core was written, even in the thread that crashed"] = False,
) -> Iterator[Record]:
    """Show a thread's registers, and what each value is.

    With no thread, it takes the one that failed, or else the one that took the signal. For the thread that crashed
    these are the registers at the fault. '!whatis' looks further into a value.

    Example:
        !registers
        !registers main
    """
    session.require(Service.REGISTERS)
    cause = session.service(Cause)
    failed, trap = cause.platform_thread(), cause.incident().trap
    chosen = failed if thread is None and failed else chosen_thread(session.vm, cause, thread)
    name = thread_text(chosen) if isinstance(chosen, JavaThread) else f"thread {chosen or 'of unknown id'}"
    is_core = session.has(Service.PROCESS)
    if trap and chosen == (failed or 0) and not (now and is_core):
        yield heading(f"{name}, at the fault: {trap.info}")
        yield from register_records(Meanings(session, Case(session)), trap.registers, trap.info.fault_address)
        return
    vm = session.vm
    if not is_core:
        raise Unsupported(f"{vm.kind.name} has registers only for a thread that crashed; a core has those of all")
    native = vm.native_thread(chosen.native_id) if isinstance(chosen, JavaThread) else vm.native_threads.get(chosen)
    if native is None:
        forked = "; the VM dumped a fork of itself, which has only the dumping thread"
        raise ShellError(f"the core has no registers for {name}{forked if len(vm.native_threads) == 1 else ''}")
    yield heading(f"{name}, when the core was written")
    yield from register_records(Meanings(session, Case(session)), native.registers)
