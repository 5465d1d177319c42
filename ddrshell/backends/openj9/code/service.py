"""OpenJ9's compiled code. Its interpreter is C++ in a library, and its Java frames have a stack of their own."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.classes.bytecodes import OpenJ9Bytecodes
from ddrshell.backends.openj9.code.compilation import compilation_of, exclusion_option
from ddrshell.backends.openj9.code.jit_metadata import Body, CodeIndex
from ddrshell.backends.openj9.pools import pool_elements
from ddrshell.backends.openj9.segments import native_stack, segment_areas
from ddrshell.backends.openj9.stacks.running import saved_context
from ddrshell.layout.types import Struct
from ddrshell.model.classes import NATIVE, JavaMethod
from ddrshell.model.code import Area, Code, Compilation, Generated, JavaRun, Position
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.problems import bounded, chain

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9


class OpenJ9Code(Code):
    def __init__(self, vm: "OpenJ9") -> None:
        self.vm = vm

    @cached_property
    def _index(self) -> CodeIndex:
        return CodeIndex(self.vm.java_vm)

    def at(self, address: int) -> Generated | None:
        body = self._index.body_at(address)
        return next((part for part in self._parts(body) if part.start <= address < part.end), None) if body else None

    def positions(self, instruction: range) -> Sequence[Position]:
        body = self._index.body_at(instruction.start)
        scopes = body.site(instruction.start).scopes if body else ()
        found = [Position(self.vm.classes.method_at(scope.method), scope.bci) for scope in scopes]
        return found if found and found[0].bci is not None else ()

    def bodies(self, method: JavaMethod) -> Sequence[Generated]:
        """A compiled method's `extra` is its entry. Before that it holds a count, with the low bit set."""
        entry = self.vm.types.view("J9Method", method.address)["extra"]
        current = None if entry & 1 else self._index.body_at(entry)
        bodies = [current] if current else []
        with self.vm.problems.guard(f"the list of compiled code of {method.full_name}"):
            for body in self._index.bodies_of(self.vm.classes.method_at(method.address)):
                if body is not current:
                    bodies.append(body)
        return [part for body in bodies for part in self._parts(body)]

    def bytecodes(self, method: JavaMethod) -> OpenJ9Bytecodes:
        return OpenJ9Bytecodes(self.vm, self.vm.classes.method_at(method.address))

    def runs(self, thread: JavaThread) -> Sequence[JavaRun]:
        """Each call from C into Java keeps a J9VMEntryLocalStorage in its native frame."""
        threads, view = self.vm.threads, self.vm.types.view
        running = filter(None, (threads.mounted_on(thread), thread))
        groups = [group for each in running for group in threads.call_in_groups(each)]
        places = [0]
        with self.vm.problems.guard(f"the calls into Java of {thread.name}"):
            newest = view("J9VMThread", thread.address)["entryLocalStorage"]
            places[:0] = chain(newest, lambda link: view("J9VMEntryLocalStorage", link)["oldEntryLocalStorage"])
        # Groups that have no storage of their own stay with the last that has.
        last = max(len(places) - 2, 0)
        return [JavaRun(group, places[min(number, last)]) for number, group in enumerate(groups) if group]

    def areas(self) -> Iterator[Area]:
        yield from segment_areas(self.vm)
        attached = set()
        for thread in self.vm.threads.platform():
            with self.vm.problems.guard(f"the stacks of {thread.name}"):
                view = self.vm.types.view("J9VMThread", thread.address)
                if os_thread := view.follow("osThread", as_type="J9Thread"):
                    attached.add(os_thread.address)
                    stack = native_stack(self.vm, os_thread)
                    yield Area(stack.start, stack.stop, f"stack of {thread.name}", thread, stack_kind="native stack")
                # Mounting swaps the two Java stacks.
                yield from _java_stack(view, self.vm.threads.mounted_on(thread) or thread)
                if view.has("currentContinuation"):
                    yield from _java_stack(view.follow("currentContinuation"), thread)
        with self.vm.problems.guard("the threads of the thread library"):
            for os_thread in self._os_threads():
                if os_thread.address not in attached and (stack := native_stack(self.vm, os_thread)):
                    tid = os_thread["tid"]
                    yield Area(stack.start, stack.stop, f"stack of thread {tid}", native_id=tid)

    def unmounted_stacks(self) -> Iterator[Area]:
        for thread in self.vm.threads.virtual():
            if not thread.carrier:
                with self.vm.problems.guard(f"the stack of {thread.name}"):
                    yield from _java_stack(self.vm.threads.continuation_of(thread), thread)

    def compilation(self, thread: JavaThread) -> Compilation | None:
        return compilation_of(self.vm, self.vm.types.view("J9VMThread", thread.address))

    def exclusion(self, method: JavaMethod) -> str:
        return exclusion_option(method)

    def _os_threads(self) -> Iterator[Struct]:
        """Yield each J9Thread. Some, such as the one that reports signals, have no J9VMThread."""
        if main := self.vm.java_vm.follow("mainThread"):
            library = main.follow("osThread", as_type="J9Thread").follow("library")
            for address in pool_elements(library.follow("thread_pool")):
                yield self.vm.types.view("J9Thread", address)

    def saved_context(self, thread: JavaThread) -> int | None:
        return saved_context(self.vm.types.view("J9VMThread", thread.address))

    def _parts(self, body: Body) -> list[Generated]:
        method, table = self.vm.classes.method_at(body.method), self.vm.types.view("J9JITExceptionTable", body.address)
        compiler = self._compiler(body, method, table["bodyInfo"])
        parts = [Generated("compiled", method.full_name, body.start, body.warm_end, method, compiler)]
        if cold := table["startColdPC"]:
            parts.append(
                Generated("compiled", method.full_name, cold, table["endPC"], method, f"{compiler}, cold part")
            )
        return parts

    def _compiler(self, body: Body, method: JavaMethod, body_info: int) -> str:
        """Relocating AOT code copies its body info into the data cache (runtime/RelocationRuntime.cpp).

        Code that is never to be recompiled has no body info, so nothing tells where it came from.
        """
        types = self.vm.types
        if body.has_flag("IS_REMOTE_COMP"):
            return "JITServer"
        if body.is_loop_transfer:
            return "JIT, for a running loop"
        if not body_info:
            may_be_loaded = self.vm.java_vm["sharedClassConfig"] and not method.modifiers & NATIVE
            return "JIT or AOT" if may_be_loaded else "JIT"
        header = types.view("J9JITDataCacheHeader", body_info - types.size("J9JITDataCacheHeader"))
        return "AOT" if header["type"] == types.constant("J9Consts", "J9_JIT_DCE_AOT_PERSISTENT_INFO") else "JIT"


def _java_stack(owner: Struct, thread: JavaThread) -> Iterator[Area]:
    """Yield the Java stack of a J9VMThread or a J9VMContinuation, if there is one."""
    if owner and (stack := owner.follow("stackObject")):
        end = stack["end"]
        start = end - bounded(stack["size"], end - stack.address, "the size of the Java stack", stack.address)
        yield Area(start, end, f"Java stack of {thread.name}", thread, stack_kind="Java stack")
