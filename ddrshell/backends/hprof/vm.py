"""The JVM as far as an HPROF file tells of it."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property

from ddrshell.backends.hprof.catalogue import ERASED
from ddrshell.backends.hprof.classes import HprofClasses
from ddrshell.backends.hprof.file import HprofFile
from ddrshell.backends.hprof.heap_shape import HprofHeapShape
from ddrshell.backends.hprof.objects import HprofObjects
from ddrshell.backends.hprof.roots import HprofRoots
from ddrshell.backends.hprof.sanitised import SanitisedObjects, erasures
from ddrshell.backends.hprof.threads import HprofThreads
from ddrshell.javalib.statics import queued_finalizers, system_properties
from ddrshell.model.incident import Incident, Reason
from ddrshell.model.services import HPROF
from ddrshell.model.vitals import MAX_MILLISECONDS, Backlog, Clock, Vitals
from ddrshell.model.vm import Vm, VmInfo
from ddrshell.plumbing.problems import Problems

# The VM puts this frame on the stack of the thread that ran out (services/heapDumper.cpp, JDK 7 to 25).
ERROR = "java.lang.OutOfMemoryError"
ERROR_METHODS = ("<init>", ERASED)
WRITERS = {"JVM": None, "jhsdb": "jhsdb, or the Serviceability Agent's jmap", "agent": "-agentlib:hprof"}


class Hprof(Vm):
    family, kind = "HPROF", HPROF

    def __init__(self, file: HprofFile, problems: Problems) -> None:
        super().__init__(file, None, problems)
        self._file, self.catalogue = file, file.catalogue

    def opening_remarks(self) -> Iterator[str]:
        losses = list(self.catalogue.losses)
        if isinstance(self.objects, SanitisedObjects):
            losses += self.objects.erased.messages()
        for loss in losses:
            yield f"{loss}. An answer that this makes partial says so, and the exit status is 4"
        yield from self.catalogue.remarks

    @cached_property
    def classes(self) -> HprofClasses:
        return HprofClasses(self._file, self.problems)

    @cached_property
    def objects(self) -> HprofObjects:
        objects = HprofObjects(self._file, self.classes, self.problems)
        erased = erasures(objects, is_whole=not self.catalogue.losses)
        return SanitisedObjects(self._file, self.classes, self.problems, erased) if erased.messages() else objects

    @cached_property
    def threads(self) -> HprofThreads:
        return HprofThreads(self.catalogue, self.objects, self.problems)

    @cached_property
    def heap_shape(self) -> HprofHeapShape:
        return HprofHeapShape(self._file, self.objects, self.problems)

    @cached_property
    def roots(self) -> HprofRoots:
        return HprofRoots(self.catalogue, self.objects, self.threads, self.problems)

    @cached_property
    def vitals(self) -> Vitals:
        return _Vitals(self)

    def incident(self) -> Incident:
        for thread in self.threads.all():
            frames = self.threads.recorded_frames(thread)
            if frames and frames[0].method.class_name == ERROR and frames[0].method.name in ERROR_METHODS:
                evidence = (
                    "the HPROF file has the error on top of that thread's stack; it does not say which area ran out"
                )
                return Incident(Reason.JAVA_MEMORY, [evidence], thread=thread.address)
        if self.catalogue.writer == "JVM" and self.threads.has_stacks:
            evidence = "no stack in it shows an OutOfMemoryError"
        else:
            evidence = "its writer does not record whether there was an OutOfMemoryError"
        return Incident(Reason.REQUEST, [evidence], "it is an HPROF heap dump")

    def info(self) -> VmInfo:
        known: Mapping[str, str | None] = system_properties(self) or {}
        details = {
            "format": f"HPROF {self.catalogue.version}, with ids of {self.catalogue.id_size} bytes",
            "object layout": f"{self._file.sizes.layout} ({self.heap_shape.origin_of_layout()})",
        }
        if writer := WRITERS[self.catalogue.writer]:
            details["written by"] = writer
        if self.catalogue.is_renumbered:
            details["addresses"] = "made up, as not all of the file's ids are addresses"
        name, version, java_version = map(known.get, ("java.vm.name", "java.vm.version", "java.version"))
        return VmInfo(name, version, java_version, None, None, details)


class _Vitals(Vitals):
    kind = HPROF

    def __init__(self, vm: Hprof) -> None:
        self._vm = vm

    def finalizer_queue(self) -> Backlog:
        return queued_finalizers(self._vm.objects)

    def clock(self) -> Clock:
        milliseconds = self._vm.catalogue.milliseconds
        is_date = 0 < milliseconds < MAX_MILLISECONDS
        dumped = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=milliseconds) if is_date else None
        return Clock(None, None, dumped=dumped)
