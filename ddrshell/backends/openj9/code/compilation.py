"""What a compilation thread is compiling: the "Compiling method" of a javacore."""

import re

from ddrshell.backends.openj9.structures import Lazy
from ddrshell.backends.openj9.trace_buffer import newest_entries
from ddrshell.layout.types import Struct
from ddrshell.model.classes import Classes, JavaMethod
from ddrshell.model.code import Compilation
from ddrshell.plumbing.problems import Problems

# The arguments of Trc_JIT_compileStart in compiler/env/j9jit.tdf, OpenJ9 0.46 to 0.60: the level and the method.
COMPILE_START = re.compile(rb"([A-Za-z -]+)\0([^\0]+\([^\0]*\)[^\0]+)\0")
# OMR_VMThread.vmState. These two are in oti/j9nonbuilder.h, OpenJ9 0.46 to 0.60.
MAJOR_STATE = 0xFFFF0000
JIT_STATE = 0x50000


def compilation_of(vm_thread: Struct, classes: Lazy[Classes], problems: Problems) -> Compilation | None:
    """Return the thread's compilation. The blob lacks the compiler's types, so the level comes from the trace."""
    address = vm_thread["jitMethodToBeCompiled"]
    if not address:
        is_in_compiler = vm_thread.follow("omrVMThread")["vmState"] & MAJOR_STATE == JIT_STATE
        return Compilation("JIT", None) if is_in_compiler else None
    method, level = classes().method_at(address), None
    with problems.guard("the level of the compilation"):
        level = _traced_level(vm_thread, method)
    return Compilation("JIT", method, level)


def _traced_level(vm_thread: Struct, method: JavaMethod) -> str | None:
    """Return the level of the thread's latest compilation, if that is of this method."""
    for entry in newest_entries(vm_thread):
        if entry.component == b"j9jit" and (start := COMPILE_START.fullmatch(entry.arguments)):
            traced = start[2].decode(errors="replace").replace("/", ".")
            is_same = traced == f"{method.full_name}{method.signature}".replace("/", ".")
            return f"level {start[1].decode()}" if is_same else None
    return None
