"""How the process ended: what failed, who called it, and what to do."""

import shlex
from collections.abc import Iterator

from ddrshell.api import Case, Finding, JavaThread, NextStep, Pointer, Rank, Service, frame_text
from ddrshell.api.facts import FATAL, FailedCode, Reason, Trigger

NEEDS = ("trigger",)
ELSEWHERE = "unless other native code has written over memory"
REMEDIES = {
    "Unsafe": "Check the address and the length that this call passes, and whether that memory was freed or unmapped.",
    "foreign function": "Check the arguments of this call, its FunctionDescriptor, and whether its arena is closed.",
    "JNI": f"Look at that native code and at the arguments that it was given, {ELSEWHERE}. -Xcheck:jni may show more.",
}


def findings(case: Case) -> Iterator[Finding | NextStep]:
    trigger = case.facts.trigger
    yield from _next_steps(case, trigger)
    if trigger.reason not in FATAL or (code := case.facts.failed_code) is None:
        return
    threads = [trigger.thread] if isinstance(trigger.thread, JavaThread) else []
    summary = f"{trigger.title} in {case.thread(threads[0])}" if threads else trigger.title
    if message := case.data(trigger.message):
        summary += f": {message.splitlines()[0]}"
    summary = ", ".join([summary, *_places(trigger, code)])
    commands: list[object] = [] if trigger.pc is None else [Pointer(trigger.pc, "!disassemble")]
    if trigger.block:
        summary += f"; the block at {trigger.block:#x} is {trigger.block_verdict}"
        commands += [Pointer(trigger.block, "!memtag"), "!memtag --corrupt"]
    if trigger.thread:
        commands.append(f"!nativestack {_argument(trigger.thread)}")
    method = code.caller.method if code.route and code.caller else None
    if code.compilation:
        method = code.compilation.method
    yield Finding(
        "memory_tag" if trigger.reason == Reason.MEMORY_TAG else "crash",
        f"{summary}.",
        list(_evidence(trigger, code)),
        _remedy(trigger, code),
        commands,
        threads,
        [method.class_name] if method else [],
        Rank.FATAL,
        weight=1,
    )


def _places(trigger: Trigger, code: FailedCode) -> Iterator[str]:
    """Yield the code to look at, and then its callers. A runtime library is named only if it has no known caller."""
    if trigger.source:
        yield f"at {trigger.source}"
    if task := code.compilation:
        method = task.method.full_name if task.method else "a method that the VM did not note"
        yield f"while the {task.compiler} compiler was compiling {method}{f' at {task.level}' if task.level else ''}"
        return
    if code.route == "Unsafe" and code.entry:
        yield f"in {code.entry.method.full_name}"
    elif code.library and code.code != code.library and trigger.pc is not None:
        yield f"in {code.code}, under {code.library}"
    elif code.library:
        yield f"in {code.library}"
    elif code.route == "foreign function":
        yield "in a foreign function"
    elif code.entry and code.entry.kind == "native" and (code.route or code.code_java):
        yield f"in the native method {code.entry.method.full_name}"
    elif code.code_java:
        yield f"in {'the compiled code of ' if code.is_compiled else ''}{frame_text(code.code_java)}"
        if code.code_java is code.caller:
            return
    elif code.code and not trigger.source:
        yield f"in {code.code}"
    elif code.innermost and trigger.pc is not None:
        yield f"in {code.innermost}, whose caller is not known"
    if code.caller:
        yield f"{'called by' if code.route or code.library else 'under'} {frame_text(code.caller)}"


def _evidence(trigger: Trigger, code: FailedCode) -> Iterator[str]:
    if code.in_runtime_library and code.raised:
        yield f"the thread raised {code.raised} itself, as a failed assertion does"
    elif code.in_runtime_library and trigger.pc is not None:
        yield f"the instruction is in {code.innermost}, which works on the addresses that its caller gives it"
    if code.unsafe_calls:
        yield f"it calls {', '.join(code.unsafe_calls)}, which compiled code does without a frame"


def _remedy(trigger: Trigger, code: FailedCode) -> str:
    option = shlex.quote(code.exclusion) if code.exclusion else None
    if trigger.block:
        return "Look at the native code or the Unsafe calls that use this block, or the one before it."
    if code.compilation:
        until = f" Until it is fixed, leave that method uncompiled: {option}" if option else ""
        return f"Report it to the JVM's vendor.{until}"
    if code.route:
        return REMEDIES[code.route]
    if code.library_file:
        return f"Report it to the authors of {code.library_file}, {ELSEWHERE}."
    if option:
        return (
            "Either it used a bad address through Unsafe, a MemorySegment or a direct buffer, "
            f"or it was compiled wrongly. To tell which, leave it uncompiled: {option}"
        )
    is_in_vm = code.code and (trigger.pc is not None or trigger.reason == Reason.ASSERTION)
    return f"Report it to the JVM's vendor, {ELSEWHERE}." if is_in_vm else ""


def _next_steps(case: Case, trigger: Trigger) -> Iterator[NextStep]:
    facts, thread, has_vm = case.facts, trigger.thread, case.facts.has(Service.THREADS)
    if trigger.pc is not None and trigger.has_instructions:
        yield NextStep(Pointer(trigger.pc, "!disassemble"), "more of the code that faulted")
    if trigger.block:
        yield NextStep(Pointer(trigger.block, "!memtag"), "the bytes that were overwritten, and the neighbours")
        yield NextStep("!memtag --corrupt", "every other damaged block")
    if thread and trigger.reason != Reason.REQUEST:
        yield NextStep(
            f"{'!nativestack' if facts.has(Service.PROCESS) else '!stack'} {_argument(thread)}", "the whole stack"
        )
        if isinstance(thread, JavaThread) and facts.frames.get(thread):
            yield NextStep(f"!stackslots {_argument(thread)}", "the arguments and locals of its Java frames")
    if trigger.pc is not None and has_vm:
        yield NextStep("!heapcheck", "whether the Java heap is damaged")
    if trigger.reason == Reason.NATIVE_MEMORY:
        yield NextStep("!mappings", "what fills the address space")
    if not has_vm:
        yield NextStep("!nativestack --all", "what each thread was doing")
        yield NextStep("!modules", "which libraries were loaded")
    elif trigger.reason in (Reason.REQUEST, Reason.EVENT, Reason.SIGNAL, Reason.NATIVE_MEMORY):
        yield NextStep("!threads", "what each thread was doing")


def _argument(thread: JavaThread | int) -> str:
    return hex(thread.address) if isinstance(thread, JavaThread) else str(thread)
