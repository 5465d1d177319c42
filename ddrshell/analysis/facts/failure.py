"""Why the dump was taken, and if the process failed, whose code it was running."""

from collections.abc import Sequence
from typing import NamedTuple

from ddrshell.analysis.crash.callers import Route, callers_in, in_runtime_library, unsafe_calls
from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.native.unwinder import NativeFrame
from ddrshell.model.code import Compilation
from ddrshell.model.incident import Reason, Trap
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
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
}
FATAL = (Reason.CRASH, Reason.ASSERTION, Reason.FATAL_ERROR, Reason.ABORT, Reason.MEMORY_TAG)


class Trigger(NamedTuple):
    """The failure, request or event that the dump was taken for."""

    reason: Reason
    title: str
    message: Data | None = None  # in the words of the signal, the VM or the exception
    source: str | None = None  # the VM's file and line
    thread: JavaThread | int | None = None  # a kernel id if it is no Java thread
    pc: int | None = None  # of the instruction that a signal interrupted
    has_instructions: bool = False  # The dump holds the code there.
    block: int | None = None  # the native block that the VM aborted on
    block_verdict: str = "NOT_A_TAG"


class FailedCode(NamedTuple):
    """The code that failed, and its callers. Native code is given by its symbol and library."""

    innermost: str | None = None
    in_runtime_library: bool = False  # The innermost frame is in libc or its like.
    raised: str | None = None  # the signal, if the thread sent it to itself
    code: str | None = None  # the innermost frame that is in no runtime library
    code_java: Frame | None = None  # the same, if it is a Java frame
    library: str | None = None  # the innermost frame in a library that is not the VM's either
    library_file: str | None = None
    route: Route | None = None
    entry: Frame | None = None  # the innermost Java frame
    caller: Frame | None = None  # the innermost Java frame of the program that is not a native method
    is_compiled: bool = False  # The failing instruction is in a compiled Java method.
    unsafe_calls: Sequence[str] = ()  # that this method makes
    compilation: Compilation | None = None  # that the thread was working on
    exclusion: str | None = None  # the option that leaves either method uncompiled


def trigger_of(vm: Vm, cause: Cause) -> Trigger:
    incident = cause.incident()
    reason, trap = incident.reason, incident.trap
    text = str(trap.info) if trap else incident.message
    if not text:
        text, stand_in = cause.exception_message(), None
    elif reason in (Reason.FATAL_ERROR, Reason.ABORT):  # Anything may be formatted into these.
        stand_in = None
    elif reason == Reason.ASSERTION:  # The condition is source code; what follows is not.
        stand_in = text.partition(": ")[0]
    else:
        stand_in = text
    message, pc = Data(text, stand_in) if text else None, trap.registers.pc if trap else None
    has_instructions = pc is not None and vm.has(Service.PROCESS) and vm.memory.readable(pc)
    address = cause.aborted_block() if reason == Reason.MEMORY_TAG else None
    trigger = Trigger(reason, TITLES[reason], message, incident.source, cause.thread(), pc, has_instructions, address)
    block = vm.native_blocks.at(address) if address else None
    return trigger._replace(block_verdict=block.verdict.value) if block else trigger


def failed_code_of(vm: Vm, cause: Cause) -> FailedCode:
    trap, frames, compilation = cause.incident().trap, cause.frames().frames, cause.compilation()
    code, library, route, entry, caller = callers_in(vm, frames)
    is_compiled = bool(code and code.java and code.java.kind in ("compiled", "inlined"))
    calls, method = [], compilation.method if compilation else None
    if is_compiled and not route and entry:
        method = next((frame.java.method for frame in frames if frame.java and frame.java.kind == "compiled"), None)
        with vm.problems.guard(f"the bytecodes of {entry.method.full_name}"):
            calls = unsafe_calls(vm, entry)
    return FailedCode(
        innermost=_code_text(frames[0], trap) if frames else None,
        in_runtime_library=bool(frames) and in_runtime_library(frames[0]),
        raised=trap.info.name if trap and trap.info.code_name == "SI_TKILL" else None,
        code=_code_text(code, trap) if code else None,
        code_java=code.java if code else None,
        library=_code_text(library, trap) if library else None,
        library_file=library.name.module.name if library and library.name and library.name.module else None,
        route=route,
        entry=entry,
        caller=caller,
        is_compiled=is_compiled,
        unsafe_calls=calls,
        compilation=compilation,
        exclusion=vm.code.exclusion(method) if method else None,
    )


def _code_text(frame: NativeFrame, trap: Trap | None) -> str:
    name = frame.name
    symbol = name.symbol if name else None
    if not symbol and trap and frame.pc == trap.registers.pc:
        symbol = trap.symbol
    elif name and name.kind == "symbol":
        symbol = name._replace(offset=0).brief
    text = " of ".join(filter(None, [symbol, name.module.name if name and name.module else None]))
    return (text or "no known code") + (" (guessed)" if frame.guessed else "")
