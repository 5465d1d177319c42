"""Splits a thread's Java frames where native code called them."""

from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.stacks.activation import Activation, Cursor
from ddrshell.backends.hotspot.stacks.frames import java_frames
from ddrshell.backends.hotspot.stacks.unwinder import Unwinder
from ddrshell.model.code import JavaRun
from ddrshell.model.threads import Frame, JavaThread

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


def java_runs(vm: "HotSpot", thread: JavaThread) -> list[JavaRun]:
    runs: list[JavaRun] = []
    frames: list[Frame] = []
    place = 0
    with vm.problems.guard(f"the stack of {thread.name}"):
        for activation in vm.threads.activations(thread):
            with vm.problems.held_back():  # They are about locks.
                frames += java_frames(vm, thread, activation)
            if activation.chunk is None:
                place = place or activation.cursor.sp
                if entry := _entry(vm.threads.unwinder, activation):
                    stub, caller = vm.target.arch.frame(entry.pc, entry.sp, entry.fp), None
                    with vm.problems.guard("the frame that called Java code"):
                        caller = vm.cpu_frames.native_caller(entry.fp)
                    runs.append(JavaRun(frames, place, stub, caller))
                    frames, place = [], 0
    return [*runs, JavaRun(frames, place)] if frames else runs


def _entry(unwinder: Unwinder, activation: Activation) -> Cursor | None:
    """The caller, if that is a stub through which native code calls Java."""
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
