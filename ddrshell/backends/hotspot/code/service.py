"""HotSpot's generated code: compiled methods, the interpreter and stubs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ddrshell.backends.hotspot.classes.bytecodes import HotSpotBytecodes
from ddrshell.backends.hotspot.classes.service import HotSpotClasses
from ddrshell.backends.hotspot.code.blobs import Blob
from ddrshell.backends.hotspot.code.cache import CodeCache
from ddrshell.backends.hotspot.code.nmethod import NMethod
from ddrshell.backends.hotspot.code.queues import compile_queues, queued_requests, task_level
from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.stacks.cpus.frames import CpuFrames
from ddrshell.backends.hotspot.stacks.platform import activations_in
from ddrshell.backends.hotspot.threads.platform import stack_extent
from ddrshell.backends.hotspot.threads.service import HotSpotThreads
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaMethod
from ddrshell.model.code import Area, Code, Compilation, Generated, JavaRun, Position, Request, hotspot_exclusion
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import chain

# CompLevel in compiler/compilerDefinitions.hpp, JDK 8 to 25.
TIERS = {0: "native wrapper", 1: "C1, tier 1", 2: "C1, tier 2", 3: "C1, tier 3", 4: "tier 4"}
COMPILERS = {1: "C1", 2: "C1", 3: "C1", 4: "C2"}  # A JVMCI compiler has no ciEnv, so a task at tier 4 is C2's.
COMPILER_THREAD = re.compile(r"C[12] CompilerThread")
# StubCodeDesc in runtime/stubCodeGenerator.hpp, and interpreter/interpreter.hpp, JDK 8 to 25.
STUB_LIST = "_ZN12StubCodeDesc5_listE"
MAX_STUBS = 10_000


@dataclass(eq=False, repr=False)
class HotSpotCode(Code):
    _types: VmStructs
    _flags: FlagTable
    _libjvm: Libjvm
    _classes: Lazy[HotSpotClasses]
    _cpu: Lazy[CpuFrames]
    _code_cache: Lazy[CodeCache]
    _threads: HotSpotThreads
    _has_started: bool

    @cached_property
    def _routines(self) -> list[Generated]:
        return list(_stub_routines(self._libjvm, self._code_cache()))

    def at(self, address: int) -> Generated | None:
        if not self._has_started:
            return None
        cache = self._code_cache()
        if address in cache.interpreter and (codelet := cache.codelet_at(address)):
            start = self._codelet_code(codelet.extent.start)
            return Generated("interpreter", codelet.description, min(start, address), codelet.extent.stop)
        blob = cache.blob_at(address)
        if blob is None:
            return None
        if isinstance(blob, NMethod):
            return _described(blob)
        if address == cache.call_stub_return or blob.name.startswith(("StubRoutines", "MethodHandles")):
            for routine in self._routines:
                if routine.start <= address < routine.end:
                    return routine
        return Generated("stub", blob.name, blob.code_start, _code_end(blob))

    def positions(self, instruction: range) -> Sequence[Position]:
        blob = self._code_cache().blob_at(instruction.start) if self._has_started else None
        if not isinstance(blob, NMethod):
            return ()
        # A description is of the code that ends there, but a poll's is at its start.
        scopes = blob.scopes_at(instruction.start) if self._cpu().is_poll(instruction.start) else ()
        if not scopes and not self._cpu().is_poll(instruction.stop):
            scopes = blob.scopes_at(instruction.stop)
        return [Position(scope.method, scope.bci) for scope in scopes]

    def bodies(self, method: JavaMethod) -> Sequence[Generated]:
        """Return each compilation of a method, the current one first. Frames may still run the older ones."""
        current = self._types.view("Method", method.address)["_code"]
        headers = [header for header in self._code_cache().nmethods() if header["_method"] == method.address]
        headers.sort(key=lambda header: (header.address != current, -header["_compile_id"]))
        return [_described(NMethod(self._classes(), header)) for header in headers]

    def bytecodes(self, method: JavaMethod) -> HotSpotBytecodes:
        return HotSpotBytecodes(self._types, self._classes(), self._classes().method_at(method.address))

    def runs(self, thread: JavaThread) -> Sequence[JavaRun]:
        stacks, problems = self._threads.stacks, self._threads.problems
        runs: list[JavaRun] = []
        frames: list[Frame] = []
        place = 0
        with problems.guard(f"the stack of {thread.name}"):
            for activation in activations_in(stacks.steps(thread)):
                with problems.held_back():  # They are about locks.
                    frames += self._threads.java_frames.of(thread, activation)
                if activation.chunk is None:
                    place = place or activation.cursor.sp
                    if entry := stacks.unwinder().entry_stub_of(activation):
                        stub, caller = activation.cpu.arch.frame(entry.pc, entry.sp, entry.fp), None
                        with problems.guard("the frame that called Java code"):
                            caller = activation.cpu.native_caller(entry.fp)
                        runs.append(JavaRun(frames, place, stub, caller))
                        frames, place = [], 0
        return [*runs, JavaRun(frames, place)] if frames else runs

    def compilation(self, thread: JavaThread) -> Compilation | None:
        """Return the task of a C1 or C2 thread. Its ciEnv is on its stack for as long as it compiles."""
        if not COMPILER_THREAD.match(thread.name):
            return None
        env = self._types.view("CompilerThread", thread.address).follow("_env")
        if env.address not in stack_extent(self._types, thread.address) or not (task := env.follow("_task")):
            return None
        method = self._classes().method_at(task["_method"])
        return Compilation(COMPILERS.get(task["_comp_level"], "JIT"), method, task_level(task))

    def metadata_at(self, address: int) -> tuple[Struct, int] | None:
        blob = self._code_cache().blob_at(address)
        return (blob.header, blob.frame_size) if isinstance(blob, NMethod) else None

    def queued(self) -> Iterator[Request]:
        queues, problems = compile_queues(self._libjvm), self._threads.problems
        running = {thread.name[:2] for thread in self._threads.platform() if COMPILER_THREAD.match(thread.name)}
        for compiler in sorted(running - queues.keys()):
            problems.report(f"{compiler} has a thread, but no variable of libjvm leads to its queue")
        for compiler, queue in sorted(queues.items()):
            with problems.guard(f"the queue of {compiler}"):
                yield from queued_requests(self._types, self._classes(), problems, compiler, queue)

    def exclusion(self, method: JavaMethod) -> str:
        return hotspot_exclusion(method)

    def areas(self) -> Iterator[Area]:
        for heap in self._code_cache().heaps:
            yield Area(heap.start, heap.end, "code cache")
        for thread in self._threads.platform():
            stack = stack_extent(self._types, thread.address)
            yield Area(stack.start, stack.stop, f"stack of {thread.name}", thread)

    def _codelet_code(self, codelet: int) -> int:
        """Return where the instructions of an interpreter codelet start. Check: decoding from there meets its pcs."""
        end, alignment = codelet + self._types.size("InterpreterCodelet"), self._flags.value("CodeEntryAlignment")
        return end + -end % (alignment if isinstance(alignment, int) and alignment > 0 else 1)


def _code_end(blob: Blob) -> int:
    header = blob.header
    end = header["_code_end"] if header.has("_code_end") else blob.address + header["_data_offset"]
    if not blob.code_start <= end <= blob.end:
        raise Damaged(f"the code of the blob at {blob.address:#x} ends at {end:#x}, outside it", blob.address)
    return end


def _described(code: NMethod) -> Generated:
    compiler = TIERS.get(code.level, f"tier {code.level}")
    if (bci := code.header["_entry_bci"]) >= 0:
        compiler += f", entered from a loop at bci {bci}"
    elif code.types.view("Method", code.method.address)["_code"] != code.address:
        compiler += ", no longer entered"
    return Generated("compiled", code.method.full_name, code.code_start, _code_end(code), code.method, compiler)


def _stub_routines(libjvm: Libjvm, cache: CodeCache) -> Iterator[Generated]:
    """Yield the named routines inside the blobs of stubs, if libjvm has its local symbols.

    A node has its link, its group, its name, in old releases a number, then its start and end.
    Check: those two lie in one blob of the code cache.
    """
    memory, table = libjvm.memory, libjvm.target.symbols.of(libjvm.module)
    if STUB_LIST not in table.linker_names:
        return
    for node in chain(memory.u64(table[table.linker_names.index(STUB_LIST)].address), memory.u64, limit=MAX_STUBS):
        _, _, name, *rest = memory.words(node, 6)
        for start, end in (rest[:2], rest[1:]):
            if (blob := cache.blob_at(start)) and start < end <= blob.end:
                yield Generated("stub", memory.c_string(name), start, end)
                break
