"""HotSpot's threads and their stacks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ddrshell.backends.hotspot.lazy import Lazy, LazyBulk, is_worth_bulk
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import Activation, HotSpotFrame
from ddrshell.backends.hotspot.stacks.chunks import StackChunk
from ddrshell.backends.hotspot.stacks.frames import JavaFrames
from ddrshell.backends.hotspot.stacks.platform import PlatformStacks, activations_in
from ddrshell.backends.hotspot.stacks.references import FrameOop, FrameReferences
from ddrshell.backends.hotspot.stacks.slots import SlotReader
from ddrshell.backends.hotspot.threads.platform import platform_threads
from ddrshell.backends.hotspot.threads.virtual import FIRST_RELEASE, VirtualThreads
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.javalib.collections import linked
from ddrshell.javalib.thread_containers import VIRTUAL_THREAD
from ddrshell.javalib.thread_objects import as_thread
from ddrshell.model.classes import Classes, JavaClass
from ddrshell.model.fast_path import FAST_PATH_ERRORS
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, FrameSlot, JavaThread, Threads, TimesOf
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import Problems, remembered


@dataclass(eq=False, repr=False)
class HotSpotThreads(Threads):
    _types: VmStructs
    problems: Problems
    _objects: Lazy[HotSpotObjects]
    _bulk: LazyBulk
    stacks: PlatformStacks
    java_frames: JavaFrames
    _classes: Lazy[Classes]
    _heap_search: Lazy[Callable[[JavaClass], Sequence[JavaObject]] | None]
    _times_of: TimesOf
    encodes_references = True

    def __post_init__(self) -> None:
        self._slots = SlotReader(self._types, self.problems, self._objects)
        self.references = FrameReferences(self._types.memory, self.problems, self._objects, self._slots)
        self._searching = False

    @remembered
    def platform(self) -> Sequence[JavaThread]:
        threads = platform_threads(self._types, self.problems, self._objects)
        for thread in threads:
            thread.cpu_seconds, thread.elapsed_seconds = self._times_of(thread.native_id)
        return threads

    def virtual(self) -> Sequence[JavaThread]:
        tracked = self._tracked()
        # A search of the heap starts from the threads, and finds a virtual one's frames through its object.
        if tracked and not (tracked.tracks_all or self._searching):
            return self._with_untracked(tracked)
        return tracked.threads if tracked else []

    def mounted_on(self, carrier: JavaThread) -> JavaThread | None:
        view = self._types.view("JavaThread", carrier.address)
        if not view.has("_vthread") or self._objects().from_field(view, "_vthread") in (0, carrier.object):
            return None
        return self._by_carrier(self._searching).get(carrier.address)

    @remembered
    def _by_carrier(self, _while_searching: bool) -> Mapping[int, JavaThread]:
        return {thread.carrier.address: thread for thread in self.virtual() if thread.carrier}

    @remembered
    def _tracked(self) -> VirtualThreads | None:
        """Return the virtual threads that the class library tracks, or None if their class was never loaded."""
        platform = self.platform()
        with self.problems.guard("the virtual threads"):
            if self._types.release >= FIRST_RELEASE and (prepared := self._classes().prepared(VIRTUAL_THREAD)):
                return VirtualThreads(self._objects(), self._bulk, prepared[0], platform)
        return None

    @remembered
    def _with_untracked(self, tracked: VirtualThreads) -> Sequence[JavaThread]:
        if (search_heap := self._heap_search()) is None:
            self.problems.report("the JVM's lists do not have every virtual thread, so some may be missing")
            return tracked.threads
        self._searching = True
        try:
            return tracked.along_with(search_heap(tracked.java_class))
        finally:
            self._searching = False

    @remembered
    def frames(self, thread: JavaThread) -> Sequence[HotSpotFrame]:
        frames: list[HotSpotFrame] = []
        with self.problems.guard(f"the stack of {thread.name}"):
            activations = self._virtual_part(thread) if thread.virtual else self._platform_part(thread)
            for activation in activations:
                frames.extend(self.java_frames.of(thread, activation))
        return frames

    def known_alike(self, threads: Sequence[JavaThread]) -> list[list[JavaThread]]:
        unmounted = [thread for thread in threads if thread.virtual and not thread.carrier]
        if is_worth_bulk(len(unmounted)):
            from ddrshell.backends.hotspot.stacks.chunk_shapes import same_frames

            with suppress(*FAST_PATH_ERRORS):
                groups = same_frames(self.stacks.unwinder(), self._bulk(), [thread.object for thread in unmounted])
                others = super().known_alike([thread for thread in threads if thread.carrier or not thread.virtual])
                return [*others, *([unmounted[position] for position in group.tolist()] for group in groups)]
        return super().known_alike(threads)

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        assert isinstance(frame, HotSpotFrame)
        return self.problems.readable(f"the slots of {frame.method.full_name}", self._slots.of(frame))

    def frames_from(self, thread: JavaThread, sp: int, pc: int, base: int | None) -> Sequence[Frame]:
        if thread.virtual and not thread.carrier:
            raise ShellError(f"{thread.name} is not mounted, so its frames are on no stack")
        frames: list[Frame] = []
        for activation in activations_in(self.stacks.steps_from(thread.carrier or thread, sp, pc, base)):
            with self.problems.guard(f"the frame of {thread.name} at {activation.cursor.sp:#x}"):
                frames.extend(self.java_frames.of(thread, activation))
        return frames

    def stack_parts(self, thread: JavaThread) -> Iterator[range]:
        """Yield a platform thread's stack, native frames included, or a virtual thread's chunks of frozen frames."""
        if not thread.virtual:
            yield self.stacks.in_use(thread)
            return
        objects = self._objects()
        for chunk in linked(JavaObject(objects, thread.object).required("cont").expect("tail"), "parent"):
            frozen = StackChunk(objects, chunk.address)
            if frozen.top < frozen.bottom:
                yield range(frozen.top, frozen.end)

    def continuation_addresses(self, thread: JavaThread) -> Sequence[int]:
        return [JavaObject(self._objects(), thread.object).required("cont").address]

    def stack_references(self, thread: JavaThread) -> Sequence[FrameOop]:
        """Return what the thread's Java frames refer to. JNI handles are not part of frames."""
        references: dict[tuple[int, int], FrameOop] = {}
        for frame in self.frames(thread):
            if frame.kind != "inlined":
                with self.problems.guard(f"the references of {thread.name} in {frame.method.full_name}"):
                    for reference in self.references.of(frame):
                        # Arguments are both the callee's locals and the caller's operands.
                        references.setdefault((reference.slot, reference.object), reference)
        return list(references.values())

    def _platform_part(self, thread: JavaThread) -> Iterable[Activation]:
        steps = self.stacks.steps(thread)
        for index, step in enumerate(steps):
            if not isinstance(step, Activation) and self._runs_virtual_thread(step.continuation):
                return activations_in(steps[index:])
        return () if self._breaks_off_in_virtual_thread(thread) else activations_in(steps)

    def _virtual_part(self, thread: JavaThread) -> Iterable[Activation]:
        continuation = JavaObject(self._objects(), thread.object).required("cont")
        carrier = thread.carrier or (self._carrier_of(continuation) if continuation.expect("mounted") else None)
        steps = self.stacks.steps(carrier) if carrier else ()
        for index, step in enumerate(steps):
            if not isinstance(step, Activation) and step.continuation == continuation.address:
                return activations_in(steps[:index])
        if carrier and self._breaks_off_in_virtual_thread(carrier):
            return activations_in(steps)
        return self.stacks.unwinder().frozen_frames(continuation.address)

    def _breaks_off_in_virtual_thread(self, carrier: JavaThread) -> bool:
        """Return whether damage hid the continuation's entry on a stack, so that its frames are not the carrier's."""
        with self.problems.held_back() as damage:
            self.stacks.steps(carrier)
        return bool(damage) and carrier.address in self._carriers(self._searching)

    @remembered
    def _carriers(self, _while_searching: bool) -> set[int]:
        """Return the carriers' addresses, without the list's problems: to repeat them for each takes quadratic time."""
        with self.problems.held_back():
            return set(self._by_carrier(self._searching))

    def _carrier_of(self, continuation: JavaObject) -> JavaThread | None:
        """Return who runs a continuation. A carrier does so a little before and after it takes on the thread."""
        for thread in self.platform():
            if thread.object and as_thread(JavaObject(self._objects(), thread.object)).expect("cont") == continuation:
                return thread
        return None

    def _runs_virtual_thread(self, continuation: int) -> bool:
        return self._objects().class_of(continuation).name.startswith(f"{VIRTUAL_THREAD}$")
