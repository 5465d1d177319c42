"""The layouts and flags that every stack walk needs, looked up once for the dump.

Source: vm/swalk.c and oti/stackwalk.h, OpenJ9 0.46 to 0.59.
"""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ddrshell.backends.openj9.code.jit_metadata import CodeIndex
from ddrshell.backends.openj9.stacks.x86_64 import CPU, REGISTERS
from ddrshell.model.classes import SYNCHRONIZED
from ddrshell.target.memory import WORD

if TYPE_CHECKING:
    from ddrshell.backends.openj9.classes.methods import OpenJ9Method
    from ddrshell.backends.openj9.vm import OpenJ9

FRAME_TYPE = "J9SF_FRAME_TYPE_"
JIT_FLAG = "J9_STACK_FLAGS_JIT_"
CALL_IN_RETURN_SIZE = 3  # A call-in frame's pc moves over an invoke bytecode when the callee returns.


class Header:
    """A kind of frame header. Its last word is the frame's base, from which the offsets count."""

    def __init__(self, vm: "OpenJ9", name: str) -> None:
        self._types, self._name = vm.types, name
        self.below_base = vm.types.size(name) - WORD

    def offset(self, field: str) -> int:
        return self._types.offset(self._name, field) - self.below_base


class MethodShape(NamedTuple):
    method: "OpenJ9Method"
    locals: int  # arguments and temporaries
    has_object_slot: bool  # After the locals: the locked object, or the receiver of Object's constructor.


class StackLayout:
    def __init__(self, vm: "OpenJ9") -> None:
        types = vm.types
        self.vm, self.types, self.memory, self.problems = vm, types, vm.memory, vm.problems
        self.code, self.reads_compiled = CodeIndex(vm.java_vm), vm.target.arch.name == CPU
        self._shapes: dict[int, MethodShape] = {}
        self._live_locals: dict[tuple[int, int], dict[int, str] | None] = {}

        self.bytecode, self.special = Header(vm, "J9SFStackFrame"), Header(vm, "J9SFSpecialFrame")
        self.method, self.call_in = Header(vm, "J9SFMethodFrame"), Header(vm, "J9SFJNICallInFrame")
        self.resolve, self.j2i = Header(vm, "J9SFJITResolveFrame"), Header(vm, "J9SFJ2IFrame")
        self.saved_literals, self.saved_pc = self.bytecode.offset("savedCP"), self.bytecode.offset("savedPC")
        self.j2i_registers = {
            number: self.j2i.offset(f"jit_{name}")
            for number, name in enumerate(REGISTERS)
            if types.has("J9SFJ2IFrame", f"jit_{name}")
        }

        frame_constants = types.constants("J9SFStackFrame").items()
        self.frame_types = {
            pc: name.removeprefix(FRAME_TYPE) for name, pc in frame_constants if name.startswith(FRAME_TYPE)
        }
        self.invisible = types.constant("J9SFStackFrame", "J9SF_A0_INVISIBLE_TAG")
        self.call_in_pcs = self._return_pcs("callInReturnPC")
        self.method_handle_pcs = self._return_pcs("impdep1PC") if vm.java_vm.has("impdep1PC") else ()

        self.called_by_jit = self.jit_flag("TRANSITION_TO_INTERPRETER_MASK")
        self.resolve_kinds = {
            value: name.removeprefix(JIT_FLAG)
            for name, value in types.constants("J9StackWalkConstants").items()
            if name.startswith(JIT_FLAG) and name.endswith(("_RESOLVE", "_OVERFLOW_RESOLVE_FRAME"))
        }
        self.redirected = types.constant("J9Consts", "J9_SSF_JNI_REFS_REDIRECTED")

    @cached_property
    def keeps_dead_locals(self) -> bool:
        """For a debugger, the collector also keeps the objects in locals that will not be read again.

        Source: jvmti/jvmtiHook.c, OpenJ9 0.46 to 0.59; vm/jvminit.c for -XX:+UseDebugLocalMap, OpenJ9 0.59.
        """
        java_vm = self.vm.java_vm
        debugged = self.types.constant("J9JavaVM", "J9VM_DEBUG_ATTRIBUTE_CAN_ACCESS_LOCALS")
        asked = self.types.constants("J9Consts").get("J9_EXTENDED_RUNTIME3_USE_DEBUG_LOCAL_MAP")
        return bool(
            java_vm["requiredDebugAttributes"] & debugged or (asked and java_vm["extendedRuntimeFlags3"] & asked)
        )

    def jit_flag(self, name: str) -> int:
        return self.types.constant("J9StackWalkConstants", JIT_FLAG + name)

    def shape(self, address: int) -> MethodShape:
        """Raises Damaged if no method is there."""
        if address not in self._shapes:
            method = self.vm.classes.method_at(address)
            flags = method.rom_modifiers
            constructor = self.types.constant("J9JavaAccessFlags", "J9AccMethodObjectConstructor")
            empty = self.types.constant("J9JavaAccessFlags", "J9AccEmptyMethod")
            has_object_slot = bool(flags & SYNCHRONIZED) or (flags & (constructor | empty)) == constructor
            self._shapes[address] = MethodShape(method, method.argument_slots + method.temp_slots, has_object_slot)
        return self._shapes[address]

    def live_locals(self, method: "OpenJ9Method", bci: int) -> dict[int, str] | None:
        from ddrshell.backends.openj9.stacks.liveness import live_locals

        if (method.address, bci) not in self._live_locals:
            self._live_locals[method.address, bci] = live_locals(method, bci)
        return self._live_locals[method.address, bci]

    def _return_pcs(self, field: str) -> tuple[int, ...]:
        pc = self.vm.java_vm[field]
        return pc, pc + CALL_IN_RETURN_SIZE
