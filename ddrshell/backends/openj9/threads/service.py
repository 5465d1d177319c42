"""OpenJ9's platform and virtual threads."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.locks.monitors import Monitors
from ddrshell.backends.openj9.stacks.frames import JavaStack, OpenJ9Frame, java_frames
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.locks import MonitorRecords
from ddrshell.backends.openj9.stacks.running import RegistersOf, stack_of_thread
from ddrshell.backends.openj9.stacks.unmapped_locks import correct_locks, objects_in
from ddrshell.backends.openj9.stacks.walker import StackStart, walk
from ddrshell.backends.openj9.structures import Lazy
from ddrshell.backends.openj9.threads.continuations import listed_continuations
from ddrshell.backends.openj9.threads.states import platform_status
from ddrshell.javalib.thread_containers import VIRTUAL_THREAD, ThreadContainers
from ddrshell.javalib.thread_objects import as_thread, thread_name
from ddrshell.javalib.thread_states import RUNNING, Status, VirtualStates
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.signatures import modified_utf8
from ddrshell.model.threads import Frame, FrameSlot, JavaThread, Threads, TimesOf
from ddrshell.plumbing.errors import Damaged, ShellError
from ddrshell.plumbing.problems import chain, remembered

if TYPE_CHECKING:
    from ddrshell.backends.openj9.stacks.references import StackReference

MAX_NAME = 1 << 16
THREAD_CONTINUATION = "java.lang.VirtualThread$VThreadContinuation"


class OpenJ9Threads(Threads):
    def __init__(
        self, monitors: Monitors, stack_layout: Lazy[StackLayout], registers_of: RegistersOf, times_of: TimesOf
    ) -> None:
        self._java_vm, self._types, self.problems = monitors.java_vm, monitors.java_vm.types, monitors.problems
        self._monitors, self._objects, self.stack_layout = monitors, monitors.objects, stack_layout
        self._registers_of, self._times_of = registers_of, times_of
        self._has_continuations = self._types.has("J9VMThread", "currentContinuation")
        self._virtual_states = cache(lambda java_class: VirtualStates(self._objects(), java_class))
        self._walked: dict[range, JavaStack] = {}

    @remembered
    def platform(self) -> Sequence[JavaThread]:
        return [self._platform_thread(vm_thread) for vm_thread in self._vm_threads()]

    @remembered
    def virtual(self) -> Sequence[JavaThread]:
        if not self._has_continuations:
            return []
        threads = {thread.object: thread for thread in self._mounted().values()}
        listed = listed_continuations(self._java_vm, self._objects, self, self.problems)
        for continuation in listed:
            with self.problems.guard(f"the virtual thread of the continuation at {continuation:#x}"):
                if thread := self._virtual_thread(self._object(continuation), None):
                    threads.setdefault(thread.object, thread)
        with self.problems.guard("the class library's containers of virtual threads"):
            for virtual_thread in self._objects().classes.prepared(VIRTUAL_THREAD):
                self._add_unlisted(virtual_thread, threads, set(listed))
        return sorted(threads.values(), key=lambda thread: thread.java_id or 0)

    def _add_unlisted(self, virtual_thread: JavaClass, threads: dict[int, JavaThread], listed: set[int]) -> None:
        """Add the virtual threads that the collector's lists lack. Most keep no count, so a cut one looks whole."""
        lost = []
        containers = ThreadContainers(self._objects(), self.problems, virtual_thread)
        containers.search([*(thread.object for thread in self.platform()), *threads])
        for java_thread in map(self._object, containers.tracked):
            if java_thread.address in threads or (continuation := java_thread.required("cont")).address in listed:
                continue
            if thread := self._virtual_thread(continuation, None):
                threads[thread.object] = thread
                if continuation.integer("vmRef"):  # The VM may be set to list one only when it first runs.
                    lost.append(continuation.address)
        if lost:
            message = f"the collector's lists lack {len(lost):,} of the virtual threads that the class library tracks"
            self.problems.report(f"{message}; those are shown, but any that it does not track may be missing", lost[0])

    def mounted_on(self, carrier: JavaThread) -> JavaThread | None:
        return self._mounted().get(carrier) if self._current_continuation(carrier.address) else None

    @remembered
    def _mounted(self) -> dict[JavaThread, JavaThread]:
        """Return the mounted virtual threads by carrier, without a search for the unmounted ones."""
        mounted = {}
        for carrier in self.platform():
            with self.problems.guard(f"the virtual thread on {carrier.name}"):
                continuation = self._carried_by(carrier)
                if continuation and (thread := self._virtual_thread(self._object(continuation), carrier)):
                    mounted[carrier] = thread
        return mounted

    def continuation_of(self, thread: JavaThread) -> Struct:
        """Return the J9VMContinuation with the stack of a carrier, or of a virtual thread that has run; else null."""
        if not thread.virtual:
            return self._view(thread.address).follow("currentContinuation")
        return self._types.view("J9VMContinuation", self._object(thread.object).required("cont").integer("vmRef"))

    @remembered
    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        return [frame for stack in self._stacks(thread) for frame in stack.frames]

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        from ddrshell.backends.openj9.stacks.slots import FrameSlots

        assert isinstance(frame, OpenJ9Frame)
        slots: list[FrameSlot] = []
        with self.problems.guard(f"the slots of {frame.method.full_name}"):
            slots.extend(FrameSlots(self.stack_layout(), frame, self._roots_in(frame.extent)).all())
        return slots

    def frames_from(self, thread: JavaThread, sp: int, pc: int, base: int | None) -> Sequence[Frame]:
        from ddrshell.backends.openj9.stacks.given_start import given_start

        with self.problems.held_back():  # They are why the user names a frame.
            stacks = self._stacks(thread)
        usual = next((stack.start for stack in stacks if sp in stack.start.extent), None)
        if usual is None:
            raise ShellError(f"{sp:#x} is not in the Java stack of {thread.name}")
        start = given_start(self.stack_layout(), usual, sp, pc, base)
        return self._walk(start, MonitorRecords(start.owner, thread.name, self.problems), thread.name).frames

    def stack_parts(self, thread: JavaThread) -> Iterator[range]:
        for start, physical, _ in self._stacks(thread):
            top = physical[0].sp if physical else start.owner["sp"]
            is_known = top in start.extent and not start.skips_compiled
            yield range(top, start.extent.stop) if is_known else start.extent

    def continuation_addresses(self, thread: JavaThread) -> Sequence[int]:
        return [self._object(thread.object).required("cont").address, self.continuation_of(thread).address]

    def stack_references(self, thread: JavaThread) -> Iterator["StackReference"]:
        """Yield every non-null word of the thread's Java stack that is, or may be, a reference to the heap."""
        from ddrshell.backends.openj9.stacks.references import stack_references

        for stack in self._stacks(thread):
            yield from stack_references(self.stack_layout(), stack)

    def objects_in_compiled_frames(self, thread: JavaThread) -> Iterator[int]:
        for stack in self._stacks(thread):
            for frame in stack.frames:
                if frame.kind == "compiled" and frame.physical.built:
                    yield from objects_in(self.stack_layout(), stack, frame)

    def call_in_groups(self, thread: JavaThread) -> Iterator[list[Frame]]:
        """Yield the frames, in one group for each call from C into Java."""
        for stack in self._stacks(thread):
            calls = sorted(physical.bp for physical in stack.physical if physical.kind == "call-in")
            groups: list[list[Frame]] = [[] for _ in range(len(calls) + 1)]
            for frame in stack.frames:
                groups[bisect_left(calls, frame.physical.bp)].append(frame)
            yield from groups if groups[-1] else groups[:-1]

    @remembered
    def _roots_in(self, extent: range) -> set[int]:
        from ddrshell.backends.openj9.stacks.references import stack_references

        references = stack_references(self.stack_layout(), self._walked[extent])
        return {reference.word for reference in references if reference.exact} | self._roots_in_threads()

    @remembered
    def _roots_in_threads(self) -> set[int]:
        return {vm_thread["threadObject"] for vm_thread in self._vm_threads()}

    def _view(self, address: int) -> Struct:
        return self._types.view("J9VMThread", address)

    def _object(self, address: int) -> JavaObject:
        return JavaObject(self._objects(), address)

    def _current_continuation(self, address: int) -> int:
        """Return the J9VMContinuation that is mounted on the J9VMThread at an address, or 0."""
        return self._view(address)["currentContinuation"] if self._has_continuations else 0

    @remembered
    def _vm_threads(self) -> Sequence[Struct]:
        """Return the ring of J9VMThreads. Where it is broken, the rest is reached from the other side."""
        forward, whole = self._ring("linkNext")
        if whole and len(forward) < self._java_vm["totalThreadCount"]:  # A link may cut across the ring.
            with self.problems.held_back():  # So it seems, too, while a thread is being added.
                skipped = set(self._ring("linkPrevious")[0]) - set(forward)
            if skipped or not forward:
                whole = False
                self.problems.report("the list of threads skips some that the VM counts", min(skipped, default=None))
        backward = [] if whole else self._ring("linkPrevious")[0]
        return [self._view(address) for address in dict.fromkeys([*forward, *reversed(backward)])]

    def _ring(self, link: str) -> tuple[list[int], bool]:
        """Return the J9VMThreads in one direction, and whether the ring closed."""
        java_vm, addresses = self._java_vm, []

        def following(address: int) -> int:
            if successor := self._view(address)[link]:
                return successor
            raise Damaged(f"{link} of the J9VMThread at {address:#x} is null", address)

        with self.problems.guard("the list of threads"):
            for address in chain(java_vm["mainThread"], following, ring=True):
                if self._view(address)["javaVM"] != java_vm.address:
                    raise Damaged(f"{address:#x} is not a J9VMThread of this VM", address)
                addresses.append(address)
            return addresses, True
        return addresses, False

    def _platform_thread(self, vm_thread: Struct) -> JavaThread:
        address = vm_thread.address
        thread = JavaThread("", address, 0, None, None, "UNKNOWN", None)
        what = f"the J9VMThread at {address:#x}"
        with self.problems.guard(f"the state of {what}"):
            # While a virtual thread is mounted, threadObject is the virtual one.
            own = (self._has_continuations and vm_thread["carrierThreadObject"]) or vm_thread["threadObject"]
            thread.object = self._objects().current(own)
            daemon_flag = self._types.constant("J9Consts", "J9_PRIVATE_FLAGS_DAEMON_THREAD")
            thread.daemon = bool(vm_thread["privateFlags"] & daemon_flag)
            thread.state, thread.activity = self._status(vm_thread)
            if os_thread := vm_thread.follow("osThread", as_type="J9AbstractThread"):
                thread.native_id = os_thread["tid"] or None
                thread.cpu_seconds, thread.elapsed_seconds = self._times_of(thread.native_id)
        with self.problems.guard(f"the name of {what}"):
            thread.name = self._native_name(vm_thread)
        with self.problems.guard(f"the Thread object of {what}"):
            if thread.object:
                _fill_from_object(thread, self._object(thread.object))
        with suppress(Damaged):  # It is reported with the virtual threads.
            if self._carried_by(thread):
                thread.activity = "carrying a virtual thread"
        thread.name = thread.name or f"thread-{address:#x}"
        return thread

    def _status(self, vm_thread: Struct) -> Status:
        has_monitor = False
        with suppress(Damaged):  # It is reported with what the thread waits for.
            if target := vm_thread["blockingEnterObject"]:
                has_monitor = bool(self._monitors.entries_by(vm_thread, self._objects().current(target)))
        return platform_status(vm_thread, has_monitor=has_monitor)

    def _native_name(self, vm_thread: Struct) -> str:
        """Return the VM's copy of the name, which threads without a Thread object have too."""
        start = vm_thread.follow("omrVMThread")["threadName"]
        if not start:
            return ""
        end = next(self._types.memory.find(b"\0", start, start + MAX_NAME), start + MAX_NAME)
        return modified_utf8(self._types.memory.read(start, end - start))

    def _carried_by(self, thread: JavaThread) -> int:
        """Return the continuation of the virtual thread that is mounted on this one, or 0."""
        if not (thread.object and self._current_continuation(thread.address)):
            return 0
        continuation = self._object(thread.object).field_of("java.lang.Thread", "cont")
        if isinstance(continuation, JavaObject) and continuation.java_class.name == THREAD_CONTINUATION:
            return continuation.address
        return 0

    def _thread_of(self, continuation: JavaObject) -> JavaObject | None:
        """Return the VirtualThread that a continuation runs; None if it is a bare continuation, or has ended.

        Source: freeContinuation in vm/ContinuationHelpers.cpp, which clears both `vmRef` and `vthread`.
        """
        if java_thread := continuation.reference("vthread"):
            return java_thread
        if continuation.java_class.name != THREAD_CONTINUATION or not continuation.integer("vmRef"):
            return None
        message = f"the continuation at {continuation.address:#x} has a stack, but its vthread field is null"
        self.problems.report(message, continuation.address)
        return continuation.required("runnable").required("val$vthread")  # Its task knows the thread too.

    def _virtual_thread(self, continuation: JavaObject, carrier: JavaThread | None) -> JavaThread | None:
        java_thread = self._thread_of(continuation)
        if java_thread is None:
            return None
        state, activity = self._virtual_states(java_thread.java_class).of(java_thread)
        if state in ("NEW", "TERMINATED"):
            return None
        if carrier and (state, activity) == RUNNING:
            state, activity = self._status(self._view(carrier.address))
        address = java_thread.address
        thread = JavaThread("", address, address, None, None, state, True, activity, virtual=True, carrier=carrier)
        with self.problems.guard(f"the virtual thread at {address:#x}"):
            _fill_from_object(thread, java_thread)
        thread.name = thread.name or f"VirtualThread[#{thread.java_id}]"
        return thread

    def _stacks(self, thread: JavaThread) -> Sequence[JavaStack]:
        with self.problems.guard(f"the stack of {thread.name}"):
            if thread.virtual and not thread.carrier:
                return self._unmounted_stack(thread)
            if not thread.virtual and self._current_continuation(thread.address):
                return self._carrier_stacks(thread)
            return [self._running_stack(thread.carrier or thread, thread.name)[0]]
        return []

    @remembered
    def _running_stack(self, thread: JavaThread, name: str) -> tuple[JavaStack, MonitorRecords]:
        """Return the stack that a J9VMThread points to, and the monitor records that its frames did not claim."""
        vm_thread = self._view(thread.address)
        records = MonitorRecords(vm_thread, name, self.problems)
        records.two_stacks = self._shares_records(vm_thread)
        stack = self._walk(stack_of_thread(self.stack_layout(), thread, name, self._registers_of), records, name)
        if not records.two_stacks:
            records.report_unclaimed()
        with self.problems.guard(f"the locks in the compiled frames of {name}"):
            correct_locks(self.stack_layout(), stack, partial(self._monitors.entries_by_frames, vm_thread))
        return stack, records

    def _shares_records(self, vm_thread: Struct) -> bool:
        """Return whether the thread's one list of records serves a mounted continuation and its carrier.

        From Java 24 mounting swaps the lists, unless -XX:-YieldPinnedVirtualThreads was given.
        Source: swapFieldsWithContinuation in oti/ContinuationHelpers.hpp, OpenJ9 0.51 to 0.59.
        """
        if not self._current_continuation(vm_thread.address):
            return False
        if not self._types.has("J9VMContinuation", "monitorEnterRecords"):
            return True
        swaps = self._types.constant("J9Consts", "J9_EXTENDED_RUNTIME3_YIELD_PINNED_CONTINUATION")
        return not self._java_vm["extendedRuntimeFlags3"] & swaps

    @remembered
    def _carrier_stacks(self, thread: JavaThread) -> Sequence[JavaStack]:
        """Return a carrier's own stacks. Mounting swaps two stacks, so its own is in the J9VMContinuation."""
        continuation = self.continuation_of(thread)
        with self.problems.held_back() as inner_problems:
            inner, records = self._running_stack(thread, thread.name)
        if not records.two_stacks:
            records = MonitorRecords(continuation, thread.name, self.problems)
        records.two_stacks = False
        own = self._walk(StackStart.of_continuation(continuation), records, thread.name)
        records.report_unclaimed()
        if self._carried_by(thread):
            return [own]
        self.problems.repeat(inner_problems)
        return [inner, own]  # A bare continuation is part of the thread that runs it.

    @remembered
    def _unmounted_stack(self, thread: JavaThread) -> Sequence[JavaStack]:
        continuation = self.continuation_of(thread)
        if not continuation:
            if thread.state != "RUNNABLE":
                raise Damaged(f"it is {thread.state}, but its continuation has no stack", thread.object)
            return []  # It has not run yet.
        if continuation.address in self.mounted_continuations():  # It then holds its carrier's frames.
            raise Damaged("its continuation is mounted, but no carrier names it", continuation.address)
        records = MonitorRecords(continuation, thread.name, self.problems)
        stack = self._walk(StackStart.of_continuation(continuation), records, thread.name)
        records.report_unclaimed()
        return [stack]

    @remembered
    def mounted_continuations(self) -> set[int]:
        """Return the address of each J9VMContinuation that a J9VMThread is running."""
        return {vm_thread["currentContinuation"] for vm_thread in self._vm_threads()}

    def _walk(self, start: StackStart, records: MonitorRecords, name: str) -> JavaStack:
        stack = JavaStack(start, [], [])
        if start.j2i is None:  # A walk from a frame that a user named is only a part of the stack.
            self._walked[start.extent] = stack
        with self.problems.guard(f"the stack of {name} cannot be walked further"):
            for physical in walk(self.stack_layout(), start):
                stack.physical.append(physical)
                with self.problems.guard(f"the frame of {name} at {physical.bp:#x}"):
                    stack.frames.extend(java_frames(self.stack_layout(), start, physical, records))
        return stack


def _fill_from_object(thread: JavaThread, java_thread: JavaObject) -> None:
    java = as_thread(java_thread)
    thread.java_id = java.integer("tid")
    if java.has_field("holder") and (holder := java.reference("holder")):
        thread.daemon = bool(holder.expect("daemon"))
    elif java.has_field("isDaemon"):
        thread.daemon = bool(java.expect("isDaemon"))
    thread.name = thread.name or thread_name(java)
