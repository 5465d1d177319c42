"""Where a Throwable was made: an array with each frame's pc, in bytecode or in compiled code, up to the first 0.

Source: iterateStackTrace in vm/exceptiondescribe.c, OpenJ9 0.46 to 0.59.
"""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import TYPE_CHECKING

from ddrshell.backends.openj9.classes.methods import OpenJ9Method
from ddrshell.backends.openj9.code.jit_metadata import CodeIndex
from ddrshell.errors import Damaged
from ddrshell.model.classes import JavaMethod
from ddrshell.model.objects import JavaObject

if TYPE_CHECKING:
    from ddrshell.backends.openj9.vm import OpenJ9


class Backtraces:
    def __init__(self, vm: "OpenJ9") -> None:
        self._vm, self._code = vm, CodeIndex(vm.java_vm)
        self._by_rom: dict[int, int] = {}
        for java_class in vm.classes.all():
            with suppress(Damaged):  # A frame in it is reported.
                self._by_rom[vm.types.view("J9Class", java_class.address)["romClass"]] = java_class.address
        self._roms = sorted(self._by_rom)

    def of(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        """Without the Throwable's own constructors, which a compiled frame brings along."""
        return dropwhile(_constructs_throwable, self._frames(record))

    def _frames(self, record: JavaObject) -> Iterator[tuple[JavaMethod, int | None]]:
        for pc in takewhile(bool, (word for word in record if isinstance(word, int))):
            if body := self._code.body_at(pc):
                for scope in body.site(pc - 1).scopes:
                    method = self._vm.classes.method_at(scope.method)
                    yield method, None if scope.bci is None else method.line_at(scope.bci)
            else:
                method = self._interpreted(pc)
                yield method, method.line_at(pc - method.bytecode_start)

    def _interpreted(self, pc: int) -> OpenJ9Method:
        if position := bisect_right(self._roms, pc):
            for method in self._vm.classes.at(self._by_rom[self._roms[position - 1]]).methods:
                # A native method's frame has the byte before its bytecodes.
                if -1 <= pc - method.bytecode_start < method.bytecode_size:
                    return method
        raise Damaged(f"{pc:#x} is in no method; its class may have been unloaded or redefined", pc)


def _constructs_throwable(frame: tuple[JavaMethod, int | None]) -> bool:
    return frame[0].name == "<init>" and frame[0].owner.extends("java.lang.Throwable")
