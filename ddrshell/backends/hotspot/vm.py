"""Finds a HotSpot VM in a core, and ties its services together."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.exports import HotSpotTypes
from ddrshell.backends.hotspot.flags import FlagTable, FlagValue
from ddrshell.backends.hotspot.release import feature_release, streams_exclude_zero
from ddrshell.layout.types import Struct
from ddrshell.layout.vmstructs import read_tables
from ddrshell.model.classes import JavaMethod
from ddrshell.model.native_blocks import Category
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Flag, Vm, VmInfo
from ddrshell.plumbing.errors import CannotOpen, Damaged, ShellError
from ddrshell.plumbing.problems import UNREADABLE, Problems
from ddrshell.target.modules import Module
from ddrshell.target.process import Target

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.classes.service import HotSpotClasses
    from ddrshell.backends.hotspot.code.service import HotSpotCode
    from ddrshell.backends.hotspot.gc.collector import Collector
    from ddrshell.backends.hotspot.gc.heap_shape import HotSpotHeapShape
    from ddrshell.backends.hotspot.locks.service import HotSpotLocks
    from ddrshell.backends.hotspot.malloc.service import TrackedBlocks
    from ddrshell.backends.hotspot.objects import HotSpotObjects
    from ddrshell.backends.hotspot.roots.service import HotSpotRoots
    from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
    from ddrshell.backends.hotspot.threads.service import HotSpotThreads
    from ddrshell.backends.hotspot.vitals.service import HotSpotVitals
    from ddrshell.model.gc_cycle import GcCycle
    from ddrshell.model.incident import Incident
    from ddrshell.model.many import Many
    from ddrshell.model.zgc.heap import ZHeap

CHECKED_RELEASES = (8, 11, 17, 20, 21, 22, 23, 24, 25, 26, 27)  # as docs/support.md lists them
CHECKED_ELSEWHERE = {"AArch64": (17, 25), "ppc64le": (17,), "s390x": (17,)}


class HotSpot(Vm):
    family = "HotSpot"
    thread_type, class_type, method_type = "JavaThread", "Klass", "Method"
    reporting_functions = ("VMError::report_and_die", "report_vm_", "report_fatal")

    @cached_property
    def libjvm(self) -> Module:
        return _libjvm(self.target)

    @cached_property
    def collector(self) -> "Collector":
        from ddrshell.backends.hotspot.gc.selection import collector_of

        return collector_of(self)

    @cached_property
    def flag_table(self) -> FlagTable:
        return FlagTable(self.types, self.problems)

    def flag(self, name: str) -> FlagValue:
        """A -XX flag's value; None if this release has no such flag."""
        return self.flag_table.value(name)

    @cached_property
    def streams_exclude_zero(self) -> bool:
        return streams_exclude_zero(self.types)

    @cached_property
    def cpu_frames(self) -> "CpuFrames":
        from ddrshell.backends.hotspot.stacks.cpus import frames_for

        return frames_for(self)

    @cached_property
    def classes(self) -> "HotSpotClasses":
        from ddrshell.backends.hotspot.classes.service import HotSpotClasses

        return HotSpotClasses(self)

    @cached_property
    def objects(self) -> "HotSpotObjects":
        from ddrshell.backends.hotspot.objects import HotSpotObjects

        return HotSpotObjects(self)

    @cached_property
    def threads(self) -> "HotSpotThreads":
        from ddrshell.backends.hotspot.threads.service import HotSpotThreads

        return HotSpotThreads(self)

    @cached_property
    def locks(self) -> "HotSpotLocks":
        from ddrshell.backends.hotspot.locks.service import HotSpotLocks

        return HotSpotLocks(self)

    @cached_property
    def code(self) -> "HotSpotCode":
        from ddrshell.backends.hotspot.code.service import HotSpotCode

        return HotSpotCode(self)

    @cached_property
    def heap_shape(self) -> "HotSpotHeapShape":
        from ddrshell.backends.hotspot.gc.heap_shape import HotSpotHeapShape

        return HotSpotHeapShape(self)

    @cached_property
    def many(self) -> "Many":
        from ddrshell.model.many import Many

        with self.problems.held_back():  # Whoever walks the heap reports them.
            return Many(self.objects, self.heap_shape)

    @cached_property
    def roots(self) -> "HotSpotRoots":
        from ddrshell.backends.hotspot.roots.service import HotSpotRoots

        return HotSpotRoots(self)

    @cached_property
    def vitals(self) -> "HotSpotVitals":
        from ddrshell.backends.hotspot.vitals.service import HotSpotVitals

        return HotSpotVitals(self)

    @cached_property
    def native_blocks(self) -> "TrackedBlocks":
        from ddrshell.backends.hotspot.malloc.service import TrackedBlocks

        return TrackedBlocks(self)

    def native_categories(self) -> Category:
        from ddrshell.backends.hotspot.malloc.summary import counted_categories, has_guards

        return super().native_categories() if has_guards(self) else counted_categories(self)

    @property
    def z_heap(self) -> "ZHeap":
        from ddrshell.model.zgc.heap import ZHeap

        return self.collector if isinstance(self.collector, ZHeap) else super().z_heap

    def has_started(self) -> bool:
        universe = self.types.view("Universe")
        return bool(not universe.has("_collectedHeap") or universe["_collectedHeap"] or any(self.thread_stacks()))

    def thread_stacks(self) -> Iterator[tuple[int, range]]:
        from ddrshell.backends.hotspot.threads.platform import stack_extent, thread_addresses

        with self.problems.guard("the thread list"):
            for address in thread_addresses(self):
                with self.problems.guard(f"the thread at {address:#x}"):
                    recorded = self.types.view("JavaThread", address).follow("_osthread")["_thread_id"]
                    yield recorded, stack_extent(self, address)

    def opening_remarks(self) -> Iterator[str]:
        with suppress(*UNREADABLE):
            if (release := feature_release(self.types)) not in CHECKED_RELEASES:
                yield f"JDK {release} has not been checked with this version of ddrshell, so answers may be wrong"
            elif release not in CHECKED_ELSEWHERE.get(cpu := self.target.arch.name, CHECKED_RELEASES):
                yield f"JDK {release} has not been checked on {cpu}, so stacks may be wrong or missing"

    def gc_cycle(self) -> "GcCycle | None":
        return self.collector.cycle()

    def incident(self) -> "Incident | None":
        from ddrshell.backends.hotspot.incident import incident

        return incident(self)

    def info(self) -> VmInfo:
        from ddrshell.backends.hotspot.info import vm_info

        return vm_info(self)

    def anchors(self) -> Sequence[Struct]:
        statics = [
            ("Universe", "_collectedHeap"),
            ("ClassLoaderDataGraph", "_head"),
            ("ThreadsSMRSupport", "_java_thread_list"),
            ("Threads", "_thread_list"),
            ("AbstractInterpreter", "_code"),
        ]
        found = (self.types.view(owner).follow(field) for owner, field in statics if self.types.has(owner, field))
        return list(filter(None, found))

    def flags(self) -> Sequence[Flag]:
        return self.flag_table.all()

    def backtrace(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        from ddrshell.backends.hotspot.backtrace import backtrace

        return backtrace(self, record)

    def startup_properties(self) -> Mapping[str, str | None]:
        from ddrshell.backends.hotspot.info import startup_properties

        return startup_properties(self)


def find_vm(target: Target, problems: Problems) -> HotSpot | None:
    libjvm = _libjvm(target)
    try:
        tables = target.facts.get(
            "hotspot.vmstructs", lambda: read_tables(target.memory, target.symbols.exported(libjvm))
        )
    except Damaged as damage:
        if isinstance(libjvm.file, str):
            raise _missing_jdk(target, libjvm) from damage
        raise
    return HotSpot(target, HotSpotTypes(target.memory, tables), problems)


def _missing_jdk(target: Target, libjvm: Module) -> ShellError:
    """A whole core is refused, since with the right files it answers everything. A damaged one gives what it has."""
    from ddrshell.backends.hotspot.build import build_of

    message = f"the core does not hold all that is needed of libjvm.so, and {libjvm.file}"
    if libjvm.is_cut_off:
        return Damaged("libjvm.so's own data is in the part that is missing")
    if build := build_of(target, libjvm):
        message += f"; the JDK to fetch is {build}"
    return CannotOpen(message) if target.lists_files and not target.cut_off else Damaged(message)


def _libjvm(target: Target) -> Module:
    """A profiler may map the file once more, in one piece, to read its symbols."""
    return max(target.modules.named("libjvm.so"), key=lambda module: len(module.mappings))
