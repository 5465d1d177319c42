"""The crash or the dump event that OpenJ9 was handling: what a javacore's 1TISIGINFO line says."""

import re
from itertools import pairwise
from typing import TYPE_CHECKING

from ddrshell.arch.cpu import Arch, Registers
from ddrshell.backends.openj9.stacks.running import saved_context
from ddrshell.backends.openj9.stacks.x86_64 import CPU
from ddrshell.backends.openj9.trace_buffer import last_assertion
from ddrshell.javalib.values import simple_value
from ddrshell.layout.types import Struct
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import bounded
from ddrshell.target.memory import WORD
from ddrshell.target.signals import INFO, context_at, signal_info

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

EVENT_PREFIX = "J9RAS_DUMP_ON_"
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
# How the VM's messages start, in English: nls/j9vm, nls/j9cl and nls/vrfy, OpenJ9 0.46 to 0.59.
NATIVE_SHORTAGES = (
    "native memory exhausted",
    "Failed to create a thread",
    "Failed to fork OS thread",
    "Failed to allocate JNIEnv",
    "Failed to allocate monitor",
    "Failed to allocate OS monitor",
    "Failed to create stack trace",
    "verifier unable to allocate native memory",
)
MAX_STACK = 1 << 20
MAX_DETAIL = 1 << 16


def incident(vm: "OpenJ9") -> Incident | None:
    if crash := vm.ras.follow("crashInfo"):
        with vm.problems.guard("the VM's crash information"):
            return _crash(vm, crash)
    if not vm.is_fork:  # Then a dump context on a stack is left over from an earlier dump.
        return None
    names = {
        bit: name.removeprefix(EVENT_PREFIX)
        for name, bit in vm.types.constants("J9RASdumpAgent").items()
        if name.startswith(EVENT_PREFIX) and bit.bit_count() == 1
    }
    context = _dump_context(vm, names)
    if context is None:
        evidence = [f"the core is of a fork of process {vm.ras['pid']}"]
        return Incident(Reason.EVENT, evidence, "the VM took it, for an event that is not known", None, vm.ras["tid"])
    event = names[context["eventFlags"]]
    found = Incident(
        REASONS.get(event, Reason.EVENT),
        [f"the dump event {event} in the J9RASdumpContext at {context.address:#x}"],
        native_id=vm.ras["tid"],
        event=OPTION_NAMES.get(event, event.lower().replace("_", " ")),
    )
    with vm.problems.guard(f"the details of the dump event {event}"):
        return _detailed(vm, found, event, context)
    return found


def _crash(vm: "OpenJ9", crash: Struct) -> Incident:
    arch = vm.target.arch
    text = vm.memory.c_string(crash["gpInfo"], MAX_DETAIL) if crash["gpInfo"] else ""
    values = {name.lower(): int(digits, 16) for name, digits in re.findall(r"(\w+)=([0-9A-Fa-f]{1,16})\b", text)}
    values |= {ours: values[name] for name in list(values) if (ours := _our_name(name, arch)) not in values}
    number, code = (_int32(values.get(name, 0)) for name in ("signal_number", "signal_code"))
    info = signal_info(arch.order, arch.order.layout(INFO).pack(number, 0, code, values.get("inaccessibleaddress", 0)))
    if info is None or not {arch.pc, arch.sp} <= values.keys():
        raise Damaged(f"the text at {crash['gpInfo']:#x} names no signal and registers", crash["gpInfo"])
    if "inaccessibleaddress" not in values:  # It is written only for SIGSEGV and SIGBUS.
        sender = _sender(vm, crash.follow("failingThread")) if info.code_name == "SI_USER" else None
        info = info._replace(fault_address=None, sender=sender)
    symbol = re.search(r"\bSymbol=(\S+)", text)
    registers = arch.registers({name: values[name] for name in arch.context_registers if name in values})
    trap = Trap(info, registers, None, symbol[1] if symbol else None)
    evidence = [f"the J9RASCrashInfo at {crash.address:#x}, with the VM's gpInfo text at {crash['gpInfo']:#x}"]
    return Incident(Reason.CRASH, evidence, native_id=crash["failingThreadID"], trap=trap, event="gpf")


def _sender(vm: "OpenJ9", vm_thread: Struct) -> int | None:
    """Return the process that sent the thread's signal, from the kernel's record of it."""
    address = saved_context(vm_thread) if vm_thread else None
    info = context_at(vm.target, address).info if address else None
    return info.sender if info else None


def _our_name(register: str, arch: Arch) -> str:
    """OMR's names on other CPUs: port/linuxppc, linuxs390 and linuxaarch64/omrsignal_context.c."""
    numbered = re.fullmatch(r"(?:gp)?r(\d+)", register)
    if numbered:
        return arch.dwarf_registers.get(int(numbered[1]), register) if arch.link else register
    return {"nip": arch.pc, "psw": arch.pc, "link": "lr"}.get(register, register)


def _int32(value: int) -> int:
    return (value + (1 << 31)) % (1 << 32) - (1 << 31)


def _dump_context(vm: "OpenJ9", events: dict[int, str]) -> Struct | None:
    """Return the innermost one in the live part of the stack that names this VM, the dumping thread and one event."""
    (native,) = vm.target.threads.values()
    thread = next((found.address for found in vm.threads.platform() if found.native_id == vm.ras["tid"]), 0)
    top, size = native.registers.sp & -WORD, vm.types.size("J9RASdumpContext")
    end = min(vm.memory.extent_at(top).end, top + MAX_STACK) - size
    for address in vm.memory.find(vm.memory.order.bytes_of(vm.java_vm.address), top, end):
        context = vm.types.view("J9RASdumpContext", address - vm.types.offset("J9RASdumpContext", "javaVM"))
        if context["onThread"] == thread and context["eventFlags"] in events:
            return context
    return None


def _detailed(vm: "OpenJ9", found: Incident, event: str, context: Struct) -> Incident:
    if event == "TRACE_ASSERT":
        return _with_assertion(vm, found, context)
    if event in SIGNALS:
        return found._replace(reason=Reason.REQUEST, message=f"{SIGNALS[event]} was sent to the process")
    if found.reason != Reason.EVENT:
        return found
    data, detail = context.follow("eventData"), ""
    if data and data["detailData"]:
        length = bounded(data["detailLength"], MAX_DETAIL, "the length of the event's detail", data.address)
        detail = vm.memory.read(data["detailData"], length).decode(errors="backslashreplace")
    if event == "USER_REQUEST":
        return found._replace(reason=Reason.REQUEST, message=f"through {detail}" if detail else None)
    found = found._replace(message=f"{event.lower().replace('_', ' ')} {detail.replace('/', '.')}".strip())
    if event.startswith("EXCEPTION") and data and data["exceptionRef"]:
        thrown = JavaObject(vm.objects, vm.memory.u64(data["exceptionRef"]))
        found = found._replace(exception=thrown.address)
        if thrown.java_class.extends("java.lang.OutOfMemoryError"):
            words = simple_value(thrown.field_of("java.lang.Throwable", "detailMessage"))
            is_native = isinstance(words, str) and words.startswith(NATIVE_SHORTAGES)
            return found._replace(reason=Reason.NATIVE_MEMORY if is_native else Reason.JAVA_MEMORY, message=None)
    return found


def _with_assertion(vm: "OpenJ9", found: Incident, context: Struct) -> Incident:
    thread = context.follow("onThread")
    assertion = last_assertion(thread) if thread else None
    if assertion is None:
        return found._replace(evidence=[*found.evidence, "the thread's trace buffer does not hold the condition"])
    return found._replace(
        evidence=[*found.evidence, f"the thread's trace entry at {assertion.address:#x}"],
        message=assertion.condition,
        source=f"{assertion.file.rpartition('/')[2]}:{assertion.line}",
        origin=_asserting_frame(vm, context.address, assertion.condition) if vm.target.arch.name == CPU else None,
    )


def _asserting_frame(vm: "OpenJ9", above: int, condition: str) -> Registers | None:
    """Return the frame that called the trace engine with this condition, which takes no unwind tables.

    The condition is the call's seventh argument. On x86-64 that lies on the stack just above the return address, and
    both point into the library that asserted. Source: the assertion macros that OMR's tracegen writes.
    """
    memory, text = vm.memory, condition.encode() + b"\0"
    end = min(memory.extent_at(above).end, above + MAX_STACK)
    for index, (pc, argument) in enumerate(pairwise(memory.words(above, (end - above) // WORD))):
        module = vm.target.modules.at(pc)
        if not module or module is not vm.target.modules.at(argument) or not module.loads(pc, "x"):
            continue
        if memory.readable(argument, len(text)) and memory.read(argument, len(text)) == text:
            return vm.target.arch.frame(pc, above + (index + 1) * WORD, 0)
    return None
