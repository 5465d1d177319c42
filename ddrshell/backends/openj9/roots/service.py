"""What OpenJ9's collectors start from, and what they follow other than fields."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.pools import pool_words
from ddrshell.backends.openj9.roots.classes import PERMANENT_LOADERS, ClassReferences
from ddrshell.backends.openj9.roots.vm_globals import root_tables
from ddrshell.backends.openj9.stacks.frames import JavaStack
from ddrshell.backends.openj9.stacks.references import StackReference, stack_references
from ddrshell.backends.openj9.stacks.walker import StackStart, walk
from ddrshell.backends.openj9.structures import Lazy, class_loaders, vm_thread_of
from ddrshell.backends.openj9.threads.service import OpenJ9Threads
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaClass
from ddrshell.model.heap_shape import HeapShape
from ddrshell.model.objects import JavaObject
from ddrshell.model.roots import RootGroup, RootKind, Roots, VmReference
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.problems import remembered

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
    def __init__(
        self, java_vm: Struct, threads: OpenJ9Threads, objects: Lazy[OpenJ9Objects], heap_shape: Lazy[HeapShape]
    ) -> None:
        self._java_vm, self.types, self.problems = java_vm, java_vm.types, threads.problems
        self._threads, self._objects, self._heap_shape = threads, objects, heap_shape

    def of_thread(self, thread: JavaThread) -> Iterator[RootGroup]:
        with self.problems.guard(f"the references on the stack of {thread.name}"):
            yield from self._stack_roots(thread)
        if thread.virtual:
            return
        view = vm_thread_of(self.types, thread)
        for detail, address in self.problems.readable(f"what the VM holds for {thread.name}", _thread_slots(view)):
            yield from self._non_null(RootGroup("thread", [address], detail, thread))
        handles = self.problems.readable(f"the JNI local references of {thread.name}", _local_handles(view))
        yield from self._non_null(RootGroup("JNI local", handles, thread=thread))

    def of_vm(self) -> Iterator[RootGroup]:
        java_vm = self._java_vm
        for field, detail in PERMANENT_LOADERS.items():
            with self.problems.guard(f"the {detail}"):
                if loader := java_vm.follow(field):
                    yield from self._non_null(RootGroup("class loader", [loader["classLoaderObject"]], detail))
        with self.problems.guard("the boot loader's unnamed module"):
            if module := java_vm.follow("unnamedModuleForSystemLoader", "unamedModuleForSystemLoader"):
                yield from self._non_null(RootGroup("VM", [module["moduleObject"]], "unnamed module"))
        for group, words in root_tables(java_vm, self._objects, self._threads, self.problems):
            what = f"the {group.detail or group.kind} roots"
            yield from self._non_null(group._replace(objects=self.problems.readable(what, words)))

    def is_permanent(self, java_class: JavaClass) -> bool:
        return self._classes.is_permanent(self.types.view("J9Class", java_class.address))

    def kept_by_loader(self, java_class: JavaClass) -> bool:
        return not self._classes.is_anonymous(self.types.view("J9Class", java_class.address))

    def holds_vm_references(self, java_class: JavaClass) -> bool:
        return self.types.has("J9VMThread", "currentContinuation") and java_class.extends(CONTINUATION)

    def vm_references(self, holder: JavaObject) -> Iterable[VmReference]:
        held = self.problems.readable(f"what the VM holds for the object at {holder.address:#x}", self._held_by(holder))
        return [VmReference(label, self._current(word)) for label, word in dict.fromkeys(held) if word]

    def _non_null(self, group: RootGroup) -> Iterator[RootGroup]:
        """Yield the group without its null words, or nothing if all of its words are null."""
        if objects := [self._current(word) for word in group.objects if word]:
            yield group._replace(objects=objects)

    def _current(self, address: int) -> int:
        return self._objects().current(address) if self._is_copying else address

    @cached_property
    def _is_copying(self) -> bool:
        return self._heap_shape().reference_format().forwarding is not None

    @cached_property
    def _classes(self) -> ClassReferences:
        return ClassReferences(self._java_vm, self._objects().classes)

    def _stack_roots(self, thread: JavaThread) -> Iterator[RootGroup]:
        groups: dict[tuple[RootKind, int, bool], tuple[Frame | None, list[int]]] = {}
        for reference in self._threads.stack_references(thread):
            if address := self._object_in(reference):
                key = (_kind_of(reference), id(reference.frame), reference.exact)
                groups.setdefault(key, (reference.frame, []))[1].append(address)
        for (kind, _, exact), (frame, objects) in groups.items():
            yield RootGroup(kind, objects, None, thread, frame, exact)
        for frame in self._threads.frames(thread):
            if not self.is_permanent(owner := frame.method.owner):
                yield from self._non_null(RootGroup("frame", [owner.mirror], "class of the method", thread, frame))

    def _object_in(self, reference: StackReference) -> int:
        """Return the object that a word refers to, or 0 if the word is of unknown type and can be no object."""
        objects = self._objects()
        if not reference.exact and (reference.word % objects.alignment or not objects.regions.contains(reference.word)):
            return 0
        return self._current(reference.word)

    def _held_by(self, holder: JavaObject) -> Iterator[tuple[str, int]]:
        if java_class := holder.mirrored_class:
            yield from self._classes.of_class(java_class.address)
        elif self.holds_vm_references(holder.java_class):
            yield from self._continuation_references(holder)
        elif loader := self._loaders().get(holder.address):
            yield from self._classes.of_loader(loader)

    @remembered
    def _loaders(self) -> dict[int, Struct]:
        """Return the J9ClassLoaders by the address of their objects."""
        loaders = {}
        with self.problems.guard("the list of class loaders"):
            for loader in class_loaders(self._java_vm):
                if loader.address != self._java_vm["anonClassLoader"]:
                    loaders[self._current(loader["classLoaderObject"])] = loader
        return loaders

    def _continuation_references(self, holder: JavaObject) -> Iterator[tuple[str, int]]:
        native = holder.field_of(CONTINUATION, "vmRef")
        if not (isinstance(native, int) and native) or native in self._threads.mounted_continuations():
            return  # A mounted one has its frames on its carrier, and holds the carrier's own.
        layout = self._threads.stack_layout()
        start = StackStart.of_continuation(self.types.view("J9VMContinuation", native))
        stack = JavaStack(start, self.problems.readable(f"the stack of {holder!r}", walk(layout, start)), [])
        for physical in stack.physical:
            method = self._objects().classes.method_at(physical.method) if physical.method else None
            label = f"frame of {method.full_name}" if method else "frame"
            for reference in stack_references(layout, stack._replace(physical=[physical])):
                if reference.exact or self._objects().is_object(self._object_in(reference)):
                    yield label, reference.word
            if method and not self.is_permanent(method.owner):
                yield label, method.owner.mirror


def _kind_of(reference: StackReference) -> RootKind:
    # A native method's first JNI references lie on the Java stack, below its frame.
    slot, physical = reference.slot, reference.frame and reference.frame.physical
    below = physical and slot and physical.kind in ("JNI method", "call-out") and slot < physical.header
    return "JNI local" if below else "frame"


def _thread_slots(thread: Struct) -> Iterator[tuple[str, int]]:
    yield from ((detail, thread[field]) for field, detail in THREAD_SLOTS.items() if thread.has(field))
    if own := thread.follow("omrVMThread"):
        yield from (("saved during an allocation", own[field]) for field in ("_savedObject1", "_savedObject2"))


def _local_handles(thread: Struct) -> Iterator[int]:
    """Yield the JNI local references that did not fit on the stack, and those of frames that native code pushed."""
    for frame in thread.follow("jniLocalReferences", as_type="J9JNIReferenceFrame").linked("previous"):
        yield from pool_words(frame.follow("references", as_type="J9Pool"))
