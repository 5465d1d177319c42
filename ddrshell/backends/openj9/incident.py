"""The crash or the dump event that OpenJ9 was handling: what a javacore's 1TISIGINFO line says."""

import re
from itertools import pairwise

from ddrshell.arch.cpu import Arch, Registers
from ddrshell.backends.openj9.numbers import signed
from ddrshell.backends.openj9.stacks.x86_64 import CPU
from ddrshell.backends.openj9.structures import Lazy, is_fork, ras_of
from ddrshell.backends.openj9.threads.states import saved_context
from ddrshell.backends.openj9.trace_buffer import last_assertion
from ddrshell.backends.openj9_terms import is_native_shortage
from ddrshell.javalib.values import simple_value
from ddrshell.layout.types import Struct
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.model.objects import JavaObject, Objects
from ddrshell.model.threads import Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target
from ddrshell.target.signals import INFO, context_at, signal_info

SIGNALS = {"USER_SIGNAL": "SIGQUIT", "USER2_SIGNAL": "SIGUSR2"}
# How -Xdump spells the events: rasDumpEvents in rasdump/dmpagent.c, OpenJ9 0.46 to 0.60.
OPTION_NAMES = {
    "GP_FAULT": "gpf",
    "USER_SIGNAL": "user",
    "USER2_SIGNAL": "user2",
    "ABORT_SIGNAL": "abort",
    "VM_STARTUP": "vmstart",
    "VM_SHUTDOWN": "vmstop",
    "CLASS_LOAD": "load",
    "CLASS_UNLOAD": "unload",
    "EXCEPTION_THROW": "throw",
    "EXCEPTION_CATCH": "catch",
    "EXCEPTION_DESCRIBE": "uncaught",
    "EXCEPTION_SYSTHROW": "systhrow",
    "THREAD_START": "thrstart",
    "THREAD_BLOCKED": "blocked",
    "THREAD_END": "thrstop",
    "GLOBAL_GC": "fullgc",
    "SLOW_EXCLUSIVE_ENTER": "slow",
    "TRACE_ASSERT": "traceassert",
    "OBJECT_ALLOCATION": "allocation",
    "CORRUPT_CACHE": "corruptcache",
    "EXCESSIVE_GC": "excessivegc",
}
REASONS = {"GP_FAULT": Reason.CRASH, "ABORT_SIGNAL": Reason.ABORT, "TRACE_ASSERT": Reason.ASSERTION}
MAX_STACK = 1 << 20
MAX_DETAIL = 1 << 16


def incident(
    java_vm: Struct, target: Target, problems: Problems, threads: Lazy[Threads], objects: Lazy[Objects]
) -> Incident | None:
    ras = ras_of(java_vm)
    if crash := ras.follow("crashInfo"):
        with problems.guard("the VM's crash information"):
            return _crash(target, crash)
    if not is_fork(target, java_vm):  # Then a dump context on a stack is left over from an earlier dump.
        return None
    events = java_vm.types.enumerators("J9RASdumpAgent", "J9RAS_DUMP_ON_")
    names = {bit: name for bit, name in events.items() if bit.bit_count() == 1}
    dumper = next((thread.address for thread in threads().platform() if thread.native_id == ras["tid"]), 0)
    context = _dump_context(java_vm, target, dumper, names)
    if context is None:
        evidence = [f"the core is of a fork of process {ras['pid']}"]
        return Incident(Reason.EVENT, evidence, "the VM took it, for an event that is not known", None, ras["tid"])
    event = names[context["eventFlags"]]
    basic = Incident(
        REASONS.get(event, Reason.EVENT),
        [f"the dump event {event} in the J9RASdumpContext at {context.address:#x}"],
        native_id=ras["tid"],
        event=OPTION_NAMES.get(event, event.lower().replace("_", " ")),
    )
    with problems.guard(f"the details of the dump event {event}"):
        if event == "TRACE_ASSERT":
            return _with_assertion(basic, context, target)
        if event in SIGNALS:
            return basic._replace(reason=Reason.REQUEST, message=f"{SIGNALS[event]} was sent to the process")
        if basic.reason == Reason.EVENT:
            return _with_event_data(basic, event, context.follow("eventData"), objects)
    return basic


def _crash(target: Target, crash: Struct) -> Incident:
    arch = target.arch
    text = target.memory.c_string(crash["gpInfo"], MAX_DETAIL) if crash["gpInfo"] else ""
    values = {name.lower(): int(digits, 16) for name, digits in re.findall(r"(\w+)=([0-9A-Fa-f]{1,16})\b", text)}
    values |= {ours: values[name] for name in list(values) if (ours := _register_name(name, arch)) not in values}
    number, code = (signed(values.get(name, 0), 32) for name in ("signal_number", "signal_code"))
    info = signal_info(arch.order, arch.order.layout(INFO).pack(number, 0, code, values.get("inaccessibleaddress", 0)))
    if info is None or not {arch.pc, arch.sp} <= values.keys():
        raise Damaged(f"the text at {crash['gpInfo']:#x} names no signal and registers", crash["gpInfo"])
    if "inaccessibleaddress" not in values:  # It is written only for SIGSEGV and SIGBUS.
        sender = _sender(target, crash.follow("failingThread")) if info.code_name == "SI_USER" else None
        info = info._replace(fault_address=None, sender=sender)
    symbol = re.search(r"\bSymbol=(\S+)", text)
    registers = arch.registers({name: values[name] for name in arch.context_registers if name in values})
    trap = Trap(info, registers, None, symbol[1] if symbol else None)
    evidence = [f"the J9RASCrashInfo at {crash.address:#x}, with the VM's gpInfo text at {crash['gpInfo']:#x}"]
    return Incident(Reason.CRASH, evidence, native_id=crash["failingThreadID"], trap=trap, event="gpf")


def _sender(target: Target, vm_thread: Struct) -> int | None:
    """Return the process that sent the thread's signal, from the kernel's record of it."""
    address = saved_context(vm_thread) if vm_thread else None
    info = context_at(target, address).info if address else None
    return info.sender if info else None


def _register_name(register: str, arch: Arch) -> str:
    """Translate OMR's name of a register (port/linuxppc, linuxs390 and linuxaarch64/omrsignal_context.c)."""
    numbered = re.fullmatch(r"(?:gp)?r(\d+)", register)
    if numbered:
        return arch.dwarf_registers.get(int(numbered[1]), register) if arch.link else register
    return {"nip": arch.pc, "psw": arch.pc, "link": "lr"}.get(register, register)


def _dump_context(java_vm: Struct, target: Target, dumper: int, events: dict[int, str]) -> Struct | None:
    """Return the innermost J9RASdumpContext in the live stack that names this VM, the dumping thread and an event."""
    (native,), types, memory = target.threads.values(), java_vm.types, target.memory
    top = native.registers.sp & -WORD
    end = min(memory.extent_at(top).end, top + MAX_STACK) - types.size("J9RASdumpContext")
    for address in memory.find(memory.order.bytes_of(java_vm.address), top, end):
        context = types.view("J9RASdumpContext", address - types.offset("J9RASdumpContext", "javaVM"))
        if context["onThread"] == dumper and context["eventFlags"] in events:
            return context
    return None


def _with_event_data(basic: Incident, event: str, data: Struct, objects: Lazy[Objects]) -> Incident:
    memory, detail = data.types.memory, ""
    if data and data["detailData"]:
        length = bounded(data["detailLength"], MAX_DETAIL, "the length of the event's detail", data.address)
        detail = memory.read(data["detailData"], length).decode(errors="backslashreplace")
    if event == "USER_REQUEST":
        return basic._replace(reason=Reason.REQUEST, message=f"through {detail}" if detail else None)
    basic = basic._replace(message=f"{event.lower().replace('_', ' ')} {detail.replace('/', '.')}".strip())
    if event.startswith("EXCEPTION") and data and data["exceptionRef"]:
        thrown = JavaObject(objects(), memory.u64(data["exceptionRef"]))
        basic = basic._replace(exception=thrown.address)
        if thrown.java_class.extends("java.lang.OutOfMemoryError"):
            message = simple_value(thrown.field_of("java.lang.Throwable", "detailMessage"))
            is_native = isinstance(message, str) and is_native_shortage(message)
            return basic._replace(reason=Reason.NATIVE_MEMORY if is_native else Reason.JAVA_MEMORY, message=None)
    return basic


def _with_assertion(basic: Incident, context: Struct, target: Target) -> Incident:
    thread = context.follow("onThread")
    assertion = last_assertion(thread) if thread else None
    if assertion is None:
        return basic._replace(evidence=[*basic.evidence, "the thread's trace buffer does not hold the condition"])
    return basic._replace(
        evidence=[*basic.evidence, f"the thread's trace entry at {assertion.address:#x}"],
        message=assertion.condition,
        source=assertion.source,
        origin=_asserting_frame(target, context.address, assertion.condition) if target.arch.name == CPU else None,
    )


def _asserting_frame(target: Target, above: int, condition: str) -> Registers | None:
    """Return the frame that called the trace engine with this condition, which takes no unwind tables.

    The condition is the call's seventh argument. On x86-64 that lies on the stack just above the return address, and
    both point into the library that asserted. Source: the assertion macros that OMR's tracegen writes.
    """
    memory, text = target.memory, condition.encode() + b"\0"
    end = min(memory.extent_at(above).end, above + MAX_STACK)
    for index, (pc, argument) in enumerate(pairwise(memory.words(above, (end - above) // WORD))):
        module = target.modules.at(pc)
        if not module or module is not target.modules.at(argument) or not module.loads(pc, "x"):
            continue
        if memory.readable(argument, len(text)) and memory.read(argument, len(text)) == text:
            return target.arch.frame(pc, above + (index + 1) * WORD, 0)
    return None
