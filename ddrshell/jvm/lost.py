"""Stands in for a VM whose own structures were cut off the core, so that raw memory can still be examined."""

from collections.abc import Iterable
from typing import NoReturn

from ddrshell.dump.core import Core
from ddrshell.errors import Damaged
from ddrshell.jvm.vm import Vm, VmInfo
from ddrshell.layout.table import Types
from ddrshell.problems import Problems


class NoTypes(Types):
    source = "this cut-off core"

    def names(self) -> Iterable[str]:
        return ()

    def find(self, name: str) -> None:
        return None

    def target(self, spelling: str) -> str:
        return spelling

    def _scalar(self, spelling: str) -> None:
        return None


class LostVm(Vm):
    family = "cut-off"

    def __init__(self, core: Core, problems: Problems, reason: str) -> None:
        super().__init__(core, NoTypes(core.memory), problems)
        self.reason = reason
        self._refusal = f"the core is cut off, and no VM can be read in what is left: {reason}"

    def info(self) -> VmInfo:
        self.problems.report(self._refusal)
        return VmInfo("unknown", None, None, None, self.core.index["arguments"] or None, {})

    def _refuse(self) -> NoReturn:
        raise Damaged(self._refusal)

    classes = objects = threads = locks = code = heap_shape = roots = native_blocks = z_heap = property(_refuse)
    thread_type = class_type = method_type = property(_refuse)
    incident = anchors = flags = startup_properties = _refuse
