"""Threads, their stacks, and the objects that each frame keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ddrshell.backends.hprof.catalogue import Catalogue, ClassRecord, FrameRecord, Root
from ddrshell.backends.hprof.classes import OBJECT, HprofClass
from ddrshell.backends.hprof.objects import HprofObjects
from ddrshell.backends.hprof.reading import format as f
from ddrshell.javalib.thread_objects import as_thread, describe, thread_name
from ddrshell.javalib.thread_states import RUNNING, VirtualStates
from ddrshell.model.classes import NATIVE, JavaClass, JavaMethod, LocalVariable
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import Frame, FrameSlot, JavaThread, Threads
from ddrshell.problems import Problems, remembered

VIRTUAL, STACK_CHUNK = "java.lang.VirtualThread", "jdk.internal.vm.StackChunk"
UNMOUNTED_LEFT_OUT = (
    "the file lists no unmounted virtual thread, as none from JDK 21 does; "
    "if there were any, what only their frames kept counts as garbage"
)


class NamedMethod(JavaMethod):
    def __init__(self, owner: JavaClass, record: FrameRecord) -> None:
        self.address, self.owner, self.name, self.signature = 0, owner, record.method, record.signature
        self.modifiers = NATIVE if record.line == f.NATIVE_LINE else 0

    def line_at(self, bci: int) -> None:
        return None

    def local_variables(self) -> Sequence[LocalVariable]:
        return ()


@dataclass(eq=False, repr=False)
class HprofFrame(Frame):
    recorded_line: int = 0
    roots: Sequence[Root] = ()

    @property
    def line(self) -> int | None:
        return self.recorded_line if self.recorded_line > 0 else None


class HprofThreads(Threads):
    def __init__(self, catalogue: Catalogue, objects: HprofObjects, problems: Problems) -> None:
        self._catalogue, self._objects, self.problems = catalogue, objects, problems
        self._methods: dict[tuple[int, str, str], NamedMethod] = {}
        self._traces: dict[JavaThread, Sequence[int]] = {}
        self.serials: dict[JavaThread, int] = {}

    def platform(self) -> Sequence[JavaThread]:
        return [thread for thread in self._all() if not thread.virtual]

    def virtual(self) -> Sequence[JavaThread]:
        listed = [thread for thread in self._all() if thread.virtual]
        if self._has_unmounted_stacks and all(thread.carrier for thread in listed):
            self.problems.report(UNMOUNTED_LEFT_OUT)
        return listed

    @remembered
    def frames(self, thread: JavaThread) -> Sequence[HprofFrame]:
        kept: dict[int, list[Root]] = {}
        for root in self.roots_by_thread.get(self.serials[thread], ()):
            kept.setdefault(root.place if root.tag in (f.JAVA_FRAME, f.JNI_LOCAL) else -1, []).append(root)
        frames = []
        for depth, record in enumerate(self._catalogue.frames[place] for place in self._traces[thread]):
            frame = HprofFrame(self._method(record), "native" if record.line == f.NATIVE_LINE else "unknown")
            frame.recorded_line, frame.roots = record.line, kept.get(depth, ())
            frames.append(frame)
        return frames

    def slots(self, frame: Frame) -> Sequence[FrameSlot]:
        roots = frame.roots if isinstance(frame, HprofFrame) else ()
        ids = dict.fromkeys(root.id for root in roots if self._objects.is_object(root.id))
        return [FrameSlot("object", at, None, key, OBJECT, self._objects.wrap(key)) for at, key in enumerate(ids)]

    @cached_property
    def roots_by_thread(self) -> Mapping[int, Sequence[Root]]:
        found: dict[int, list[Root]] = {}
        for root in self._catalogue.roots:
            if root.thread and root.tag != f.THREAD:
                found.setdefault(root.thread, []).append(root)
        return found

    @cached_property
    def _has_unmounted_stacks(self) -> bool:
        counts = zip(self._catalogue.classes, self._catalogue.instances, strict=True)
        return any(record.name == STACK_CHUNK and count for record, count in counts)

    @remembered
    def _all(self) -> Sequence[JavaThread]:
        traces = {trace.serial: trace for trace in self._catalogue.traces}
        roots = {root.thread: root for root in self._catalogue.roots if root.tag == f.THREAD}
        if self._catalogue.lacks_roots:
            self.problems.report(f"threads may lack their names and objects: {self._catalogue.losses[0]}")
            stacks = (trace for trace in traces.values() if trace.thread and trace.thread not in roots)
            roots |= {trace.thread: Root(f.THREAD, 0, trace.thread, trace.serial) for trace in stacks}
        threads = []
        for serial, root in sorted(roots.items()):
            thread = JavaThread(f"thread {serial}", root.id or serial, 0, None, None, "UNKNOWN", None)
            self.serials[thread], self._traces[thread] = (
                serial,
                traces[root.place].frames if root.place in traces else (),
            )
            with self.problems.guard(f"the Thread object of thread {serial}"):
                if java := self._objects.wrap(root.id):
                    self._describe(thread, java)
            threads.append(thread)
        by_object = {thread.object: thread for thread in threads if not thread.virtual}
        for thread in (thread for thread in threads if thread.virtual):
            with self.problems.guard(f'the state of "{thread.name}"'):
                self._describe_virtual(thread, by_object)
        return threads

    def _describe(self, thread: JavaThread, java: JavaObject) -> None:
        base = as_thread(java)
        thread.object, thread.virtual = java.address, java.java_class.name == VIRTUAL
        if base.has_field("daemon") or base.has_field("holder"):
            describe(thread, java)
        else:  # OpenJ9 keeps the state outside the heap.
            thread.name = thread_name(base)

    def _describe_virtual(self, thread: JavaThread, platform: Mapping[int, JavaThread]) -> None:
        java = JavaObject(self._objects, thread.object)
        status, carrier = VirtualStates(self._objects, java.java_class).of(java), java.reference("carrierThread")
        thread.carrier, thread.daemon = platform.get(carrier.address) if carrier else None, True
        thread.name = thread.name or f"virtual #{thread.java_id}"
        mounted = thread.carrier if status == RUNNING else None
        thread.state, thread.activity = (mounted.state, mounted.activity) if mounted else status

    def _method(self, record: FrameRecord) -> NamedMethod:
        key = record.class_id, record.method, record.signature
        if key not in self._methods:
            classes = self._objects.classes
            stand_in = ClassRecord(0, record.class_name, 0, 0, [], [], 0, 0, 0)
            owner = classes.by_id.get(record.class_id) or HprofClass(classes, stand_in, record.class_id)
            owner.known_source = record.source if record.source not in ("", "Unknown Source") else None
            self._methods[key] = NamedMethod(owner, record)
        return self._methods[key]
