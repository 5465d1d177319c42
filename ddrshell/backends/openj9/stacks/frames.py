"""The Java frames that a frame on the stack stands for: none, one, or several inlined into one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.code.jit_metadata import Body, InlineScope
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.locks import MonitorRecords, compiled_locks, interpreted_locks, native_locks
from ddrshell.backends.openj9.stacks.walker import PhysicalFrame, StackStart
from ddrshell.model.classes import NATIVE
from ddrshell.model.threads import Frame, FrameKind


@dataclass(eq=False, kw_only=True, repr=False)
class OpenJ9Frame(Frame):
    physical: PhysicalFrame
    extent: range  # of its stack
    monitor_slots: tuple[int, ...] = ()  # in compiled code

    @property
    def approximate(self) -> bool:
        return not self.physical.at_gc_point


class JavaStack(NamedTuple):
    start: StackStart
    physical: list[PhysicalFrame]
    frames: list[OpenJ9Frame]


def java_frames(
    layout: StackLayout, start: StackStart, physical: PhysicalFrame, records: MonitorRecords
) -> Iterator[OpenJ9Frame]:
    if not (physical.method and physical.visible):
        return
    if physical.body:
        yield from _compiled_frames(layout, start.extent, physical, physical.body)
        return
    method = layout.method_at(physical.method)
    kind: FrameKind = "native" if method.modifiers & NATIVE else "interpreted"
    frame = OpenJ9Frame(method, kind, sp=physical.sp, physical=physical, extent=start.extent)
    if physical.kind == "bytecode":
        frame.bci = _bytecode_index(layout, physical, method)
        frame.locks = interpreted_locks(layout, start.extent, physical, method, records)
    else:
        frame.locks = native_locks(layout, start.extent, physical, method)
    yield frame


def _bytecode_index(layout: StackLayout, physical: PhysicalFrame, method: OpenJ9Method) -> int | None:
    if physical.pc in layout.method_handle_pcs:
        return 0
    if 0 <= physical.pc - method.bytecode_start < method.bytecode_size:
        return physical.pc - method.bytecode_start
    layout.problems.report(f"the pc {physical.pc:#x} of the frame of {method.full_name} is outside it", physical.bp)
    return None


def _compiled_frames(layout: StackLayout, extent: range, physical: PhysicalFrame, body: Body) -> Iterator[OpenJ9Frame]:
    scopes = [InlineScope(body.method, None, 0)]
    if physical.built:
        with layout.problems.guard(f"the inlined calls and locks of the compiled frame at {physical.bp:#x}"):
            scopes = body.site(physical.instruction).scopes
    for scope in scopes:
        method = layout.method_at(scope.method)
        frame = OpenJ9Frame(method, "inlined", scope.bci, physical.pc, physical.sp, physical=physical, extent=extent)
        if method.modifiers & NATIVE:  # The JIT compiles the call to a JNI method as a method of its own.
            frame.kind, frame.bci = "native", None
        elif scope is scopes[-1]:
            frame.kind = "compiled"
        if scope.monitors:
            # The compiler gives inner monitors the lower slots.
            slots = [physical.bp + offset for offset in sorted(body.offsets(scope.monitors), reverse=True)]
            frame.monitor_slots, frame.locks = tuple(slots), compiled_locks(layout, extent, slots, method)
        yield frame
