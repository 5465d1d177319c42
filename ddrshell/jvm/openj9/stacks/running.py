"""Where the stack of a thread starts if it was running Java code, and so had not saved its state."""

from ddrshell.dump.memory import WORD
from ddrshell.dump.signals import context_at
from ddrshell.dump.x86 import Registers
from ddrshell.jvm.openj9.stacks.jit import Body
from ddrshell.jvm.openj9.stacks.layout import StackLayout
from ddrshell.jvm.openj9.stacks.unexported import (
    LAST_JAVA_VM_STATE,
    MAX_PROLOGUE,
    REGISTERS,
    RET,
    SUB_RSP_BYTE,
    SUB_RSP_DWORD,
)
from ddrshell.jvm.openj9.stacks.walker import Interruption, StackStart
from ddrshell.jvm.openj9.thread_states import ThreadFlags
from ddrshell.layout.table import Struct

MAX_BYTE_OPERAND = 127


def stack_of_thread(layout: StackLayout, vm_thread: Struct, native_id: int | None, name: str) -> StackStart:
    """Compiled code runs with rsp in the Java stack, and the interpreter and C code never do."""
    start = StackStart.of_thread(vm_thread)
    with layout.problems.guard(f"the registers of {name}"):
        native = layout.vm.core.threads.get(native_id or 0)
        registers = signal_registers(vm_thread) or (native.registers if native else {})
        in_java_stack = bool(registers) and registers["rsp"] in start.extent
        if in_java_stack and (interruption := interruption_at(layout, registers)):
            return start._replace(interruption=interruption)
        # The VM dumps itself from a fork, with no thread's registers; the thread that asked has saved its state.
        asked_for_dump = not registers and native_id == layout.vm.ras["tid"]
        if in_java_stack or (_was_running_java(vm_thread) and not asked_for_dump):
            where = f"at {registers['rip']:#x}, outside compiled methods" if registers else "with no registers dumped"
            layout.problems.report(
                f"{name} was running Java code {where}; its frames are those that it last saved, and may be stale",
                vm_thread.address,
            )
    return start


def saved_context(vm_thread: Struct) -> int | None:
    """The address of the ucontext_t that the VM noted, if this thread crashed."""
    info = vm_thread.follow("gpInfo", as_type="OMRUnixSignalInfo")
    return info.follow("platformSignalInfo")["context"] if info else None


def signal_registers(vm_thread: Struct) -> Registers:
    """The registers at the fault, if this thread crashed. The core's own are those of the signal handler."""
    context = saved_context(vm_thread)
    if context is None:
        return {}
    registers = context_at(vm_thread.types.memory, context).registers
    return {name: registers[name] for name in (*REGISTERS, "rip")}


def interruption_at(layout: StackLayout, registers: Registers) -> Interruption | None:
    pc, sp = registers["rip"], registers["rsp"]
    if body := layout.code.body_at(pc):
        return Interruption(registers, pc, sp, _frame_is_built(layout, body, pc))
    # A helper that has pushed nothing, or a call to a wild address, has its return address on top.
    call = layout.memory.u64(sp) - 1
    return Interruption(registers, call, sp + WORD, True) if layout.code.body_at(call) else None


def _frame_is_built(layout: StackLayout, body: Body, pc: int) -> bool:
    if layout.memory.u8(pc) == RET:
        return False
    size = body.frame_size
    forms = [SUB_RSP_DWORD + size.to_bytes(4, "little")]
    if size <= MAX_BYTE_OPERAND:
        forms.append(SUB_RSP_BYTE + bytes([size]))
    prologue = layout.memory.read(body.start, min(MAX_PROLOGUE, body.warm_end - body.start))
    position = min((prologue.find(form) for form in forms if form in prologue), default=-1)
    return not body.start <= pc <= body.start + position


def _was_running_java(vm_thread: Struct) -> bool:
    flags = ThreadFlags(vm_thread)
    if not flags.public("VM_ACCESS") or flags.in_native or flags.at_rest:
        return False
    return vm_thread.follow("omrVMThread")["vmState"] <= LAST_JAVA_VM_STATE
