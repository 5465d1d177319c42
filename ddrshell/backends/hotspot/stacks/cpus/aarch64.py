"""HotSpot on AArch64. Source: cpu/aarch64/frame_aarch64.hpp and assembler_aarch64.hpp, JDK 8 to 25."""

import re
from collections.abc import Iterator

from ddrshell.arch.aarch64 import NUMBERED
from ddrshell.arch.cpu import BAD, Arch, Registers
from ddrshell.backends.hotspot.stacks.code_paths import NEXT, CodePath, Flow
from ddrshell.backends.hotspot.stacks.cpus.frames import Cursor, InterpreterLayout, LinkedFrames
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.target.memory import WORD

FIRST_WITH_CONTINUATIONS = 19
CALLER_SAVED = (*NUMBERED[:19], "x30")
TRAPS = ("brk", "hlt", "udf", "dcps1")
# These leave their first operand as it is, or only sign it.
KEEPS_FIRST = re.compile(r"st[^xl]|stlr|cm[pn]|tst|ccm|fcmp|prfm|pac|aut|xpac|msr")
ACCESS = re.compile(
    r"(?P<values>.*), \[(?P<base>\w+)(?:, #(?P<offset>[-\w]+))?\](?P<before>!)?(?:, #(?P<after>[-\w]+))?"
)


class AArch64Frames(LinkedFrames):
    registers, saved_fp = NUMBERED, 2 * 29
    wrapper_word = -8  # entry_frame_call_wrapper_offset
    bcp_register, locals_register, operands_register = "x22", "x24", "x20"

    def __init__(self, types: VmStructs, arch: Arch) -> None:
        super().__init__(types, arch)
        release = types.release
        is_recent, more = release >= FIRST_WITH_CONTINUATIONS, 2 * (release > 8)  # the mirror, and a word of padding
        self.interpreter = InterpreterLayout(-1, -2, -3, *(word - more for word in (-6, -7, -8, -8)))
        self.frame_pc_sp_fp = (1, -2, -3) if is_recent else (1, -1, -2)
        self.sender_sp_register = "x19" if is_recent else "x13"

    def is_poll(self, address: int) -> bool:
        return (self.memory.u32(address) & 0xFFFFFC1F) == 0xB940001F  # ldr wzr, [xN]

    def outside_interpreted_frame(self, registers: Registers, fixed_size: int) -> Iterator[Cursor]:
        yield from super().outside_interpreted_frame(registers, fixed_size)
        # A new frame has its frame pointer before it has its caller's sp.
        link, pc = self.memory.words(registers.fp, 2)
        if 0 <= registers.fp - registers.sp <= fixed_size:
            yield Cursor(self.arch.code_address(pc), registers[self.sender_sp_register], link)

    def step(self, path: CodePath) -> Flow:
        instruction = path.fetch()
        name, operands = instruction.mnemonic, instruction.operands.split(", ")
        if name.startswith("ret") or name in TRAPS:
            return Flow("trap" if name in TRAPS else "return")
        if name == "bl" or name.startswith("blr"):
            return path.called(CALLER_SAVED)
        if instruction.use == "branch" or name == "br":
            target = path.registers.get(operands[0]) if name == "br" else instruction.target
            return Flow("jump" if name in ("b", "br") else "branch", target)
        if name.startswith(("ld", "st")) and (access := ACCESS.fullmatch(instruction.operands)):
            _access(path, name, access)
        elif name in ("mov", "add", "sub", "and") and operands[0][0] != "w":
            path.set(operands[0], _calculated(path, name, operands[1:]))
        elif name != BAD and not KEEPS_FIRST.match(name):
            path.set(operands[0].replace("w", "x"), None)
        return NEXT


def _access(path: CodePath, name: str, access: re.Match[str]) -> None:
    address, values = path.plus(access["base"], int(access["offset"] or "0", 0)), access["values"].split(", ")
    for number, register in enumerate(values):
        is_word = name in ("ldp", "ldr", "ldur", "stp", "str", "stur") and register[0] == "x"
        place = None if address is None else address + number * WORD
        if name.startswith("ld"):
            path.set(register.replace("w", "x"), path.load(place) if is_word else None)
        elif is_word:
            path.store(place, path.registers.get(register))
    if access["before"] or access["after"]:
        path.set(access["base"], address if access["before"] else path.plus(access["base"], int(access["after"], 0)))


def _calculated(path: CodePath, name: str, operands: list[str]) -> int | None:
    def value(text: str) -> int | None:
        return int(text[1:], 0) if re.fullmatch(r"#-?(0x[0-9a-f]+|\d+)", text) else path.registers.get(text)

    left, *rest = map(value, operands[:2])
    if name == "mov" or left is None:
        return left
    shift = re.fullmatch(r"(?:lsl #(\d+)|uxtx)?", "".join(operands[2:]))
    if not rest or rest[0] is None or not shift:
        return None
    right = rest[0] << int(shift[1] or 0)
    return {"add": left + right, "sub": left - right, "and": left & right}[name]
