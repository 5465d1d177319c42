"""AArch64, by its procedure call standard and Linux's arch/arm64/kernel/signal.c."""

from collections.abc import Iterator, Mapping, Sequence

from ddrshell.arch.byte_order import LITTLE
from ddrshell.arch.cpu import Arch, Instruction

NUMBERED = tuple(f"x{number}" for number in range(31))
NT_ARM_PAC_MASK = 0x406  # the bits that sign a pointer to data, then those for code
USUAL_SIGNATURE = 0xFFFF << 48
BRANCHES = ("b", "bl", "cbz", "cbnz", "tbz", "tbnz")
USES = {"adr": "take address", "ldr": "load word"}
FPU_RECORD = 464  # where it lies in a ucontext_t
FPU_HEADER = (528 << 32) | 0x46508001  # its size and its magic


class AArch64(Arch):
    name, elf_machine, order = "AArch64", 183, LITTLE
    status_registers = context_registers = (*NUMBERED, "sp", "pc", "pstate")

    pc, sp, fp, flags, link = "pc", "sp", "x29", "pstate", "x30"
    shown_registers = ("pc", "sp", "x30", "x29", *NUMBERED[:29])
    flag_bits: Mapping[int, str] = {31: "N", 30: "Z", 29: "C", 28: "V"}
    dwarf_registers: Mapping[int, str] = dict(enumerate((*NUMBERED, "sp")))
    return_column = 30
    return_slot = 8
    sp_follows_from_link = False
    preserved_registers = NUMBERED[19:30]
    mutex_size = 48
    call_result = "x0"
    futex_call = "x8", 98, "x0"

    capstone_mode = "CS_ARCH_ARM64", "CS_MODE_ARM"
    longest_instruction = longest_call = 4
    landing_pad = "bti"

    context_registers_offset, context_offset, signal_info_offset = 184, 128, -128
    signal_return = bytes.fromhex("681180d2 010000d4")  # mov x8, #139; svc #0

    def __init__(self, signature: int = USUAL_SIGNATURE) -> None:
        self._signature = signature

    def for_process(self, notes: Mapping[int, bytes]) -> Arch:
        """Add the core's own signature mask: a kernel with smaller addresses signs with more bits."""
        return AArch64(USUAL_SIGNATURE | self.order.number(notes.get(NT_ARM_PAC_MASK, b"")[8:16]))

    def code_address(self, word: int) -> int:
        return word & ~self._signature & ((1 << 64) - 1)

    def decode(self, data: bytes, address: int) -> Instruction:
        instruction = self._disassemble(data, address, 4)
        mnemonic, operands = instruction.mnemonic, instruction.operands
        use = "branch" if mnemonic.partition(".")[0] in BRANCHES else USES.get(mnemonic)
        last = operands.rpartition(" ")[2]
        has_target = use and last.startswith("#0x") and "[" not in operands
        return instruction._replace(target=int(last[1:], 16) if has_target else None, use=use)

    def ends_with_call(self, code: bytes) -> bool:
        word = self.order.number(code)
        return word >> 26 == 0x25 or (word & 0xFEFFF000) == 0xD63F0000  # bl; blr, with or without a signature

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        records = (index for index in range(FPU_RECORD // 8, len(words)) if words[index] == FPU_HEADER)
        return (start + 8 * index - FPU_RECORD for index in records)


ARCH = AArch64()
