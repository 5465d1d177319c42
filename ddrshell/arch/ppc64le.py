"""Little-endian 64-bit Power, by the ELF v2 ABI and Linux's arch/powerpc/kernel/signal_64.c."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ddrshell.arch.byte_order import LITTLE
from ddrshell.arch.cpu import BAD, Arch, Instruction, Read, Registers, Words

NUMBERED = tuple(f"r{number}" for number in range(32))
DWARF_REGISTERS = dict(enumerate(NUMBERED)) | {65: "lr"}
FLAGS = {31: "LT", 30: "GT", 29: "EQ", 28: "SO"}  # of the first condition field
CONDITIONAL_BRANCH, BRANCH, REGISTER_BRANCH = 16, 18, 19  # opcodes
SAVED_LINK = 16  # A function saves its return address in its caller's frame.
# A kernel with transactional memory has a second ucontext_t before the siginfo_t.
SIGNAL_INFO_OFFSETS = (3456, 1760)
FUTEX_CALL = 221


class Ppc64le(Arch):
    name, elf_machine, order = "ppc64le", 21, LITTLE
    status_registers = context_registers = (*NUMBERED, "pc", "msr", "orig_r3", "ctr", "lr", "xer", "cr")

    pc, sp, fp, flags, link = "pc", "r1", "r1", "cr", "lr"
    shown_registers = ("pc", "lr", "ctr", *NUMBERED)
    dwarf_registers = DWARF_REGISTERS
    return_column, return_slot, red_zone = 65, -SAVED_LINK, 288
    preserved_registers = NUMBERED[13:]

    longest_instruction = longest_call = 4

    context_registers_offset, context_offset, signal_info_offset = 232, 128, SIGNAL_INFO_OFFSETS[0]
    signal_return = bytes.fromhex("80002138 ac000038 02000044")  # addi r1, r1, 128; li r0, 172; sc

    def signal_info_at(self, words: Words, context: int) -> int:
        """Pointers to the two stand right before the siginfo_t."""
        places = [context + offset for offset in SIGNAL_INFO_OFFSETS]
        return next((place for place in places if tuple(words(place - 16, 2)) == (place, context)), places[0])

    def linked_frame(self, words: Words, fp: int) -> Registers | None:
        """Each frame starts with its caller's sp: the back chain."""
        (caller,) = words(fp, 1)
        return self.frame(words(caller + SAVED_LINK, 1)[0], caller, caller) if caller > fp else None

    def flag_names(self, flags: int) -> Iterator[str]:
        return (name for bit, name in FLAGS.items() if (flags >> bit) & 1)

    @cached_property
    def _disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_PPC, capstone.CS_MODE_64 | capstone.CS_MODE_LITTLE_ENDIAN)

    def decode(self, data: bytes, address: int) -> Instruction:
        _, _, mnemonic, operands = next(self._disassembler.disasm_lite(data, address, 1), (address, 4, BAD, ""))
        word = self.order.number(data[:4])
        bits = {BRANCH: 26, CONDITIONAL_BRANCH: 16}.get(word >> 26)
        if not bits:
            return Instruction(address, data[:4], mnemonic, operands)
        distance = word & ((1 << bits) - 4)
        target = distance - ((distance >> (bits - 1)) << bits) + (0 if word & 2 else address)
        return Instruction(address, data[:4], mnemonic, operands, target, "branch")

    def ends_with_call(self, code: bytes) -> bool:
        word = self.order.number(code)
        return word >> 26 in (CONDITIONAL_BRANCH, BRANCH, REGISTER_BRANCH) and bool(word & 1)

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """The word before its registers points to them."""
        first = self.context_registers_offset // 8
        found = (index for index in range(first, len(words)) if words[index - 1] == start + 8 * index)
        return (start + 8 * (index - first) for index in found if not any(words[index - first : index - first + 2]))

    def futex_of(self, registers: Registers, read: Read) -> int | None:
        return registers.get("orig_r3") if registers.get("r0") == FUTEX_CALL else None


ARCH = Ppc64le()
