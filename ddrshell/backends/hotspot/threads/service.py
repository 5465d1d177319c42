"""HotSpot's threads and their stacks."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.short_cuts import FAULTS, is_crowd
from ddrshell.backends.hotspot.stacks.activation import Activation, HotSpotFrame
from ddrshell.backends.hotspot.stacks.chunks import frozen_frames
from ddrshell.backends.hotspot.stacks.deoptimising import deoptimising_steps
from ddrshell.backends.hotspot.stacks.frames import java_frames
from ddrshell.backends.hotspot.stacks.references import StackReference, frame_references
from ddrshell.backends.hotspot.stacks.running import RunningStack, interrupted_contexts
from ddrshell.backends.hotspot.stacks.slots import frame_slots
from ddrshell.backends.hotspot.stacks.unwinder import Step, Unwinder
from ddrshell.backends.hotspot.threads.platform import platform_threads, stack_extent, vm_state
from ddrshell.backends.hotspot.threads.virtual import VIRTUAL_THREAD, VirtualThreads
from ddrshell.javalib.thread_objects import as_thread
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, FrameSlot, JavaThread, Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import remembered

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.vm import HotSpot


class HotSpotThreads(Threads):
    def __init__(self, vm: "HotSpot") -> None:
        self.vm = vm
        self.problems = vm.problems
        self._searching = False

    @cached_property
    def unwinder(self) -> Unwinder:
        """`unwinder.walk(Cursor(pc, sp, fp))` goes on from any call, and `unwinder.code` is the code cache."""
        return Unwinder(self.vm)

    @remembered
    def platform(self) -> Sequence[JavaThread]:
        return platform_threads(self.vm)

    def virtual(self) -> Sequence[JavaThread]:
        # A search of the heap starts from the threads, and finds a virtual one's frames through its object.
        return self._tracked().threads if self._searching else self._all_virtual()

    def mounted_on(self, carrier: JavaThread) -> JavaThread | None:
        view = self.vm.types.view("JavaThread", carrier.address)
        if not view.has("_vthread") or self.vm.objects.from_field(view, "_vthread") in (0, carrier.object):
            return None
        return super().mounted_on(carrier)

    @remembered
    def _tracked(self) -> VirtualThreads:
        return VirtualThreads(self.vm, self.platform())

    @remembered
    def _all_virtual(self) -> Sequence[JavaThread]:
        tracked = self._tracked()
        self._searching = True
        try:
            return tracked.with_untracked()
        finally:
            self._searching = False

    @remembered
    def frames(self, thread: JavaThread) -> Sequence[HotSpotFrame]:
        frames: list[HotSpotFrame] = []
        with self.problems.guard(f"the stack of {thread.name}"):
            for activation in self._virtual_part(thread) if thread.virtual else self._platform_part(thread):
                frames.extend(java_frames(self.vm, thread, activation))
        return frames

    def known_alike(self, threads: Sequence[JavaThread]) -> list[list[JavaThread]]:
        unmounted = [thread for thread in threads if thread.virtual and not thread.carrier]
        if is_crowd(len(unmounted)):
            import numpy as np

            from ddrshell.backends.hotspot.stacks.chunk_shapes import same_frames

            with suppress(*FAULTS):
                groups = same_frames(self.vm, self.vm.many, np.array([thread.object for thread in unmounted], np.int64))
                others = super().known_alike([thread for thread in threads if thread.carrier or not thread.virtual])
                return [*others, *([unmounted[position] for position in group.tolist()] for group in groups)]
        return super().known_alike(threads)

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        assert isinstance(frame, HotSpotFrame)
        slots: list[FrameSlot] = []
        with self.problems.guard(f"the slots of {frame.method.full_name}"):
            slots.extend(frame_slots(self.vm, frame))
        return slots

    def stack_references(self, thread: JavaThread) -> Sequence[StackReference]:
        """What the thread's Java frames refer to. JNI handles are not part of frames."""
        found: dict[tuple[int, int], StackReference] = {}
        for frame in self.frames(thread):
            if frame.kind != "inlined":
                with self.problems.guard(f"the references of {thread.name} in {frame.method.full_name}"):
                    for reference in frame_references(self.vm, frame):
                        # Arguments are both the callee's locals and the caller's operands.
                        found.setdefault((reference.slot, reference.object), reference)
        return list(found.values())

    def activations(self, thread: JavaThread) -> Iterable[Activation]:
        """All the physical Java frames of a platform thread, those of a mounted virtual thread included."""
        return _activations(self._steps(thread))

    def _platform_part(self, thread: JavaThread) -> Iterable[Activation]:
        steps = self._steps(thread)
        for index, step in enumerate(steps):
            if not isinstance(step, Activation) and self._runs_virtual_thread(step.continuation):
                return _activations(steps[index:])
        return () if self._breaks_off_in_virtual_thread(thread) else _activations(steps)

    def _virtual_part(self, thread: JavaThread) -> Iterable[Activation]:
        continuation = JavaObject(self.vm.objects, thread.object).required("cont")
        carrier = thread.carrier or (self._carrier_of(continuation) if continuation.expect("mounted") else None)
        steps = self._steps(carrier) if carrier else ()
        for index, step in enumerate(steps):
            if not isinstance(step, Activation) and step.continuation == continuation.address:
                return _activations(steps[:index])
        if carrier and self._breaks_off_in_virtual_thread(carrier):
            return _activations(steps)
        return frozen_frames(self.unwinder, continuation.address)

    def _breaks_off_in_virtual_thread(self, carrier: JavaThread) -> bool:
        """For a stack on which no entry was found: whether damage hid it, so that the frames are not the carrier's."""
        with self.problems.held_back() as damage:
            self._steps(carrier)
        return bool(damage) and carrier.address in self._carriers(self._searching)

    @remembered
    def _carriers(self, _while_searching: bool) -> set[int]:
        """Once for all threads: to repeat the list's problems for each would take quadratic time."""
        with self.problems.held_back():
            return {thread.carrier.address for thread in self.virtual() if thread.carrier}

    def _carrier_of(self, continuation: JavaObject) -> JavaThread | None:
        """A carrier can run a continuation a little before and after it takes the virtual thread's identity."""
        for thread in self.platform():
            if thread.object and as_thread(JavaObject(self.vm.objects, thread.object)).expect("cont") == continuation:
                return thread
        return None

    def _runs_virtual_thread(self, continuation: int) -> bool:
        return self.vm.objects.class_of(continuation).name.startswith(f"{VIRTUAL_THREAD}$")

    @remembered
    def _steps(self, thread: JavaThread) -> Sequence[Step]:
        """All that lies on a platform thread's stack, with the frames of the continuations that it runs."""
        steps = self._walk(thread)
        for activation in _activations(steps):
            activation.thread = thread.address
        return steps

    def _walk(self, thread: JavaThread) -> Sequence[Step]:
        steps: list[Step] = []
        with self.problems.guard(f"the stack of {thread.name}"):
            view = self.vm.types.view("JavaThread", thread.address)
            if view.has("_vframe_array_head") and (array := view["_vframe_array_head"]):
                steps.extend(deoptimising_steps(self.unwinder, array))
                return steps
            anchored = self.unwinder.anchored(view.address_of("_anchor"))
            in_java = False
            with self.problems.guard(f"the stack of {thread.name}"):
                in_java = vm_state(self.vm, thread.address) == "_thread_in_Java"
            # Java code sets the anchor some instructions before it leaves, so until then the registers know better.
            if in_java or (anchored is None and self._took_signal(thread)):
                running = self._from_registers(thread, anchored is not None)
                if running is not None:
                    return running
                if in_java and anchored is None:
                    raise self._lost(thread)
            steps.extend(self.unwinder.walk(anchored))
        return steps

    def _took_signal(self, thread: JavaThread) -> bool:
        native = self.vm.native_thread(thread.native_id)
        return bool(self.vm.target.signal) and native is next(iter(self.vm.target.threads.values()))

    def _from_registers(self, thread: JavaThread, has_anchor: bool) -> list[Step] | None:
        native = self.vm.native_thread(thread.native_id)
        if native is None:
            return None
        stack = stack_extent(self.vm, thread.address)
        registers = native.registers
        in_generated_code = self.unwinder.code.blob_at(registers.pc) is not None
        interrupted = [] if in_generated_code else interrupted_contexts(self.vm.target, registers.sp, stack)
        # A context on the stack of a thread that did not crash may be left over from an earlier signal.
        if self._took_signal(thread):
            contexts = [*interrupted, registers]
        else:
            contexts = [registers] if has_anchor else [registers, *interrupted]
        walks = (RunningStack(self.unwinder, stack).walk(context) for context in contexts)
        return next((steps for steps in walks if steps is not None), None)

    def _lost(self, thread: JavaThread) -> Damaged:
        native = self.vm.native_thread(thread.native_id)
        if native is None:
            return Damaged("it was running Java code, and the core does not have its registers", thread.address)
        pc = native.registers.pc
        return Damaged(f"it was running at {pc:#x}, and its registers lead to no Java frame", pc)


def _activations(steps: Iterable[Step]) -> list[Activation]:
    return [step for step in steps if isinstance(step, Activation)]
