"""What each thread has at hand: the objects in its frames, and those a few fields away. It never walks the heap."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile, islice, takewhile

from ddrshell.analysis.code_paths import CodePaths
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.frame_objects import references
from ddrshell.javalib.blocking import blocking
from ddrshell.javalib.collections.layout import CONCURRENT
from ddrshell.javalib.executors import Executor, task_layers
from ddrshell.javalib.frames import CLASS_LIBRARY, is_library
from ddrshell.javalib.sockets import Endpoints, endpoints_among
from ddrshell.model.classes import JavaField, JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.problems import remembered

MAX_FRAMES = 40  # of the program's own in one stack, whose objects are read
MAX_OBJECTS = 300  # whose fields are followed from one thread or task
MAX_TASKS = 200  # of one scheduler
STEPS = 2  # fields: from a lambda to its service, and from that to its pool
FAR_STEPS = 4  # for a thread at work: from its statement through the wrappers to the pooled connection
HOOKS = "java.lang.ApplicationShutdownHooks"
WRAPPERS = "java.util.concurrent.Executors$"
RESTS = ("sleep", "thread", "latch", "condition", "file read")
# The class library's methods that end no other thread's wait, and hand nothing over.
ONLY_LOOKS = re.compile(
    r"^java\.(lang\.(String\w*|Math|System|Long|Integer|\w*(Error|Exception))|io\.PrintStream)\."
    r"|\.(sleep|park\w*|wait|await|join|currentThread|interrupt|size|isEmpty|isDone|isAlive|reachabilityFence)\("
    r"|\.(get(Count|State|QueueLength|ActiveCount)|availablePermits)\(|\.Atomic\w+\.get\("
)


class Reach:
    """In a dump without objects, a thread has nothing at hand."""

    def __init__(self, dump: DumpReader, frames: Mapping[JavaThread, Sequence[Frame]], has_objects: bool) -> None:
        self._dump, self._frames, self.has_objects, self.problems = dump, frames, has_objects, dump.problems
        self.code = CodePaths(dump.vm)

    def objects_in(self, frames: Iterable[Frame]) -> list[JavaObject]:
        if self.has_objects:
            with self.problems.guard("the objects in the frames of a waiting thread"):
                return [each for frame in islice(frames, MAX_FRAMES) for each in self._dump.objects_in(frame)]
        return []

    def blocker(self, thread: JavaThread) -> JavaObject | None:
        """Return what a thread is parked on, or in whose `wait` it is."""
        monitors = self._dump.vm.get(Service.MONITORS) if self.has_objects else None
        if monitors and (wait := monitors.awaited(thread)):
            return self._dump.vm.objects.wrap(wait.object)
        java = self._dump.vm.objects.wrap(thread.object) if self.has_objects else None
        blocker = java.field_of("java.lang.Thread", "parkBlocker") if java else None
        return blocker if isinstance(blocker, JavaObject) else None

    def sleep_seconds(self, thread: JavaThread) -> float | None:
        """Return for how long a thread has asked to sleep, if its frames tell."""
        calls = (frame for frame in self._frames[thread][:4] if frame.method.full_name == "java.lang.Thread.sleep")
        for frame in (frame for frame in calls if self.has_objects and frame.method.signature == "(J)V"):
            with self.problems.held_back(), suppress(ShellError):
                slots = (
                    slot for slot in self._dump.vm.threads.slots(frame) if (slot.role, slot.number) == ("local", 0)
                )
                return next((slot.value / 1000 for slot in slots if isinstance(slot.value, int)), None)
        return None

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
        return self._near([*self.objects_in(own), *self._statics(own)], FAR_STEPS)

    def roots(self, thread: JavaThread) -> list[JavaObject]:
        """Return the objects in all frames of a thread, and in the static fields that its own code may use."""
        own = [frame for frame in self._frames[thread] if not is_library(frame)]
        return [*self.objects_in(own), *self.objects_in(filter(is_library, self._frames[thread])), *self._statics(own)]

    def shutdown_hooks(self) -> list[JavaObject]:
        """Return the hooks that have yet to start, each with what it is to run."""
        vm = self._dump.vm
        tables = (vm.objects.static(each, "hooks") for each in vm.classes.prepared(HOOKS))
        arrays = (table.required("table") for table in tables if isinstance(table, JavaObject))
        hooks = {hook for array in arrays for hook in array.elements(0, MAX_OBJECTS) if isinstance(hook, JavaObject)}
        holders = [*hooks, *(hook.field_of("java.lang.Thread", "holder") for hook in hooks)]
        return [*hooks, *(value for each in holders if isinstance(each, JavaObject) for _, value in references(each))]

    def _statics(self, frames: Sequence[Frame]) -> list[JavaObject]:
        return [value for frame in frames[:MAX_FRAMES] for _, value in self.static_fields(frame.method)]

    @remembered
    def static_fields(self, method: JavaMethod) -> Sequence[tuple[JavaField, JavaObject]]:
        """Return the static fields that a method or one that it calls names; without code, all of its class's."""
        vm, code = self._dump.vm, self.code
        if not self.has_objects:
            return []
        with self.problems.guard(f"the static fields that {method.full_name} uses"):
            if code.has_code:
                members = code.members(method)
                further = (member for called in code.callees(members) for member in code.members(called))
                return code.statics([*members, *further])
            fields = [field for each in vm.classes.prepared(method.class_name) for field in each.static_fields]
            values = ((field, vm.objects.read(vm.objects.static_slot(field))) for field in fields[:MAX_OBJECTS])
            return [(field, value) for field, value in values if isinstance(value, JavaObject)]
        return []

    @remembered
    def only_looks_on(self, thread: JavaThread) -> bool:
        """Return whether all that a thread has yet to run only sleeps, reads and prints, as a main or a monitor may."""
        frames = list(dropwhile(is_library, self._frames[thread]))
        # The class library completes a task's future, and a pool's thread goes on to other tasks.
        if not self.code.has_code or any(each.method.class_name.startswith(CONCURRENT) for each in frames):
            return False
        own = [frame for frame in frames if not is_library(frame)]
        if not 0 < len(own) <= MAX_FRAMES or blocking(thread, self._frames[thread]).kind not in RESTS:
            return False
        with self.problems.guard(f'the code that "{thread.name}" has yet to run'):
            members, is_all = self.code.with_callees([member for frame in own for member in self.code.ahead(frame)])
            calls = (member for member in members if "(" in member and member.startswith(CLASS_LIBRARY))
            return is_all and all(map(ONLY_LOOKS.search, calls))
        return False

    def scheduled_with(self, pools: Iterable[Executor], objects: Collection[JavaObject]) -> Iterator[JavaObject]:
        """Yield the tasks that a scheduler or a timer has yet to run, and that lead to one of these objects."""
        for pool in pools if self.has_objects else ():
            with self.problems.guard(f"the queue of the executor at {pool.pool.address:#x}"):
                for task in islice(pool.tasks(), MAX_TASKS) if pool.is_scheduled else ():
                    *_, innermost = layers = list(task_layers(task))
                    statics = [value for _, value in self.code.statics(self.task_code(innermost))]
                    if any(each in objects for each in self._near([*layers, *statics])):
                        yield innermost

    def task_code(self, task: JavaObject) -> list[str]:
        """Return the fields and methods that a task's own code leads to."""
        entries = (
            (each for each in task.java_class.methods if each.name in ("run", "call")) if self.code.has_code else ()
        )
        return self.code.with_callees([member for method in entries for member in self.code.members(method)])[0]

    @remembered
    def endpoints(self, thread: JavaThread) -> Endpoints | None:
        with self.problems.guard(f'the socket of "{thread.name}"'):
            return endpoints_among(self.in_call(thread))
        return None

    def has_got_data(self, thread: JavaThread) -> bool:
        """Return whether the registers of a thread in a read show that its system call has already succeeded."""
        registers = self._dump.vm.registers_of(thread)
        if registers is None or not registers.arch.keeps_call_result:
            return False
        return 0 < registers.get(registers.arch.call_result or "", 0) < 1 << 31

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
                        # A frame's dead slot may point to what a collection has left behind, whose fields lead nowhere.
                        values = (value for _, value in references(holder))
                        reached.update(dict.fromkeys(v for v in values if v.object_model.is_object(v.address)))
        return reached
