"""HotSpot on ppc64le. Source: cpu/ppc/frame_ppc.hpp and register_ppc.hpp, JDK 11 to 21."""

import re

from ddrshell.arch.cpu import Registers
from ddrshell.arch.ppc64le import BRANCH, CONDITIONAL_BRANCH, NUMBERED, REGISTER_BRANCH
from ddrshell.backends.hotspot.stacks.code_paths import NEXT, CodePath, Flow
from ddrshell.backends.hotspot.stacks.cpus.frames import ChainedFrames, InterpreterLayout
from ddrshell.target.memory import WORD

SPILLED = NUMBERED[14:]  # The call stub keeps these, then as many for floats, at the top of its frame.
CALLER_SAVED = ("r0", *NUMBERED[2:13], "lr", "ctr")
TO_LINK, TO_COUNT = 16, 528  # the extended opcodes of the branches to a register
ALWAYS = 0x14  # the bits that make a branch unconditional
MOVES = {"mflr": ("", "lr"), "mtlr": ("lr", ""), "mtctr": ("ctr", "")}
KEEPS_FIRST = re.compile(r"st|cmp|t[dw]|mt|dcb|icb")
PLACE = re.compile(r"(-?\w+)\((\w+)\)")


class PpcFrames(ChainedFrames):
    registers, wrapper_word = NUMBERED, -4 - 2 * len(SPILLED)
    interpreter = InterpreterLayout(-4, -7, -13, -11, -8, -10, last_fixed=-13, return_address=2)
    bcp_register, locals_register, operands_register, sender_sp_register = "r14", "r18", "r15", "r21"

    def native_caller(self, fp: int) -> Registers:
        saved = self._saved_registers(fp - 2 * len(SPILLED) * WORD, SPILLED)
        return self.arch.registers(saved).at(self._cursor_at(fp).pc, fp)

    def is_poll(self, address: int) -> bool:
        return (self.memory.u32(address) & 0xFFE0FFFF) == 0xE8000000  # ld r0, 0(rN)

    def step(self, path: CodePath) -> Flow:
        instruction = path.fetch()
        word, name = self.arch.order.number(instruction.data), instruction.mnemonic
        opcode, way = word >> 26, (word >> 1) & 0x3FF
        if not opcode or name == "trap":
            return Flow("trap")
        if opcode in (BRANCH, CONDITIONAL_BRANCH) or (opcode == REGISTER_BRANCH and way in (TO_LINK, TO_COUNT)):
            if word & 1:
                return path.called(CALLER_SAVED)
            is_taken = opcode == BRANCH or ((word >> 21) & ALWAYS) == ALWAYS
            if opcode == REGISTER_BRANCH and way == TO_LINK:
                return Flow("return" if is_taken else "branch")
            target = path.registers.get("ctr") if opcode == REGISTER_BRANCH else instruction.target
            return Flow("jump" if is_taken else "branch", target)
        _execute(path, name, instruction.operands.split(", "))
        return NEXT


def _execute(path: CodePath, name: str, operands: list[str]) -> None:
    first, known = operands[0], path.registers
    if name in ("ld", "std", "stdu") and (place := PLACE.fullmatch(operands[1])):
        address = path.plus(place[2], int(place[1], 0))
        if name == "ld":
            path.set(first, path.load(address))
        else:
            path.store(address, known.get(first))
        if name == "stdu":
            path.set(place[2], address)
    elif name == "stdux":
        path.store(address := path.plus(operands[1], known.get(operands[2])), known.get(first))
        path.set(operands[1], address)
    elif name in MOVES:
        target, source = (register or first for register in MOVES[name])
        path.set(target, known.get(source))
    elif name in ("mr", "addi"):
        path.set(first, path.plus(operands[1], int(operands[2], 0) if name == "addi" else 0))
    elif name == "li":
        path.set(first, int(operands[1], 0))
    elif not KEEPS_FIRST.match(name):
        path.set(first, None)
