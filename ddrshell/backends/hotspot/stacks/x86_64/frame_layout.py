"""The registers and the frames of x86-64. Each fact names the check that confirms it on a dump.

Source: cpu/x86/frame_x86.hpp and register_x86.hpp, JDK 8 to 25.
"""

from typing import TYPE_CHECKING, NamedTuple

from ddrshell.layout.types import Types

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot

REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{number}" for number in range(8, 16)))
RBP = REGISTERS.index("rbp") * 2


# The words of the VM's own description of a frame, some counted from its end. Check: the walk goes on from there.
FRAME_PC_SP_FP = (1, -1, -2)


class InterpreterLayout(NamedTuple):
    """Words from the frame pointer. Check: the method is one, and the bytecode pointer lies in its code."""

    sender_sp: int
    last_sp: int
    method: int
    locals: int
    bcp: int
    monitors: int  # The last fixed word. It points to the newest monitor, or to itself.


def interpreter_layout(types: Types) -> InterpreterLayout:
    # The release that began to export the first offsets also put the class mirror after the method.
    has_mirror = "interpreter_frame_sender_sp_offset" in types.constants("frame")
    return InterpreterLayout(-1, -2, -3, -7, -8, -9) if has_mirror else InterpreterLayout(-1, -2, -3, -6, -7, -8)


def is_poll(vm: "HotSpot", address: int) -> bool:
    """Whether the instruction tests eax against the polling page. Check: the compiler described that very pc."""
    code = vm.memory.read(address, 3).removeprefix(b"\x41")
    return code[0] == 0x85 and code[1] < 8
