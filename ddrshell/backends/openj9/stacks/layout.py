"""The layouts and flags that every stack walk needs, looked up once for the dump.

Source: vm/swalk.c and oti/stackwalk.h, OpenJ9 0.46 to 0.59.
"""

from functools import cache, cached_property

from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.classes.service import OpenJ9Classes
from ddrshell.backends.openj9.code.jit_metadata import CodeIndex
from ddrshell.backends.openj9.objects import OpenJ9Objects
from ddrshell.backends.openj9.stacks.liveness import live_locals
from ddrshell.backends.openj9.stacks.x86_64 import CPU, REGISTERS
from ddrshell.backends.openj9.structures import Lazy
from ddrshell.layout.types import Struct, Types
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import WORD
from ddrshell.target.process import Target

JIT_FLAG = "J9_STACK_FLAGS_JIT_"
CALL_IN_RETURN_SIZE = 3  # A call-in frame's pc moves over an invoke bytecode when the callee returns.


class FrameHeader:
    """A kind of frame header. Its last word is the frame's base, from which the offsets count."""

    def __init__(self, types: Types, name: str) -> None:
        self._types, self._name = types, name
        self.below_base = types.size(name) - WORD

    def offset(self, field: str) -> int:
        return self._types.offset(self._name, field) - self.below_base


class StackLayout:
    def __init__(
        self,
        java_vm: Struct,
        target: Target,
        problems: Problems,
        code: CodeIndex,
        objects: Lazy[OpenJ9Objects],
        classes: Lazy[OpenJ9Classes],
    ) -> None:
        types = self.types = java_vm.types
        self._java_vm, self.target, self.memory, self.problems = java_vm, target, target.memory, problems
        self.code, self.objects, self._classes = code, objects, classes
        self.reads_compiled = target.arch.name == CPU
        self.live_locals = cache(live_locals)

        self.bytecode, self.special = FrameHeader(types, "J9SFStackFrame"), FrameHeader(types, "J9SFSpecialFrame")
        self.method, self.call_in = FrameHeader(types, "J9SFMethodFrame"), FrameHeader(types, "J9SFJNICallInFrame")
        self.resolve, self.j2i = FrameHeader(types, "J9SFJITResolveFrame"), FrameHeader(types, "J9SFJ2IFrame")
        self.saved_literals, self.saved_pc = self.bytecode.offset("savedCP"), self.bytecode.offset("savedPC")
        self.j2i_registers = {
            number: self.j2i.offset(f"jit_{name}")
            for number, name in enumerate(REGISTERS)
            if types.has("J9SFJ2IFrame", f"jit_{name}")
        }

        self.frame_types = types.enumerators("J9SFStackFrame", "J9SF_FRAME_TYPE_")
        self.invisible = types.constant("J9SFStackFrame", "J9SF_A0_INVISIBLE_TAG")
        self.call_in_pcs = self._return_pcs("callInReturnPC")
        self.method_handle_pcs = self._return_pcs("impdep1PC") if java_vm.has("impdep1PC") else ()

        self.called_by_jit = self.jit_flag("TRANSITION_TO_INTERPRETER_MASK")
        self.resolve_kinds = {
            value: name.removeprefix(JIT_FLAG)
            for name, value in types.constants("J9StackWalkConstants").items()
            if name.startswith(JIT_FLAG) and name.endswith(("_RESOLVE", "_OVERFLOW_RESOLVE_FRAME"))
        }
        self.redirected = types.constant("J9Consts", "J9_SSF_JNI_REFS_REDIRECTED")

    @cached_property
    def keeps_dead_locals(self) -> bool:
        """Return whether the collector keeps the objects in locals that will not be read again, as for a debugger.

        Source: jvmti/jvmtiHook.c, OpenJ9 0.46 to 0.59; vm/jvminit.c for -XX:+UseDebugLocalMap, OpenJ9 0.59.
        """
        java_vm = self._java_vm
        debugged = self.types.constant("J9JavaVM", "J9VM_DEBUG_ATTRIBUTE_CAN_ACCESS_LOCALS")
        asked = self.types.constants("J9Consts").get("J9_EXTENDED_RUNTIME3_USE_DEBUG_LOCAL_MAP")
        is_asked = asked and java_vm["extendedRuntimeFlags3"] & asked
        return bool(java_vm["requiredDebugAttributes"] & debugged or is_asked)

    def jit_flag(self, name: str) -> int:
        return self.types.constant("J9StackWalkConstants", JIT_FLAG + name)

    def method_at(self, address: int) -> OpenJ9Method:
        return self._classes().method_at(address)

    def _return_pcs(self, field: str) -> tuple[int, ...]:
        pc = self._java_vm[field]
        return pc, pc + CALL_IN_RETURN_SIZE
