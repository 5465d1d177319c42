"""IBM Z, by its ELF ABI supplement and Linux's arch/s390/kernel/signal.c."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ddrshell.arch.byte_order import BIG
from ddrshell.arch.cpu import SMALLEST_PAGE, Arch, Instruction, Read, Registers, Words

NUMBERED = tuple(f"r{number}" for number in range(16))
FLOATS = tuple(f"f{number}" for number in range(16))
DWARF_FLOATS = (FLOATS[eight + odd + even] for eight in (0, 8) for odd in (0, 1) for even in (0, 2, 4, 6))
ACCESS_PAIRS = tuple(f"acr{number}" for number in range(0, 16, 2))
USES = {"larl": "take address", "lgrl": "load word"}
RELATIVE_BRANCH = re.compile(r"j|br[acx]|c\w*j")
USER_STATUS = 0x0705_0001_8000_0000
VARYING_STATUS = 0x3F00 << 32  # the condition code and the program mask
CONDITION_SHIFT = 44
SVC = 0x0A  # the opcode of a system call
FUTEX_CALL = 238


class S390x(Arch):
    name, elf_machine, order = "s390x", 22, BIG
    status_registers, float_registers = ("pswm", "pc", *NUMBERED, *ACCESS_PAIRS, "orig_r2"), ("fpc", *FLOATS)
    context_registers = (*status_registers[:-1], *float_registers)

    pc, sp, fp, flags, link = "pc", "r15", "r11", "pswm", "r14"
    shown_registers = ("pc", "r15", "r14", *NUMBERED[:14])
    dwarf_registers: Mapping[int, str] = dict(enumerate((*NUMBERED, *DWARF_FLOATS)))
    return_column = 14
    return_slot = -112  # A function saves registers in its caller's frame,
    frame_bias = 160  # which has this many bytes for them.
    preserved_registers = (*NUMBERED[6:14], *FLOATS[8:])

    capstone_mode = "CS_ARCH_SYSZ", "CS_MODE_BIG_ENDIAN"
    longest_instruction = longest_call = 6

    context_registers_offset, context_offset, signal_info_offset = 40, 296, -128
    signal_return = bytes.fromhex("0aad")  # svc 173

    def linked_frame(self, words: Words, fp: int) -> None:
        """Return None, as compilers keep no back chain unless they are told to."""

    def fault_address(self, reported: int, registers: Registers, read: Read) -> int:
        """Return the address of the one operand that lies in the faulting page, which is all that the CPU reports."""
        operands = self.decode(read(registers.pc, self.longest_instruction), registers.pc).operands
        places = {
            (int(offset, 0) + sum(registers.get(name, 0) for name in re.findall(r"%(r\d+)", bases))) % (1 << 64)
            for offset, bases in re.findall(r"(-?\w+)\((.*?)\)", operands)
        }
        inside = [place for place in places if place & -SMALLEST_PAGE == reported]
        return inside[0] if len(inside) == 1 else reported

    def flag_names(self, flags: int) -> Iterator[str]:
        yield f"CC={(flags >> CONDITION_SHIFT) & 3}"

    def decode(self, data: bytes, address: int) -> Instruction:
        instruction = self._disassemble(data, address, (2, 4, 4, 6)[data[0] >> 6])  # The first two bits give the size.
        last = instruction.operands.rpartition(" ")[2]
        use = "branch" if RELATIVE_BRANCH.match(instruction.mnemonic) else USES.get(instruction.mnemonic)
        target = int(last, 16) if use and re.fullmatch(r"0x[0-9a-f]+", last) else None
        return instruction._replace(target=target, use=use)

    def ends_with_call(self, code: bytes) -> bool:
        is_relative = (code[0], code[1] & 15) == (0xC0, 5) or (code[2], code[3] & 15) == (0xA7, 5)  # brasl, bras
        return is_relative or code[4] == 0x0D or code[2] == 0x4D  # basr, bas

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """Recognise a ucontext_t by the status word of user mode, and by its null uc_link."""
        first = self.context_registers_offset // 8
        for index in range(first, len(words)):
            if (words[index] & ~VARYING_STATUS) == USER_STATUS and not words[index - first + 1]:
                yield start + 8 * (index - first)

    def futex_of(self, registers: Registers, read: Read) -> int | None:
        # The pc is at the svc or just after it. Its operand is the call's number, or 0 if r1 has that.
        calls = [FUTEX_CALL, 0] if registers.get("r1") == FUTEX_CALL else [FUTEX_CALL]
        code = read(registers.pc - 2, 4)
        return registers.get("orig_r2") if any(bytes([SVC, call]) in (code[:2], code[2:]) for call in calls) else None


ARCH = S390x()
