"""What each thread has at hand: the objects in its frames, and those a few fields away. It never walks the heap."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice, takewhile

from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.frame_objects import references
from ddrshell.javalib.executors import Executor, task_layers
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.javalib.sockets import Endpoints, endpoints_among
from ddrshell.model.classes import JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import remembered

MAX_FRAMES = 40  # of the program's own in one stack, whose objects are read
MAX_OBJECTS = 300  # whose fields are followed from one thread or task
MAX_TASKS = 200  # of one scheduler
STEPS = 2  # fields: from a lambda to its service, and from that to its pool
FAR_STEPS = 4  # for a thread at work: from its statement through the wrappers to the pooled connection
WRAPPERS = "java.util.concurrent.Executors$"


class Reach:
    """In a dump without objects, a thread has nothing at hand."""

    def __init__(self, dump: DumpReader, frames: Mapping[JavaThread, Sequence[Frame]], has_objects: bool) -> None:
        self._dump, self._frames, self.has_objects, self.problems = dump, frames, has_objects, dump.problems

    def objects_in(self, frames: Iterable[Frame]) -> list[JavaObject]:
        if self.has_objects:
            with self.problems.guard("the objects in the frames of a waiting thread"):
                return [each for frame in islice(frames, MAX_FRAMES) for each in self._dump.objects_in(frame)]
        return []

    def blocker(self, thread: JavaThread) -> JavaObject | None:
        """Return what a thread is parked on."""
        java = self._dump.vm.objects.wrap(thread.object) if self.has_objects else None
        blocker = java.field_of("java.lang.Thread", "parkBlocker") if java else None
        return blocker if isinstance(blocker, JavaObject) else None

    def in_call(self, thread: JavaThread) -> list[JavaObject]:
        """Return the objects in the class library's frames on top of a stack, the innermost first."""
        return self.objects_in(takewhile(is_library, self._frames[thread]))

    @remembered
    def at_hand(self, thread: JavaThread) -> Collection[JavaObject]:
        """Return the objects in the program's frames of a thread, and those that they lead to."""
        frames = (frame for frame in self._frames[thread] if not frame.method.class_name.startswith(CLASS_LIBRARY))
        return self._near(self.objects_in(frames))

    def can_reach(self, thread: JavaThread, objects: Collection[JavaObject]) -> bool:
        """Return whether a thread's frames, or the static fields that their code uses, lead to one of these objects."""
        return any(each in self._within_reach(thread) for each in objects)

    @remembered
    def _within_reach(self, thread: JavaThread) -> Collection[JavaObject]:
        own = [frame for frame in self._frames[thread] if not is_library(frame)][:MAX_FRAMES]
        statics = [each for frame in own for each in self._statics(frame.method)] if self.has_objects else []
        return self._near([*self.objects_in(own), *statics], FAR_STEPS)

    @remembered
    def _statics(self, method: JavaMethod) -> list[JavaObject]:
        """Return the objects in the static fields of a method's class, and of the classes that its code names."""
        vm = self._dump.vm
        with self.problems.guard(f"the static fields that {method.full_name} uses"):
            members = self._dump.members_named_by(method) if vm.has(Service.CODE) else []
            names = {method.class_name, *(member.partition("(")[0].rpartition(".")[0] for member in members)}
            classes = vm.classes.prepared(*sorted(name for name in names if not name.startswith(CLASS_LIBRARY)))
            fields = (field for each in classes for field in each.static_fields if field.is_reference)
            values = (vm.objects.read(vm.objects.static_slot(field)) for field in islice(fields, MAX_OBJECTS))
            return [value for value in values if isinstance(value, JavaObject)]
        return []

    def is_scheduled_with(self, pools: Iterable[Executor], objects: Collection[JavaObject]) -> bool:
        """Return whether a task that a scheduler or a timer has yet to run leads to one of these objects."""
        for pool in pools if self.has_objects else ():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                for task in islice(pool.tasks(), MAX_TASKS) if pool.is_scheduled else ():
                    if any(each in objects for each in self._near(list(task_layers(task)))):
                        return True
        return False

    @remembered
    def endpoints(self, thread: JavaThread) -> Endpoints | None:
        with self.problems.guard(f'the socket of "{thread.name}"'):
            return endpoints_among(self.in_call(thread))
        return None

    def clients(self, threads: Iterable[JavaThread]) -> set[JavaThread]:
        """Return the threads whose sockets were connected from here: they share a peer's port, and no local one."""
        ends = {thread: found for thread in threads if (found := self.endpoints(thread))}
        local, remote = Counter(end.local_port for end in ends.values()), Counter(end.port for end in ends.values())
        return {thread for thread, end in ends.items() if local[end.local_port] == 1 and remote[end.port] > 1}

    def _near(self, objects: Sequence[JavaObject], steps: int = STEPS) -> Collection[JavaObject]:
        reached, followed = dict.fromkeys(objects), 0
        with self.problems.guard("the objects that a thread's frames lead to"):
            for _ in range(steps):
                holders, followed = list(reached)[followed:MAX_OBJECTS], len(reached)
                for holder in holders:
                    name = holder.java_class.name
                    if not name.startswith(CLASS_LIBRARY) or name.startswith(WRAPPERS):
                        reached.update(dict.fromkeys(value for _, value in references(holder)))
        return reached
