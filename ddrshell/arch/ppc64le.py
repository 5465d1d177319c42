"""Little-endian 64-bit Power, by the ELF v2 ABI and Linux's arch/powerpc/kernel/signal_64.c."""

from collections.abc import Iterator, Mapping, Sequence

from ddrshell.arch.byte_order import LITTLE
from ddrshell.arch.cpu import Arch, Instruction, Registers, Words

NUMBERED = tuple(f"r{number}" for number in range(32))
CONDITIONAL_BRANCH, BRANCH, REGISTER_BRANCH = 16, 18, 19  # opcodes
SAVED_LINK = 16  # A function saves its return address in its caller's frame.
# A kernel with transactional memory has a second ucontext_t before the siginfo_t.
SIGNAL_INFO_OFFSETS = (3456, 1760)


class Ppc64le(Arch):
    name, elf_machine, order = "ppc64le", 21, LITTLE
    status_registers = context_registers = (*NUMBERED, "pc", "msr", "orig_r3", "ctr", "lr", "xer", "cr")

    pc, sp, fp, flags, link = "pc", "r1", "r1", "cr", "lr"
    shown_registers = ("pc", "lr", "ctr", *NUMBERED)
    flag_bits: Mapping[int, str] = {31: "LT", 30: "GT", 29: "EQ", 28: "SO"}  # of the first condition field
    dwarf_registers = dict(enumerate(NUMBERED)) | {65: "lr"}
    return_column = 65
    return_slot = -SAVED_LINK
    red_zone = 288
    preserved_registers = NUMBERED[13:]
    futex_call = "r0", 221, "orig_r3"

    capstone_mode = "CS_ARCH_PPC", "CS_MODE_64", "CS_MODE_LITTLE_ENDIAN"
    longest_instruction = longest_call = 4

    context_registers_offset, context_offset, signal_info_offset = 232, 128, SIGNAL_INFO_OFFSETS[0]
    signal_return = bytes.fromhex("80002138 ac000038 02000044")  # addi r1, r1, 128; li r0, 172; sc

    def signal_info_at(self, words: Words, context: int) -> int:
        """Return where the siginfo_t is. It follows pointers to itself and to the ucontext_t."""
        places = [context + offset for offset in SIGNAL_INFO_OFFSETS]
        return next((place for place in places if tuple(words(place - 16, 2)) == (place, context)), places[0])

    def linked_frame(self, words: Words, fp: int) -> Registers | None:
        """Follow the back chain: each frame starts with its caller's sp."""
        (caller,) = words(fp, 1)
        return self.frame(words(caller + SAVED_LINK, 1)[0], caller, caller) if caller > fp else None

    def decode(self, data: bytes, address: int) -> Instruction:
        instruction, word = self._disassemble(data, address, 4), self.order.number(data[:4])
        bits = {BRANCH: 26, CONDITIONAL_BRANCH: 16}.get(word >> 26)
        if not bits:
            return instruction
        distance = word & ((1 << bits) - 4)
        target = distance - ((distance >> (bits - 1)) << bits) + (0 if word & 2 else address)
        return instruction._replace(target=target, use="branch")

    def ends_with_call(self, code: bytes) -> bool:
        word = self.order.number(code)
        return word >> 26 in (CONDITIONAL_BRANCH, BRANCH, REGISTER_BRANCH) and bool(word & 1)

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """Recognise a ucontext_t by the word before its registers, which points to them."""
        first = self.context_registers_offset // 8
        places = (index for index in range(first, len(words)) if words[index - 1] == start + 8 * index)
        return (start + 8 * (index - first) for index in places if not any(words[index - first : index - first + 2]))


ARCH = Ppc64le()
