"""Why the dump was taken, as plain data."""

from typing import NamedTuple

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.facts.data import Data
from ddrshell.model.incident import Reason
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm

TITLES = {
    Reason.CRASH: "Crash",
    Reason.ASSERTION: "A VM assertion failed",
    Reason.FATAL_ERROR: "Fatal error in the VM",
    Reason.MEMORY_TAG: "The VM aborted on a bad memory tag",
    Reason.JAVA_MEMORY: "Java ran out of memory",
    Reason.NATIVE_MEMORY: "The VM ran out of native memory",
    Reason.ABORT: "The process aborted itself",
    Reason.REQUEST: "Dumped on request",
    Reason.EVENT: "Dumped for an event",
    Reason.SIGNAL: "Ended by a signal",
    Reason.UNKNOWN: "The dump does not say why it was taken",
}
FATAL = (Reason.CRASH, Reason.ASSERTION, Reason.FATAL_ERROR, Reason.ABORT, Reason.MEMORY_TAG)


class Trigger(NamedTuple):
    """The failure, request or event that the dump was taken for.

    Internal, and may change: dump_line, is_killed, is_thrown.
    """

    reason: Reason
    title: str
    message: Data | None = None  # in the words of the signal, the VM or the exception
    source: str | None = None  # the VM's file and line
    thread: JavaThread | int | None = None  # a kernel id if it is no Java thread
    pc: int | None = None  # of the instruction that a signal interrupted
    has_instructions: bool = False  # The dump holds the code there.
    block: int | None = None  # the native block that the VM aborted on
    block_verdict: str = "NOT_A_TAG"
    is_killed: bool = False  # The VM took a signal from another process for a crash, and ended.
    is_thrown: bool = False  # It is a dump event, after which the process may live on.
    dump_line: int | None = None


def trigger_of(vm: Vm, cause: Cause) -> Trigger:
    incident = cause.incident()
    reason, trap = incident.reason, incident.trap
    text = str(trap.info) if trap and not (vm.crash_report and incident.message) else incident.message
    if not text:
        text, stand_in = cause.exception_message(), None
    elif reason in (Reason.FATAL_ERROR, Reason.ABORT):  # Anything may be formatted into these.
        stand_in = None
    elif reason == Reason.ASSERTION:  # The condition is source code; what follows is not.
        stand_in = text.partition(": ")[0]
    else:
        stand_in = text
    message, pc = Data(text, stand_in) if text else None, trap.registers.pc if trap else None
    printed = vm.crash_report.memory if vm.crash_report else None
    memory = vm.memory if vm.has(Service.PROCESS) else printed
    has_instructions = pc is not None and memory is not None and memory.readable(pc)
    address = cause.aborted_block() if reason == Reason.MEMORY_TAG else None
    trigger = Trigger(reason, TITLES[reason], message, incident.source, cause.thread(), pc, has_instructions, address)
    trigger = trigger._replace(is_killed=bool(trap) and reason == Reason.REQUEST, dump_line=incident.dump_line)
    trigger = trigger._replace(is_thrown=incident.event is not None)
    block = vm.native_blocks.at(address) if address else None
    return trigger._replace(block_verdict=block.verdict.value) if block else trigger
