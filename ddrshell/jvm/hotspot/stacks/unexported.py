"""What vmStructs does not say about x86-64 frames. Each fact names the check that confirms it on a dump."""

from typing import NamedTuple

from ddrshell.dump.memory import WORD
from ddrshell.layout.table import Types

# Compilers count stack slots and registers in halves of a word. Check: references there lead to objects.
SLOT = 4
REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{number}" for number in range(8, 16)))
RBP = REGISTERS.index("rbp") * 2

# The tags of values in debug information. Check: any other tag is refused.
LOCATION, INT, OOP, LONG, DOUBLE, OBJECT, OBJECT_ID, BOX, MARKER, MERGE = range(10)

# The words of the VM's own description of a frame, some counted from its end. Check: the walk goes on from there.
FRAME_PC_SP_FP = (1, -1, -2)

# In the names of the stubs that stand between a call and its target. Check: what they hold is only taken as possible.
RESOLVING_STUBS = ("resolve_", "wrong_method", "ic_miss")

# Where a ContinuationEntry may have its Continuation. Check: the class of that object, and the entry's return address.
ENTRY_CONTINUATION = (WORD, 2 * WORD)
# Set in a StackChunk's flags once the collector has compressed and mapped its references. Check: as for SLOT.
CHUNK_HAS_BITMAP = 1 << 4


class InterpreterLayout(NamedTuple):
    """Words from the frame pointer. Check: the method is one, and the bytecode pointer lies in its code."""

    sender_sp: int
    last_sp: int
    method: int
    locals: int
    bcp: int
    monitors: int  # The last fixed word. It points to the newest monitor, or to itself.


def interpreter_layout(types: Types) -> InterpreterLayout:
    # The release that began to export the first offsets also put the class mirror after the method.
    has_mirror = "interpreter_frame_sender_sp_offset" in types.constants("frame")
    return InterpreterLayout(-1, -2, -3, -7, -8, -9) if has_mirror else InterpreterLayout(-1, -2, -3, -6, -7, -8)


def upcall_anchor_field(types: Types) -> int:
    """Where an upcall stub keeps the offset of the anchor in its frame. Check: the walk goes on from there."""
    if types.has("UpcallStub", "_frame_data_offset"):
        return types.offset("UpcallStub", "_frame_data_offset")
    return types.size("RuntimeBlob") + 2 * WORD


def first_stack_register(types: Types) -> int:
    """The register number that oop maps give to the first stack slot. Check: as for SLOT."""
    count = types.constant("ConcreteRegisterImpl", "number_of_registers")
    exported = types.memory.u64(types.offset("VMRegImpl", "stack0"))
    # Newer releases hold a pointer into a private table there.
    return exported if exported < 2 * count else (count + 7) & ~7
