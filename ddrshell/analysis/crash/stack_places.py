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
    if (
        sp is not None and sp in stack and address < sp - unwinder.vm.target.arch.red_zone
    ):  # A handler's frames there came later.
        return StackPlace(None, None, UNUSED)
    java = list(unwinder.vm.threads.frames(thread))
    placed = [(depth, frame) for depth, frame in enumerate(java) if frame.sp is not None and frame.sp in stack]
    # A method's arguments lie in its caller's frame, so the callee has the first claim.
    tops = sorted({frame.sp or 0 for _, frame in placed})
    below = sum(top <= address for top in tops)
    near = tops[max(below - 2, 0) : below + 1]
    for depth, frame in placed:
        for slot in unwinder.vm.threads.slots(frame) if frame.sp in near else ():
            if slot.address is not None and 0 <= address - slot.address < WORD:
                return StackPlace(depth, frame, f"{slot.role} {slot.number}{f' ({slot.name})' if slot.name else ''} of")
    owner, innermost = None, None
    if thread.virtual and not thread.carrier:
        unwound = [NativeFrame(frame.pc, unwinder.vm.target.arch.registers({}), java=frame) for frame in java]
    else:
        unwound = unwinder.stack(thread.carrier or thread).frames
    for found in unwound:
        top = found.registers.sp or (found.java.sp if found.java else None)
        if top is not None and top in stack:
            innermost = innermost or found
            owner = found if top <= address and not (found.java and found.java.kind == "inlined") else owner
    if owner is None:
        unused = innermost and address < innermost.registers.sp - unwinder.vm.target.arch.red_zone
        return StackPlace(None, None, UNUSED if unused else None)
    for depth, frame in placed if owner.java else ():
        if owner.java and (frame.sp, frame.kind) == (owner.java.sp, owner.java.kind):
            return StackPlace(depth, frame, "frame of")
    if owner.signal:
        return StackPlace(None, None, "the kernel's record of a signal")
    return StackPlace(
        None,
        None,
        f"frame of {owner.name._replace(offset=0).brief}"
        if owner.name and owner.name.symbol and not owner.guessed
        else None,
    )
