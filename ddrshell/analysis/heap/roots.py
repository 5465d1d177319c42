"""All roots: those that follow from the VM-neutral model, and the backend's."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.references import address_array
from ddrshell.analysis.locks.ownership import Locking
from ddrshell.compiled.arrays import Array
from ddrshell.model.classes import JavaClass
from ddrshell.model.roots import RootGroup
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import remembered
from ddrshell.plumbing.progress import progress

# A source is the classes, a thread by its place in the list of threads, or the VM. Those that explain best come first.
CLASSES = -1
VM = (1 << 31) - 1
# These come last. They are not read but inferred, where the dump's format omits roots.
CLASS_FIELD = -2
DOUBTFUL_CLASS_FIELD = -3
UNKNOWN_HOLDER = -4
RUNNING_THREAD = -5
UNREFERENCED = -6
INFERRED = {
    CLASS_FIELD: "a field of a Class object, which is missing from the file's roots",
    DOUBTFUL_CLASS_FIELD: "a field of a Class object that may be unloadable, which is missing from the file's roots",
    UNKNOWN_HOLDER: "missing from the file's roots, but it outlived the collection before the OutOfMemoryError",
    RUNNING_THREAD: "a thread that seems not to have ended",
    UNREFERENCED: "no other object keeps it, so a local, JNI or the VM does, or it is garbage",
}
CONSERVATIVE, WEAK, THREAD_ITSELF = 1, 2, 4  # the flags of a root
SURELY_INFERRED = {CLASS_FIELD: 0, RUNNING_THREAD: THREAD_ITSELF}  # with their flags; the others are CONSERVATIVE


class RootTable(NamedTuple):
    """An entry for each reference from a root, in the order of their sources."""

    targets: Array  # addresses, or in a graph, nodes
    flags: Array
    sources: Array

    def where(self, chosen: Array) -> "RootTable":
        return RootTable(*(column[chosen] for column in self))


def flags_of(group: RootGroup) -> int:
    return CONSERVATIVE * (not group.exact) | WEAK * group.weak | THREAD_ITSELF * (group.kind == "thread")


class RootSources:
    """Reads the roots. Their reasons are made only on demand, as a hundred thousand threads have a million."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self.problems, self._locking = vm, vm.problems, Locking(vm)

    @remembered
    def threads(self) -> Sequence[JavaThread]:
        return self._vm.threads.all() if self._vm.has(Service.ROOTS) else ()

    @remembered
    def groups(self, source: int) -> Sequence[RootGroup]:
        groups: list[RootGroup] = []
        if source == CLASSES:
            groups.extend(self._class_roots())
        elif source == VM:
            with self.problems.guard("the VM's roots"):
                groups.extend(self._vm.roots.of_vm())
        else:
            thread = self.threads()[source]
            with self.problems.guard(f'the roots of "{thread.name}"'):
                groups.extend(self._thread_roots(thread))
        return [group for group in groups if len(group.objects)]

    def all_groups(self) -> list[RootGroup]:
        return [group for _, group in self._each([CLASSES, *range(len(self.threads())), VM])]

    @remembered
    def table(self) -> RootTable:
        threads = self.threads()
        left, parts = np.arange(len(threads)), []
        if held := self._vm.roots.in_frames_of_many(threads):
            done, left = left[held.is_done], left[~held.is_done]
            own = address_array([threads[source].object for source in done.tolist()])
            parts += [(own, np.full(len(own), THREAD_ITSELF), done)]
            parts += [(held.objects, ~held.is_exact * CONSERVATIVE, held.holders)]
        groups = list(self._each([CLASSES, *left.tolist(), VM]))
        lengths = [len(group.objects) for _, group in groups]
        flags = np.repeat(np.array([flags_of(group) for _, group in groups], np.uint8), lengths)
        sources = np.repeat(np.array([source for source, _ in groups], np.int32), lengths)
        parts += [(address_array([address for _, group in groups for address in group.objects]), flags, sources)]
        kinds = zip(zip(*parts, strict=True), (np.int64, np.uint8, np.int32), strict=True)
        table = RootTable(*(np.concatenate(column, dtype=kind, casting="unsafe") for column, kind in kinds))
        return table.where(np.argsort(table.sources, kind="stable")) if held else table

    def _each(self, sources: Sequence[int]) -> Iterator[tuple[int, RootGroup]]:
        with progress("Reading stacks", len(sources)) as show:
            for done, source in enumerate(sources):
                yield from ((source, group) for group in self.groups(source))
                show(done)

    def _class_roots(self) -> Iterator[RootGroup]:
        mirrors, loaders, is_permanent = [], set(), self._vm.roots.is_permanent

        def add(java_class: JavaClass) -> None:
            if is_permanent(java_class) and java_class.mirror:
                mirrors.append(java_class.mirror)
                loaders.add(java_class.loader)

        self.problems.guard_each(self._vm.classes.all(), add, lambda java_class: f"the class {java_class.name}")
        yield RootGroup("class", mirrors, "never unloaded")
        yield RootGroup("class loader", sorted(loaders - {0}), "never unloaded")

    def _thread_roots(self, thread: JavaThread) -> Iterator[RootGroup]:
        yield RootGroup("thread", [thread.object] if thread.object else [], thread=thread)
        yield from self._vm.roots.of_thread(thread)
        if not self._vm.has(Service.MONITORS):
            return
        monitors = [hold.object for hold in self._locking.monitor_holds(thread)]
        if (wait := self._locking.wait_of(thread)) and wait.relation != "parked":
            monitors.append(wait.object)
        yield RootGroup("monitor", monitors, thread=thread)
