"""What a thread, or the frames in a stack chunk, keep alive, the constants of their compiled code included.

Source: runtime/javaCalls.hpp and runtime/thread.hpp, JDK 8 to 25.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ddrshell.backends.hotspot.code.blobs import MAX_ENTRIES
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.roots.handles import WordRange, arena_spans, handle_words, resolved
from ddrshell.backends.hotspot.roots.stale_words import AllocatedRanges
from ddrshell.backends.hotspot.stacks.activation import HotSpotFrame
from ddrshell.backends.hotspot.stacks.chunks import StackChunk
from ddrshell.backends.hotspot.threads.platform import lock_stack
from ddrshell.backends.hotspot.threads.service import HotSpotThreads
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.layout.types import Struct
from ddrshell.model.roots import RootGroup, RootKind, VmReference
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems, bounded
from ddrshell.target.memory import WORD

THREAD = "JavaThread"
# Each release has some of these.
OBJECT_FIELDS = {
    "_pending_exception": "pending exception",
    "_pending_async_exception": "asynchronous exception",
    "_exception_oop": "exception being thrown",
    "_vm_result": "result of a call into the VM",
    "_vm_result_oop": "result of a call into the VM",
}
HANDLE_FIELDS = {
    "_threadObj": None,
    "_vthread": "mounted virtual thread",
    "_jvmti_vthread": "virtual thread for JVMTI",
    "_scopedValueCache": "scoped value cache",
    "_extentLocalCache": "scoped value cache",
}

# JavaCallWrapper, which must name its thread.
WRAPPER_THREAD, WRAPPER_HANDLES = 0, 8
# Thread: the handle area follows the OS thread and the resource area. See `arena_spans` for the check.
HANDLE_AREA_AFTER_OS_THREAD = 16


def handle_slots(types: VmStructs, thread: JavaThread) -> dict[int, str | None]:
    """Return the thread's slots in an OopStorage, and what each is for; None for its own Thread object."""
    fields, read = types.fields(THREAD), types.memory.u64
    names = (name for name in HANDLE_FIELDS if name in fields and "Handle" in fields[name].type)
    return {slot: HANDLE_FIELDS[name] for name in names if (slot := read(thread.address + fields[name].offset))}


def handle_area(types: VmStructs, thread: JavaThread) -> list[WordRange] | None:
    field = types.offset(THREAD, "_osthread") + HANDLE_AREA_AFTER_OS_THREAD
    return arena_spans(types.memory, types.memory.u64(thread.address + field))


def running_code(objects: HotSpotObjects, frame: HotSpotFrame) -> Iterator[int]:
    """Yield what a running method keeps alive: its class, and its compiled constants, which are otherwise weak."""
    if mirror := frame.method.owner.mirror:
        yield mirror
    if frame.kind == "compiled" and frame.activation.code is not None:
        yield from constants_of(objects, frame.activation.code.header)


@dataclass(eq=False, repr=False)
class ThreadRoots:
    _types: VmStructs
    problems: Problems
    _objects: HotSpotObjects
    _threads: HotSpotThreads
    thread: JavaThread
    allocated: AllocatedRanges

    def __post_init__(self) -> None:
        self._memory, self.frames = self._types.memory, self._threads.frames(self.thread)

    def groups(self) -> Iterator[RootGroup]:
        parts = {"frames": self._in_frames, "running code": self._in_code, "JNI locals": self._jni_locals}
        if not self.thread.virtual:
            parts |= {"VM fields": self._in_fields, "lock stack": self._lock_stack, "VM handles": self._in_handle_area}
        for name, part in parts.items():
            with self.problems.guard(f"the {name} of {self.thread.name}"):
                yield from part()

    def _in_frames(self) -> Iterator[RootGroup]:
        by_frame: dict[tuple[Frame | None, bool], dict[int, None]] = {}
        for reference in self._threads.stack_references(self.thread):
            if reference.exact or reference.object in self.allocated:
                by_frame.setdefault((reference.frame, reference.exact), {})[reference.object] = None
        for (frame, exact), objects in by_frame.items():
            yield RootGroup("frame", list(objects), None, self.thread, frame, exact)

    def _in_code(self) -> Iterator[RootGroup]:
        seen: set[object] = set()
        for frame in self.frames:
            if (code := (frame.method, frame.activation.code)) not in seen:
                seen.add(code)
                yield RootGroup("frame", list(running_code(self._objects, frame)), "running code", self.thread, frame)

    def _jni_locals(self) -> Iterator[RootGroup]:
        """Yield the JNI locals of each native frame. Each call into Java puts aside the block of the one before."""
        thread = self.thread
        carrier = thread.carrier or thread
        active = 0 if thread.virtual else self._types.view(THREAD, thread.address)["_active_handles"]
        blocks = [(active, self.frames[0] if self.frames else None)]
        for frame, caller in zip(self.frames, [*self.frames[1:], None], strict=False):
            if wrapper := self._call_wrapper(frame):
                if self._memory.u64(wrapper + WRAPPER_THREAD) != frame.activation.thread:
                    raise Damaged(f"the call wrapper at {wrapper:#x} is not this thread's", wrapper)
                blocks.append((self._memory.u64(wrapper + WRAPPER_HANDLES), caller))
        for block, user in blocks:
            words = self.problems.readable(f"the JNI locals of {thread.name}", handle_words(self._types, block))
            objects = self._resolved(carrier, words)
            yield RootGroup("JNI local", objects, None, thread, user if user and user.kind == "native" else None)

    def _call_wrapper(self, frame: HotSpotFrame) -> int:
        """Return the JavaCallWrapper if the VM, or native code through it, called this frame, and otherwise 0."""
        activation, unwinder = frame.activation, self._threads.stacks.unwinder()
        if frame.kind == "inlined" or activation.chunk is not None:
            return 0
        if activation.interpreted is not None:
            caller = activation.interpreted.caller
        elif activation.code is not None and activation.exact:
            caller = unwinder.caller_of(activation.code, activation.cursor)
        else:
            return 0
        return unwinder.cpu.call_wrapper(caller.fp) if caller.pc == unwinder.code.call_stub_return else 0

    def _in_fields(self) -> Iterator[RootGroup]:
        view = self._types.view(THREAD, self.thread.address)
        for name in filter(view.has, OBJECT_FIELDS):
            yield self._group("thread", [self._memory.u64(view.address_of(name))], OBJECT_FIELDS[name])
        reported = {0, self.thread.object}
        for slot, detail in handle_slots(self._types, self.thread).items():
            if (target := self._objects.from_word(self._memory.u64(slot))) not in reported:
                reported.add(target)
                yield RootGroup("thread", [target], detail, self.thread)

    def _lock_stack(self) -> Iterator[RootGroup]:
        if self._types.has(THREAD, "_lock_stack"):
            yield self._group("monitor", lock_stack(self._types, self.thread.address), "lock stack")

    def _in_handle_area(self) -> Iterator[RootGroup]:
        spans = handle_area(self._types, self.thread) or ()
        yield self._group("thread", (word for span in spans for word in self._memory.words(*span)), "VM handle")

    def _group(self, kind: RootKind, words: Iterable[int], detail: str) -> RootGroup:
        return RootGroup(kind, self._resolved(self.thread, words), detail, self.thread)

    def _resolved(self, holder: JavaThread, words: Iterable[int]) -> Sequence[int]:
        resolve = partial(self._objects.collector.resolve_in_frame, thread=holder.address)
        return resolved(self.problems, resolve, dict.fromkeys(words), f"a handle of {holder.name}")


def chunk_references(threads: HotSpotThreads, address: int, allocated: AllocatedRanges) -> Iterator[VmReference]:
    # A bare continuation has no thread, and messages need only a name.
    nobody = JavaThread(f"the stack chunk at {address:#x}", 0, 0, None, None, "UNKNOWN", None, virtual=True)
    unwinder = threads.stacks.unwinder()
    objects = unwinder.objects()
    for activation in unwinder.chunk_frames(StackChunk(objects, address)):
        for frame in threads.java_frames.of(nobody, activation):
            targets = [*running_code(objects, frame)]
            if frame.kind != "inlined":
                references = threads.references.of(frame)
                targets += (oop.object for oop in references if oop.exact or oop.object in allocated)
            label = f"frame of {frame.method.full_name}"
            yield from (VmReference(label, target) for target in dict.fromkeys(targets))


def constants_of(objects: HotSpotObjects, nmethod: Struct) -> list[int]:
    """Return the objects that a compiled method embeds. Dead code names dead ones, so a header must be sound."""
    start = nmethod["_oops_offset", "_data_offset"]
    if nmethod.has("_metadata_offset"):
        end = nmethod["_metadata_offset"] + (0 if nmethod.has("_oops_offset") else start)
    else:
        end = nmethod["_size"]
    count = bounded((end - start) // WORD, MAX_ENTRIES, "the number of compiled constants", nmethod.address)
    targets = []
    for word in filter(None, objects.memory.words(nmethod.address + start, count)):
        with suppress(Damaged):
            target = objects.collector.resolve_in_frame(word)
            objects.class_of(target)
            targets.append(target)
    return targets
