"""Where the stack of a thread starts if it was running Java code, and so had not saved its state."""

from ddrshell.dump.memory import WORD
from ddrshell.dump.signals import context_at
from ddrshell.dump.x86 import Registers
from ddrshell.jvm.openj9.stacks.helpers import helper_call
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
    """Compiled code runs with rsp in the Java stack, as do its quickest helpers. The interpreter never does."""
    start = StackStart.of_thread(vm_thread)
    with layout.problems.guard(f"the registers of {name}"):
        native = None if layout.vm.is_fork else layout.vm.native_thread(native_id)
        registers = signal_registers(vm_thread) or (native.registers if native else {})
        if registers and registers["rsp"] in start.extent:
            return _on_java_stack(layout, start, registers, name)
        flags = ThreadFlags(vm_thread)
        if not flags.public("VM_ACCESS") or flags.in_native:
            return start
        if registers and (call := helper_call(layout, start, registers)):
            return start._replace(interruption=call)
        # The VM dumps itself from a fork, with no thread's registers; the thread that asked has saved its state.
        asked_for_dump = not registers and native_id == layout.vm.ras["tid"]
        if _was_running_java(vm_thread, flags) and not asked_for_dump:
            where = f"at {registers['rip']:#x}, outside compiled methods" if registers else "with no registers dumped"
            layout.problems.report(
                f"{name} was running Java code {where}; its frames are those that it last saved, and may be stale",
                vm_thread.address,
            )
    return start


def _on_java_stack(layout: StackLayout, start: StackStart, registers: Registers, name: str) -> StackStart:
    pc = registers["rip"]
    if body := layout.code.body_at(pc):
        interruption = Interruption(registers, pc, registers["rsp"], _frame_is_built(layout, body, pc))
        return start._replace(interruption=interruption)
    if call := helper_call(layout, start, registers) or _call_on_top(layout, registers):
        return start._replace(interruption=call)
    layout.problems.report(
        f"{name} was at {pc:#x}, which cannot be unwound to the compiled code that called it; "
        "its frames are missing down to the first interpreted one",
        start.owner.address,
    )
    return start._replace(skips_compiled=True)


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


def _call_on_top(layout: StackLayout, registers: Registers) -> Interruption | None:
    """A helper that has pushed nothing, or a call to a wild address, has its return address on top."""
    sp = registers["rsp"]
    call = layout.memory.u64(sp) - 1
    return Interruption(registers, call, sp + WORD, frame_built=True) if layout.code.body_at(call) else None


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


def _was_running_java(vm_thread: Struct, flags: ThreadFlags) -> bool:
    return not flags.at_rest and vm_thread.follow("omrVMThread")["vmState"] <= LAST_JAVA_VM_STATE
