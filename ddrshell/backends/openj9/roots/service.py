"""What OpenJ9's collectors start from, and what they follow other than fields."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ddrshell.backends.openj9.pools import pool_elements, pool_words
from ddrshell.backends.openj9.roots.classes import PERMANENT_LOADERS, ClassReferences
from ddrshell.backends.openj9.roots.vm_globals import root_tables
from ddrshell.backends.openj9.stacks.frames import Stack
from ddrshell.backends.openj9.stacks.layout import StackLayout
from ddrshell.backends.openj9.stacks.references import StackReference, stack_references
from ddrshell.backends.openj9.stacks.walker import StackStart, walk
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup, RootKind, Roots, VmReference
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import chain, remembered

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9

Item = TypeVar("Item")

CONTINUATION = "jdk.internal.vm.Continuation"
THREAD_SLOTS = {
    "currentException": "pending exception",
    "jitException": "exception in compiled code",
    "stopThrowable": "exception from Thread.stop",
    "outOfMemoryError": "spare OutOfMemoryError",
    "blockingEnterObject": "object that it blocks on",
    "forceEarlyReturnObjectSlot": "result forced by a debugger",
    "javaLangThreadLocalCache": "thread-local cache",
    "scopedValueCache": "scoped value cache",
}


class OpenJ9Roots(Roots):
    def __init__(self, vm: "OpenJ9") -> None:
        self.vm, self.types, self.problems = vm, vm.types, vm.problems

    def of_thread(self, thread: JavaThread) -> Iterator[RootGroup]:
        with self.problems.guard(f"the references on the stack of {thread.name}"):
            yield from self._of_stack(thread)
        if thread.virtual:
            return
        view = self.types.view("J9VMThread", thread.address)
        for detail, address in self._gathered(f"what the VM holds for {thread.name}", _thread_slots(view)):
            yield from self._group(RootGroup("thread", [address], detail, thread))
        handles = self._gathered(f"the JNI local references of {thread.name}", _local_handles(view))
        yield from self._group(RootGroup("JNI local", handles, thread=thread))

    def of_vm(self) -> Iterator[RootGroup]:
        java_vm = self.vm.java_vm
        for field, detail in PERMANENT_LOADERS.items():
            with self.problems.guard(f"the {detail}"):
                if loader := java_vm.follow(field):
                    yield from self._group(RootGroup("class loader", [loader["classLoaderObject"]], detail))
        with self.problems.guard("the boot loader's unnamed module"):
            if module := java_vm.follow("unnamedModuleForSystemLoader", "unamedModuleForSystemLoader"):
                yield from self._group(RootGroup("VM", [module["moduleObject"]], "unnamed module"))
        for group, words in root_tables(self.vm):
            what = f"the {group.detail or group.kind} roots"
            yield from self._group(group._replace(objects=self._gathered(what, words)))

    def is_permanent(self, java_class: JavaClass) -> bool:
        return self._classes.is_permanent(self.types.view("J9Class", java_class.address))

    def kept_by_loader(self, java_class: JavaClass) -> bool:
        return not self._classes.is_anonymous(self.types.view("J9Class", java_class.address))

    def holds_vm_references(self, java_class: JavaClass) -> bool:
        return self.types.has("J9VMThread", "currentContinuation") and java_class.extends(CONTINUATION)

    def vm_references(self, holder: JavaObject) -> Iterable[VmReference]:
        found = self._gathered(f"what the VM holds for the object at {holder.address:#x}", self._held_by(holder))
        return [VmReference(label, self._now(word)) for label, word in dict.fromkeys(found) if word]

    def _gathered(self, what: str, items: Iterable[Item]) -> list[Item]:
        """As many as can be read."""
        found: list[Item] = []
        with self.problems.guard(what):
            found.extend(items)
        return found

    def _group(self, group: RootGroup) -> Iterator[RootGroup]:
        """Nothing if all of its words are null."""
        if objects := [self._now(word) for word in group.objects if word]:
            yield group._replace(objects=objects)

    def _now(self, address: int) -> int:
        return self.vm.objects.current(address) if self._is_copying else address

    @cached_property
    def _is_copying(self) -> bool:
        return self.vm.heap_shape.reference_format().forwarding is not None

    @cached_property
    def _classes(self) -> ClassReferences:
        return ClassReferences(self.vm)

    def _of_stack(self, thread: JavaThread) -> Iterator[RootGroup]:
        groups: dict[tuple[RootKind, int, bool], tuple[Frame | None, list[int]]] = {}
        for found in self.vm.threads.stack_references(thread):
            if address := self._object_in(found):
                key = (_kind_of(found), id(found.frame), found.exact)
                groups.setdefault(key, (found.frame, []))[1].append(address)
        for (kind, _, exact), (frame, objects) in groups.items():
            yield RootGroup(kind, objects, None, thread, frame, exact)
        for frame in self.vm.threads.frames(thread):
            if not self.is_permanent(owner := frame.method.owner):
                yield from self._group(RootGroup("frame", [owner.mirror], "class of the method", thread, frame))

    def _object_in(self, found: StackReference) -> int:
        """0 for a word of unknown type that cannot be an object's address."""
        objects = self.vm.objects
        if not found.exact and (found.word % objects.alignment or not objects.regions.contains(found.word)):
            return 0
        return self._now(found.word)

    def _held_by(self, holder: JavaObject) -> Iterator[tuple[str, int]]:
        if java_class := holder.mirrored_class:
            yield from self._classes.of_class(java_class.address)
        elif self.holds_vm_references(holder.java_class):
            yield from self._of_continuation(holder)
        elif loader := self._loaders().get(holder.address):
            yield from self._classes.of_loader(loader)

    @remembered
    def _loaders(self) -> dict[int, Struct]:
        """By the address of their objects."""
        found = {}
        with self.problems.guard("the list of class loaders"):
            for address in pool_elements(self.vm.java_vm.follow("classLoaderBlocks")):
                if address != self.vm.java_vm["anonClassLoader"]:
                    loader = self.types.view("J9ClassLoader", address)
                    found[self._now(loader["classLoaderObject"])] = loader
        return found

    def _of_continuation(self, holder: JavaObject) -> Iterator[tuple[str, int]]:
        native = holder.field_of(CONTINUATION, "vmRef")
        if not (isinstance(native, int) and native) or native in self._mounted:
            return
        start = StackStart.of_continuation(self.types.view("J9VMContinuation", native))
        stack = Stack(start, self._gathered(f"the stack of {holder!r}", walk(self._layout, start)), [])
        for physical in stack.physical:
            method = self.vm.classes.method_at(physical.method) if physical.method else None
            label = f"frame of {method.full_name}" if method else "frame"
            for found in stack_references(self._layout, stack._replace(physical=[physical])):
                if found.exact or self.vm.objects.is_object(self._object_in(found)):
                    yield label, found.word
            if method and not self.is_permanent(method.owner):
                yield label, method.owner.mirror

    @cached_property
    def _layout(self) -> StackLayout:
        return StackLayout(self.vm)

    @cached_property
    def _mounted(self) -> set[int]:
        """Their frames are on their carriers, and they hold the carriers' own."""
        view = self.types.view
        return {view("J9VMThread", thread.address)["currentContinuation"] for thread in self.vm.threads.platform()}


def _kind_of(found: StackReference) -> RootKind:
    """A native method's first JNI references lie on the Java stack, below its frame."""
    physical = found.frame and found.frame.physical
    below = physical and found.slot and physical.kind in ("JNI method", "call-out") and found.slot < physical.header
    return "JNI local" if below else "frame"


def _thread_slots(thread: Struct) -> Iterator[tuple[str, int]]:
    yield from ((detail, thread[field]) for field, detail in THREAD_SLOTS.items() if thread.has(field))
    if own := thread.follow("omrVMThread"):
        yield from (("saved during an allocation", own[field]) for field in ("_savedObject1", "_savedObject2"))


def _local_handles(thread: Struct) -> Iterator[int]:
    """Those that did not fit on the stack, and those of frames that native code pushed."""
    view = thread.types.view
    for frame in chain(thread["jniLocalReferences"], lambda inner: view("J9JNIReferenceFrame", inner)["previous"]):
        yield from pool_words(view("J9JNIReferenceFrame", frame).follow("references", as_type="J9Pool"))
