"""OpenJ9's compiled code. Its interpreter is C++ in a library, and its Java frames have a stack of their own."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from ddrshell.backends.openj9.classes.bytecodes import OpenJ9Bytecodes
from ddrshell.backends.openj9.classes.rom_pool import RomPool
from ddrshell.backends.openj9.classes.service import OpenJ9Classes
from ddrshell.backends.openj9.code.jit_metadata import Body, CodeIndex
from ddrshell.backends.openj9.code.queues import queued_requests
from ddrshell.backends.openj9.segments import native_stack, segment_areas
from ddrshell.backends.openj9.structures import Lazy, os_threads, ras_of, vm_thread_of
from ddrshell.backends.openj9.threads.service import OpenJ9Threads
from ddrshell.backends.openj9.threads.states import saved_context
from ddrshell.backends.openj9.trace_buffer import newest_entries
from ddrshell.backends.openj9_terms import jit_exclusion
from ddrshell.layout.types import Struct
from ddrshell.model.classes import NATIVE, JavaMethod
from ddrshell.model.code import Area, Code, Compilation, Generated, JavaRun, Position, Request
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.process import Target

# The arguments of Trc_JIT_compileStart in compiler/env/j9jit.tdf, OpenJ9 0.46 to 0.60: the level and the method.
COMPILE_START = re.compile(rb"([A-Za-z -]+)\0([^\0]+\([^\0]*\)[^\0]+)\0")
# OMR_VMThread.vmState. These two are in oti/j9nonbuilder.h, OpenJ9 0.46 to 0.60.
MAJOR_STATE = 0xFFFF0000
JIT_STATE = 0x50000


class OpenJ9Code(Code):
    def __init__(
        self,
        index: CodeIndex,
        java_vm: Struct,
        target: Target,
        problems: Problems,
        classes: Lazy[OpenJ9Classes],
        threads: Lazy[OpenJ9Threads],
    ) -> None:
        self._index, self._java_vm, self._target, self.problems = index, java_vm, target, problems
        self._classes, self._threads, self._types = classes, threads, java_vm.types
        self._pool_of = cache(lambda owner: RomPool(owner.classes.rom, owner.rom_class))

    def at(self, address: int) -> Generated | None:
        body = self._index.body_at(address)
        return next((part for part in self._parts(body) if part.start <= address < part.end), None) if body else None

    def positions(self, instruction: range) -> Sequence[Position]:
        body = self._index.body_at(instruction.start)
        scopes = body.site(instruction.start).scopes if body else ()
        positions = [Position(self._classes().method_at(scope.method), scope.bci) for scope in scopes]
        return positions if positions and positions[0].bci is not None else ()

    def bodies(self, method: JavaMethod) -> Sequence[Generated]:
        # A compiled method's `extra` is its entry. Before that it holds a count, with the low bit set.
        entry = self._types.view("J9Method", method.address)["extra"]
        current = None if entry & 1 else self._index.body_at(entry)
        bodies = [current] if current else []
        with self.problems.guard(f"the list of compiled code of {method.full_name}"):
            owner = self._classes().method_at(method.address).owner.view
            bodies.extend(body for body in self._index.bodies_of(method.address, owner) if body is not current)
        return [part for body in bodies for part in self._parts(body)]

    def bytecodes(self, method: JavaMethod) -> OpenJ9Bytecodes:
        own = self._classes().method_at(method.address)
        return OpenJ9Bytecodes(self._pool_of(own.owner), own)

    def runs(self, thread: JavaThread) -> Sequence[JavaRun]:
        # Each call from C into Java keeps a J9VMEntryLocalStorage in its native frame.
        threads = self._threads()
        running = filter(None, (threads.mounted_on(thread), thread))
        groups = [group for each in running for group in threads.call_in_groups(each)]
        places = [0]
        with self.problems.guard(f"the calls into Java of {thread.name}"):
            newest = vm_thread_of(self._types, thread).follow("entryLocalStorage", as_type="J9VMEntryLocalStorage")
            places[:0] = (storage.address for storage in newest.linked("oldEntryLocalStorage"))
        # Groups that have no storage of their own stay with the last that has.
        last = max(len(places) - 2, 0)
        return [JavaRun(group, places[min(number, last)]) for number, group in enumerate(groups) if group]

    def areas(self) -> Iterator[Area]:
        yield from segment_areas(self._java_vm, self.problems)
        attached, ras = set(), ras_of(self._java_vm)
        for thread in self._threads().platform():
            with self.problems.guard(f"the stacks of {thread.name}"):
                view = vm_thread_of(self._types, thread)
                if os_thread := view.follow("osThread", as_type="J9Thread"):
                    attached.add(os_thread.address)
                    stack = native_stack(self._target, ras, os_thread)
                    yield Area(stack.start, stack.stop, f"stack of {thread.name}", thread, stack_kind="native stack")
                # Mounting swaps the two Java stacks.
                yield from _java_stack(view, self._threads().mounted_on(thread) or thread)
                if view.has("currentContinuation"):
                    yield from _java_stack(view.follow("currentContinuation"), thread)
        with self.problems.guard("the threads of the thread library"):
            for os_thread in os_threads(self._java_vm):
                if os_thread.address not in attached and (stack := native_stack(self._target, ras, os_thread)):
                    tid = os_thread["tid"]
                    yield Area(stack.start, stack.stop, f"stack of thread {tid}", native_id=tid)

    def unmounted_stacks(self) -> Iterator[Area]:
        for thread in self._threads().virtual():
            if not thread.carrier:
                with self.problems.guard(f"the stack of {thread.name}"):
                    yield from _java_stack(self._threads().continuation_of(thread), thread)

    def compilation(self, thread: JavaThread) -> Compilation | None:
        """Return the thread's compilation. The blob lacks the compiler's types, so the level comes from the trace."""
        vm_thread = vm_thread_of(self._types, thread)
        address = vm_thread["jitMethodToBeCompiled"]
        if not address:
            is_in_compiler = vm_thread.follow("omrVMThread")["vmState"] & MAJOR_STATE == JIT_STATE
            return Compilation("JIT", None) if is_in_compiler else None
        method = self._classes().method_at(address)
        level = self.problems.attempt("the level of the compilation", lambda: _traced_level(vm_thread, method))
        return Compilation("JIT", method, level)

    def metadata_at(self, address: int) -> tuple[Struct, int] | None:
        body = self._index.body_at(address)
        return (body.table, body.frame_size) if body else None

    def queued(self) -> Iterator[Request]:
        with self.problems.guard("the compiler's queues"):
            if config := self._java_vm.follow("jitConfig"):
                yield from queued_requests(config, self._classes(), self.problems)

    def exclusion(self, method: JavaMethod) -> str:
        return jit_exclusion(method)

    def saved_context(self, thread: JavaThread) -> int | None:
        return saved_context(vm_thread_of(self._types, thread))

    def _parts(self, body: Body) -> list[Generated]:
        method = self._classes().method_at(body.method)
        compiler = self._compiler(body, method)
        warm = Generated("compiled", method.full_name, body.start, body.warm_end, method, compiler)
        if not body.cold:
            return [warm]
        compiler += ", cold part"
        return [warm, Generated("compiled", method.full_name, body.cold.start, body.cold.stop, method, compiler)]

    def _compiler(self, body: Body, method: JavaMethod) -> str:
        """Return which compiler made a body, as far as that shows.

        Relocating AOT code copies its body info into the data cache (runtime/RelocationRuntime.cpp).
        Code that is never to be recompiled has no body info, so nothing tells where it came from.
        """
        types, body_info = self._types, body.table["bodyInfo"]
        if body.has_flag("IS_REMOTE_COMP"):
            return "JITServer"
        if body.is_loop_transfer:
            return "JIT, for a running loop"
        if not body_info:
            may_be_loaded = self._java_vm["sharedClassConfig"] and not method.modifiers & NATIVE
            return "JIT or AOT" if may_be_loaded else "JIT"
        header = types.view("J9JITDataCacheHeader", body_info - types.size("J9JITDataCacheHeader"))
        return "AOT" if header["type"] == types.constant("J9Consts", "J9_JIT_DCE_AOT_PERSISTENT_INFO") else "JIT"


def _java_stack(owner: Struct, thread: JavaThread) -> Iterator[Area]:
    """Yield the Java stack of a J9VMThread or a J9VMContinuation, if there is one."""
    if owner and (stack := owner.follow("stackObject")):
        end = stack["end"]
        start = end - bounded(stack["size"], end - stack.address, "the size of the Java stack", stack.address)
        yield Area(start, end, f"Java stack of {thread.name}", thread, stack_kind="Java stack")


def _traced_level(vm_thread: Struct, method: JavaMethod) -> str | None:
    """Return the level of the thread's latest compilation, if that is of this method."""
    for entry in newest_entries(vm_thread):
        if entry.component == "j9jit" and (start := COMPILE_START.fullmatch(entry.arguments)):
            traced = start[2].decode(errors="replace").replace("/", ".")
            is_same = traced == f"{method.full_name}{method.signature}".replace("/", ".")
            return f"level {start[1].decode()}" if is_same else None
    return None
