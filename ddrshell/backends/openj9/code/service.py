"""OpenJ9's compiled code. Its interpreter is C++ in a library, and its Java frames have a stack of their own."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.classes.bytecodes import OpenJ9Bytecodes
from ddrshell.backends.openj9.code.jit_metadata import Body, CodeIndex
from ddrshell.backends.openj9.stacks.running import saved_context
from ddrshell.model.classes import NATIVE, JavaMethod
from ddrshell.model.code import Area, Code, Generated, JavaRun, Position
from ddrshell.model.threads import JavaThread
from ddrshell.problems import chain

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
        mounted = [each for each in threads.virtual() if each.carrier is thread] if self._carries(thread) else []
        groups = [group for each in (*mounted, thread) for group in threads.call_in_groups(each)]
        places = [0]
        with self.vm.problems.guard(f"the calls into Java of {thread.name}"):
            newest = view("J9VMThread", thread.address)["entryLocalStorage"]
            places[:0] = chain(newest, lambda link: view("J9VMEntryLocalStorage", link)["oldEntryLocalStorage"])
        # Groups that have no storage of their own stay with the last that has.
        last = max(len(places) - 2, 0)
        return [JavaRun(group, places[min(number, last)]) for number, group in enumerate(groups) if group]

    def _carries(self, thread: JavaThread) -> bool:
        view = self.vm.types.view("J9VMThread", thread.address)
        return view.has("currentContinuation") and bool(view["currentContinuation"])

    def areas(self) -> Iterator[Area]:
        types = self.vm.types
        if (config := self.vm.java_vm.follow("jitConfig")) and (segments := config.follow("codeCacheList")):
            for address in chain(segments["nextSegment"], lambda at: types.view("J9MemorySegment", at)["nextSegment"]):
                segment = types.view("J9MemorySegment", address)
                yield Area(segment["heapBase"], segment["heapTop"], "code cache")
        for thread in self.vm.threads.platform():
            view = types.view("J9VMThread", thread.address)
            if stack := view.follow("stackObject"):
                yield Area(stack["end"] - stack["size"], stack["end"], f"Java stack of {thread.name}", thread)
            if storage := view["entryLocalStorage"]:
                yield Area(storage, storage + 1, f"stack of {thread.name}", thread)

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
