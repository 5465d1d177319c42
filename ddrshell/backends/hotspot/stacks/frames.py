"""Turns physical frames into Java frames, each with the monitors that it has entered."""

from collections.abc import Callable, Iterator, Sequence

from ddrshell.backends.hotspot.code.nmethod import NMethod, ScopeDesc
from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.objects import HotSpotObjects
from ddrshell.backends.hotspot.stacks.activation import Activation, HotSpotFrame
from ddrshell.backends.hotspot.stacks.interpreter import InterpreterState
from ddrshell.backends.hotspot.stacks.values import ScopeValues
from ddrshell.model.classes import STATIC, SYNCHRONIZED, JavaMethod
from ddrshell.model.threads import FrameKind, FrameLock, How, JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.problems import Problems


class JavaFrames:
    """`lock_owner` gives the thread that an object's header names as its owner, without reading any frame."""

    def __init__(
        self, problems: Problems, objects: Lazy[HotSpotObjects], lock_owner: Callable[[int], JavaThread | None]
    ) -> None:
        self.problems, self._objects, self._lock_owner = problems, objects, lock_owner

    def of(self, thread: JavaThread, activation: Activation) -> Iterator[HotSpotFrame]:
        """Yield the Java frames that one physical frame stands for, innermost first."""
        kind: FrameKind
        if (state := activation.interpreted) is not None:
            kind = "native" if state.bci is None else "interpreted"
            frame = HotSpotFrame(state.method, kind, state.bci, activation, None)
            if state.monitors:
                with self.problems.guard(f"the locks of {thread.name} in {state.method.full_name}"):
                    frame.locks = self._interpreted_locks(activation, state)
            yield frame
        elif (code := activation.code) is not None:
            for scope in activation.scopes:
                kind = "compiled" if scope is activation.scopes[-1] else "inlined"
                frame = HotSpotFrame(scope.method, "native" if code.is_native else kind, scope.bci, activation, scope)
                if scope.monitors_offset or (code.is_native and scope.method.modifiers & SYNCHRONIZED):
                    with self.problems.guard(f"the locks of {thread.name} in {scope.method.full_name}"):
                        frame.locks = self._compiled_locks(thread, activation, code, scope)
                yield frame

    def _interpreted_locks(self, activation: Activation, state: InterpreterState) -> Sequence[FrameLock]:
        objects = (activation.reference_at(self._objects(), slot) for slot in state.monitors)
        return [FrameLock(target, _how(state.method, position)) for position, target in enumerate(objects) if target]

    def _compiled_locks(
        self, thread: JavaThread, activation: Activation, code: NMethod, scope: ScopeDesc
    ) -> list[FrameLock]:
        if code.is_native and activation.exact:
            return [FrameLock(self._native_receiver(activation, code), "synchronized method")]
        values, locks = ScopeValues(self._objects, activation, code, scope), []
        for position, (owner, eliminated) in enumerate(code.monitors(scope)):
            if activation.exact:
                target = values.read(owner).object
                if not target and not eliminated:
                    raise Damaged(f"lock {position} of the frame at {activation.cursor.sp:#x} is null", code.address)
                locks.append(FrameLock(target, _how(scope.method, position), eliminated))
                continue
            # Between safepoints the description is only a hint, so the object's header must agree.
            try:
                target = values.read(owner).object
                holder = self._lock_owner(target) if target and self._objects().class_of(target) else None
            except Damaged:
                continue
            if holder is not None and holder in (thread, thread.carrier):
                locks.append(FrameLock(target, _how(scope.method, position), eliminated))
        return locks

    def _native_receiver(self, activation: Activation, code: NMethod) -> int:
        if code.method.modifiers & STATIC:
            return code.method.owner.mirror
        # A wrapper stores the references among its arguments in their order, and the receiver is the first.
        offsets = [place.number for place, _ in code.first_oop_map().references if not place.in_register]
        if not offsets:
            raise Damaged(f"the native wrapper at {code.address:#x} does not map its receiver", code.address)
        return activation.reference_at(self._objects(), activation.cursor.sp + min(offsets))


def _how(method: JavaMethod, position: int) -> How:
    return "synchronized method" if position == 0 and method.modifiers & SYNCHRONIZED else "bytecode"
