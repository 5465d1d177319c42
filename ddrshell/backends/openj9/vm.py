"""Finds an OpenJ9 VM in a core, and makes each service from those that it needs. No service imports this module."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING

from ddrshell.arch.cpu import Registers
from ddrshell.backends.openj9.code.jit_metadata import CodeIndex
from ddrshell.backends.openj9.info import flags, startup_properties, unchecked_release, vm_info
from ddrshell.backends.openj9.stacks.x86_64 import CPU
from ddrshell.backends.openj9.structures import gc_extensions, is_fork, java_stack_of, trace_engine, vm_thread_of
from ddrshell.layout.ddr import DdrTypes, blob_from_file, read_blob
from ddrshell.layout.types import Struct, Types
from ddrshell.model.classes import JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.model.vm import Flag, Vm, VmInfo
from ddrshell.plumbing.errors import CannotOpen, Damaged, MissingLayout, ShellError
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import END
from ddrshell.target.modules import Module
from ddrshell.target.process import NativeThread, Target

if TYPE_CHECKING:
    from ddrshell.backends.openj9.backtrace import Backtraces
    from ddrshell.backends.openj9.classes.class_files import OpenJ9ClassFiles
    from ddrshell.backends.openj9.classes.service import OpenJ9Classes
    from ddrshell.backends.openj9.code.service import OpenJ9Code
    from ddrshell.backends.openj9.gc.heap_shape import OpenJ9HeapShape
    from ddrshell.backends.openj9.locks.monitors import Monitors
    from ddrshell.backends.openj9.locks.service import OpenJ9Locks
    from ddrshell.backends.openj9.malloc.service import TaggedBlocks
    from ddrshell.backends.openj9.modules import OpenJ9Modules
    from ddrshell.backends.openj9.objects import OpenJ9Objects
    from ddrshell.backends.openj9.roots.service import OpenJ9Roots
    from ddrshell.backends.openj9.settings import OpenJ9Settings
    from ddrshell.backends.openj9.shared_cache.service import OpenJ9SharedCache
    from ddrshell.backends.openj9.stacks.layout import StackLayout
    from ddrshell.backends.openj9.tables import OpenJ9Tables
    from ddrshell.backends.openj9.threads.service import OpenJ9Threads
    from ddrshell.backends.openj9.trace import CoreTrace
    from ddrshell.backends.openj9.vitals import OpenJ9Vitals
    from ddrshell.model.gc_cycle import GcCycle
    from ddrshell.model.incident import Incident
    from ddrshell.model.settings import ThreadWord

# This and the next: J9RAS, as vm/rasdump.c fills it in; OpenJ9 0.46 to 0.59.
RAS_EYECATCHER = b"J9VMRAS\0" + b"\x55\xaa" * 4
BLOB_POINTER_OFFSET = 24  # The one offset that cannot come from the blob.
LIBRARY_BSS = 1 << 20  # Zeroed data lies past the end of the file's mappings.
MAX_CANDIDATES = 1000
NO_TRACE = "the VM has no trace buffers: it ran with -Xtrace:none, or had not yet started"


class OpenJ9(Vm):
    family = "OpenJ9"
    thread_type, class_type, method_type = "J9VMThread", "J9Class", "J9Method"
    reporting_libraries = ("libj9dmp", "libj9trc")
    own_libraries = (*Vm.own_libraries, "libj9", "libjclse", "libomrsig")

    def __init__(self, target: Target, types: Types, problems: Problems, ras: int) -> None:
        super().__init__(target, types, problems)
        self.ras = types.view("J9RAS", ras)
        self.java_vm = types.view("J9JavaVM", self.ras["vm"])
        self._code_index = CodeIndex(self.java_vm)

    def missing(self, service: Service) -> str | None:
        if service in (Service.TRACE, Service.EVENTS):
            with suppress(Damaged, MissingLayout):  # Whoever reads the trace reports that.
                if not trace_engine(self.java_vm):
                    return NO_TRACE
        return super().missing(service)

    @property
    def gc_extensions(self) -> Struct:
        return gc_extensions(self.java_vm)

    @cached_property
    def classes(self) -> "OpenJ9Classes":
        from ddrshell.backends.openj9.classes.service import OpenJ9Classes

        return OpenJ9Classes(self.java_vm, self.problems, lambda: self.objects)

    @cached_property
    def objects(self) -> "OpenJ9Objects":
        from ddrshell.backends.openj9.objects import OpenJ9Objects

        return OpenJ9Objects(self.java_vm, self.problems, lambda: self.classes)

    @cached_property
    def threads(self) -> "OpenJ9Threads":
        from ddrshell.backends.openj9.threads.service import OpenJ9Threads

        return OpenJ9Threads(self._monitors, lambda: self._stack_layout, self._registers_of, self.target.times_of)

    @cached_property
    def locks(self) -> "OpenJ9Locks":
        from ddrshell.backends.openj9.locks.service import OpenJ9Locks

        return OpenJ9Locks(self._monitors, self.threads, self.target)

    @cached_property
    def code(self) -> "OpenJ9Code":
        from ddrshell.backends.openj9.code.service import OpenJ9Code

        lazy = lambda: self.classes, lambda: self.threads
        return OpenJ9Code(self._code_index, self.java_vm, self.target, self.problems, *lazy)

    @cached_property
    def class_files(self) -> "OpenJ9ClassFiles":
        from ddrshell.backends.openj9.classes.class_files import OpenJ9ClassFiles

        return OpenJ9ClassFiles(self.classes, lambda: self.objects)

    @cached_property
    def java_modules(self) -> "OpenJ9Modules":
        from ddrshell.backends.openj9.modules import OpenJ9Modules

        return OpenJ9Modules(self.java_vm, self.objects, self.problems)

    @cached_property
    def tables(self) -> "OpenJ9Tables":
        from ddrshell.backends.openj9.tables import OpenJ9Tables

        return OpenJ9Tables(self.java_vm, self.problems, lambda: self.objects)

    @cached_property
    def heap_shape(self) -> "OpenJ9HeapShape":
        from ddrshell.backends.openj9.gc.heap_shape import OpenJ9HeapShape

        return OpenJ9HeapShape(self.objects, lambda: self.threads, self.problems)

    @cached_property
    def roots(self) -> "OpenJ9Roots":
        from ddrshell.backends.openj9.roots.service import OpenJ9Roots

        return OpenJ9Roots(self.java_vm, self.threads, lambda: self.objects, lambda: self.heap_shape)

    @cached_property
    def vitals(self) -> "OpenJ9Vitals":
        from ddrshell.backends.openj9.vitals import OpenJ9Vitals

        return OpenJ9Vitals(self.java_vm, self.target, self.problems, lambda: self.objects, lambda: self.trace)

    @cached_property
    def trace(self) -> "CoreTrace":
        from ddrshell.backends.openj9.trace import CoreTrace

        if not self.has(Service.TRACE):
            raise self.unsupported(Service.TRACE)
        return CoreTrace(self.java_vm, self.target, self.problems, lambda: self.threads)

    @cached_property
    def settings(self) -> "OpenJ9Settings":
        from ddrshell.backends.openj9.settings import OpenJ9Settings

        return OpenJ9Settings(self.java_vm, self.target, self.problems)

    @cached_property
    def shared_cache(self) -> "OpenJ9SharedCache":
        from ddrshell.backends.openj9.shared_cache.service import OpenJ9SharedCache

        return OpenJ9SharedCache(self.java_vm, self.problems)

    @cached_property
    def native_blocks(self) -> "TaggedBlocks":
        from ddrshell.backends.openj9.malloc.service import TaggedBlocks

        return TaggedBlocks(self.java_vm, self.problems)

    @cached_property
    def _monitors(self) -> "Monitors":
        from ddrshell.backends.openj9.locks.monitors import Monitors

        return Monitors(self.java_vm, self.problems, lambda: self.objects)

    @cached_property
    def _stack_layout(self) -> "StackLayout":
        from ddrshell.backends.openj9.stacks.layout import StackLayout

        lazy = lambda: self.objects, lambda: self.classes
        return StackLayout(self.java_vm, self.target, self.problems, self._code_index, *lazy)

    def _registers_of(self, native_id: int | None) -> Registers | None:
        native = None if self.is_fork else self.native_thread(native_id)  # A fork's registers are not the thread's.
        return native.registers if native else None

    @cached_property
    def is_fork(self) -> bool:
        return is_fork(self.target, self.java_vm)

    @property
    def pid(self) -> int | None:
        return self.ras["pid"] if self.is_fork else self.target.pid

    def opening_remarks(self) -> Iterator[str]:
        if release := unchecked_release(self.java_vm, self.problems):
            yield f"{release} has not been checked with this version of ddrshell, so answers may be wrong"
        if (cpu := self.target.arch.name) != CPU:
            yield f"no OpenJ9 core from {cpu} has been checked, so answers may be wrong; compiled frames are not read"

    def backtrace(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        return self._backtraces.of(record)

    @cached_property
    def _backtraces(self) -> "Backtraces":
        from ddrshell.backends.openj9.backtrace import Backtraces

        return Backtraces(self.java_vm, self.classes, self._code_index)

    def has_started(self) -> bool:
        return bool(self.java_vm["gcExtensions"] or self.java_vm["mainThread"])

    def native_thread(self, native_id: int | None) -> NativeThread | None:
        if len(self.target.threads) == 1 and native_id == self.ras["tid"]:
            return next(iter(self.target.threads.values()))
        return super().native_thread(native_id)

    def thread_stacks(self) -> Iterator[tuple[int, range]]:
        """Yield each thread's Java stack, on which compiled code runs, and its C stack."""
        from ddrshell.backends.openj9.segments import native_stack

        for thread in self.threads.platform():
            with suppress(Damaged):
                view, recorded = vm_thread_of(self.types, thread), thread.native_id or 0
                if view["stackObject"]:
                    yield recorded, java_stack_of(view)
                if os_thread := view.follow("osThread", as_type="J9Thread"):
                    yield recorded, native_stack(self.target, self.ras, os_thread)

    def gc_cycle(self) -> "GcCycle | None":
        from ddrshell.backends.openj9.gc.spaces import Spaces

        return Spaces(self.objects, lambda: self.threads, self.problems).gc_cycle()

    def incident(self) -> "Incident | None":
        from ddrshell.backends.openj9.incident import incident

        return incident(self.java_vm, self.target, self.problems, lambda: self.threads, lambda: self.objects)

    def info(self) -> VmInfo:
        return vm_info(self.java_vm, self.problems, lambda: self.objects)

    def anchors(self) -> Sequence[Struct]:
        return [self.java_vm, self.java_vm.follow("omrVM"), self.gc_extensions, self.ras]

    def thread_words(self, thread: JavaThread) -> "Sequence[ThreadWord]":
        from ddrshell.backends.openj9.settings import thread_words

        return thread_words(vm_thread_of(self.types, thread))

    def flags(self) -> Sequence[Flag]:
        return list(flags(self.java_vm, self.problems))

    def startup_properties(self) -> Mapping[str, str | None]:
        return startup_properties(self.java_vm, self.problems)


def find_vm(target: Target, problems: Problems) -> OpenJ9 | None:
    try:
        supplied = DdrTypes(target.memory, blob_from_file(target.ddr_blob)) if target.ddr_blob else None
    except Damaged as damage:
        raise CannotOpen(str(damage)) from damage

    @cache
    def vm_at(ras: int) -> OpenJ9:
        vm = OpenJ9(target, supplied or _own_types(target, ras), problems, ras)
        if vm.java_vm["j9ras"] != ras:
            raise Damaged(f"the VM at {vm.java_vm.address:#x} does not point back to the J9RAS at {ras:#x}", ras)
        return vm

    def search() -> int | None:
        refusals = []
        for candidate in islice(_candidates(target), MAX_CANDIDATES):
            try:
                return vm_at(candidate).ras.address
            except ShellError as refusal:
                refusals.append(refusal)
        if refusals and _libraries(target):
            doubt = f", or {target.ddr_blob} is another build's DDR blob" if supplied else ""
            raise Damaged(f"its OpenJ9 VM is damaged{doubt}: {refusals[0]}")
        if _libraries(target):
            raise Damaged("OpenJ9's libraries are loaded, but its J9RAS structure is not in the core")
        return None

    ras = target.facts.get("openj9.ras", search)
    return None if ras is None else vm_at(ras)


def _own_types(target: Target, ras: int) -> DdrTypes:
    try:
        blob = target.memory.u64(ras + BLOB_POINTER_OFFSET)
        if not blob:
            raise Damaged(f"the J9RAS at {ras:#x} has no DDR blob", ras)
        return DdrTypes(target.memory, read_blob(target.memory, blob))
    except Damaged as damage:
        raise Damaged(f"{damage}; give the j9ddr.dat of the very same build with --ddr-blob", ras) from damage


def _libraries(target: Target) -> list[Module]:
    return [module for module in target.modules if module.name.startswith("libj9vm")]


def _candidates(target: Target) -> Iterator[int]:
    """Yield the addresses that may be the J9RAS: in the VM library's data, or wherever the VM has moved it."""
    libraries = [(module.start, module.end + LIBRARY_BSS) for module in _libraries(target)]
    for start, end in (*libraries, (0, END)):
        yield from target.memory.find(RAS_EYECATCHER, start, end)
