"""HotSpot on s390x. Source: cpu/s390/frame_s390.hpp and register_s390.hpp, JDK 11 to 21."""

import re

from ddrshell.arch.cpu import Registers
from ddrshell.arch.s390x import NUMBERED
from ddrshell.backends.hotspot.stacks.code_paths import NEXT, CodePath, Flow
from ddrshell.backends.hotspot.stacks.cpus.frames import ChainedFrames, InterpreterLayout
from ddrshell.target.memory import WORD

SAVED = NUMBERED[6:15]
SAVED_AT = 2 * WORD  # where the call stub keeps those in its caller's frame
CALLER_SAVED = (*NUMBERED[:6], "r14")
CALLS = ("brasl", "bras", "basr", "bas")
TO_REGISTER, TEST_UNDER_MASK = 0x07, 0x91  # opcodes
ALWAYS = 15  # the mask of a branch that is always taken
KEEPS_FIRST = re.compile(r"st|c(?!vb|[dex][fg]b|[fg][dex]b|sg?y?$)|tm|pfd")
PLACE = re.compile(r"(-?\w+)\((r\d+)\)")


class S390Frames(ChainedFrames):
    registers, wrapper_word = NUMBERED, -4
    interpreter = InterpreterLayout(-5, -6, -13, -11, -8, -10, last_fixed=-13)
    bcp_register, locals_register, operands_register, sender_sp_register = "r13", "r12", "r7", "r10"

    def native_caller(self, fp: int) -> Registers:
        saved = dict(self._saved_registers(fp + SAVED_AT, SAVED))
        pc = saved.pop("r14")
        return self.arch.registers(saved).at(pc, fp)

    def is_poll(self, address: int) -> bool:
        return self.memory.u8(address) == TEST_UNDER_MASK

    def step(self, path: CodePath) -> Flow:
        instruction = path.fetch()
        name, operands = instruction.mnemonic, instruction.operands.replace("%", "").split(", ")
        opcode, (mask, register) = instruction.data[0], divmod(instruction.data[1], 16)
        if not opcode:
            return Flow("trap")
        if name in CALLS:
            return path.called(CALLER_SAVED)
        if opcode == TO_REGISTER:
            if not (mask and register):
                return NEXT
            if NUMBERED[register] == self.arch.link:
                return Flow("return" if mask == ALWAYS else "branch")
            return Flow("jump" if mask == ALWAYS else "branch", path.registers.get(NUMBERED[register]))
        if instruction.use == "branch":
            return Flow("jump" if name in ("j", "jg") else "branch", instruction.target)
        _execute(path, name, operands)
        return NEXT


def _execute(path: CodePath, name: str, operands: list[str]) -> None:
    first, place = operands[0], PLACE.fullmatch(operands[-1])
    address = path.plus(place[2], int(place[1], 0)) if place else None
    if name in ("lg", "lmg", "stg", "stmg"):
        low, high = NUMBERED.index(first), NUMBERED.index(operands[1] if name.endswith("mg") else first)
        for number in range((high - low) % len(NUMBERED) + 1):
            register, slot = NUMBERED[(low + number) % len(NUMBERED)], address and address + number * WORD
            if name.startswith("l"):
                path.set(register, path.load(slot))
            else:
                path.store(slot, path.registers.get(register))
    elif name in ("la", "lay", "lgr"):
        path.set(first, path.registers.get(operands[1]) if name == "lgr" else address)
    elif name in ("aghi", "agfi", "aghik"):
        path.set(first, path.plus(operands[-2], int(operands[-1], 0)))
    elif not KEEPS_FIRST.match(name):
        path.set(first, None)
