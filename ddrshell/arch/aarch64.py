"""AArch64, by its procedure call standard and Linux's arch/arm64/kernel/signal.c."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from ddrshell.arch.byte_order import LITTLE
from ddrshell.arch.cpu import BAD, Arch, Instruction, Read, Registers, Words

NUMBERED = tuple(f"x{number}" for number in range(31))
DWARF_REGISTERS = dict(enumerate((*NUMBERED, "sp")))
FLAGS = {31: "N", 30: "Z", 29: "C", 28: "V"}
NT_ARM_PAC_MASK = 0x406  # the bits that sign a pointer to data, then those for code
USUAL_SIGNATURE = 0xFFFF << 48
BRANCHES = ("b", "bl", "cbz", "cbnz", "tbz", "tbnz")
FPU_RECORD, FPU_HEADER = 464, (528 << 32) | 0x46508001  # in a ucontext_t: where it lies; its size and its magic
FUTEX_CALL = 98


class AArch64(Arch):
    name, elf_machine, order = "AArch64", 183, LITTLE
    status_registers = context_registers = (*NUMBERED, "sp", "pc", "pstate")

    pc, sp, fp, flags, link = "pc", "sp", "x29", "pstate", "x30"
    shown_registers = ("pc", "sp", "x30", "x29", *NUMBERED[:29])
    dwarf_registers = DWARF_REGISTERS
    return_column, return_slot, sp_follows_from_link = 30, 8, False
    preserved_registers = NUMBERED[19:30]
    mutex_size = 48

    longest_instruction, longest_call, landing_pad = 4, 4, "bti"

    context_registers_offset, context_offset, signal_info_offset = 184, 128, -128
    signal_return = bytes.fromhex("681180d2 010000d4")  # mov x8, #139; svc #0

    def __init__(self, signature: int = USUAL_SIGNATURE) -> None:
        self._signature = signature

    def for_process(self, notes: Mapping[int, bytes]) -> Arch:
        """A kernel with smaller addresses, as some with 16 KiB pages have, signs with more bits."""
        return AArch64(USUAL_SIGNATURE | self.order.number(notes.get(NT_ARM_PAC_MASK, b"")[8:16]))

    def code_address(self, word: int) -> int:
        return word & ~self._signature & ((1 << 64) - 1)

    def linked_frame(self, words: Words, fp: int) -> Registers:
        link, pc = words(fp, 2)
        return self.frame(self.code_address(pc), fp + 16, link)

    def flag_names(self, flags: int) -> Iterator[str]:
        return (name for bit, name in FLAGS.items() if (flags >> bit) & 1)

    @cached_property
    def _disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

    def decode(self, data: bytes, address: int) -> Instruction:
        _, _, mnemonic, operands = next(self._disassembler.disasm_lite(data, address, 1), (address, 4, BAD, ""))
        last, is_branch = operands.rpartition(" ")[2], mnemonic.partition(".")[0] in BRANCHES
        use = "branch" if is_branch else {"adr": "take address", "ldr": "load word"}.get(mnemonic)
        has_target = use and last.startswith("#0x") and "[" not in operands
        return Instruction(address, data[:4], mnemonic, operands, int(last[1:], 16) if has_target else None, use)

    def ends_with_call(self, code: bytes) -> bool:
        word = self.order.number(code)
        return word >> 26 == 0x25 or (word & 0xFEFFF000) == 0xD63F0000  # bl; blr, with or without a signature

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        found = (index for index in range(FPU_RECORD // 8, len(words)) if words[index] == FPU_HEADER)
        return (start + 8 * index - FPU_RECORD for index in found)

    def futex_of(self, registers: Registers, read: Read) -> int | None:
        return registers["x0"] if registers.get("x8") == FUTEX_CALL else None


ARCH = AArch64()
