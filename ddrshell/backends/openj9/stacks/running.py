"""Where the stack of a thread starts if it was running Java code, and so had not saved its state.

A JIT helper builds a frame on the Java stack only on its slow path. Until then the thread's saved state is stale.
Compiled code calls some C functions itself, on either stack. The others are reached through glue that has no unwind
table and moves the return address to `jitReturnAddress` (codert_vm/xnathelp.m4, OpenJ9 0.46 to 0.59). Whichever
switches to the C stack leaves the Java stack pointer in the thread's `sp`.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from ddrshell.arch.cpu import Registers
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.walker import Interruption, StackStart, walk
from ddrshell.backends.openj9.stacks.x86_64 import frame_is_built
from ddrshell.backends.openj9.structures import ras_of, vm_thread_of
from ddrshell.backends.openj9.threads.states import ThreadFlags, saved_context
from ddrshell.layout.types import Struct
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target
from ddrshell.target.signals import context_at
from ddrshell.target.unwinding.lookup import UnwindTables

# OMR_VMThread.vmState while a thread runs Java code: the major part is 0 or J9VMSTATE_INTERPRETER.
# oti/j9nonbuilder.h, OpenJ9 0.46 to 0.59.
LAST_JAVA_VM_STATE = 0x1FFFF
MAX_HELPER_FRAMES = 256
RegistersOf = Callable[[int | None], Registers | None]  # by the thread's native id


def stack_of_thread(layout: StackLayout, thread: JavaThread, name: str, registers_of: RegistersOf) -> StackStart:
    """Return where a thread's frames start: at its saved state, or by its registers if it was in compiled code."""
    vm_thread = vm_thread_of(layout.types, thread)
    start = StackStart.of_thread(vm_thread)
    with layout.problems.guard(f"the registers of {name}"):
        registers = signal_registers(layout.target, vm_thread) or registers_of(thread.native_id)
        # Compiled code runs with its sp in the Java stack, as do its quickest helpers. The interpreter never does.
        if registers and layout.reads_compiled and registers.sp in start.extent:
            return _on_java_stack(layout, start, registers, name)
        flags = ThreadFlags(vm_thread)
        if not flags.public("VM_ACCESS") or flags.in_native:
            return start
        if registers and layout.reads_compiled and (call := helper_call(layout, start, registers)):
            return start._replace(interruption=call)
        # The VM dumps itself from a fork, with no thread's registers; the thread that asked has saved its state.
        asked_for_dump = not registers and thread.native_id == ras_of(vm_thread.follow("javaVM"))["tid"]
        in_java = not flags.at_rest and vm_thread.follow("omrVMThread")["vmState"] <= LAST_JAVA_VM_STATE
        if in_java and not asked_for_dump:
            where = f"at {registers.pc:#x}" if registers else "with no registers dumped"
            if registers and layout.reads_compiled:
                where += ", outside compiled methods"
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


def signal_registers(target: Target, vm_thread: Struct) -> Registers | None:
    """Return the registers at the fault, if this thread crashed. The core's own are those of the signal handler."""
    context = saved_context(vm_thread)
    if context is None:
        return None
    registers = context_at(target, context).registers
    arch = registers.arch
    return arch.registers({name: value for name, value in registers.items() if name != arch.flags})


def _call_on_top(layout: StackLayout, registers: Registers) -> Interruption | None:
    """Return the call whose return address is on top, as in a helper that has pushed nothing or a wild jump."""
    sp = registers.sp
    call = layout.memory.u64(sp) - 1
    return Interruption(registers, call, sp + WORD, frame_built=True) if layout.code.body_at(call) else None


def helper_call(layout: StackLayout, start: StackStart, registers: Registers) -> Interruption | None:
    """Return the call of a helper, unless the thread has saved its state since or the stack under it is unwalkable."""
    caller = _outermost_caller(layout, start, registers)
    on_java_stack = caller.sp in start.extent
    if layout.code.body_at(caller.pc - 1):
        returns_to = caller.pc
    elif _in_jit_library(layout, caller.pc) and not (on_java_stack and caller is registers):
        returns_to = start.owner["jitReturnAddress"]
    else:
        return None
    if not on_java_stack and _has_built_frame(layout, start, returns_to):
        return None
    sp = caller.sp if on_java_stack else start.owner["sp"]
    call = Interruption(registers.updated(caller), returns_to - 1, sp, frame_built=True)
    with suppress(Damaged):
        return call if list(walk(layout, start._replace(interruption=call))) else None
    return None


def _outermost_caller(layout: StackLayout, start: StackStart, registers: Registers) -> Registers:
    """Return the registers where unwinding ends, at the latest in the frame of the newest call from C into Java."""
    entry, outermost = start.owner["entryLocalStorage"], registers
    for caller in islice(UnwindTables(layout.target).callers(registers), MAX_HELPER_FRAMES):
        if outermost.sp <= entry < caller.sp:
            break
        outermost = caller
    return outermost


def _has_built_frame(layout: StackLayout, start: StackStart, returns_to: int) -> bool:
    """Return whether a slow path or a JNI call has moved the thread's `sp` to a frame that leads to the caller."""
    with suppress(Damaged):
        for frame in walk(layout, start):
            if frame.body:
                return returns_to - 1 in frame.body
            if frame.kind in ("bytecode", "call-in"):
                break
    return False


def _in_jit_library(layout: StackLayout, address: int) -> bool:
    modules = layout.target.modules
    module = modules.at(address)
    return module is not None and any(modules.at(glue) is module for glue in layout.code.interpreter_returns)
