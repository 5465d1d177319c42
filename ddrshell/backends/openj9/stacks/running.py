"""Where the stack of a thread starts if it was running Java code, and so had not saved its state."""

from ddrshell.arch.cpu import Registers
from ddrshell.backends.openj9.stacks.jit_helpers import helper_call
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.walker import Interruption, StackStart
from ddrshell.backends.openj9.stacks.x86_64 import (
    frame_is_built,
)
from ddrshell.backends.openj9.threads.states import ThreadFlags
from ddrshell.layout.types import Struct
from ddrshell.target.memory import WORD
from ddrshell.target.signals import context_at

# OMR_VMThread.vmState while a thread runs Java code: the major part is 0 or J9VMSTATE_INTERPRETER.
# oti/j9nonbuilder.h, OpenJ9 0.46 to 0.59.
LAST_JAVA_VM_STATE = 0x1FFFF


def stack_of_thread(layout: StackLayout, vm_thread: Struct, native_id: int | None, name: str) -> StackStart:
    """Compiled code runs with its sp in the Java stack, as do its quickest helpers. The interpreter never does."""
    start = StackStart.of_thread(vm_thread)
    with layout.problems.guard(f"the registers of {name}"):
        native = None if layout.vm.is_fork else layout.vm.native_thread(native_id)
        registers = signal_registers(layout, vm_thread) or (native.registers if native else None)
        if registers and layout.reads_compiled and registers.sp in start.extent:
            return _on_java_stack(layout, start, registers, name)
        flags = ThreadFlags(vm_thread)
        if not flags.public("VM_ACCESS") or flags.in_native:
            return start
        if registers and layout.reads_compiled and (call := helper_call(layout, start, registers)):
            return start._replace(interruption=call)
        # The VM dumps itself from a fork, with no thread's registers; the thread that asked has saved its state.
        asked_for_dump = not registers and native_id == layout.vm.ras["tid"]
        if _was_running_java(vm_thread, flags) and not asked_for_dump:
            where = f"at {registers.pc:#x}" if registers else "with no registers dumped"
            where += ", outside compiled methods" * bool(registers and layout.reads_compiled)
            layout.problems.report(
                f"{name} was running Java code {where}; its frames are those that it last saved, and may be stale",
                vm_thread.address,
            )
    return start


def _on_java_stack(layout: StackLayout, start: StackStart, registers: Registers, name: str) -> StackStart:
    pc = registers.pc
    if body := layout.code.body_at(pc):
        interruption = Interruption(registers, pc, registers.sp, frame_is_built(layout.memory, body, pc))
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


def signal_registers(layout: StackLayout, vm_thread: Struct) -> Registers | None:
    """The registers at the fault, if this thread crashed. The core's own are those of the signal handler."""
    context = saved_context(vm_thread)
    if context is None:
        return None
    registers = context_at(layout.vm.target, context).registers
    arch = registers.arch
    return arch.registers({name: value for name, value in registers.items() if name != arch.flags})


def _call_on_top(layout: StackLayout, registers: Registers) -> Interruption | None:
    """A helper that has pushed nothing, or a call to a wild address, has its return address on top."""
    sp = registers.sp
    call = layout.memory.u64(sp) - 1
    return Interruption(registers, call, sp + WORD, frame_built=True) if layout.code.body_at(call) else None


def _was_running_java(vm_thread: Struct, flags: ThreadFlags) -> bool:
    return not flags.at_rest and vm_thread.follow("omrVMThread")["vmState"] <= LAST_JAVA_VM_STATE
