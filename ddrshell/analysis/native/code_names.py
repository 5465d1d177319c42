"""What an address in code, or in a library's data, is called."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ddrshell.model.classes import JavaMethod
from ddrshell.model.code import Generated
from ddrshell.model.listings import Library, ListedFrame
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.target.modules import Module

PARAMETERS = re.compile(r"\((?:[^()]|\([^()]*\))*\)(?: const)?(?=(?: \[clone [^]]*\])*$)")


class CodeName(NamedTuple):
    kind: Literal["symbol", "module", "compiled", "interpreter", "stub"]
    name: str  # of the symbol, module, Java method, interpreter's piece or stub
    start: int
    offset: int
    module: Module | Library | None = None
    method: JavaMethod | None = None

    @property
    def symbol(self) -> str | None:
        return None if self.kind == "module" else self.name

    @property
    def brief(self) -> str:
        """Return the name and the offset, without a C++ function's parameters."""
        return str(self._replace(name=PARAMETERS.sub("", self.name)) if self.kind == "symbol" else self)

    def __str__(self) -> str:
        name = {"interpreter": f"interpreter: {self.name}", "stub": f"stub {self.name}"}.get(self.kind, self.name)
        return f"{name}+{self.offset:#x}" if self.offset else name


def generated_code_at(vm: Vm, address: int) -> Generated | None:
    """Return the compiled method, stub or part of the interpreter at an address, if the dump has such code."""
    code = vm.get(Service.CODE)
    return code.at(address) if code else None


def listed_name(frame: ListedFrame) -> CodeName | None:
    """Return the name that a text gives to a frame's code. Its `start` is 0 if the text has no pc."""
    offset, library = frame.offset or 0, Library(frame.library) if frame.library else None
    start = frame.pc - offset if frame.pc else 0
    if java := frame.java:
        if java.kind == "interpreted":
            return CodeName("interpreter", java.method.full_name, start, 0, method=java.method)
        return CodeName("compiled", java.method.full_name, start, offset, method=java.method)
    if frame.symbol:
        return CodeName("stub" if frame.is_stub else "symbol", frame.symbol, start, offset, library)
    return CodeName("module", library.name, start, offset, library) if library else None


class CodeNames:
    """Names addresses. Get it with `session.service`."""

    def __init__(self, vm: Vm) -> None:
        self._vm = vm

    def at(self, address: int, *, is_return: bool = False) -> CodeName | None:
        """Return the name of an address. A return address is named by its call, which may end a function."""
        if not self._vm.has(Service.PROCESS):
            return self._listed_at(address)
        inside, target = address - is_return, self._vm.target
        if module := target.module_at(inside):
            if symbol := target.symbols.of(module).at(inside):
                return CodeName("symbol", symbol.name, symbol.address, address - symbol.address, module)
            return CodeName("module", module.name, module.start, address - module.start, module)
        with self._vm.problems.guard(f"the generated code at {address:#x}"):
            if code := generated_code_at(self._vm, inside):
                return CodeName(code.kind, code.name, code.start, address - code.start, method=code.method)
        return None

    @cached_property
    def _failed_frames(self) -> Sequence[ListedFrame]:
        vm = self._vm
        if vm.crash_report:
            return vm.crash_report.frames
        incident = vm.incident() if vm.has(Service.NATIVE_STACKS) else None
        if incident is None:
            return ()
        named = (thread for thread in vm.known_threads() if incident.thread and thread.address == incident.thread)
        thread = next(named, incident.native_id)
        return vm.listed_stack(thread) if thread else ()

    def _listed_at(self, address: int) -> CodeName | None:
        vm = self._vm
        for frame in self._failed_frames:
            if frame.pc == address and (name := listed_name(frame)):
                return name
        for library in vm.libraries() if vm.has(Service.LIBRARIES) else ():
            if library.start and library.end and library.start <= address < library.end:
                return CodeName("module", library.name, library.start, address - library.start, library)
        return None
