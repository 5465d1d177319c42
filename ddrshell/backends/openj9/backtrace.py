"""Where a Throwable was made: an array with each frame's pc, in bytecode or in compiled code, up to the first 0.

Source: iterateStackTrace in vm/exceptiondescribe.c, OpenJ9 0.46 to 0.59.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from typing import NamedTuple

from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.classes.service import OpenJ9Classes
from ddrshell.backends.openj9.code.jit_metadata import CodeIndex
from ddrshell.layout.types import Struct
from ddrshell.model.classes import JavaMethod
from ddrshell.model.objects import JavaObject
from ddrshell.plumbing.errors import Damaged


class _TraceFrame(NamedTuple):
    method: OpenJ9Method
    line: int | None
    compiled: bool


class Backtraces:
    def __init__(self, java_vm: Struct, classes: OpenJ9Classes, code: CodeIndex) -> None:
        self._java_vm, self._classes, self._code = java_vm, classes, code
        self._by_rom = {java_class.rom_class.address: java_class for java_class in classes.all()}
        self._roms = sorted(self._by_rom)

    def of(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        """Yield the frames that getStackTrace gives: no hidden ones, nor the Throwable's own constructors."""
        show = self._java_vm.types.constants("J9Consts").get("J9_RUNTIME_SHOW_HIDDEN_FRAMES", 0)
        hides = show and not self._java_vm["runtimeFlags"] & show
        for method, line, _ in dropwhile(_is_own_constructor, self._frames(record)):
            if not (hides and self._is_hidden(method)):
                yield method, line

    def _is_hidden(self, method: OpenJ9Method) -> bool:
        marked = method.rom_modifiers & self._classes.rom.access_flag("J9AccMethodFrameIteratorSkip")
        return bool(marked or method.owner.rom_class["extraModifiers"] & self._classes.hidden_class_flags)

    def _frames(self, record: JavaObject) -> Iterator[_TraceFrame]:
        for pc in takewhile(bool, (word for word in record if isinstance(word, int))):
            if body := self._code.body_at(pc):
                for scope in body.site(pc - 1).scopes:
                    method = self._classes.method_at(scope.method)
                    yield _TraceFrame(method, None if scope.bci is None else method.line_at(scope.bci), compiled=True)
            else:
                method = self._method_containing(pc)
                yield _TraceFrame(method, method.line_at(pc - method.bytecode_start), compiled=False)

    def _method_containing(self, pc: int) -> OpenJ9Method:
        if position := bisect_right(self._roms, pc):
            for method in self._by_rom[self._roms[position - 1]].methods:
                # A native method's frame has the byte before its bytecodes.
                if -1 <= pc - method.bytecode_start < method.bytecode_size:
                    return method
        raise Damaged(f"{pc:#x} is in no method; its class may have been unloaded or redefined", pc)


def _is_own_constructor(frame: _TraceFrame) -> bool:
    # Only a compiled frame brings those along. An interpreted constructor in the record is of another object.
    return frame.compiled and frame.method.name == "<init>" and frame.method.owner.extends("java.lang.Throwable")
