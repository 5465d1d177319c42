"""The physical frames on a platform thread's stack, whether it stopped in a call or while it ran Java code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ddrshell.backends.hotspot.code.nmethod import NMethod
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.stacks.activation import Activation
from ddrshell.backends.hotspot.stacks.cpus.frames import Cursor
from ddrshell.backends.hotspot.stacks.running import RunningStack, interrupted_contexts
from ddrshell.backends.hotspot.stacks.unwinder import JavaUnwinder, Step
from ddrshell.backends.hotspot.threads.platform import FindNativeThread, stack_extent, vm_state
from ddrshell.backends.hotspot.vm_structs import VmStructs
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged, ShellError
from ddrshell.plumbing.problems import Problems, remembered
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target


@dataclass(eq=False, repr=False)
class PlatformStacks:
    _target: Target
    _types: VmStructs
    problems: Problems
    _native_thread: FindNativeThread
    unwinder: Lazy[JavaUnwinder]

    @remembered
    def steps(self, thread: JavaThread) -> Sequence[Step]:
        """Return the frames on a platform thread's stack, with those of the continuations that it runs."""
        steps = self._walk(thread)
        for activation in activations_in(steps):
            activation.thread = thread.address
        return steps

    def steps_from(self, thread: JavaThread, sp: int, pc: int, fp: int | None) -> Sequence[Step]:
        """Return the frames from one that a user names. Only an interpreted one needs its frame pointer."""
        unwinder, stack = self.unwinder(), stack_extent(self._types, thread.address)
        if sp not in stack:
            raise ShellError(f"{sp:#x} is not in the stack of {thread.name}")
        blob, is_interpreted = unwinder.code.blob_at(pc), pc in unwinder.code.interpreter
        if is_interpreted and fp is None:
            raise ShellError(f"{pc:#x} is in the interpreter, so its frame needs the frame pointer too")
        if not (is_interpreted or isinstance(blob, NMethod)):
            raise ShellError(f"{pc:#x} is in no compiled method")
        if isinstance(blob, NMethod) and not (blob.is_native or blob.scopes_at(pc)):
            steps = RunningStack(self._target, unwinder, stack).walk(self._target.arch.frame(pc, sp, fp or 0))
            if steps is None:
                raise ShellError(f"no frame of {blob.method.full_name} at {sp:#x} leads to the end of the stack")
        else:
            what = f"the stack of {thread.name} cannot be walked further"
            steps = self.problems.readable(what, unwinder.walk(Cursor(pc, sp, fp or 0)))
        for activation in activations_in(steps):
            activation.thread = thread.address
        return steps

    def in_use(self, thread: JavaThread) -> range:
        """Return a thread's stack from its stack pointer up, or without its registers, from its last Java frame."""
        stack, native = stack_extent(self._types, thread.address), self._native_thread(thread.native_id)
        if native and native.registers.sp in stack:
            return range(native.registers.sp, stack.stop)
        tops = (step.cursor.sp for step in activations_in(self.steps(thread)) if step.cursor.sp in stack)
        return range(next(tops, stack.stop), stack.stop)

    def _walk(self, thread: JavaThread) -> Sequence[Step]:
        steps: list[Step] = []
        with self.problems.guard(f"the stack of {thread.name}"):
            view = self._types.view("JavaThread", thread.address)
            if view.has("_vframe_array_head") and (array := view["_vframe_array_head"]):
                steps.extend(_deoptimising_steps(self.unwinder(), array))
                return steps
            anchored = self.unwinder().anchored(view.address_of("_anchor"))
            in_java = False
            with self.problems.guard(f"the stack of {thread.name}"):
                in_java = vm_state(self._types, thread.address) == "_thread_in_Java"
            # Java code sets the anchor some instructions before it leaves, so until then the registers know better.
            if in_java or (anchored is None and self._took_signal(thread)):
                running = self._unwind_from_registers(thread, anchored is not None)
                if running is not None:
                    return running
                if in_java and anchored is None:
                    raise self._lost(thread)
            steps.extend(self.unwinder().walk(anchored))
        return steps

    def _took_signal(self, thread: JavaThread) -> bool:
        if not self._target.signal:  # Asked first, as finding one thread's record pairs those of all threads.
            return False
        return self._native_thread(thread.native_id) is next(iter(self._target.threads.values()))

    def _unwind_from_registers(self, thread: JavaThread, has_anchor: bool) -> list[Step] | None:
        native = self._native_thread(thread.native_id)
        if native is None:
            return None
        stack, registers = stack_extent(self._types, thread.address), native.registers
        in_generated_code = self.unwinder().code.blob_at(registers.pc) is not None
        interrupted = [] if in_generated_code else interrupted_contexts(self._target, registers.sp, stack)
        # A context on the stack of a thread that did not crash may be left over from an earlier signal.
        if self._took_signal(thread):
            contexts = [*interrupted, registers]
        else:
            contexts = [registers] if has_anchor else [registers, *interrupted]
        walks = (RunningStack(self._target, self.unwinder(), stack).walk(context) for context in contexts)
        return next((steps for steps in walks if steps is not None), None)

    def _lost(self, thread: JavaThread) -> Damaged:
        native = self._native_thread(thread.native_id)
        if native is None:
            return Damaged("it was running Java code, and the core does not have its registers", thread.address)
        pc = native.registers.pc
        return Damaged(f"it was running at {pc:#x}, and its registers lead to no Java frame", pc)


def activations_in(steps: Iterable[Step]) -> list[Activation]:
    return [step for step in steps if isinstance(step, Activation)]


def _deoptimising_steps(unwinder: JavaUnwinder, array: int) -> Iterator[Step]:
    """Yield the stack of a thread whose vframeArray remembers a frame that is being deoptimised, and its caller."""
    types = unwinder.types
    original, caller = (array + types.offset("vframeArray", field) for field in ("_original", "_caller"))

    def cursor(frame: int) -> Cursor:
        words = unwinder.memory.words(frame, (caller - original) // WORD)
        pc, sp, fp = (words[index] for index in unwinder.cpu.frame_pc_sp_fp)
        return Cursor(pc, sp, fp)

    start = cursor(original)
    replaced = unwinder.compiled(unwinder.blob_at(start.pc), start)
    if replaced is None:
        raise Damaged(f"the frame that is being deoptimised, at {start.sp:#x}, is not a compiled method's", array)
    yield Activation(unwinder.cpu, replaced.cursor, None, replaced.code, replaced.scopes, exact=False)
    yield from unwinder.walk(cursor(caller))
