"""What an address in code, or in a library's data, is called."""

import re
from typing import Literal, NamedTuple

from ddrshell.model.classes import JavaMethod
from ddrshell.model.code import Generated
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.target.modules import Module

PARAMETERS = re.compile(r"\((?:[^()]|\([^()]*\))*\)(?: const)?(?=(?: \[clone [^]]*\])*$)")


class CodeName(NamedTuple):
    kind: Literal["symbol", "module", "compiled", "interpreter", "stub"]
    name: str  # of the symbol, module, Java method, interpreter's piece or stub
    start: int
    offset: int
    module: Module | None = None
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


class CodeNames:
    """Names addresses. Get it with `session.service`."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self._target = vm, vm.target

    def at(self, address: int, *, is_return: bool = False) -> CodeName | None:
        """Return the name of an address. A return address is named by its call, which may end a function."""
        inside = address - is_return
        if module := self._target.module_at(inside):
            if symbol := self._target.symbols.of(module).at(inside):
                return CodeName("symbol", symbol.name, symbol.address, address - symbol.address, module)
            return CodeName("module", module.name, module.start, address - module.start, module)
        with self._vm.problems.guard(f"the generated code at {address:#x}"):
            if code := generated_code_at(self._vm, inside):
                return CodeName(code.kind, code.name, code.start, address - code.start, method=code.method)
        return None
