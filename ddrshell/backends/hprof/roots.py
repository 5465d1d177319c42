"""The roots that an HPROF file lists."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import Catalogue, Root
from ddrshell.backends.hprof.objects import HprofObjects
from ddrshell.backends.hprof.sanitised import REFERENCES, SanitisedObjects
from ddrshell.backends.hprof.threads import NO_LOCALS, HprofThreads
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import OWN_LOADERS, RootGroup, RootKind, Roots, VmReference
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problems

KINDS: dict[int, RootKind] = {
    f.JNI_GLOBAL: "JNI global",
    f.JNI_LOCAL: "JNI local",
    f.JAVA_FRAME: "frame",
    f.NATIVE_STACK: "JNI local",
    f.STICKY_CLASS: "class",
    f.THREAD_BLOCK: "thread",
    f.MONITOR: "monitor",
    f.THREAD: "thread",
    f.UNKNOWN_ROOT: "VM",
}


class HprofRoots(Roots):
    are_incomplete = True

    def __init__(self, catalogue: Catalogue, objects: HprofObjects, threads: HprofThreads, problems: Problems) -> None:
        self._catalogue, self._objects, self._threads, self.problems = catalogue, objects, threads, problems

    def of_thread(self, thread: JavaThread) -> Iterator[RootGroup]:
        placed: set[Root] = set()
        for frame in self._threads.recorded_frames(thread):
            placed.update(frame.roots)
            yield from (group._replace(thread=thread, frame=frame) for group in self._groups(frame.roots))
        own = self._threads.roots_by_thread.get(self._threads.serials[thread], ())
        yield from (group._replace(thread=thread) for group in self._groups(set(own) - placed))

    def of_vm(self) -> Iterator[RootGroup]:
        if self._catalogue.lacks_roots:
            self.problems.report("the file has lost roots, so what only threads or the VM keep counts as garbage")
        if isinstance(self._objects, SanitisedObjects) and self._objects.erased.numbers:
            self.problems.report(REFERENCES)
        if not self._threads.has_locals:
            self.problems.report(NO_LOCALS)
        with self.problems.held_back():  # Whoever asked for the threads' roots has been told.
            listed = {self._threads.serials[thread] for thread in self._threads.all()}
        return self._groups(root for root in self._catalogue.roots if root.thread not in listed)

    def is_permanent(self, java_class: JavaClass) -> bool:
        loader = java_class.loader
        if not loader or java_class.mirror in self._sticky or self._catalogue.lacks_roots:
            return True
        return self._objects.is_object(loader) and self._objects.class_of(loader).name.startswith(OWN_LOADERS)

    def kept_by_loader(self, java_class: JavaClass) -> bool:
        return True

    def holds_vm_references(self, java_class: JavaClass) -> bool:
        return False

    def vm_references(self, holder: JavaObject) -> Iterator[VmReference]:
        if mirrored := self._objects.classes.by_id.get(holder.address):
            yield VmReference("its signers", mirrored.record.signers)
            yield VmReference("its protection domain", mirrored.record.domain)

    def gaps(self) -> list[str]:
        gaps = ["the VM's own tables", "the fields of Class objects"]
        if self._catalogue.writer == "jhsdb":
            gaps.append("the constants of classes")
        return gaps if self._threads.has_locals else [*gaps, "the locals of frames"]

    @cached_property
    def _sticky(self) -> set[int]:
        return {root.id for root in self._catalogue.roots if root.tag == f.STICKY_CLASS}

    def _groups(self, roots: Iterable[Root]) -> Iterator[RootGroup]:
        """Group roots by kind, without those whose object the file lacks, such as an archived class never loaded."""
        by_kind: dict[RootKind, set[int]] = {}
        for root in roots:
            if self._objects.is_object(root.id):
                by_kind.setdefault(KINDS[root.tag], set()).add(root.id)
        return (RootGroup(kind, sorted(ids)) for kind, ids in by_kind.items())
