"""How much a thread asked for when it ran out of heap."""

from ddrshell.model.bytecodes import Bytecode
from ddrshell.model.services import Service
from ddrshell.model.signatures import PRIMITIVE_SIZES, PRIMITIVES
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vm import Vm

ELEMENT_SIZES = {PRIMITIVES[signature]: size for signature, size in PRIMITIVE_SIZES.items()}
JUMPS = ("if", "goto", "jsr", "tableswitch", "lookupswitch")


def requested_size(vm: Vm, thread: JavaThread) -> int | None:
    """Return the bytes that were asked for: from the VM's record, or else from the bytecodes that make an array."""
    with vm.problems.guard("the allocation that failed"):
        frames = vm.threads.frames(thread) if vm.has(Service.CODE) else ()
        return vm.vitals.refused_allocation(thread) or (_from_bytecodes(vm, frames[0]) if frames else None)
    return None


def _from_bytecodes(vm: Vm, frame: Frame) -> int | None:
    code = list(vm.code.bytecodes(frame.method)) if frame.bci and vm.has(Service.CODE) else []
    at = next((number for number, bytecode in enumerate(code) if bytecode.bci == frame.bci), 0)
    if not at or code[at].name not in ("newarray", "anewarray"):
        return None
    if any(bytecode.name.startswith(JUMPS) and frame.bci in bytecode.operands for bytecode in code):
        return None  # The length may have come from another branch.
    length = _pushed(vm, frame, code[at - 1])
    element = ELEMENT_SIZES.get(str(next(iter(code[at].operands), "")), vm.objects.reference_size)
    return length * element if isinstance(length, int) and length > 0 else None


def _pushed(vm: Vm, frame: Frame, bytecode: Bytecode) -> object:
    """Return the int that a bytecode pushed, or None if it is not known."""
    if bytecode.constant:
        return bytecode.constant.value if bytecode.constant.kind == "int" else None
    if bytecode.name in ("bipush", "sipush"):
        return bytecode.operands[0]
    if bytecode.name.startswith("iload"):
        number = int(bytecode.operands[0] if bytecode.operands else bytecode.name[-1])
        words = (slot.word for slot in vm.threads.slots(frame) if (slot.role, slot.number) == ("local", number))
        word = next(words, None)
        return None if word is None else word & 0x7FFFFFFF
    return None
