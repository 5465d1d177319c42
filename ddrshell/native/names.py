"""What an address in code, or in a library's data, is called."""

import re
from typing import Literal, NamedTuple

from ddrshell.dump.modules import FileMapping, Module
from ddrshell.jvm.classes import JavaMethod
from ddrshell.jvm.vm import Vm

VDSO = "[vdso]"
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
        """Without a C++ function's parameters."""
        return str(self._replace(name=PARAMETERS.sub("", self.name)) if self.kind == "symbol" else self)

    def __str__(self) -> str:
        name = {"interpreter": f"interpreter: {self.name}", "stub": f"stub {self.name}"}.get(self.kind, self.name)
        return f"{name}+{self.offset:#x}" if self.offset else name


class Names:
    """A service: `session.service(Names).at(address)`."""

    def __init__(self, vm: Vm) -> None:
        self._vm, self._core = vm, vm.core
        start = vm.core.index["auxiliary"].get("SYSINFO_EHDR")
        segments = (segment for segment in vm.core.segments if segment.address == start)
        places = [FileMapping(found.address, found.address + found.memory_size, 0, VDSO) for found in segments]
        self.vdso = Module(vm.core.modules, places[:1]) if places else None

    def module_at(self, address: int) -> Module | None:
        """The kernel's own library and a library's zeroed data count too, though no file is mapped there."""
        if self.vdso and self.vdso.start <= address < self.vdso.end:
            return self.vdso
        modules = self._core.modules
        return modules.at(address) or next((found for found in modules if _loads(found, address)), None)

    def at(self, address: int, *, is_return: bool = False) -> CodeName | None:
        """A return address is named by the call before it, which may be the last of its function."""
        inside = address - is_return
        if module := self.module_at(inside):
            if symbol := self._core.symbols.of(module).at(inside):
                return CodeName("symbol", symbol.name, symbol.address, address - symbol.address, module)
            return CodeName("module", module.name, module.start, address - module.start, module)
        with self._vm.problems.guard(f"the generated code at {address:#x}"):
            if code := self._vm.code.at(inside):
                return CodeName(code.kind, code.name, code.start, address - code.start, method=code.method)
        return None


def _loads(module: Module, address: int) -> bool:
    if address < module.start:
        return False
    return any(0 <= address - module.bias - header.address < header.memory_size for header in module.headers)
