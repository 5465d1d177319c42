"""Threads, their stacks, and the objects that each frame keeps."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import ERASED, Catalogue, ClassRecord, FrameRecord, Root, Trace
from ddrshell.backends.hprof.classes import OBJECT, HprofClass
from ddrshell.backends.hprof.jhsdb import paired_traces
from ddrshell.backends.hprof.objects import HprofObjects
from ddrshell.backends.hprof.sanitised import SanitisedObjects
from ddrshell.javalib.thread_objects import as_thread, describe, thread_name
from ddrshell.javalib.thread_states import RUNNING, VirtualStates
from ddrshell.model.classes import NATIVE, NamedMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import HPROF
from ddrshell.model.threads import Frame, FrameKind, FrameSlot, JavaThread, NamedFrame, Threads
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, remembered

VIRTUAL = "java.lang.VirtualThread"
UNMOUNTED_LEFT_OUT = (
    "the file lists no unmounted virtual thread, as none from JDK 21 or jhsdb does; "
    "if there were any, what only their frames kept counts as garbage"
)
NO_STACKS = "the file has no stacks, as none from JDK 5, the hprof agent or JDK 8's 'jmap -F' has"
LOST_STACKS = "the file lacks the stacks of some threads"
NO_LOCALS = (
    "the file has no roots for the locals of frames, as none from jhsdb up to JDK 25 has; "
    "so what only a running method keeps counts as garbage"
)
UNPAIRED = "jhsdb does not say which stack is whose, and here their order does not tell; they are listed as 'stack N'"
ERASED_METHODS = "a sanitiser has erased the names of methods in this file, so what a thread does cannot be told"


@dataclass(eq=False, repr=False)
class HprofFrame(NamedFrame):
    roots: Sequence[Root] = ()


class HprofThreads(Threads):
    def __init__(self, catalogue: Catalogue, objects: HprofObjects, problems: Problems) -> None:
        self._catalogue, self._objects, self.problems = catalogue, objects, problems
        self._methods: dict[tuple[int, str, str], NamedMethod] = {}
        self._traces: dict[JavaThread, Sequence[int]] = {}
        self._stackless: dict[JavaThread, str] = {}  # with the reason
        self.serials: dict[JavaThread, int] = {}

    def platform(self) -> Sequence[JavaThread]:
        return [thread for thread in self._all() if not thread.virtual]

    def virtual(self) -> Sequence[JavaThread]:
        listed = [thread for thread in self._all() if thread.virtual]
        if self._has_unmounted_stacks and all(thread.carrier for thread in listed):
            self.problems.report(UNMOUNTED_LEFT_OUT)
        return listed

    def frames(self, thread: JavaThread) -> Sequence[HprofFrame]:
        frames = self.recorded_frames(thread)
        if reason := self._stackless.get(thread):
            self.problems.report(reason)
        if any(frame.method.name == ERASED for frame in frames):
            self.problems.report(ERASED_METHODS)
        return frames

    @remembered
    def recorded_frames(self, thread: JavaThread) -> Sequence[HprofFrame]:
        """Return the frames, with no word on what the writer left out."""
        kept: dict[int, list[Root]] = {}
        for root in self.roots_by_thread.get(self.serials[thread], ()):
            kept.setdefault(root.place if root.tag in (f.JAVA_FRAME, f.JNI_LOCAL) else -1, []).append(root)
        frames = []
        for depth, record in enumerate(self._catalogue.frames[place] for place in self._traces[thread]):
            kind: FrameKind = "native" if record.line == f.NATIVE_LINE else "unknown"
            line = record.line if record.line > 0 else None
            frames.append(HprofFrame(self._method(record), kind, source_line=line, roots=kept.get(depth, ())))
        return frames

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        if not self.has_locals:
            self.problems.report(NO_LOCALS)
        roots = frame.roots if isinstance(frame, HprofFrame) else ()
        ids = dict.fromkeys(root.id for root in roots if self._objects.is_object(root.id))
        if self._catalogue.losses and (self._catalogue.lacks_roots or any(root.id not in ids for root in roots)):
            self.problems.report(f"frames may keep more objects than are shown: {self._catalogue.losses[0]}")
        return [FrameSlot("object", at, None, key, OBJECT, self._objects.wrap(key)) for at, key in enumerate(ids)]

    @cached_property
    def roots_by_thread(self) -> Mapping[int, Sequence[Root]]:
        by_thread: dict[int, list[Root]] = {}
        for root in self._catalogue.roots:
            if root.thread and root.tag != f.THREAD:
                by_thread.setdefault(root.thread, []).append(root)
        return by_thread

    @cached_property
    def has_locals(self) -> bool:
        """Return False if the writer records no locals. The JVM's own threads always have some."""
        return self._catalogue.lacks_roots or any(root.tag == f.JAVA_FRAME for root in self._catalogue.roots)

    @cached_property
    def has_stacks(self) -> bool:
        return any(trace.frames for trace in self._catalogue.traces)

    @cached_property
    def _has_unmounted_stacks(self) -> bool:
        counts = zip(self._catalogue.classes, self._catalogue.instances, strict=True)
        return any(record.name == "jdk.internal.vm.StackChunk" and count for record, count in counts)

    @remembered
    def _all(self) -> Sequence[JavaThread]:
        traces = {trace.serial: trace for trace in self._catalogue.traces}
        roots = {root.thread: root for root in self._catalogue.roots if root.tag == f.THREAD}
        if self._catalogue.writer == "agent":  # It has a thread with no object, for roots whose thread it lost.
            roots = {serial: root for serial, root in roots.items() if root.id}
        if self._catalogue.writer == "jhsdb" and self._catalogue.lacks_roots:
            roots = {}  # Its roots and its traces number the threads differently, and only whole lists can be paired.
        if self._catalogue.lacks_roots:
            self.problems.report(f"threads may lack their names and objects: {self._catalogue.losses[0]}")
            stacks = (trace for trace in traces.values() if trace.thread and trace.thread not in roots)
            roots |= {trace.thread: Root(f.THREAD, 0, trace.thread, trace.serial) for trace in stacks}
        threads = []
        for serial, root in sorted(roots.items()):
            thread = JavaThread(f"thread {serial}", root.id or serial, 0, None, None, "UNKNOWN", None)
            self.serials[thread] = serial
            self._traces[thread] = traces[root.place].frames if root.place in traces else ()
            if root.place not in traces and self._catalogue.writer != "agent":
                self._stackless[thread] = LOST_STACKS
            elif not self.has_stacks:
                self._stackless[thread] = NO_STACKS
            with self.problems.guard(f"the Thread object of thread {serial}"):
                if java := self._objects.wrap(root.id):
                    self._describe(thread, java)
            threads.append(thread)
        if self._catalogue.writer == "jhsdb" and self.has_stacks and not self._catalogue.lacks_roots:
            threads += self._pair(threads, [trace for trace in self._catalogue.traces if trace.thread])
        by_object = {thread.object: thread for thread in threads if not thread.virtual}
        for thread in (thread for thread in threads if thread.virtual):
            with self.problems.guard(f'the state of "{thread.name}"'):
                self._describe_virtual(thread, by_object)
        return threads

    def _pair(self, threads: Sequence[JavaThread], traces: Sequence[Trace]) -> list[JavaThread]:
        """Give each thread its trace. If that cannot be done, return a nameless thread for each trace."""
        if (pairs := paired_traces(threads, traces)) is not None:
            self._traces |= {thread: trace.frames for thread, trace in pairs.items()}
            return []
        self.problems.report(UNPAIRED)
        self._stackless |= dict.fromkeys(threads, UNPAIRED)
        nameless = []
        for trace in (trace for trace in traces if trace.frames):
            thread = JavaThread(f"stack {trace.thread}", trace.thread, 0, None, None, "UNKNOWN", None)
            self.serials[thread], self._traces[thread] = -trace.thread, trace.frames
            nameless.append(thread)
        return nameless

    def _describe(self, thread: JavaThread, java: JavaObject) -> None:
        thread.object, thread.virtual = java.address, java.java_class.name == VIRTUAL
        objects = self._objects
        if not isinstance(objects, SanitisedObjects):
            _describe_whole(thread, java)
            return
        # The loss goes into the name, and not into a problem: that would make every answer about roots partial.
        name = as_thread(java).reference("name")
        array = name.reference("value") if name and not name.java_class.is_array else name
        is_erased = array is not None and objects.is_erased(array.address)
        with self.problems.held_back(), suppress(Damaged) if is_erased else nullcontext():
            _describe_whole(thread, java)
        if objects.erased.numbers:
            thread.java_id, thread.state, thread.activity, thread.daemon = None, "UNKNOWN", None, None
        if is_erased:
            thread.name = f"<name erased by a sanitiser> #{thread.java_id or self.serials[thread]}"

    def _describe_virtual(self, thread: JavaThread, platform: Mapping[int, JavaThread]) -> None:
        if isinstance(self._objects, SanitisedObjects) and self._objects.erased.numbers:
            return
        java = JavaObject(self._objects, thread.object)
        status, carrier = VirtualStates(self._objects, java.java_class).of(java), java.reference("carrierThread")
        thread.carrier, thread.daemon = platform.get(carrier.address) if carrier else None, True
        thread.name = thread.name or f"virtual #{thread.java_id}"
        mounted = thread.carrier if status == RUNNING else None
        thread.state, thread.activity = (mounted.state, mounted.activity) if mounted else status

    def _method(self, record: FrameRecord) -> NamedMethod:
        # Methods whose names are erased may differ wherever their lines do.
        key = record.class_id, record.method, str(record.line) if record.method == ERASED else record.signature
        if key not in self._methods:
            classes = self._objects.classes
            stand_in = ClassRecord(0, record.class_name, 0, 0, [], [], 0, 0, 0)
            owner = classes.by_id.get(record.class_id) or HprofClass(classes, stand_in, record.class_id)
            owner.source_file = record.source if record.source not in ("", "Unknown Source") else None
            method = self._methods[key] = NamedMethod(HPROF, owner.name, record.method, owner.source_file)
            method.owner, method.modifiers = owner, NATIVE if record.line == f.NATIVE_LINE else 0
            method.signature = "()V" if record.signature == ERASED else record.signature
        return self._methods[key]


def _describe_whole(thread: JavaThread, java: JavaObject) -> None:
    base = as_thread(java)
    if base.has_field("daemon") or base.has_field("holder"):
        describe(thread, java)
    else:  # OpenJ9 keeps the state outside the heap.
        thread.name = thread_name(base)
