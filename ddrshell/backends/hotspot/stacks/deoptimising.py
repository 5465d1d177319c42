"""The stack of a thread that is replacing a compiled frame with interpreted ones, which are not yet filled in."""

from collections.abc import Iterator

from ddrshell.backends.hotspot.stacks.activation import Activation
from ddrshell.backends.hotspot.stacks.cpus.frames import Cursor
from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder, Step
from ddrshell.plumbing.errors import Damaged
from ddrshell.target.memory import WORD


def deoptimising_steps(unwinder: JavaUnwinder, array: int) -> Iterator[Step]:
    """The VM's vframeArray remembers the frame that is being replaced, and its caller."""
    types = unwinder.types
    original, caller = (array + types.offset("vframeArray", field) for field in ("_original", "_caller"))

    def cursor(frame: int) -> Cursor:
        words = unwinder.memory.words(frame, (caller - original) // WORD)
        pc, sp, fp = (words[index] for index in unwinder.cpu.frame_pc_sp_fp)
        return Cursor(pc, sp, fp)

    start = cursor(original)
    replaced = unwinder.compiled(unwinder.blob_at(start.pc), start)
    if replaced is None:
        raise Damaged(f"the frame that is being deoptimised, at {start.sp:#x}, is not a compiled method's", array)
    yield Activation(unwinder.cpu, replaced.cursor, None, replaced.code, replaced.scopes, exact=False)
    yield from unwinder.walk(cursor(caller))
