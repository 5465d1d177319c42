"""The event that a javacore was written for: a request, an exception, an assertion, or a fault with its registers."""

import re
from collections.abc import Mapping

from ddrshell.arch.printed import cpu_named, printed_registers
from ddrshell.backends.javacore.environment import Environment
from ddrshell.backends.javacore.file import HEX, Entry, Sections
from ddrshell.backends.javacore.native_stacks import library_name
from ddrshell.backends.javacore.threads import JavacoreThreads, java_name
from ddrshell.backends.openj9_terms import TAG_CHECK, is_native_shortage
from ddrshell.model.code import Compilation
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.model.listings import ListedFrame
from ddrshell.model.threads import JavaThread, NamedFrame
from ddrshell.target.signal_numbers import signal_name
from ddrshell.target.signals import FAULTS, SignalInfo

EVENT = re.compile(r'Dump Event "(\w{1,40})"')
DETAIL = re.compile(r' Detail "([^"]*+)"(?: "(.*)")?', re.DOTALL)
ASSERTION = r"\*\* ASSERTION FAILED \*\* at (.{1,500}?):(\d{1,9}): (.*)"
REASONS = {"gpf": Reason.CRASH, "abort": Reason.ABORT, "traceassert": Reason.ASSERTION}
USER_SIGNALS = {"user": "SIGQUIT", "user2": "SIGUSR2"}
THROWS = ("systhrow", "throw", "catch", "uncaught")
THREAD_START = "java.lang.Thread.start"
# The faults whose numbers AIX, macOS and z/OS share. Linux has others.
SIGNALS = {4: "SIGILL", 8: "SIGFPE", 10: "SIGBUS", 11: "SIGSEGV"}
WINDOWS_EXCEPTIONS = {
    0x80000003: "EXCEPTION_BREAKPOINT",
    0xC0000005: "EXCEPTION_ACCESS_VIOLATION",
    0xC0000006: "EXCEPTION_IN_PAGE_ERROR",
    0xC000001D: "EXCEPTION_ILLEGAL_INSTRUCTION",
    0xC0000094: "EXCEPTION_INT_DIVIDE_BY_ZERO",
    0xC0000096: "EXCEPTION_PRIV_INSTRUCTION",
    0xC00000FD: "EXCEPTION_STACK_OVERFLOW",
}
FAULT_ADDRESSES = ("InaccessibleAddress", "InaccessibleReadAddress", "InaccessibleWriteAddress")
# OMR's names of registers (port/*/omrsignal_context.c) that are not ours.
REGISTERS = {"nip": "pc", "iar": "pc", "psw": "pc", "psw1": "pc", "link": "lr"}


def event_name(sections: Sections) -> str | None:
    """Return the event as -Xdump spells it, or None if the javacore does not tell."""
    title = sections.text("1TISIGINFO")
    if event := EVENT.match(title):
        return event[1]
    return "user request" if title.startswith("Dump Requested") else None


def incident_of(sections: Sections, threads: JavacoreThreads, environment: Environment) -> Incident:
    event = event_name(sections)
    if event is None:
        return Incident(Reason.UNKNOWN, ["the javacore has no title that names an event"])
    title, thread = sections.tagged("1TISIGINFO")[0], threads.current
    basic = Incident(REASONS.get(event, Reason.EVENT), [f"the javacore's title names the event {event}"], event=event)
    basic = basic._replace(dump_line=title.line)
    if event in USER_SIGNALS:
        signal = "Ctrl-Break" if environment.system == "windows" else USER_SIGNALS[event]
        return basic._replace(reason=Reason.REQUEST, message=f"{signal} was sent to the process")
    if isinstance(thread, JavaThread):
        basic = basic._replace(thread=thread.address, native_id=(thread.carrier or thread).native_id)
    else:
        basic = basic._replace(native_id=thread)
    if event == "user request":
        through = title.text.partition(" Through ")[2]
        return basic._replace(reason=Reason.REQUEST, message=f"through {through}" if through else None)
    if event == "traceassert":
        basic = _with_assertion(basic, sections)
    if basic.reason != Reason.EVENT:
        return basic._replace(trap=_trap(sections, environment), compilation=_compilation(sections, threads))
    return _with_detail(basic, title, threads) if event in THROWS else basic._replace(message=event)


def faulting_frame(sections: Sections, threads: JavacoreThreads, pc: int, is_windows: bool) -> ListedFrame:
    """Return what the VM says of the code at the fault."""
    entries = sections.tagged("1XHEXCPMODULE")
    module, line = _labelled(sections, "1XHEXCPMODULE"), entries[0].line if entries else None
    if "." in (compiled := module.get("Inside compiled method", "")):
        return ListedFrame(pc, java=NamedFrame(threads.named_method(compiled), "compiled"), dump_line=line)
    symbol, path = (module.get(label, "").removeprefix("[unknown]") or None for label in ("Symbol", "Module"))
    start = _number(module.get("Symbol_address" if symbol else "Module_base_address"))
    offset = pc - start if start and start <= pc else None
    return ListedFrame(pc, symbol, offset, path and library_name(path, is_windows), dump_line=line)


def _with_detail(basic: Incident, title: Entry, threads: JavacoreThreads) -> Incident:
    detail = DETAIL.search(title.text)
    if detail is None:
        return basic._replace(message=basic.event)
    name, message = java_name(detail[1].partition("#")[0]), detail[2]
    basic = basic._replace(exception_name=name, exception_message=message)
    if name != "java.lang.OutOfMemoryError":
        return basic._replace(message=f"exception {basic.event} {name}")
    frames = threads.stacks[threads.current] if isinstance(threads.current, JavaThread) else []
    is_native = is_native_shortage(message or "") or any(
        f.method.full_name.startswith(THREAD_START) for f in frames[:1]
    )
    return basic._replace(reason=Reason.NATIVE_MEMORY if is_native else Reason.JAVA_MEMORY)


def _with_assertion(basic: Incident, sections: Sections) -> Incident:
    traced = sections.search("3XEHSTTYPE", ASSERTION)
    if traced is None:
        return basic._replace(evidence=[*basic.evidence, "the thread's history does not hold the condition"])
    (path, number, condition), line = traced[0].groups(), traced[1]
    file = path.replace("\\", "/").rpartition("/")[2]
    return basic._replace(
        reason=Reason.MEMORY_TAG if file in TAG_CHECK and "Corruption" in condition else Reason.ASSERTION,
        evidence=[*basic.evidence, "the current thread's history has the condition"],
        message=condition[1:-1] if condition.startswith("((") else condition,
        source=f"{file}:{number}",
        dump_line=line,
    )


def _trap(sections: Sections, environment: Environment) -> Trap | None:
    codes = {label: _number(text) for label, text in _labelled(sections, "1XHEXCPCODE").items()}
    if not codes:
        return None
    printed = {}
    for name, text in _labelled(sections, "2XHREGISTER").items():
        if (value := _number(text)) is not None:
            printed[REGISTERS.get(name.lower(), re.sub("^gpr", "r", name.lower()))] = value
    registers = printed_registers(cpu_named(environment.cpu), printed)
    symbol = _labelled(sections, "1XHEXCPMODULE").get("Symbol")
    if registers.arch.pc not in registers:
        return None
    return Trap(_signal(codes, environment), registers, None, symbol, sections.tagged("1XHEXCPCODE")[0].line)


def _signal(codes: Mapping[str, int | None], environment: Environment) -> SignalInfo:
    address = next((codes[label] for label in FAULT_ADDRESSES if label in codes), None)
    if exception := codes.get("ExceptionCode") or codes.get("Windows_ExceptionCode"):
        return SignalInfo(0, 0, address, None, WINDOWS_EXCEPTIONS.get(exception, f"exception {exception:#x}"))
    number, code = codes.get("Signal_Number") or 0, codes.get("Signal_Code") or 0
    code -= (code & 1 << 31) << 1
    if environment.system != "linux":
        return SignalInfo(number, code, address, None, SIGNALS.get(number, f"signal {number}"))
    if not 0 < number <= 64:
        return SignalInfo(number, code, None, None, signal_name(number))
    return SignalInfo(number, code, address if number in FAULTS and 0 < code < 128 else None, None)


def _compilation(sections: Sections, threads: JavacoreThreads) -> Compilation | None:
    name = _labelled(sections, "1XHEXCPMODULE").get("Compiling method")
    if name is None:
        return None
    traced = sections.search("3XEHSTTYPE", r"\(([a-z -]{1,30})\) Compiling (\S++)")
    level = f"level {traced[0][1]}" if traced and traced[0][2] == name else None
    return Compilation("JIT", threads.named_method(name) if "." in name else None, level)


def _labelled(sections: Sections, tag: str) -> dict[str, str]:
    parts = (entry.text.partition(":") for entry in sections.tagged(tag))
    return {label.strip(): text.strip() for label, _, text in parts}


def _number(text: str | None) -> int | None:
    match = re.fullmatch(HEX, text or "")
    return int(match[1], 16) if match else None
