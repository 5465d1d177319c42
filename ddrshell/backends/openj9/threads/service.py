"""OpenJ9's platform and virtual threads."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.stacks.frames import OpenJ9Frame, Stack, java_frames
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.locks import MonitorRecords
from ddrshell.backends.openj9.stacks.running import stack_of_thread
from ddrshell.backends.openj9.stacks.unmapped_locks import correct_locks, objects_in
from ddrshell.backends.openj9.stacks.walker import StackStart, walk
from ddrshell.backends.openj9.threads.continuations import listed_continuations
from ddrshell.backends.openj9.threads.states import platform_status
from ddrshell.javalib.strings import string_text
from ddrshell.javalib.thread_states import RUNNING, Status, VirtualStates
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.signatures import modified_utf8
from ddrshell.model.threads import Frame, FrameSlot, JavaThread, Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain, remembered

if TYPE_CHECKING:
    from ddrshell.backends.openj9.stacks.references import StackReference
    from ddrshell.backends.openj9.vm import OpenJ9

MAX_NAME = 1 << 16
THREAD_CONTINUATION = "java.lang.VirtualThread$VThreadContinuation"


class OpenJ9Threads(Threads):
    def __init__(self, vm: "OpenJ9") -> None:
        self.vm = vm
        self.problems = vm.problems
        self._has_continuations = vm.types.has("J9VMThread", "currentContinuation")
        self._virtual_states: dict[JavaClass, VirtualStates] = {}

    @remembered
    def platform(self) -> Sequence[JavaThread]:
        return [self._platform_thread(vm_thread) for vm_thread in self._vm_threads()]

    @remembered
    def virtual(self) -> Sequence[JavaThread]:
        if not self._has_continuations:
            return []
        threads = {thread.object: thread for thread in self._mounted().values()}
        for continuation in listed_continuations(self.vm, self._vm_threads()):
            with self.problems.guard(f"the virtual thread of the continuation at {continuation:#x}"):
                if found := self._virtual_thread(self._object(continuation), None):
                    threads.setdefault(found.object, found)
        return sorted(threads.values(), key=lambda thread: thread.java_id or 0)

    def mounted_on(self, carrier: JavaThread) -> JavaThread | None:
        if not (self._has_continuations and self._view(carrier.address)["currentContinuation"]):
            return None
        return self._mounted().get(carrier)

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
        """Return a virtual thread's J9VMContinuation, which is null before it first runs."""
        return self.vm.types.view("J9VMContinuation", self._object(thread.object).required("cont").integer("vmRef"))

    @remembered
    def frames(self, thread: JavaThread) -> Sequence[Frame]:
        return [frame for stack in self._stacks(thread) for frame in stack.frames]

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        from ddrshell.backends.openj9.stacks.slots import frame_slots

        assert isinstance(frame, OpenJ9Frame)
        slots = []
        with self.problems.guard(f"the slots of {frame.method.full_name}"):
            for slot in frame_slots(self._layout, frame, self._roots_in(frame.extent)):
                slots.append(slot)
        return slots

    def stack_references(self, thread: JavaThread) -> Iterator["StackReference"]:
        """Every non-null word of the thread's Java stack that is, or may be, a reference to the heap."""
        from ddrshell.backends.openj9.stacks.references import stack_references

        for stack in self._stacks(thread):
            yield from stack_references(self._layout, stack)

    def objects_in_compiled_frames(self, thread: JavaThread) -> Iterator[int]:
        for stack in self._stacks(thread):
            for frame in stack.frames:
                if frame.kind == "compiled" and frame.physical.built:
                    yield from objects_in(self._layout, stack, frame)

    def call_in_groups(self, thread: JavaThread) -> Iterator[list[Frame]]:
        """The frames, in one group for each call from C into Java."""
        for stack in self._stacks(thread):
            calls = sorted(physical.bp for physical in stack.physical if physical.kind == "call-in")
            groups: list[list[Frame]] = [[] for _ in range(len(calls) + 1)]
            for frame in stack.frames:
                groups[bisect_left(calls, frame.physical.bp)].append(frame)
            yield from groups if groups[-1] else groups[:-1]

    @remembered
    def _roots_in(self, extent: range) -> set[int]:
        from ddrshell.backends.openj9.stacks.references import stack_references

        exact = {found.word for found in stack_references(self._layout, self._walked[extent]) if found.exact}
        return exact | self._roots_in_threads()

    @remembered
    def _roots_in_threads(self) -> set[int]:
        return {vm_thread["threadObject"] for vm_thread in self._vm_threads()}

    @cached_property
    def _walked(self) -> dict[range, Stack]:
        return {}

    def _view(self, address: int) -> Struct:
        return self.vm.types.view("J9VMThread", address)

    def _object(self, address: int) -> JavaObject:
        return JavaObject(self.vm.objects, address)

    @cached_property
    def _layout(self) -> StackLayout:
        return StackLayout(self.vm)

    @remembered
    def _vm_threads(self) -> Sequence[Struct]:
        """The threads form a ring. Where it is broken, the rest is reached from the other side."""
        forward, whole = self._ring("linkNext")
        if whole and len(forward) < self.vm.java_vm["totalThreadCount"]:  # A link may cut across the ring.
            with self.problems.held_back():  # So it seems, too, while a thread is being added.
                skipped = set(self._ring("linkPrevious")[0]) - set(forward)
            if skipped or not forward:
                whole = False
                self.problems.report("the list of threads skips some that the VM counts", min(skipped, default=None))
        backward = [] if whole else self._ring("linkPrevious")[0]
        return [self._view(address) for address in dict.fromkeys([*forward, *reversed(backward)])]

    def _ring(self, link: str) -> tuple[list[int], bool]:
        java_vm, found = self.vm.java_vm, []

        def following(address: int) -> int:
            if successor := self._view(address)[link]:
                return successor
            raise Damaged(f"{link} of the J9VMThread at {address:#x} is null", address)

        with self.problems.guard("the list of threads"):
            for address in chain(java_vm["mainThread"], following, ring=True):
                if self._view(address)["javaVM"] != java_vm.address:
                    raise Damaged(f"{address:#x} is not a J9VMThread of this VM", address)
                found.append(address)
            return found, True
        return found, False

    def _platform_thread(self, vm_thread: Struct) -> JavaThread:
        address = vm_thread.address
        thread = JavaThread("", address, 0, None, None, "UNKNOWN", None)
        what = f"the J9VMThread at {address:#x}"
        with self.problems.guard(f"the state of {what}"):
            # While a virtual thread is mounted, threadObject is the virtual one.
            own = (self._has_continuations and vm_thread["carrierThreadObject"]) or vm_thread["threadObject"]
            thread.object = self.vm.objects.current(own)
            daemon_flag = self.vm.types.constant("J9Consts", "J9_PRIVATE_FLAGS_DAEMON_THREAD")
            thread.daemon = bool(vm_thread["privateFlags"] & daemon_flag)
            thread.state, thread.activity = self._status(vm_thread)
            if os_thread := vm_thread.follow("osThread", as_type="J9AbstractThread"):
                thread.native_id = os_thread["tid"] or None
        with self.problems.guard(f"the name of {what}"):
            thread.name = self._native_name(vm_thread)
        with self.problems.guard(f"the Thread object of {what}"):
            if thread.object:
                _describe_from_object(thread, self._object(thread.object))
        with suppress(Damaged):  # It is reported with the virtual threads.
            if self._has_continuations and self._carried_by(thread):
                thread.activity = "carrying a virtual thread"
        thread.name = thread.name or f"thread-{address:#x}"
        return thread

    def _status(self, vm_thread: Struct) -> Status:
        has_monitor = False
        with suppress(Damaged):  # It is reported with what the thread waits for.
            if target := vm_thread["blockingEnterObject"]:
                has_monitor = bool(self.vm.locks.entries_by(vm_thread, self.vm.objects.current(target)))
        return platform_status(vm_thread, has_monitor=has_monitor)

    def _native_name(self, vm_thread: Struct) -> str:
        """The VM's copy of the name, which threads without a Thread object have too."""
        start = vm_thread.follow("omrVMThread")["threadName"]
        if not start:
            return ""
        end = next(self.vm.memory.find(b"\0", start, start + MAX_NAME), start + MAX_NAME)
        return modified_utf8(self.vm.memory.read(start, end - start))

    def _carried_by(self, thread: JavaThread) -> int:
        """Return the continuation of the virtual thread that is mounted on this one, or 0."""
        if not (thread.object and self._view(thread.address)["currentContinuation"]):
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
        self.problems.report(
            f"the continuation at {continuation.address:#x} has a stack, but its vthread field is null",
            continuation.address,
        )
        return continuation.required("runnable").required("val$vthread")  # Its task knows the thread too.

    def _virtual_thread(self, continuation: JavaObject, carrier: JavaThread | None) -> JavaThread | None:
        java_thread = self._thread_of(continuation)
        if java_thread is None:
            return None
        state, activity = self._virtual_status(java_thread)
        if state in ("NEW", "TERMINATED"):
            return None
        if carrier and (state, activity) == RUNNING:
            state, activity = self._status(self._view(carrier.address))
        address = java_thread.address
        thread = JavaThread("", address, address, None, None, state, True, activity, virtual=True, carrier=carrier)
        with self.problems.guard(f"the virtual thread at {address:#x}"):
            _describe_from_object(thread, java_thread)
        thread.name = thread.name or f"VirtualThread[#{thread.java_id}]"
        return thread

    def _virtual_status(self, java_thread: JavaObject) -> Status:
        java_class = java_thread.java_class
        if java_class not in self._virtual_states:
            self._virtual_states[java_class] = VirtualStates(self.vm.objects, java_class)
        return self._virtual_states[java_class].of(java_thread)

    def _stacks(self, thread: JavaThread) -> Sequence[Stack]:
        with self.problems.guard(f"the stack of {thread.name}"):
            if thread.carrier:
                return [self._running_stack(thread.carrier, thread.name)[0]]
            if thread.virtual:
                return self._unmounted_stack(thread)
            if not (self._has_continuations and self._view(thread.address)["currentContinuation"]):
                return [self._running_stack(thread, thread.name)[0]]
            return self._carrier_stacks(thread)
        return []

    @remembered
    def _running_stack(self, thread: JavaThread, name: str) -> tuple[Stack, MonitorRecords]:
        """The stack that a J9VMThread points to, and the monitor records that its frames did not claim."""
        vm_thread = self._view(thread.address)
        records = MonitorRecords(self.vm, vm_thread, name)
        records.two_stacks = self._shares_records(vm_thread)
        stack = self._walk(stack_of_thread(self._layout, vm_thread, thread.native_id, name), records, name)
        if not records.two_stacks:
            records.report_unclaimed()
        with self.problems.guard(f"the locks in the compiled frames of {name}"):
            correct_locks(self._layout, stack, partial(self.vm.locks.entries_by_frames, vm_thread))
        return stack, records

    def _shares_records(self, vm_thread: Struct) -> bool:
        """Whether the thread's one list of records serves a mounted continuation and its carrier.

        From Java 24 mounting swaps the lists, unless -XX:-YieldPinnedVirtualThreads was given.
        Source: swapFieldsWithContinuation in oti/ContinuationHelpers.hpp, OpenJ9 0.51 to 0.59.
        """
        if not (self._has_continuations and vm_thread["currentContinuation"]):
            return False
        if not self.vm.types.has("J9VMContinuation", "monitorEnterRecords"):
            return True
        swaps = self.vm.types.constant("J9Consts", "J9_EXTENDED_RUNTIME3_YIELD_PINNED_CONTINUATION")
        return not self.vm.java_vm["extendedRuntimeFlags3"] & swaps

    @remembered
    def _carrier_stacks(self, thread: JavaThread) -> Sequence[Stack]:
        """Mounting swaps the two stacks, so the carrier's own is in the J9VMContinuation."""
        vm_thread = self._view(thread.address)
        continuation = vm_thread.follow("currentContinuation")
        with self.problems.held_back() as inner_problems:
            inner, records = self._running_stack(thread, thread.name)
        if not records.two_stacks:
            records = MonitorRecords(self.vm, continuation, thread.name)
        records.two_stacks = False
        own = self._walk(StackStart.of_continuation(continuation), records, thread.name)
        records.report_unclaimed()
        if self._carried_by(thread):
            return [own]
        self.problems.repeat(inner_problems)
        return [inner, own]  # A bare continuation is part of the thread that runs it.

    @remembered
    def _unmounted_stack(self, thread: JavaThread) -> Sequence[Stack]:
        continuation = self.continuation_of(thread)
        if not continuation:
            if thread.state != "RUNNABLE":
                raise Damaged(f"it is {thread.state}, but its continuation has no stack", thread.object)
            return []  # It has not run yet.
        if continuation.address in self._running_continuations():  # It then holds its carrier's frames.
            raise Damaged("its continuation is mounted, but no carrier names it", continuation.address)
        records = MonitorRecords(self.vm, continuation, thread.name)
        stack = self._walk(StackStart.of_continuation(continuation), records, thread.name)
        records.report_unclaimed()
        return [stack]

    @remembered
    def _running_continuations(self) -> set[int]:
        return {vm_thread["currentContinuation"] for vm_thread in self._vm_threads()}

    def _walk(self, start: StackStart, records: MonitorRecords, name: str) -> Stack:
        stack = self._walked[start.extent] = Stack(start, [], [])
        with self.problems.guard(f"the stack of {name} cannot be walked further"):
            for physical in walk(self._layout, start):
                stack.physical.append(physical)
                with self.problems.guard(f"the frame of {name} at {physical.bp:#x}"):
                    stack.frames.extend(java_frames(self._layout, start, physical, records))
        return stack


def _describe_from_object(thread: JavaThread, java_thread: JavaObject) -> None:
    """Reads the fields that java.lang.Thread itself declares, as a subclass may have its own `name`."""
    fields = {
        field.name: field
        for field in java_thread.java_class.instance_fields
        if field.declared_in.name == "java.lang.Thread"
    }
    if not fields:
        raise Damaged(f"{java_thread.address:#x} is a {java_thread.java_class.name}, not a Thread", java_thread.address)

    def read(*names: str) -> object:
        return next((java_thread.expect(fields[name]) for name in names if name in fields), None)

    if isinstance(java_id := read("tid"), int):
        thread.java_id = java_id
    holder = read("holder")
    if isinstance(daemon := holder.expect("daemon") if isinstance(holder, JavaObject) else read("isDaemon"), bool):
        thread.daemon = daemon
    if not thread.name and isinstance(name := read("name"), JavaObject):
        thread.name = string_text(name)
