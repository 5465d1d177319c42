"""How the process ended: what failed, who called it, and what to do."""

import shlex
from collections.abc import Iterator

from ddrshell.api import (
    Case,
    Cited,
    Finding,
    JavaThread,
    Measure,
    NextStep,
    Pointer,
    Rank,
    Service,
    Unsupported,
    frame_text,
    object_link,
    sentence,
    size_text,
)
from ddrshell.api.facts import FATAL, FailedCode, Reason, ReleasedBuffer, Shortage, Trigger

NEEDS = ("trigger",)
ELSEWHERE = "unless other native code has written over memory"
REMEDIES = {
    "Unsafe": "Check the address and the length that this call passes, and whether that memory was freed or unmapped.",
    "foreign function": "Check this call's arguments, its declared signature, and whether their memory was freed.",
    "JNI": f"Look at that native code and at the arguments that it was given, {ELSEWHERE}. -Xcheck:jni may show more.",
    "library load": "Check that the library that was being loaded is whole, and was built for this CPU and C library.",
    "copy stub": "Check whether this code copies from or to a direct or mapped buffer that was freed or unmapped.",
}
RELEASED_REMEDY = (
    "The program's fault, not the JVM's: find what releases the buffer, as invokeCleaner or a close() does, and make "
    "that wait for every thread that uses it."
)
FAULT_REMEDIES = {
    "protected code": "Try the JDK's latest update, and check whether a security policy forbids executable memory.",
    "timeout": "Look for a long counted loop or a long call of the VM here, or for a machine that was swapping.",
    "stack overflow": "Look for a recursion without end, or a large local array, in these frames; or else raise -Xss.",
    "mapped file": (
        "Find what truncated or rewrote that file while it was mapped, or whether its file system is full. "
        "Replace a jar or a library by renaming, never by writing over it."
    ),
}
FAULTS = {
    "protected code": "the address is the pc itself: the VM's generated code there could not be executed",
    "stray stack": "the stack pointer is far outside the thread's stack, which it overran or lost",
    "stack overflow": "the thread's stack overflowed, in code where the JVM cannot throw a StackOverflowError",
    "null pointer": "the address is so low that a null pointer is likely",
    "wild jump": "the address is the pc itself: a call, jump or return went where there is no code",
}
OWNERS = {"collector": "the garbage collector", "compiler": "the JIT compiler", "VM": "the VM"}
LIMITS = {
    "MallocLimit": ("the VM's own -XX:MallocLimit", "Raise or remove that option."),
    "ulimit -v": (
        "the limit on the process's address space",
        "Raise or remove ulimit -v: a JVM reserves far more addresses than it uses memory.",
    ),
    "mappings": (
        "the limit on the number of mappings",
        "Raise vm.max_map_count, or find what maps so much: each thread takes two, and each mapped file one.",
    ),
    "threads": ("a limit on threads", "Raise that limit, or find what starts so many threads."),
    "machine": ("the machine's memory and swap", "Add memory or swap, or lower -Xms and -Xmx."),
    "commit limit": (
        "the machine's commit limit",
        "Enlarge the page file or the swap, or lower -Xmx.",
    ),
    "container": (
        "the container's memory",
        "Raise the container's limit, or lower -Xmx to leave room outside the heap.",
    ),
    "32 bits": ("the address space of a 32-bit process", "Use a 64-bit JVM, or lower -Xmx or -Xss to leave it room."),
    "low heap": (
        "the address space below the Java heap, which compressed oops keep low",
        "Move the heap up with -XX:HeapBaseMinAddress=32g.",
    ),
}
LARGE_FOR_COMPILER = 64 << 20  # bytes in one piece; most compilations need a few MiB in all
MOST = 0.5  # of the machine's memory


def findings(case: Case) -> Iterator[Finding | NextStep]:
    trigger = case.facts.trigger
    if trigger.reason == Reason.UNKNOWN:
        raise Unsupported("the dump does not say why it was taken")
    yield from _next_steps(case, trigger)
    if trigger.is_killed:
        yield _killed(case, trigger)
    if shortage := case.facts.shortage:
        yield _shortage(case, trigger, shortage)
    if trigger.reason not in FATAL or (code := case.facts.failed_code) is None:
        return
    threads = [trigger.thread] if isinstance(trigger.thread, JavaThread) else []
    summary = f"{trigger.title} in {case.thread(threads[0])}" if threads else trigger.title
    if message := case.data(trigger.message):
        summary += f": {message.splitlines()[0]}"
    summary = ", ".join([summary, *_places(trigger, code)])
    commands: list[object] = []
    if trigger.pc is not None and (trigger.has_instructions or case.facts.has(Service.PROCESS)):
        commands.append(Pointer(trigger.pc, "!disassemble"))
    released = case.facts.released_buffer if code.fault and code.fault.kind == "bad address" else None
    if released:
        summary += f"; it used a buffer that had been {'unmapped' if released.is_mapped else 'freed'}"
        commands.insert(0, object_link(released.buffer.address))
    if trigger.block:
        summary += f"; the block at {trigger.block:#x} is {trigger.block_verdict}"
        commands += [Pointer(trigger.block, "!memtag"), "!memtag --corrupt"]
    if trigger.thread and case.facts.has(Service.NATIVE_STACKS):
        commands.append(f"!nativestack {_argument(trigger.thread)}")
    method = code.caller.method if (code.route or released) and code.caller else None
    if code.compilation:
        method = code.compilation.method
    yield Finding(
        "memory_tag" if trigger.reason == Reason.MEMORY_TAG else "crash",
        f"{summary}.",
        [*([_released_text(released)] if released else []), *_evidence(trigger, code)],
        RELEASED_REMEDY if released else _remedy(trigger, code),
        commands,
        threads,
        [method.class_name] if method else [],
        Rank.FATAL,
        weight=1,
    )


def _released_text(released: ReleasedBuffer) -> str:
    buffer = f"a {released.buffer.class_name} of {size_text(released.size)}"
    held = f" in {released.field}" if released.field else ""
    return f"the address is {size_text(released.offset)} into {buffer}{held}, and no memory is there any more"


def _killed(case: Case, trigger: Trigger) -> Finding:
    return Finding(
        "crash",
        f"The JVM was ended from outside: {case.data(trigger.message)}.",
        [Cited("the CPU did not raise the signal, so the code that it interrupted is not at fault", trigger.dump_line)],
        "Find what sent it, such as a watchdog, a script or a person. The system's audit log may tell.",
        rank=Rank.FATAL,
        weight=1,
    )


def _shortage(case: Case, trigger: Trigger, shortage: Shortage) -> Finding:
    error = case.facts.out_of_memory
    evidence: list[Cited] = [Cited(trigger.message, trigger.dump_line)] if trigger.message else []
    evidence += [Cited(Measure(*reading[:3]), reading.dump_line) for reading in shortage.readings]
    evidence += [Cited(f"not ruled out: {limit}", trigger.dump_line) for limit in shortage.untold]
    if shortage.limit is None:
        verdict = "; the figures do not show which limit was reached"
        remedy = "Watch the process's size and its threads against those limits while it runs."
    else:
        limit, remedy = LIMITS[shortage.limit]
        if shortage.limit == "commit limit" and not shortage.is_certain:
            remedy += " Linux keeps to that limit only if vm.overcommit_memory is 2."
        verdict = f": it reached {limit}" if shortage.is_certain else f": the figures point to {limit}"
    code = case.facts.failed_code
    if code and code.compilation and code.exclusion and (shortage.requested or 0) >= LARGE_FOR_COMPILER:
        evidence.append(Cited("a compiler asked for that much, for one method", code.compilation.dump_line))
        remedy += f" First leave that method uncompiled: {shlex.quote(code.exclusion)}"
    elif shortage.share is not None:
        advice = "look first at what else runs there" if shortage.share < MOST else "see what grew in it"
        share = f"{shortage.share:.0%}" if shortage.share >= 0.01 else "under 1%"
        remedy += f" This process had {share} of it, so {advice}."
    return Finding(
        "native_memory",
        f"{trigger.title}{verdict}.",
        evidence,
        remedy,
        [
            command
            for command, service in (("!memory", Service.VM_MEMORY), ("!mappings", Service.MAPPINGS))
            if case.facts.has(service)
        ],
        [trigger.thread] if isinstance(trigger.thread, JavaThread) else [],
        rank=Rank.SYMPTOM if trigger.is_thrown else Rank.FATAL,
        weight=1,
        subject=error.area if error else None,
    )


def _places(trigger: Trigger, code: FailedCode) -> Iterator[str]:
    """Yield the code to look at, and then its callers. A runtime library is named only if it has no known caller."""
    if trigger.source:
        yield f"at {trigger.source}"
    if task := code.compilation:
        method = task.method.full_name if task.method else "a method that the VM did not note"
        yield f"while the {task.compiler} compiler was compiling {method}{f' at {task.level}' if task.level else ''}"
        return
    if code.owner in OWNERS:
        yield f"in {OWNERS[code.owner]}"
    if code.route == "Unsafe" and code.entry:
        yield f"in {code.entry.method.full_name}"
    elif code.route == "library load":
        yield "while a native library was being loaded"
    elif code.route == "copy stub":
        yield f"in the stub {code.innermost}"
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
    elif code.innermost and not code.code and trigger.pc is not None:
        yield f"in {code.innermost}, whose caller is not known"
    if code.caller:
        yield f"{'called by' if code.route or code.library else 'under'} {frame_text(code.caller)}"


def _evidence(trigger: Trigger, code: FailedCode) -> Iterator[Cited]:
    line, fault = code.innermost_line, code.fault
    if code.in_runtime_library and code.raised:
        yield Cited(f"the thread raised {code.raised} itself, as a failed assertion does", line)
    elif code.in_allocator:
        yield Cited(f"the instruction is in {code.innermost}: a bad pointer, or earlier damage to the C heap", line)
    elif code.in_runtime_library and trigger.pc is not None:
        text = f"the instruction is in {code.innermost}, which works on the addresses that its caller gives it"
        yield Cited(text, line)
    if code.unsafe_calls:
        yield Cited(f"it calls {', '.join(code.unsafe_calls)}, which compiled code does without a frame", line)
    if fault and fault.kind == "mapped file":
        yield Cited("the address is mapped, but its file could not supply the page", fault.dump_line)
        if fault.file:
            yield Cited(sentence("{} is mapped there", fault.file), fault.file_line)
    elif fault and fault.kind in FAULTS:
        yield Cited(FAULTS[fault.kind], fault.dump_line)
    if code.code_line and trigger.pc is not None:  # In a core, the summary has said all that there is.
        yield Cited(f"the frame to look at is {code.library or code.code}", code.code_line)
    elif trigger.dump_line and trigger.source:
        yield Cited(f"the VM stopped itself at {trigger.source}", trigger.dump_line)
    if code.compilation and code.compilation.dump_line:
        yield Cited(f"the thread had a task of the {code.compilation.compiler} compiler", code.compilation.dump_line)
    if code.operation:
        yield Cited(f"the VM operation {code.operation[0]} was running", code.operation[1])


def _remedy(trigger: Trigger, code: FailedCode) -> str:
    option = shlex.quote(code.exclusion) if code.exclusion else None
    fault = code.fault.kind if code.fault else None
    if trigger.reason == Reason.MEMORY_TAG:
        return "Look at the native code or the Unsafe calls that use this block, or the one before it."
    if code.compilation and fault != "mapped file":
        until = f" Until it is fixed, leave that method uncompiled: {option}" if option else ""
        return f"Report it to the JVM's vendor.{until}"
    if fault in FAULT_REMEDIES:
        return FAULT_REMEDIES[fault]
    if code.is_driver:
        return f"{code.library_file} is a graphics driver: update it, and check the arguments of the call into it."
    if fault == "illegal instruction" and code.owner == "native library":
        return "Check that this library was built for this CPU; some also trap on purpose when a check fails."
    if code.route:
        return REMEDIES[code.route]
    if code.owner == "JDK library":
        changed = "Check that no jar or zip file was rewritten while it was open. " if _is_zip(code) else ""
        return f"{changed}That code is the JDK's own: try its latest update, and report it to the vendor, {ELSEWHERE}."
    if code.library_file:
        return f"Report it to the authors of {code.library_file}, {ELSEWHERE}."
    if option:
        return (
            "Either it used a bad address through Unsafe, a MemorySegment or a direct buffer, "
            f"or it was compiled wrongly. To tell which, leave it uncompiled: {option}"
        )
    if code.owner == "compiled Java" and trigger.source:
        return (
            "Report it to the JVM's vendor: compiled code failed a check of its own. -XX:TieredStopAtLevel=1 avoids C2."
        )
    if code.owner == "collector":
        return (
            "A collector mostly fails on damage that was done earlier, by native code, Unsafe, the JIT or bad RAM. "
            "-Xcheck:jni and a check of the heap (HotSpot's diagnostic -XX:+VerifyBeforeGC, OpenJ9's -Xcheck:gc) "
            "may find it; if not, report it to the JVM's vendor."
        )
    if code.owner == "Java code":
        return (
            "Interpreted code fails only on a damaged object or frame. Look at the native code and the Unsafe calls "
            "that ran before it; -Xcheck:jni may show more."
        )
    if code.owner in OWNERS and (trigger.pc is not None or trigger.reason == Reason.ASSERTION):
        return f"Report it to the JVM's vendor, {ELSEWHERE}."
    if trigger.dump_line is None:
        return ""
    if code.owner:
        return "Unless an option asked the VM to stop there, try the JDK's latest update, and report it to the vendor."
    return "These frames do not tell whose code it is. The whole log may, or else a core; -Xcheck:jni may show more."


def _is_zip(code: FailedCode) -> bool:
    is_reading = code.entry is None or "Zip" in code.entry.method.class_name
    return is_reading and (code.library_file or "").removeprefix("lib").startswith("zip.")


def _next_steps(case: Case, trigger: Trigger) -> Iterator[NextStep]:
    facts, thread, has_vm = case.facts, trigger.thread, case.facts.has(Service.THREADS)
    if trigger.pc is not None and trigger.has_instructions:
        yield NextStep(Pointer(trigger.pc, "!disassemble"), "more of the code that faulted")
    if trigger.block:
        yield NextStep(Pointer(trigger.block, "!memtag"), "the bytes that were overwritten, and the neighbours")
        yield NextStep("!memtag --corrupt", "every other damaged block")
    if thread and trigger.reason != Reason.REQUEST:
        yield NextStep(
            f"{'!nativestack' if facts.has(Service.NATIVE_STACKS) else '!stack'} {_argument(thread)}", "the whole stack"
        )
        if isinstance(thread, JavaThread) and facts.has(Service.FRAME_SLOTS) and facts.frames.get(thread):
            yield NextStep(f"!stackslots {_argument(thread)}", "the arguments and locals of its Java frames")
    if trigger.pc is not None and facts.has(Service.HEAP):
        yield NextStep("!heapcheck", "whether the Java heap is damaged")
    if trigger.reason == Reason.NATIVE_MEMORY and facts.has(Service.MAPPINGS):
        yield NextStep("!mappings", "what fills the address space")
    if trigger.reason in FATAL and trigger.dump_line and facts.has(Service.EVENTS):
        yield NextStep("!events", "what the VM did just before")
    if trigger.reason in FATAL and facts.has(Service.TRACE):
        yield NextStep("!trace", "what each thread did in the VM just before")
    if not has_vm and facts.has(Service.PROCESS):
        yield NextStep("!nativestack --all", "what each thread was doing")
        yield NextStep("!modules", "which libraries were loaded")
    elif has_vm and trigger.reason in (Reason.REQUEST, Reason.EVENT, Reason.SIGNAL, Reason.NATIVE_MEMORY):
        yield NextStep("!threads", "what each thread was doing")


def _argument(thread: JavaThread | int) -> str:
    return hex(thread.address) if isinstance(thread, JavaThread) else str(thread)
