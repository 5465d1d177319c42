"""Stands in for a VM whose own structures cannot be read, so that the process can still be examined as gdb would."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

from ddrshell.layout.types import Types
from ddrshell.model.code import Area, Code, Position
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm, VmInfo
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import Problems
from ddrshell.target.memory import Memory
from ddrshell.target.process import Target


class NoTypes(Types):
    def __init__(self, memory: Memory, source: str = "this core, whose VM is lost") -> None:
        super().__init__(memory)
        self.source = source

    def names(self) -> Iterable[str]:
        return ()

    def find(self, name: str) -> None:
        return None

    def target(self, spelling: str) -> str:
        return spelling

    def _scalar(self, spelling: str) -> None:
        return None


class NoCode(Code):
    def at(self, address: int) -> None:
        return None

    def positions(self, instruction: range) -> list[Position]:
        return []

    def areas(self) -> Iterator[Area]:
        return iter(())

    def _refuse(self, _: object) -> NoReturn:
        raise Unsupported("no Java code can be read in this core")

    bodies = bytecodes = runs = _refuse  # type: ignore[assignment]


class LostVm(Vm):
    code = NoCode()

    def __init__(self, target: Target, problems: Problems, reason: str) -> None:
        super().__init__(target, NoTypes(target.memory), problems)
        self.family = "cut-off" if target.cut_off else "lost"
        self.lost = reason
        self._refusal = f"no VM can be read in this core: {reason}"

    def missing(self, service: Service) -> str | None:
        return None if service in (Service.PROCESS, Service.REGISTERS, Service.MAPPINGS) else self._refusal

    def info(self) -> VmInfo:
        self.problems.report(self._refusal)
        return VmInfo("unknown", None, None, None, None, {})

    def _refuse(self) -> NoReturn:
        raise Unsupported(self._refusal)

    classes = objects = threads = locks = heap_shape = roots = native_blocks = z_heap = property(_refuse)
    thread_type = class_type = method_type = property(_refuse)
    anchors = flags = startup_properties = _refuse
