"""Facts about x86-64 stacks and compiled code that the DDR blob does not carry.

Those that place a frame are confirmed as the walk goes: the next return address must lie in compiled
code or be one of the VM's returns to the interpreter, and a stack's last frame must touch its end.

Source: oti/stackwalk.h, codert_vm/jswalk.c and compiler/runtime/MethodMetaData.c, OpenJ9 0.46 to 0.59.
"""

from ddrshell.backends.openj9.code.jit_metadata import Body
from ddrshell.target.memory import Memory

CPU = "x86-64"

# Words that the glue between compiled code and a resolve helper pushes, by the kind of resolve frame.
ARGUMENT_REGISTERS = 4
RESOLVE_PUSHES = {
    "DATA_RESOLVE": 35,
    "STATIC_METHOD_RESOLVE": 1,
    "SPECIAL_METHOD_RESOLVE": 1,
    "VIRTUAL_METHOD_RESOLVE": ARGUMENT_REGISTERS + 2,
    "INTERFACE_METHOD_RESOLVE": ARGUMENT_REGISTERS + 2,
    "LOOKUP_RESOLVE": ARGUMENT_REGISTERS + 2,
    "RECOMPILATION_RESOLVE": ARGUMENT_REGISTERS + 9,
    "INDUCE_OSR_RESOLVE": 0,
}
DATA_RESOLVE_REGISTERS = 16  # the words that lie below the registers that a data resolve saves

# In the order of a register map's bits, which is that of the VM's register save areas.
REGISTERS = ("rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp", "rsp", *(f"r{number}" for number in range(8, 16)))

# A prologue builds its frame with one `sub rsp, SIZE`. Confirmed: SIZE is the metadata's frame size.
SUB_RSP_BYTE = b"\x48\x83\xec"
SUB_RSP_DWORD = b"\x48\x81\xec"
RET = 0xC3
MAX_PROLOGUE = 512
MAX_BYTE_OPERAND = 127

# Then it saves each register with one `mov [rsp+OFFSET], REGISTER`. These are the CPU's numbers for them.
# compiler/x/amd64/codegen/AMD64PrivateLinkage.cpp, OpenJ9 0.46 to 0.59.
ENCODINGS = (0, 3, 1, 2, 7, 6, 5, 4, *range(8, 16))


def frame_is_built(memory: Memory, body: Body, pc: int) -> bool:
    """Return whether the frame exists: not in the prologue before the stack pointer moves, nor at the return."""
    if memory.u8(pc) == RET:
        return False
    size = body.frame_size
    forms = [SUB_RSP_DWORD + size.to_bytes(4, "little")]
    if size <= MAX_BYTE_OPERAND:
        forms.append(SUB_RSP_BYTE + bytes([size]))
    return not _is_ahead(memory, body, pc, forms)


def unsaved_registers(memory: Memory, body: Body, pc: int) -> list[int]:
    """Return the registers that the prologue has yet to save. Their slots hold whatever an earlier call left there."""
    return [
        number
        for number, offset in body.saved_registers.items()
        if _is_ahead(memory, body, pc, [_store(ENCODINGS[number], body.frame_size + offset)])
    ]


def _store(register: int, offset: int) -> bytes:
    """Return the encoding of `mov [rsp+offset], register`."""
    mode, size = (1, 1) if 0 < offset <= MAX_BYTE_OPERAND else (2, 4)
    if not offset:
        mode = size = 0
    prefix, operands = 0x48 | (register >> 3 << 2), (mode << 6) | ((register & 7) << 3) | 4
    return bytes([prefix, 0x89, operands, 0x24]) + offset.to_bytes(size, "little", signed=True)


def _is_ahead(memory: Memory, body: Body, pc: int, forms: list[bytes]) -> bool:
    """Return whether the prologue has an instruction of one of these forms that has not run yet."""
    prologue = memory.read(body.start, min(MAX_PROLOGUE, body.warm_end - body.start))
    position = min((prologue.find(form) for form in forms if form in prologue), default=-1)
    return body.start <= pc <= body.start + position
