"""Stands in for a VM whose own structures cannot be read, so that the process can still be examined as gdb would."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

from ddrshell.dump.core import Core
from ddrshell.errors import Unsupported
from ddrshell.jvm.code import Area, Code, Position
from ddrshell.jvm.vm import Vm, VmInfo
from ddrshell.layout.table import Types
from ddrshell.problems import Problems

STILL_ANSWER = "!analyze, !nativestack, !registers, !modules, !mappings, !hexdump and !find"


class NoTypes(Types):
    source = "this core, whose VM is lost"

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

    def __init__(self, core: Core, problems: Problems, reason: str) -> None:
        super().__init__(core, NoTypes(core.memory), problems)
        self.family = "cut-off" if core.cut_off else "lost"
        self.lost = reason
        self._refusal = f"no VM can be read in this core: {reason}"

    def info(self) -> VmInfo:
        self.problems.report(self._refusal)
        return VmInfo("unknown", None, None, None, None, {})

    def has_started(self) -> bool:
        return True

    def incident(self) -> None:
        return None

    def thread_stacks(self) -> list[tuple[int, range]]:
        return []

    def _refuse(self) -> NoReturn:
        raise Unsupported(self._refusal)

    classes = objects = threads = locks = heap_shape = roots = native_blocks = z_heap = property(_refuse)
    thread_type = class_type = method_type = property(_refuse)
    anchors = flags = startup_properties = _refuse
