"""The part of a thread's stack that led to a failure, without the frames that report it."""

from collections.abc import Sequence
from dataclasses import replace

from ddrshell.analysis.native.listed_stacks import listed_stack
from ddrshell.analysis.native.unwinder import NativeFrame, NativeStack, Unwinder
from ddrshell.arch.cpu import Registers
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.listings import ListedFrame
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm

NOT_UNWOUND = "the native frames here cannot be unwound"


def failed_frames(unwinder: Unwinder, incident: Incident, thread: JavaThread | int) -> NativeStack:
    """Return the frames from the failure to the thread's outermost Java frame. A carrier's are left out."""
    vm = unwinder.vm
    whole = unwinder.stack((thread.carrier or thread) if isinstance(thread, JavaThread) else thread)
    java = [replace(frame, gap=None) for frame in whole.frames if frame.java]
    if origin := (incident.trap.registers if incident.trap else incident.origin):
        frames = _from_registers(unwinder, whole.frames, origin, is_return=incident.trap is None)
    elif incident.reason in (Reason.REQUEST, Reason.EVENT, Reason.JAVA_MEMORY) and java:
        frames = java
    else:
        frames = _after_reporting(vm, whole.frames)
    if not java:
        return NativeStack(frames, whole.gap)
    if not any(frame.java for frame in frames):
        frames += [replace(java[0], gap=NOT_UNWOUND), *java[1:]]
    depths = [depth for depth, frame in enumerate(frames) if frame.java]
    if isinstance(thread, JavaThread) and thread.virtual:
        depths = depths[: len(vm.threads.frames(thread))] or depths
    return NativeStack(frames[: depths[-1] + 1])


def listed_failed_frames(vm: Vm, incident: Incident, thread: JavaThread | int | None) -> NativeStack:
    """Return the same from a dump that is text. With no native frames, it has the thread's Java frames."""
    listed: Sequence[ListedFrame] = ()
    if vm.crash_report:
        listed = vm.crash_report.frames
    elif thread is not None and vm.has(Service.NATIVE_STACKS):
        listed = vm.listed_stack(thread)
    if isinstance(thread, JavaThread) and not any(frame.java for frame in listed):
        listed = [*listed, *(ListedFrame(java=frame) for frame in vm.threads.frames(thread))]
    frames, pc = listed_stack(listed).frames, incident.trap.registers.pc if incident.trap else None
    at_fault = next((depth for depth, frame in enumerate(frames) if pc is not None and frame.pc == pc), None)
    frames = _after_reporting(vm, frames) if at_fault is None else frames[at_fault:]
    depths = [depth for depth, frame in enumerate(frames) if frame.java]
    return NativeStack(frames[: depths[-1] + 1] if depths else frames)


def _from_registers(
    unwinder: Unwinder, frames: list[NativeFrame], origin: Registers, is_return: bool
) -> list[NativeFrame]:
    """Return the frames from the one with these registers on, or only that one if unwinding did not reach it."""
    for depth, frame in enumerate(frames):
        if not frame.signal and (frame.registers.pc, frame.registers.sp) == (origin.pc, origin.sp):
            return [replace(frame, gap=None, guessed=False), *frames[depth + 1 :]]
    return [NativeFrame(origin.pc, origin, unwinder.names.at(origin.pc, is_return=is_return))]


def _after_reporting(vm: Vm, frames: list[NativeFrame]) -> list[NativeFrame]:
    """Return the frames beyond the VM's error handler and dump agents."""
    start = 1 if vm.is_fork else 0  # A fork stops in the call by which it kills itself.
    is_past_reporting = False
    for depth, frame in enumerate(frames):
        if frame.java:
            break
        if _only_reports(vm, frame):
            start, is_past_reporting = depth + 1, True
    # Until a reporting frame has been recognised, a guessed frame may be one.
    return [frame for frame in frames[start:] if frame.java or is_past_reporting or not frame.guessed]


def _only_reports(vm: Vm, frame: NativeFrame) -> bool:
    if frame.signal:
        return not frame.guessed
    if frame.name is None:
        return False
    library = frame.name.module.name if frame.name.module else ""
    return frame.name.name.startswith(vm.reporting_functions) or library.startswith(vm.reporting_libraries)
