"""Finds a HotSpot VM in a core, and makes each of its services on first use.

Only this file knows the whole VM. A service is given the others that it uses, and a lambda for one that must stay lazy.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.layout.vmstructs import read_tables
from ddrshell.model.classes import JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Flag, Vm, VmInfo
from ddrshell.plumbing.errors import CannotOpen, Damaged, ShellError
from ddrshell.plumbing.problems import UNREADABLE, Problems
from ddrshell.target.modules import Module
from ddrshell.target.process import Target

if TYPE_CHECKING:
    from ddrshell.backends.hotspot.classes.archive import ClassArchive
    from ddrshell.backends.hotspot.classes.class_files import HotSpotClassFiles
    from ddrshell.backends.hotspot.classes.service import HotSpotClasses
    from ddrshell.backends.hotspot.code.cache import CodeCache
    from ddrshell.backends.hotspot.code.service import HotSpotCode
    from ddrshell.backends.hotspot.gc.collector import Collector
    from ddrshell.backends.hotspot.gc.heap_shape import HotSpotHeapShape
    from ddrshell.backends.hotspot.locks.service import HotSpotLocks
    from ddrshell.backends.hotspot.malloc.service import TrackedBlocks
    from ddrshell.backends.hotspot.objects import HotSpotObjects
    from ddrshell.backends.hotspot.roots.service import HotSpotRoots
    from ddrshell.backends.hotspot.settings import HotSpotSettings
    from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
    from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder
    from ddrshell.backends.hotspot.threads.service import HotSpotThreads
    from ddrshell.backends.hotspot.vitals.service import HotSpotVitals
    from ddrshell.javalib.modules import LibraryModules
    from ddrshell.model.bulk import BulkReader
    from ddrshell.model.gc_cycle import GcCycle
    from ddrshell.model.incident import Incident
    from ddrshell.model.native_blocks import Category
    from ddrshell.model.settings import ThreadWord
    from ddrshell.model.zgc.heap import ZHeap

CHECKED_RELEASES = (8, 11, 17, 20, 21, 22, 23, 24, 25, 26, 27)  # as docs/support.md lists them
CHECKED_ELSEWHERE = {"AArch64": (17, 25), "ppc64le": (17,), "s390x": (17,)}


class HotSpot(Vm):
    types: VmStructs
    family = "HotSpot"
    thread_type, class_type, method_type = "JavaThread", "Klass", "Method"
    reporting_functions = ("VMError::report_and_die", "report_vm_", "report_fatal")

    def missing(self, service: Service) -> str | None:
        if service is Service.TRACE:
            return "only OpenJ9 has trace buffers; !events shows HotSpot's logs of recent events"
        return super().missing(service)

    @cached_property
    def libjvm(self) -> Libjvm:
        return Libjvm(self.target)

    @cached_property
    def flag_table(self) -> FlagTable:
        return FlagTable(self.types, self.problems)

    @cached_property
    def classes(self) -> "HotSpotClasses":
        from ddrshell.backends.hotspot.classes.service import HotSpotClasses

        return HotSpotClasses(self.types, self.problems, lambda: self.objects)

    @cached_property
    def objects(self) -> "HotSpotObjects":
        from ddrshell.backends.hotspot.objects import HotSpotObjects

        return HotSpotObjects(self.types, self.flag_table, lambda: self.classes, lambda: self.collector)

    @cached_property
    def collector(self) -> "Collector":
        from ddrshell.backends.hotspot.gc.selection import collector_class

        kind = collector_class(self.types, self.flag_table)
        return kind(self.target, self.types, self.problems, self.flag_table, lambda: self.objects)

    @cached_property
    def cpu(self) -> "CpuFrames":
        from ddrshell.backends.hotspot.stacks.cpus import frames_for

        return frames_for(self.types, self.target.arch)

    @cached_property
    def code_cache(self) -> "CodeCache":
        from ddrshell.backends.hotspot.code.cache import CodeCache

        return CodeCache(self.types, self.problems, lambda: self.classes)

    @cached_property
    def unwinder(self) -> "JavaUnwinder":
        from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder

        return JavaUnwinder(self.types, self.problems, self.classes, lambda: self.objects, self.cpu, self.code_cache)

    @cached_property
    def threads(self) -> "HotSpotThreads":
        from ddrshell.backends.hotspot.stacks.frames import JavaFrames
        from ddrshell.backends.hotspot.stacks.platform import PlatformStacks
        from ddrshell.backends.hotspot.threads.service import HotSpotThreads

        types, problems, objects, bulk = self.types, self.problems, lambda: self.objects, lambda: self.bulk
        stacks = PlatformStacks(self.target, types, problems, self.native_thread, lambda: self.unwinder)
        frames = JavaFrames(problems, objects, lambda address: self.locks.recorded_state(address).owner)
        classes, heap_search = lambda: self.classes, lambda: self.search_heap
        return HotSpotThreads(
            types, problems, objects, bulk, stacks, frames, classes, heap_search, self.target.times_of
        )

    @cached_property
    def locks(self) -> "HotSpotLocks":
        from ddrshell.backends.hotspot.locks.service import HotSpotLocks

        types, problems, flags = self.types, self.problems, self.flag_table
        return HotSpotLocks(types, problems, flags, self.libjvm, self.native_thread, self.objects, self.threads)

    @cached_property
    def code(self) -> "HotSpotCode":
        from ddrshell.backends.hotspot.code.service import HotSpotCode

        lazy = lambda: self.classes, lambda: self.cpu, lambda: self.code_cache
        return HotSpotCode(self.types, self.flag_table, self.libjvm, *lazy, self.threads, self.has(Service.CODE))

    @cached_property
    def class_files(self) -> "HotSpotClassFiles":
        from ddrshell.backends.hotspot.classes.class_files import HotSpotClassFiles

        return HotSpotClassFiles(self.classes)

    @cached_property
    def java_modules(self) -> "LibraryModules":
        from ddrshell.javalib.modules import LibraryModules

        return LibraryModules(self.objects, self.problems)

    @cached_property
    def heap_shape(self) -> "HotSpotHeapShape":
        from ddrshell.backends.hotspot.gc.heap_shape import HotSpotHeapShape

        lazy = lambda: self.objects, lambda: self.collector, lambda: self.bulk
        return HotSpotHeapShape(self.types, self.problems, self.native_thread, *lazy)

    @cached_property
    def bulk(self) -> "BulkReader":
        from ddrshell.model.bulk import BulkReader

        with self.problems.held_back():  # Whoever walks the heap reports them.
            return BulkReader(self.objects, self.heap_shape)

    @cached_property
    def roots(self) -> "HotSpotRoots":
        from ddrshell.backends.hotspot.roots.loaders import LoaderData
        from ddrshell.backends.hotspot.roots.oop_storages import OopStorages
        from ddrshell.backends.hotspot.roots.service import HotSpotRoots

        types, problems, objects, bulk = self.types, self.problems, self.objects, lambda: self.bulk
        loaders = LoaderData(self.flag_table, objects, bulk)
        storages = OopStorages(types, problems, self.libjvm, self.collector)
        return HotSpotRoots(types, problems, objects, bulk, lambda: self.code_cache, self.threads, loaders, storages)

    @cached_property
    def vitals(self) -> "HotSpotVitals":
        from ddrshell.backends.hotspot.vitals.service import HotSpotVitals

        lazy = lambda: self.classes, lambda: self.objects, lambda: self.code_cache
        return HotSpotVitals(self.types, self.problems, self.flag_table, self.libjvm, self.native_thread, *lazy)

    @cached_property
    def native_blocks(self) -> "TrackedBlocks":
        from ddrshell.backends.hotspot.malloc.service import TrackedBlocks

        lazy = lambda: self.classes, lambda: self.code
        return TrackedBlocks(self.types, self.problems, self.flag_table, self.libjvm, *lazy)

    @cached_property
    def settings(self) -> "HotSpotSettings":
        from ddrshell.backends.hotspot.settings import HotSpotSettings

        return HotSpotSettings(self.types, self.flag_table, lambda: self.info().options)

    @cached_property
    def shared_cache(self) -> "ClassArchive":
        from ddrshell.backends.hotspot.classes.archive import ClassArchive

        return ClassArchive(self.types, self.target, lambda: self.classes)

    def thread_words(self, thread: JavaThread) -> "Sequence[ThreadWord]":
        from ddrshell.backends.hotspot.settings import thread_words

        return thread_words(self.types.view("JavaThread", thread.address))

    def native_categories(self) -> "Category":
        from ddrshell.backends.hotspot.malloc.guards import FIRST_RELEASE
        from ddrshell.backends.hotspot.malloc.summary import counted_categories

        if self.types.release >= FIRST_RELEASE:
            return super().native_categories()
        return counted_categories(self.flag_table, self.libjvm)

    @property
    def z_heap(self) -> "ZHeap":
        from ddrshell.model.zgc.heap import ZHeap

        return self.collector if isinstance(self.collector, ZHeap) else super().z_heap

    def has_started(self) -> bool:
        universe = self.types.view("Universe")
        return bool(not universe.has("_collectedHeap") or universe["_collectedHeap"] or any(self.thread_stacks()))

    def thread_stacks(self) -> Iterator[tuple[int, range]]:
        from ddrshell.backends.hotspot.threads.platform import native_id_of, stack_extent, thread_addresses

        with self.problems.guard("the thread list"):
            for address in thread_addresses(self.types):
                with self.problems.guard(f"the thread at {address:#x}"):
                    yield native_id_of(self.types, address), stack_extent(self.types, address)

    def opening_remarks(self) -> Iterator[str]:
        with suppress(*UNREADABLE):
            if (release := self.types.release) not in CHECKED_RELEASES:
                yield f"JDK {release} has not been checked with this version of ddrshell, so answers may be wrong"
            elif release not in CHECKED_ELSEWHERE.get(cpu := self.target.arch.name, CHECKED_RELEASES):
                yield f"JDK {release} has not been checked on {cpu}, so stacks may be wrong or missing"

    def gc_cycle(self) -> "GcCycle | None":
        return self.collector.cycle()

    def incident(self) -> "Incident | None":
        from ddrshell.backends.hotspot.incident import incident

        return incident(self.types, self.libjvm, self.native_thread)

    def info(self) -> VmInfo:
        from ddrshell.backends.hotspot.info import InfoReader

        lazy = lambda: self.classes, lambda: self.objects, lambda: self.collector
        return InfoReader(self.types, self.problems, self.flag_table, *lazy).read()

    def anchors(self) -> Sequence[Struct]:
        statics = [
            ("Universe", "_collectedHeap"),
            ("ClassLoaderDataGraph", "_head"),
            ("ThreadsSMRSupport", "_java_thread_list"),
            ("Threads", "_thread_list"),
            ("AbstractInterpreter", "_code"),
        ]
        structures = (self.types.view(owner).follow(field) for owner, field in statics if self.types.has(owner, field))
        return list(filter(None, structures))

    def flags(self) -> Sequence[Flag]:
        return self.flag_table.all()

    def backtrace(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        from ddrshell.backends.hotspot.backtrace import backtrace

        return backtrace(self.types, record)

    def startup_properties(self) -> Mapping[str, str | None]:
        from ddrshell.backends.hotspot.info import startup_properties

        return startup_properties(self.types, self.problems)


def find_vm(target: Target, problems: Problems) -> HotSpot | None:
    libjvm = Libjvm(target).module
    try:
        tables = target.facts.get(
            "hotspot.vmstructs", lambda: read_tables(target.memory, target.symbols.exported(libjvm))
        )
    except Damaged as damage:
        if isinstance(libjvm.file, str):
            raise _missing_jdk(target, libjvm) from damage
        raise
    return HotSpot(target, VmStructs(target.memory, tables), problems)


def _missing_jdk(target: Target, libjvm: Module) -> ShellError:
    """Return the error for a core without its libjvm. A whole core is refused, and a damaged one gives what it has."""
    from ddrshell.backends.hotspot.build import build_of

    message = f"the core does not hold all that is needed of libjvm.so, and {libjvm.file}"
    if libjvm.is_cut_off:
        return Damaged("libjvm.so's own data is in the part that is missing")
    if build := build_of(target, libjvm):
        message += f"; the JDK to fetch is {build}"
    return CannotOpen(message) if target.lists_files and not target.cut_off else Damaged(message)
