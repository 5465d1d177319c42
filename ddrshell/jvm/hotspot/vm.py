"""Finds a HotSpot VM in a core, and ties its services together."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.dump.core import Core
from ddrshell.dump.modules import Module
from ddrshell.errors import CannotOpen, Damaged
from ddrshell.jvm.hotspot import unexported
from ddrshell.jvm.hotspot.flags import FlagTable, FlagValue
from ddrshell.jvm.vm import Flag, Vm, VmInfo
from ddrshell.layout.table import Struct
from ddrshell.layout.vmstructs import VmStructsTypes, read_tables
from ddrshell.problems import Problems

if TYPE_CHECKING:
    from ddrshell.jvm.hotspot.classes import HotSpotClasses
    from ddrshell.jvm.hotspot.code import HotSpotCode
    from ddrshell.jvm.hotspot.gc.collector import Collector
    from ddrshell.jvm.hotspot.heap_shape import HotSpotHeapShape
    from ddrshell.jvm.hotspot.locks import HotSpotLocks
    from ddrshell.jvm.hotspot.nmt.blocks import TrackedBlocks
    from ddrshell.jvm.hotspot.objects import HotSpotObjects
    from ddrshell.jvm.hotspot.roots.service import HotSpotRoots
    from ddrshell.jvm.hotspot.threads import HotSpotThreads
    from ddrshell.jvm.incident import Incident
    from ddrshell.jvm.zpointers.heap import ZHeap


class HotSpot(Vm):
    family = "HotSpot"
    thread_type, class_type, method_type = "JavaThread", "Klass", "Method"
    reporting_functions = ("VMError::report_and_die", "report_vm_", "report_fatal")

    @cached_property
    def libjvm(self) -> Module:
        return _libjvm(self.core)

    @cached_property
    def collector(self) -> "Collector":
        from ddrshell.jvm.hotspot.gc.choose import collector_of

        return collector_of(self)

    @cached_property
    def flag_table(self) -> FlagTable:
        return FlagTable(self.types, self.problems)

    def flag(self, name: str) -> FlagValue:
        """A -XX flag's value; None if this release has no such flag."""
        return self.flag_table.value(name)

    @cached_property
    def streams_exclude_zero(self) -> bool:
        return unexported.streams_exclude_zero(self.types)

    @cached_property
    def classes(self) -> "HotSpotClasses":
        from ddrshell.jvm.hotspot.classes import HotSpotClasses

        return HotSpotClasses(self)

    @cached_property
    def objects(self) -> "HotSpotObjects":
        from ddrshell.jvm.hotspot.objects import HotSpotObjects

        return HotSpotObjects(self)

    @cached_property
    def threads(self) -> "HotSpotThreads":
        from ddrshell.jvm.hotspot.threads import HotSpotThreads

        return HotSpotThreads(self)

    @cached_property
    def locks(self) -> "HotSpotLocks":
        from ddrshell.jvm.hotspot.locks import HotSpotLocks

        return HotSpotLocks(self)

    @cached_property
    def code(self) -> "HotSpotCode":
        from ddrshell.jvm.hotspot.code import HotSpotCode

        return HotSpotCode(self)

    @cached_property
    def heap_shape(self) -> "HotSpotHeapShape":
        from ddrshell.jvm.hotspot.heap_shape import HotSpotHeapShape

        return HotSpotHeapShape(self)

    @cached_property
    def roots(self) -> "HotSpotRoots":
        from ddrshell.jvm.hotspot.roots.service import HotSpotRoots

        return HotSpotRoots(self)

    @cached_property
    def native_blocks(self) -> "TrackedBlocks":
        from ddrshell.jvm.hotspot.nmt.blocks import TrackedBlocks

        return TrackedBlocks(self)

    @property
    def z_heap(self) -> "ZHeap":
        from ddrshell.jvm.zpointers.heap import ZHeap

        return self.collector if isinstance(self.collector, ZHeap) else super().z_heap

    def incident(self) -> "Incident | None":
        from ddrshell.jvm.hotspot.incident import incident

        return incident(self)

    def info(self) -> VmInfo:
        from ddrshell.jvm.hotspot.info import vm_info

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

    def startup_properties(self) -> Mapping[str, str | None]:
        from ddrshell.jvm.hotspot.info import startup_properties

        return startup_properties(self)


def find_vm(core: Core, problems: Problems) -> HotSpot | None:
    libjvm = _libjvm(core)
    try:
        tables = core.facts.get("hotspot.vmstructs", lambda: read_tables(core.memory, core.symbols.exported(libjvm)))
    except Damaged as damage:
        if isinstance(libjvm.file, str):
            raise CannotOpen(f"the core does not hold all that is needed of libjvm.so, and {libjvm.file}") from damage
        raise
    return HotSpot(core, VmStructsTypes(core.memory, tables), problems)


def _libjvm(core: Core) -> Module:
    """A profiler may map the file once more, in one piece, to read its symbols."""
    return max(core.modules.named("libjvm.so"), key=lambda module: len(module.mappings))
