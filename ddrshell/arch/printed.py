"""The CPUs that a VM's text may name. Of those whose cores cannot be read, only registers and instructions are known.

Source: os::print_context in HotSpot's os_cpu/*/os_*.cpp, JDK 6 to 25.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from ddrshell.arch import aarch64, ppc64le, s390x, x86_64
from ddrshell.arch.byte_order import BIG, LITTLE, ByteOrder
from ddrshell.arch.cpu import Arch, Instruction, Registers

CONDITION_FLAGS = {31: "N", 30: "Z", 29: "C", 28: "V"}
THUMB_BIT = 1 << 5  # of ARM's cpsr
DIRECT_TARGET = re.compile(r"#?(0x[0-9a-f]{5,16})")
FLAGS = (x86_64.ARCH.flags, "efl", "cpsr", "psr")


class PrintedCpu(Arch):
    """Its first three registers are the pc, the stack pointer and the frame pointer."""

    def __init__(
        self,
        name: str,
        order: ByteOrder,
        registers: Sequence[str],
        capstone_mode: str = "",
        sizes: tuple[int, int] = (4, 4),
        flags: tuple[str, Mapping[int, str]] = ("flags", {}),
    ) -> None:
        self.name, self.order, self.shown_registers = name, order, registers
        self.pc, self.sp, self.fp = registers[:3]
        self.capstone_mode = tuple(f"CS_{word}" for word in capstone_mode.split())
        self._shortest_instruction, self.longest_instruction = sizes
        self.flags, self.flag_bits = flags

    def decode(self, data: bytes, address: int) -> Instruction:
        instruction = self._disassemble(data, address, self._shortest_instruction)
        target = DIRECT_TARGET.fullmatch(instruction.operands)
        return instruction._replace(target=int(target[1], 16), use="branch") if target else instruction

    def ends_with_call(self, code: bytes) -> bool:
        return False

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        return iter(())


def _numbered(letters: str, numbers: range) -> list[str]:
    return [f"{letter}{number}" for letter in letters for number in numbers]


def _arm(mode: str, shortest: int) -> PrintedCpu:
    registers = ["pc", "sp", "fp", "lr", "ip", *_numbered("r", range(11))]
    return PrintedCpu("ARM", LITTLE, registers, f"ARCH_ARM MODE_{mode}", (shortest, 4), ("cpsr", CONDITION_FLAGS))


UNKNOWN = PrintedCpu("an unknown CPU", LITTLE, ["pc", "sp", "fp"])
ARM = _arm("ARM", 4)
THUMB = _arm("THUMB", 2)
X86 = PrintedCpu(
    "x86",
    LITTLE,
    ["eip", "esp", "ebp", "eax", "ebx", "ecx", "edx", "esi", "edi"],
    "ARCH_X86 MODE_32",
    (1, 15),
    (x86_64.ARCH.flags, x86_64.FLAGS),
)
PPC64 = PrintedCpu(
    "ppc64", BIG, ["pc", "r1", "lr", "ctr", "r0", *ppc64le.NUMBERED[2:]], "ARCH_PPC MODE_64 MODE_BIG_ENDIAN"
)
SPARC = PrintedCpu(
    "SPARC",
    BIG,
    ["pc", "o6", "i6", "npc", *(name for name in _numbered("goli", range(8)) if name not in ("o6", "i6"))],
    "ARCH_SPARC MODE_BIG_ENDIAN MODE_V9",
)
RISCV = PrintedCpu(
    "RISC-V",
    LITTLE,
    [
        "pc",
        "sp",
        "s0",
        "ra",
        "gp",
        "tp",
        *_numbered("a", range(8)),
        *_numbered("s", range(1, 12)),
        *_numbered("t", range(7)),
    ],
    "ARCH_RISCV MODE_RISCV64 MODE_RISCVC",
    (2, 4),
)
X86.lexer = x86_64.ARCH.lexer
CPUS: Mapping[str, Arch] = {
    **dict.fromkeys(["amd64", "x86_64", "x86-64"], x86_64.ARCH),
    **dict.fromkeys(["x86", "i386", "i486", "i586", "i686"], X86),
    **dict.fromkeys(["aarch64", "arm64"], aarch64.ARCH),
    **dict.fromkeys(["arm", "aarch32"], ARM),
    **dict.fromkeys(["s390", "s390x"], s390x.ARCH),
    **dict.fromkeys(["sparc", "sparcv9"], SPARC),
    "ppc64le": ppc64le.ARCH,
    "ppc64": PPC64,
    "riscv64": RISCV,
}
# Other spellings of a CPU's registers.
ALIASES: Mapping[Arch, Mapping[str, str]] = {
    aarch64.ARCH: {"fp": "x29", "lr": "x30", **{f"r{number}": f"x{number}" for number in range(31)}},
    s390x.ARCH: {"ip": "pc"},
    RISCV: {"fp": "s0"},
}
TELLING_REGISTERS = {x86_64.ARCH.pc: x86_64.ARCH, X86.pc: X86, "x28": aarch64.ARCH, "npc": SPARC}


def cpu_named(name: str | None) -> Arch:
    """Return the CPU that a VM spells so, or UNKNOWN."""
    return CPUS.get((name or "").lower(), UNKNOWN)


def printed_registers(cpu: Arch, printed: Mapping[str, int]) -> Registers:
    """Return registers under the CPU's own names. They may tell more of the CPU than `cpu` does."""
    values = {name.lower(): value for name, value in printed.items()}
    if cpu is UNKNOWN:
        cpu = next((known for name, known in TELLING_REGISTERS.items() if name in values), None) or PrintedCpu(
            UNKNOWN.name, UNKNOWN.order, list(dict.fromkeys([*UNKNOWN.shown_registers, *values]))
        )
    elif cpu is ARM and values.get(ARM.flags, 0) & THUMB_BIT:
        cpu = THUMB
    aliases = {**dict.fromkeys(FLAGS, cpu.flags), **ALIASES.get(cpu, {})}
    named = ((aliases.get(name, name), value) for name, value in values.items())
    return cpu.registers({name: value for name, value in named if name in (*cpu.shown_registers, cpu.flags)})
