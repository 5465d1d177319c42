"""What the VMs' stack walkers and the native unwinder all need to know of x86-64."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from ddrshell.dump.memory import Memory

LONGEST_INSTRUCTION = 15

Registers = Mapping[str, int]  # by lower-case name; one that cannot be known is absent


@cache
def disassembler() -> Any:
    import capstone

    engine = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    engine.detail = True
    return engine


def follows_call(memory: Memory, pc: int) -> bool:
    """Whether the bytes before a pc are a direct call, or one through a register or memory."""
    before = memory.read(pc - 7, 7)
    return before[2] == 0xE8 or any(before[at] == 0xFF and before[at + 1] & 0x38 == 0x10 for at in (0, 1, 3, 4, 5))
