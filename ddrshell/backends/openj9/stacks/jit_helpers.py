"""Where compiled code called the helper that a thread is in.

A helper builds a frame on the Java stack only on its slow path. Until then the thread's saved state is an old one.
Compiled code calls some C functions itself, on either stack. The others are reached through glue that has no unwind
table and moves the return address to `jitReturnAddress` (codert_vm/xnathelp.m4, OpenJ9 0.46 to 0.59). Whichever
switches to the C stack leaves the Java stack pointer in the thread's `sp`.
"""

from contextlib import suppress
from itertools import islice

from ddrshell.arch.cpu import Registers
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.walker import Interruption, StackStart, walk
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.unwinding.lookup import UnwindTables

MAX_HELPER_FRAMES = 256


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
    return call if _can_be_walked(layout, start._replace(interruption=call)) else None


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


def _can_be_walked(layout: StackLayout, start: StackStart) -> bool:
    try:
        return bool(list(walk(layout, start)))
    except Damaged:
        return False
