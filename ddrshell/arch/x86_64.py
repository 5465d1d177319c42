"""x86-64, by the System V ABI and Linux's arch/x86/include/uapi/asm/sigcontext.h."""

import re
from collections.abc import Iterator, Sequence

from ddrshell.arch.byte_order import LITTLE
from ddrshell.arch.cpu import Arch, Instruction

NUMBERED = tuple(f"r{number}" for number in range(8, 16))
DWARF_REGISTERS = dict(enumerate(("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", *NUMBERED, "rip")))
FLAGS = {0: "CF", 2: "PF", 4: "AF", 6: "ZF", 7: "SF", 8: "TF", 9: "IF", 10: "DF", 11: "OF", 16: "RF"}
RIP_RELATIVE = re.compile(r"\[rip(?: ([+-]) (\w+))?\]")
ADDRESS = re.compile(r"(?:^|, )(0x[0-9a-f]{6,})$")
DIRECT_CALL, INDIRECT = 0xE8, 0xFF  # opcodes
MODRM_REG = 0x38  # These bits of the byte after INDIRECT pick the operation.
MODRM_CALL = 0x10
SEGMENTS, FPU_STATE = 18, 23  # words from the first register of a context
USER_CODE_SEGMENT = 0x33
MAX_FPU_DISTANCE = 1024


class X86_64(Arch):
    name, elf_machine, order = "x86-64", 62, LITTLE
    status_registers = (
        *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi", "rdi"),
        *("orig_rax", "rip", "cs", "eflags", "rsp", "ss"),
    )

    pc, sp, fp, flags = "rip", "rsp", "rbp", "eflags"
    shown_registers = ("rip", "rsp", "rbp", "rax", "rbx", "rcx", "rdx", "rsi", "rdi", *NUMBERED)
    flag_bits = FLAGS
    dwarf_registers = DWARF_REGISTERS
    return_column = 16
    return_slot = 8
    preserved_registers = ("rbx", "rbp", "r12", "r13", "r14", "r15")
    red_zone = 128
    call_result = "rax"
    keeps_call_result = True  # Linux 6 prepares the call's restart after the dump, in arch/x86/kernel/signal.c.
    futex_call = "orig_rax", 202, "rdi"

    capstone_mode = "CS_ARCH_X86", "CS_MODE_64"
    capstone_detail = True
    longest_instruction = 15
    longest_call = 7
    landing_pad = "endbr64"
    lexer = "nasm"

    context_registers = (*NUMBERED, "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip", "eflags")
    context_registers_offset, signal_info_offset = 40, 304

    def decode(self, data: bytes, address: int) -> Instruction:
        instruction = self._disassemble(data, address, 1)
        mnemonic, operands = instruction.mnemonic, instruction.operands
        return instruction._replace(target=_target(operands, instruction.end), use=_use(mnemonic, operands))

    def ends_with_call(self, code: bytes) -> bool:
        indirect = (at for at in (0, 1, 3, 4, 5) if code[at] == INDIRECT)
        return code[2] == DIRECT_CALL or any((code[at + 1] & MODRM_REG) == MODRM_CALL for at in indirect)

    def apparent_contexts(self, words: Sequence[int], start: int) -> Iterator[int]:
        """Recognise a ucontext_t by the code segment of user mode, and by its pointer to the FPU's state just above."""
        for index in range(self.context_registers_offset // 8, len(words) - FPU_STATE):
            if (words[index + SEGMENTS] & 0xFFFF) == USER_CODE_SEGMENT:
                address = start + index * 8 - self.context_registers_offset
                if self.signal_info_offset < words[index + FPU_STATE] - address < MAX_FPU_DISTANCE:
                    yield address


def _target(operands: str, end: int) -> int | None:
    if relative := RIP_RELATIVE.search(operands):
        return end + int((relative[1] or "") + (relative[2] or "0"), 0)
    absolute = ADDRESS.search(operands)
    return int(absolute[1], 16) if absolute else None


def _use(mnemonic: str, operands: str) -> str | None:
    if mnemonic == "lea":
        return "take address"
    if operands.startswith("0x"):
        return "branch"
    if mnemonic.endswith("jmp") and "[rip" in operands:
        return "branch through"
    return "load word" if "qword ptr [rip" in operands else None


ARCH = X86_64()
