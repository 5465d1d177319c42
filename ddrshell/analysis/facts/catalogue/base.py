"""What every fact is made from, and how it is remembered."""

from collections.abc import Callable, Hashable, Sized
from functools import wraps
from typing import Any, TypeVar, cast

from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.heap.queries import Heap
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.model.services import Service
from ddrshell.model.vm import Vm
from ddrshell.plumbing.errors import Unsupported
from ddrshell.plumbing.problems import Method, remembered

Value = TypeVar("Value")


class NeedsHeap(Unsupported):
    """A fact takes a walk of the whole heap, which was not asked for."""


def fact_about(compute: Method) -> Method:
    """Remember a method's result and its problems, and list the result in `computed`."""

    @wraps(compute)
    def listed(facts: "DumpFacts", *arguments: Hashable) -> Any:
        value = compute(facts, *arguments)
        facts.computed.append(value)
        return value

    return cast(Method, remembered(listed))


def fact(compute: Callable[[Any], Value]) -> Value:
    """Make a property of a fact that takes no argument."""
    return cast(Value, property(fact_about(compute)))


class DumpFacts:
    def __init__(self, dump: DumpReader, graph: Callable[[], WaitGraph], walks_heap: bool) -> None:
        self._dump, self._graph, self.walks_heap = dump, graph, walks_heap
        self.problems = dump.problems
        self.computed: list[object] = []

    def is_whole(self, name: str) -> bool:
        """Return whether all that a fact rests on could be read."""
        with self.problems.held_back() as problems:
            getattr(self, name)
        return not problems

    def has(self, service: Service) -> bool:
        return self._dump.vm.has(service)

    def _vm(self, service: Service) -> Vm:
        """Return the VM, or raise Unsupported if it lacks a service, as one that had not yet started does."""
        self._dump.vm.require(service)
        return self._dump.vm

    @property
    def _heap(self) -> Heap:
        self._vm(Service.HEAP)
        if not self.walks_heap:
            raise NeedsHeap("that takes a walk of the heap; add --heap")
        return self._dump.heap

    @property
    def _walked(self) -> DumpReader:
        """Return the dump, for a fact that reads fields of objects all over the heap."""
        self._vm(Service.FIELDS)
        _ = self._heap  # It raises NeedsHeap.
        return self._dump


def sample_size(sample: Sized, whole: Sized) -> int | None:
    """Return the size of a sample, or None if it is the whole."""
    return len(sample) if len(sample) < len(whole) else None
