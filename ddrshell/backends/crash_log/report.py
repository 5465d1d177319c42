"""One crash log as the model's CrashReport. Each section is read when it is first needed."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property

from ddrshell.arch.printed import cpu_named
from ddrshell.backends.crash_log.context import printed_memory, registers_of, remarks_of
from ddrshell.backends.crash_log.flags import flags_of
from ddrshell.backends.crash_log.frames import FrameReader
from ddrshell.backends.crash_log.identity import Identity
from ddrshell.backends.crash_log.incident import fault_pc
from ddrshell.backends.crash_log.log import HEX, Log
from ddrshell.backends.crash_log.mappings import listed_mappings
from ddrshell.backends.crash_log.resources import resources_of
from ddrshell.backends.crash_log.threads import listed_threads
from ddrshell.backends.crash_log.vitals import LogVitals
from ddrshell.model.classes import NamedMethod
from ddrshell.model.code import Area, Compilation
from ddrshell.model.crash_report import CrashReport, Figure, Resources, ZgcFigures
from ddrshell.model.listings import ListedFrame, ListedMapping
from ddrshell.model.services import CRASH_LOG
from ddrshell.model.vitals import MemoryArea
from ddrshell.target.memory import Memory

# CompileTask::print_line_on_error in compiler/compileTask.cpp, JDK 6 to 25: the compiler, the time, the task's number,
# its marks, its tier if there are tiers, and the method.
COMPILE_TASK = r"Current CompileTask:\n(?:(\w{1,20}):)?([\d %sbn!-]{1,80} )(\S{1,2000})(?: @ (\d{1,6}))?"
TIER_COLUMN = 3  # numbers up to the tier: the time, the task's, and the tier


class LogReport(CrashReport):
    def __init__(self, log: Log) -> None:
        self.log, self.identity, self._method = log, Identity(log), cache(_method)
        self.entries, self.current = listed_threads(log)
        self.registers = registers_of(log, cpu_named(self.identity.cpu), fault_pc(log))
        self.cpu, self.flags = self.registers.arch, flags_of(log)
        self._mappings, self.libraries = listed_mappings(log)
        # The kernel lists the first thread's stack near the end, so a list that has it was not cut short.
        self.lists_all_mappings = any(mapping.path == "[stack]" for mapping in self._mappings)
        stack, operation = log.find(rf"Stack: \[{HEX},{HEX}\]"), log.find(r"VM_Operation \(\w{1,18}\): (\w{1,80})")
        self.failed_stack = range(int(stack[0][1], 16), int(stack[0][2], 16)) if stack else None
        self.operation = (operation[0][1], operation[1]) if operation else None
        self.thread_type = self.current.type if self.current else None
        self.thread_name = self.current.name if self.current else None
        self.compilation = self._compilation()
        self.java_threads = [entry.java for entry in self.entries if entry.java]
        self.lists_all_threads = bool(log.find("Java Threads:") and log.find("Other Threads:|VM state"))

    @cached_property
    def frames(self) -> Sequence[ListedFrame]:
        starts = {library.name.lower(): library.start for library in self.libraries if library.start}
        if not self.lists_all_mappings and any(mapping.permissions for mapping in self._mappings):
            starts = {}  # A library's first mapping may be among those that were cut out.
        java = self.current.java if self.current else None
        is_in_native = java is not None and java.activity == "in native"
        return FrameReader(self._method, starts).stack(self.log, fault_pc(self.log), is_in_native)

    @cached_property
    def memory(self) -> Memory:
        return printed_memory(self.log, self.cpu.order)

    @property
    def mappings(self) -> Sequence[ListedMapping]:
        return self._mappings

    @cached_property
    def areas(self) -> Sequence[Area]:
        areas = self.vitals.extents()
        for entry in self.entries:
            if entry.stack:
                use, native_id = f"stack of {entry.name or entry.type}", None if entry.java else entry.native_id
                areas.append(Area(entry.stack.start, entry.stack.stop, use, entry.java, native_id))
        return areas

    @cached_property
    def remarks(self) -> Mapping[int, tuple[str, str]]:
        return remarks_of(self.log, self.registers)

    @cached_property
    def vitals(self) -> LogVitals:
        java = [entry.stack or range(0) for entry in self.entries if entry.java]
        reserved = sum(stack.stop - stack.start for stack in java)
        stacks = (
            MemoryArea("thread stacks", None, reserved or None, None, len(java)) if self.lists_all_threads else None
        )
        return LogVitals(self.log, self.identity, {flag.name: flag.value for flag in self.flags}, stacks)

    def resources(self) -> Resources:
        figures = resources_of(self.log, self.identity, self._mappings if self.lists_all_mappings else ())
        listed = self.log.find("Java Threads:")
        threads = Figure(len(self.entries), listed[1]) if listed and self.lists_all_threads else None
        return figures._replace(threads=threads, low_heap=self.vitals.low_heap())

    def zgc(self) -> ZgcFigures | None:
        """Return what ZCollectedHeap::print_on_error or print_gc_on printed, JDK 11 to 25."""
        log = self.log
        sources = (r"Offset Max: +\w{1,20} +\(", "StoreGood: +", "Good: +")
        maximum, store_good, good = (figure.value if figure else None for figure in map(log.address, sources))
        if not (store_good or good or self.identity.collector == "ZGC"):
            return None
        address = log.text(rf".{{0,40}}?{HEX} is a zaddress")
        capacity = log.size(r"ZHeap .{1,80}max capacity ")
        sizes = maximum, capacity.value if capacity else None
        return ZgcFigures(self.identity.cpu, *sizes, store_good, good, int(address, 16) if address else None)

    def _compilation(self) -> Compilation | None:
        found = self.log.find(COMPILE_TASK)
        if found is None:
            return None
        compiler, columns, named, bci = found[0].groups()
        owner, _, name = named.partition("(")[0].replace("::", ".").rpartition(".")  # JDK 6 has a dot and a signature.
        numbers = [word for word in columns.replace("%", " ").split() if word.isdecimal()]
        parts = [f"tier {numbers[-1]}"] if len(numbers) == TIER_COLUMN else []
        if bci:
            parts.append(f"for a running loop at bci {bci}" if parts else f"bci {bci}, for a running loop")
        method = self._method(owner.replace("+0x", "/0x"), name, "")
        return Compilation(compiler or "JIT", method, ", ".join(parts) or None, found[1])


def _method(class_name: str, name: str, signature: str) -> NamedMethod:
    method = NamedMethod(CRASH_LOG, class_name, name)
    method.signature = signature
    return method
