"""Splits a thread's Java frames where native code called them."""

from ddrshell.backends.hotspot.stacks.activation import Activation
from ddrshell.backends.hotspot.stacks.cpus.frames import Cursor
from ddrshell.backends.hotspot.stacks.frames import JavaFrames
from ddrshell.backends.hotspot.stacks.platform import PlatformStacks, activations_in
from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder
from ddrshell.model.code import JavaRun
from ddrshell.model.threads import Frame, JavaThread


def java_runs(stacks: PlatformStacks, java_frames: JavaFrames, thread: JavaThread) -> list[JavaRun]:
    runs: list[JavaRun] = []
    frames: list[Frame] = []
    place = 0
    with stacks.problems.guard(f"the stack of {thread.name}"):
        for activation in activations_in(stacks.steps(thread)):
            with stacks.problems.held_back():  # They are about locks.
                frames += java_frames.of(thread, activation)
            if activation.chunk is None:
                place = place or activation.cursor.sp
                if entry := _entry(stacks.unwinder(), activation):
                    stub, caller = activation.cpu.arch.frame(entry.pc, entry.sp, entry.fp), None
                    with stacks.problems.guard("the frame that called Java code"):
                        caller = activation.cpu.native_caller(entry.fp)
                    runs.append(JavaRun(frames, place, stub, caller))
                    frames, place = [], 0
    return [*runs, JavaRun(frames, place)] if frames else runs


def _entry(unwinder: JavaUnwinder, activation: Activation) -> Cursor | None:
    """Return a frame's caller if that is a stub through which native code calls Java."""
    code, cursor = activation.code, activation.cursor
    if activation.interpreted is not None:
        caller = activation.interpreted.caller
    elif code is not None:
        caller = unwinder.caller_of(code, cursor)
        if not (activation.exact or cursor.pc >= code.frame_complete or unwinder.cpu.has_back_chain):
            caller = caller._replace(fp=cursor.fp)  # It may not have saved the frame pointer yet.
    else:
        return None
    if caller.pc in unwinder.code.interpreter:
        return None
    if caller.pc == unwinder.code.call_stub_return or unwinder.blob_at(caller.pc).is_upcall:
        return caller
    return None
