"""`session.health`: why the dump exists, and how full the VM's memory is. None of it takes a heap walk."""

from collections.abc import Callable, Iterable, Sequence

from ddrshell.analysis.crash.cause import Cause
from ddrshell.analysis.crash.failed_allocation import requested_size
from ddrshell.analysis.facts.collector import CollectorHealth, RegionEnds, collector_health, region_ends
from ddrshell.analysis.facts.loaders import LoaderRow, loader_rows
from ddrshell.javalib.statics import direct_buffers, mapped_buffers
from ddrshell.model.incident import Reason
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vitals import Event, MemoryArea, OutOfMemory
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Unsupported

# The area that ran out, by words in the OutOfMemoryError's message.
AREAS = {
    "heap space": "heap",
    "GC overhead": "heap",
    "exceeds VM limit": "heap",
    "Metaspace": "metaspace",
    "class space": "class space",
    "PermGen": "permanent generation",
    "irect buffer": "direct buffers",
    "thread": "thread stacks",
}
DEFINERS = ("defineClass", "defineAnonymousClass", "forName0", "findBootstrapClass")  # methods that take metaspace
DEFINING_DEPTH = 3  # innermost frames that are searched for those
NEARLY_FULL = 0.85  # of an area's limit


class Health:
    """Internal, and may change: areas, cause, collector, events, failed_thread, heap, loaders, region_ends."""

    def __init__(self, vm: Vm, cause: Cause, counted_bytes: Callable[[], int]) -> None:
        """`counted_bytes` walks the heap, and serves a dump that keeps no figure for its use."""
        self._vm, self.cause, self._counted_bytes = vm, cause, counted_bytes

    def out_of_memory(self) -> OutOfMemory | None:
        """Return the error that the dump was taken for. One that was caught is at most an object in the heap."""
        incident, java = self.cause.incident(), self.failed_thread()
        if incident.reason not in (Reason.JAVA_MEMORY, Reason.NATIVE_MEMORY):
            return None
        message = incident.message or self.cause.exception_message()
        usual = "heap" if incident.reason == Reason.JAVA_MEMORY else "native memory"
        area = next((area for words, area in AREAS.items() if words in (message or "")), usual)
        if incident.reason == Reason.NATIVE_MEMORY and area != "thread stacks":
            # OpenJ9 has no message of its own for the memory of classes.
            area = "metaspace" if incident.event and java and self._was_defining_class(java) else usual
        elif not message and not self._vm.has(Service.PROCESS) and java and self._was_defining_class(java):
            area = area if (self.heap().fill or 0) >= NEARLY_FULL else "metaspace"
        return OutOfMemory(area, message, java, requested_size(self._vm, java) if java and area == "heap" else None)

    def failed_thread(self) -> JavaThread | None:
        """Return the Java thread whose crash or error the dump was taken for."""
        thread = self.cause.thread()
        return thread if isinstance(thread, JavaThread) else None

    def areas(self) -> tuple[list[MemoryArea], dict[str, str]]:
        """Return each area that the dump tells of; and by name, why it does not tell of the others."""
        vm, has_objects = self._vm, self._vm.has(Service.OBJECTS)
        readers: dict[str, Callable[[], Iterable[MemoryArea]]] = {
            "heap": lambda: [self.heap()],
            "metaspace": lambda: [area._replace(limits_committed=True) for area in vm.vitals.class_areas()],
            "code cache": lambda: [vm.vitals.code_cache()],
            "direct buffers": lambda: [direct_buffers(vm.objects) if has_objects else vm.vitals.direct_area()],
            "mapped buffers": lambda: [mapped_buffers(vm.objects)],
            "thread stacks": lambda: [self._stacks()],
            "finalizer queue": lambda: [MemoryArea("finalizer queue", members=vm.vitals.finalizer_queue().length)],
            "other areas": lambda: vm.vitals.other_areas(),
        }
        areas, lacking = list[MemoryArea](), {}
        for name, read in readers.items():
            try:
                with vm.problems.guard(f"the {name}"):
                    areas += read()
            except Unsupported as reason:
                lacking[name] = str(reason)
        return areas, lacking

    def area(self, name: str) -> MemoryArea | None:
        return next((area for area in self.areas()[0] if area.name == name), None)

    def heap(self) -> MemoryArea:
        """Return the heap as an area. Its use includes garbage."""
        if not self._vm.has(Service.HEAP):
            return self._vm.vitals.heap_area()
        limit = self._vm.heap_shape.capacity()
        if not self._vm.has(Service.HEAP_SPACES):
            return MemoryArea("heap", self._counted_bytes(), None, limit, option="-Xmx")
        spaces = self._vm.heap_shape.spaces()
        used = None if any(space.used is None for space in spaces) else sum(space.used or 0 for space in spaces)
        committed = sum(space.end - space.start for space in spaces)
        return MemoryArea("heap", used, committed, limit, option="-Xmx")

    def collector(self) -> CollectorHealth:
        """Return how often the collector has run, for how long, and what it has freed."""
        history = self._vm.vitals.gc_history()
        return collector_health(history, self._vm.vitals.clock().uptime)

    def region_ends(self) -> RegionEnds:
        return region_ends(self._vm)

    def loaders(self) -> Sequence[LoaderRow]:
        return loader_rows(self._vm)

    def events(self) -> Sequence[Event]:
        return self._vm.vitals.events()

    def _was_defining_class(self, thread: JavaThread) -> bool:
        names = (frame.method.name for frame in self._vm.threads.frames(thread)[:DEFINING_DEPTH])
        return any(name.startswith(DEFINERS) for name in names)

    def _stacks(self) -> MemoryArea:
        """Return what is reserved for threads' stacks. A thread touches only as much as it has needed."""
        if not self._vm.has(Service.PROCESS):
            listed = self._vm.vitals.stack_area()
            return listed or MemoryArea("thread stacks", members=len(self._vm.threads.platform()))
        reserved = sum(stack.stop - stack.start for _, stack in self._vm.thread_stacks())
        return MemoryArea("thread stacks", None, reserved, None, len(self._vm.threads.platform()))
