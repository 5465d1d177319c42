"""IBM Z, by its ELF ABI supplement and Linux's arch/s390/kernel/signal.c."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ddrshell.arch.byte_order import BIG
from ddrshell.arch.cpu import BAD, SMALLEST_PAGE, Arch, Instruction, Read, Registers, Words

NUMBERED = tuple(f"r{number}" for number in range(16))
FLOATS = tuple(f"f{number}" for number in range(16))
DWARF_FLOATS = (FLOATS[eight + odd + even] for eight in (0, 8) for odd in (0, 1) for even in (0, 2, 4, 6))
DWARF_REGISTERS = dict(enumerate((*NUMBERED, *DWARF_FLOATS)))
ACCESS_PAIRS = tuple(f"acr{number}" for number in range(0, 16, 2))
SAVE_AREA, SAVED_LINK = 160, 112  # A function saves registers in its caller's frame.
RELATIVE_BRANCH = re.compile(r"j|br[acx]|c\w*j")
USER_STATUS, VARYING_STATUS = 0x0705_0001_8000_0000, 0x3F00 << 32  # the condition code and the program mask
CONDITION_SHIFT = 44
SVC, FUTEX_CALL = 0x0A, 238


class S390x(Arch):
    name, elf_machine, order = "s390x", 22, BIG
    status_registers, float_registers = ("pswm", "pc", *NUMBERED, *ACCESS_PAIRS, "orig_r2"), ("fpc", *FLOATS)
    context_registers = (*status_registers[:-1], *float_registers)

    pc, sp, fp, flags, link = "pc", "r15", "r11", "pswm", "r14"
    shown_registers = ("pc", "r15", "r14", *NUMBERED[:14])
    dwarf_registers = DWARF_REGISTERS
    return_column, return_slot, frame_bias = 14, -SAVED_LINK, SAVE_AREA
    preserved_registers = (*NUMBERED[6:14], *FLOATS[8:])

    longest_instruction = longest_call = 6

    context_registers_offset, context_offset, signal_info_offset = 40, 296, -128
    signal_return = bytes.fromhex("0aad")  # svc 173

    def linked_frame(self, words: Words, fp: int) -> None:
        """Compilers keep no back chain unless they are told to."""

    def fault_address(self, reported: int, registers: Registers, read: Read) -> int:
        """The CPU reports only the page. The one operand that lies in it has the rest."""
        operands = self.decode(read(registers.pc, self.longest_instruction), registers.pc).operands
        places = {
            (int(offset, 0) + sum(registers.get(name, 0) for name in re.findall(r"%(r\d+)", bases))) % (1 << 64)
            for offset, bases in re.findall(r"(-?\w+)\((.*?)\)", operands)
        }
        inside = [place for place in places if place & -SMALLEST_PAGE == reported]
        return inside[0] if len(inside) == 1 else reported

    def flag_names(self, flags: int) -> Iterator[str]:
        yield f"CC={(flags >> CONDITION_SHIFT) & 3}"

    @cached_property
    def _disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_SYSZ, capstone.CS_MODE_BIG_ENDIAN)

    def decode(self, data: bytes, address: int) -> Instruction:
        """The first two bits give the length, even of an instruction that capstone does not know."""
        size = (2, 4, 4, 6)[data[0] >> 6]
        _, _, mnemonic, operands = next(self._disassembler.disasm_lite(data, address, 1), (address, size, BAD, ""))
        last = operands.rpartition(" ")[2]
        use = (
            "branch" if RELATIVE_BRANCH.match(mnemonic) else {"larl": "take address", "lgrl": "load word"}.get(mnemonic)
        )
        target = int(last, 16) if use and re.fullmatch(r"0x[0-9a-f]+", last) else None
        return Instruction(address, data[:size], mnemonic, operands, target, use)

    def ends_with_call(self, code: bytes) -> bool:
        is_relative = (code[0], code[1] & 15) == (0xC0, 5) or (code[2], code[3] & 15) == (0xA7, 5)  # brasl, bras
        return is_relative or code[4] == 0x0D or code[2] == 0x4D  # basr, bas

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """It has the status word of user mode, and no link."""
        first = self.context_registers_offset // 8
        for index in range(first, len(words)):
            if (words[index] & ~VARYING_STATUS) == USER_STATUS and not words[index - first + 1]:
                yield start + 8 * (index - first)

    def futex_of(self, registers: Registers, read: Read) -> int | None:
        """The pc is at the call, or after it. That has its number, unless r1 has."""
        calls = [FUTEX_CALL, *([0] if registers.get("r1") == FUTEX_CALL else [])]
        code = read(registers.pc - 2, 4)
        return registers.get("orig_r2") if any(bytes([SVC, call]) in (code[:2], code[2:]) for call in calls) else None


ARCH = S390x()
