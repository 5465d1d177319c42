"""Which frame, and which of its slots, an address in a stack belongs to."""

from typing import NamedTuple

from ddrshell.analysis.native.unwinder import NativeFrame, Unwinder
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.target.memory import WORD

UNUSED = "below the part in use"


class StackPlace(NamedTuple):
    depth: int | None  # as !stack numbers Java frames
    frame: Frame | None
    part: str | None  # leads up to the Java frame, or stands alone


def stack_place(unwinder: Unwinder, thread: JavaThread, stack: range, address: int, sp: int | None) -> StackPlace:
    """Return the frame and the slot of a thread's stack that hold an address, as far as they are known."""
    vm, red_zone = unwinder.vm, unwinder.vm.target.arch.red_zone
    if sp is not None and sp in stack and address < sp - red_zone:  # A handler's frames there came later.
        return StackPlace(None, None, UNUSED)
    java = vm.threads.frames(thread)
    placed = [(depth, frame) for depth, frame in enumerate(java) if frame.sp is not None and frame.sp in stack]
    # A method's arguments lie in its caller's frame, so the callee has the first claim.
    tops = sorted({frame.sp or 0 for _, frame in placed})
    below = sum(top <= address for top in tops)
    near = tops[max(below - 2, 0) : below + 1]
    slots = ((depth, frame, slot) for depth, frame in placed if frame.sp in near for slot in vm.threads.slots(frame))
    for depth, frame, slot in slots:
        if slot.address is not None and 0 <= address - slot.address < WORD:
            return StackPlace(depth, frame, f"{slot.role} {slot.number}{f' ({slot.name})' if slot.name else ''} of")
    if thread.virtual and not thread.carrier:
        unwound = [NativeFrame(frame.pc, vm.target.arch.registers({}), java=frame) for frame in java]
    else:
        unwound = unwinder.stack(thread.carrier or thread).frames
    owner, innermost = None, None
    for native in unwound:
        top = native.registers.sp or (native.java.sp if native.java else None)
        if top is not None and top in stack:
            innermost = innermost or native
            if top <= address and not (native.java and native.java.kind == "inlined"):
                owner = native
    if owner is None:
        return StackPlace(None, None, UNUSED if innermost and address < innermost.registers.sp - red_zone else None)
    for depth, frame in placed:
        if owner.java and (frame.sp, frame.kind) == (owner.java.sp, owner.java.kind):
            return StackPlace(depth, frame, "frame of")
    if owner.signal:
        return StackPlace(None, None, "the kernel's record of a signal")
    if owner.name and owner.name.symbol and not owner.guessed:
        return StackPlace(None, None, f"frame of {owner.name._replace(offset=0).brief}")
    return StackPlace(None, None, None)
