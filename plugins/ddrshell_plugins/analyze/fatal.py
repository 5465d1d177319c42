"""The finding that follows from how the process ended: what failed, who called it, and what to do."""

import shlex
from collections.abc import Iterator

from ddrshell.analysis.crash.callers import Callers, in_runtime_library, unsafe_calls
from ddrshell.analysis.native.unwinder import NativeFrame
from ddrshell.api import Case, Finding, JavaThread, Pointer, Rank, frame_text
from ddrshell.model.code import Compilation
from ddrshell.model.incident import Reason

from .failure import FATAL, TITLES, Failure

ELSEWHERE = "unless other native code has written over memory"
REMEDIES = {
    "Unsafe": "Check the address and the length that this call passes, and whether that memory was freed or unmapped.",
    "foreign function": "Check the arguments of this call, its FunctionDescriptor, and whether its arena is closed.",
    "JNI": f"Look at that native code and at the arguments that it was given, {ELSEWHERE}. -Xcheck:jni may show more.",
}


def fatal_finding(case: Case, failure: Failure) -> Iterator[Finding]:
    """Yield one finding if the process crashed, aborted or failed a check, and none otherwise."""
    incident, thread = failure.incident, failure.thread
    if incident.reason not in FATAL:
        return
    threads = [thread] if isinstance(thread, JavaThread) else []
    compilation, callers = failure.cause.compilation(), failure.cause.callers()
    summary = TITLES[incident.reason]
    summary += f" in {case.thread(threads[0])}" if threads else ""
    summary += f": {failure.message.splitlines()[0]}" if failure.message else ""
    summary += f", at {incident.source}" if incident.source else ""
    if compilation:
        summary += f", while {_compiling(compilation)}"
        remedy, method = _compiler_remedy(case, compilation), compilation.method
    else:
        summary += "".join(f", {part}" for part in _places(failure, callers))
        remedy, method = _remedy(case, failure, callers), None
        if callers.route and callers.java:
            method = callers.java.method
    commands: list[object] = [Pointer(incident.trap.registers.pc, "!disassemble")] if incident.trap else []
    if failure.block:
        block = case.session.vm.native_blocks.at(failure.block)
        summary += f"; the block at {failure.block:#x} is {block.verdict.value if block else 'NOT_A_TAG'}"
        remedy = "Look at the native code or the Unsafe calls that use this block, or the one before it."
        commands += [Pointer(failure.block, "!memtag"), "!memtag --corrupt"]
    if thread:
        commands.append(f"!nativestack {hex(thread.address) if isinstance(thread, JavaThread) else thread}")
    yield Finding(
        "memory_tag" if incident.reason == Reason.MEMORY_TAG else "crash",
        f"{summary}.",
        _evidence(case, failure, callers),
        remedy,
        commands,
        threads,
        [method.owner] if method else [],
        rank=Rank.FATAL,
        weight=2,
    )


def _compiling(compilation: Compilation) -> str:
    method = compilation.method.full_name if compilation.method else "a method that the VM did not note"
    level = f" at {compilation.level}" if compilation.level else ""
    return f"the {compilation.compiler} compiler was compiling {method}{level}"


def _compiler_remedy(case: Case, compilation: Compilation) -> str:
    report = "Report it to the JVM's vendor."
    option = case.session.vm.code.exclusion(compilation.method) if compilation.method else None
    return f"{report} Until it is fixed, leave that method uncompiled: {shlex.quote(option)}" if option else report


def _places(failure: Failure, callers: Callers) -> Iterator[str]:
    """Yield the code to look at, and then its callers. A runtime library is named only if it has no known caller."""
    code, library, route, entry, java = callers
    if route == "Unsafe" and entry:
        yield f"in {entry.method.full_name}"
    elif library:
        if code and code is not library and failure.incident.trap:
            yield f"in {_code_text(failure, code)}"
            yield f"under {_code_text(failure, library)}"
        else:
            yield f"in {_code_text(failure, library)}"
    elif route == "foreign function":
        yield "in a foreign function"
    elif entry and entry.kind == "native" and (route or (code and code.java)):
        yield f"in the native method {entry.method.full_name}"
    elif code and code.java:
        yield f"in {'the compiled code of ' if _is_compiled(callers) else ''}{frame_text(code.java)}"
        if code.java is java:
            return
    elif code and not failure.incident.source:
        yield f"in {_code_text(failure, code)}"
    elif failure.incident.trap and (frames := failure.cause.frames().frames):
        yield f"in {_code_text(failure, frames[0])}, whose caller is not known"
    if java:
        yield f"{'called by' if route or library else 'under'} {frame_text(java)}"


def _code_text(failure: Failure, frame: NativeFrame) -> str:
    name, trap = frame.name, failure.incident.trap
    symbol = name.symbol if name else None
    if not symbol and trap and frame.pc == trap.registers.pc:
        symbol = trap.symbol
    elif name and name.kind == "symbol":
        symbol = name._replace(offset=0).brief
    text = " of ".join(filter(None, [symbol, name.module.name if name and name.module else None]))
    return (text or "no known code") + (" (guessed)" if frame.guessed else "")


def _is_compiled(callers: Callers) -> bool:
    """Return whether the failing instruction is in a compiled Java method."""
    return bool(callers.code and callers.code.java and callers.code.java.kind in ("compiled", "inlined"))


def _evidence(case: Case, failure: Failure, callers: Callers) -> list[str]:
    trap, frames, evidence = failure.incident.trap, failure.cause.frames().frames, []
    if trap and frames and in_runtime_library(frames[0]):
        if trap.info.code_name == "SI_TKILL":
            evidence.append(f"the thread raised {trap.info.name} itself, as a failed assertion does")
        else:
            runtime = _code_text(failure, frames[0])
            evidence.append(f"the instruction is in {runtime}, which works on the addresses that its caller gives it")
    if _is_compiled(callers) and not callers.route and callers.entry:
        with case.session.problems.guard(f"the bytecodes of {callers.entry.method.full_name}"):
            if calls := unsafe_calls(case.session.vm, callers.entry):
                evidence.append(f"it calls {', '.join(calls)}, which compiled code does without a frame")
    return evidence


def _remedy(case: Case, failure: Failure, callers: Callers) -> str:
    if callers.route:
        return REMEDIES[callers.route]
    if callers.library and callers.library.name and callers.library.name.module:
        return f"Report it to the authors of {callers.library.name.module.name}, {ELSEWHERE}."
    if _is_compiled(callers):
        compiled = (frame.java for frame in failure.cause.frames().frames if frame.java)
        method = next((frame.method for frame in compiled if frame.kind == "compiled"), None)
        if method and (option := case.session.vm.code.exclusion(method)):
            return (
                "Either it used a bad address through Unsafe, a MemorySegment or a direct buffer, "
                f"or it was compiled wrongly. To tell which, leave it uncompiled: {shlex.quote(option)}"
            )
    if failure.incident.trap or failure.incident.reason == Reason.ASSERTION:
        return f"Report it to the JVM's vendor, {ELSEWHERE}." if callers.code else ""
    return ""
