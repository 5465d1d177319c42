"""What facts are computed from."""

from collections.abc import Sequence
from typing import Protocol

from ddrshell.analysis.facts.health import Health
from ddrshell.analysis.heap.queries import Heap
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frameworks.dump import Stacks
from ddrshell.model.classes import JavaMethod
from ddrshell.model.vm import Vm
from ddrshell.plumbing.problems import Problems


class DumpReader(Stacks, Protocol):
    """An open dump. A Session is one."""

    problems: Problems

    @property
    def vm(self) -> Vm: ...

    @property
    def heap(self) -> Heap: ...

    @property
    def health(self) -> Health: ...

    def executors(self) -> Sequence[Executor]: ...

    def members_named_by(self, method: JavaMethod) -> list[str]: ...
