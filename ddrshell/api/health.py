"""`session.health`: why the dump exists, and how full the VM's memory is. None of it takes a heap walk."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.crash.refused_size import refused_size
from ddrshell.javalib.buffer_pools import direct_buffers, mapped_buffers
from ddrshell.javalib.values import simple_value
from ddrshell.model.incident import Reason
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.model.vitals import Backlog, Clock, Event, MemoryArea, OutOfMemory, Usage
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Unsupported

# By words in the error's message.
AREAS = {
    "heap space": "heap",
    "GC overhead": "heap",
    "exceeds VM limit": "heap",
    "Metaspace": "metaspace",
    "class space": "class space",
    "irect buffer": "direct buffers",
    "thread": "thread stacks",
}
DEFINERS, DEFINING_DEPTH, ROOMY = ("defineClass", "defineAnonymousClass", "forName0", "findBootstrapClass"), 3, 0.85


class Health:
    def __init__(self, vm: Vm, cause: Cause, counted_bytes: Callable[[], int]) -> None:
        """`counted_bytes` walks the heap, and serves a dump that keeps no figure for its use."""
        self._vm, self._cause, self._counted_bytes = vm, cause, counted_bytes

    def out_of_memory(self) -> OutOfMemory | None:
        """Return the error that the dump was taken for. One that was caught is at most an object in the heap."""
        incident, thread = self._cause.incident(), self._cause.thread()
        if incident.reason not in (Reason.JAVA_MEMORY, Reason.NATIVE_MEMORY):
            return None
        message, java = incident.message, thread if isinstance(thread, JavaThread) else None
        if thrown := self._vm.objects.wrap(incident.exception):
            words = simple_value(thrown.field_of("java.lang.Throwable", "detailMessage"))
            message = message or (words if isinstance(words, str) else None)
        usual = "heap" if incident.reason == Reason.JAVA_MEMORY else "native memory"
        area = next((area for words, area in AREAS.items() if words in (message or "")), usual)
        if not self._vm.target.has_process and java and self._was_defining_class(java):
            area = "metaspace"
        return OutOfMemory(area, message, java, refused_size(self._vm, java) if java and area == "heap" else None)

    def failed_thread(self) -> JavaThread | None:
        """The one whose crash or error the dump was taken for."""
        thread = self._cause.thread()
        return thread if isinstance(thread, JavaThread) else None

    def areas(self) -> tuple[list[MemoryArea], dict[str, str]]:
        """Each area that the dump tells of; and by name, why it does not tell of the others."""
        vm = self._vm
        readers: dict[str, Callable[[], Iterable[MemoryArea]]] = {
            "heap": lambda: [self.heap()],
            "metaspace": lambda: [area._replace(limits_committed=True) for area in vm.vitals.class_areas()],
            "code cache": lambda: [vm.vitals.code_cache()],
            "direct buffers": lambda: [direct_buffers(vm.objects)],
            "mapped buffers": lambda: [mapped_buffers(vm.objects)],
            "thread stacks": lambda: [self._stacks()],
            "finalizer queue": lambda: [MemoryArea("finalizer queue", members=self.finalizer_queue().length)],
        }
        found, lacking = list[MemoryArea](), {}
        for name, read in readers.items():
            try:
                with vm.problems.guard(f"the {name}"):
                    found += read()
            except Unsupported as reason:
                lacking[name] = str(reason)
        return found, lacking

    def area(self, name: str) -> MemoryArea | None:
        return next((area for area in self.areas()[0] if area.name == name), None)

    def known_area(self, name: str) -> MemoryArea | None:
        """As `area`, but raises Unsupported if this kind of dump never tells."""
        if reason := self.areas()[1].get(name):
            raise Unsupported(reason)
        return self.area(name)

    def heap(self) -> MemoryArea:
        """Its use includes garbage."""
        if not self._vm.heap_shape.has_spaces:
            return MemoryArea("heap", self._counted_bytes(), None, self._vm.heap_shape.capacity(), option="-Xmx")
        spaces = self._vm.heap_shape.spaces()
        used = None if any(space.used is None for space in spaces) else sum(space.used or 0 for space in spaces)
        committed = sum(space.end - space.start for space in spaces)
        return MemoryArea("heap", used, committed, self._vm.heap_shape.capacity(), option="-Xmx")

    def class_memory(self) -> Mapping[JavaObject | None, Usage]:
        """By loader; None is the boot loader."""
        return {self._vm.objects.wrap(loader): usage for loader, usage in self._vm.vitals.class_memory().items()}

    def finalizer_queue(self) -> Backlog:
        return self._vm.vitals.finalizer_queue()

    def clock(self) -> Clock:
        return self._vm.vitals.clock()

    def events(self) -> Sequence[Event]:
        return self._vm.vitals.events()

    def _was_defining_class(self, thread: JavaThread) -> bool:
        """With room in the heap, that is where the metaspace runs out."""
        names = (frame.method.name for frame in self._vm.threads.frames(thread)[:DEFINING_DEPTH])
        return any(name.startswith(DEFINERS) for name in names) and (self.heap().fill or 0) < ROOMY

    def _stacks(self) -> MemoryArea:
        """What is reserved for them. A thread touches only as much as it has needed."""
        if not self._vm.target.has_process:
            return MemoryArea("thread stacks", members=len(self._vm.threads.platform()))
        reserved = sum(stack.stop - stack.start for _, stack in self._vm.thread_stacks())
        return MemoryArea("thread stacks", None, reserved, None, len(self._vm.threads.platform()))
