"""The facts of one dump, completed by others of its process. Objects move between dumps, so no address is shared."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from ddrshell.analysis.facts.catalogue import Facts
from ddrshell.analysis.facts.catalogue.base import fact
from ddrshell.analysis.facts.progress import shown_frames
from ddrshell.analysis.facts.reader import DumpReader
from ddrshell.analysis.facts.trigger import Trigger
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.model.threads import Frame, JavaThread
from ddrshell.model.vitals import MemoryArea, OutOfMemory


class Related(Protocol):
    @property
    def facts(self) -> Facts: ...


class Relatives(Protocol):
    @property
    def earlier(self) -> Sequence[Related]: ...

    @property
    def javacore(self) -> Related | None: ...

    @property
    def witness(self) -> Related | None: ...


class JoinedFacts(Facts):
    def __init__(self, dump: DumpReader, graph: Callable[[], WaitGraph], walks_heap: bool, others: Relatives) -> None:
        super().__init__(dump, graph, walks_heap)
        self._others = others

    @property
    def earlier(self) -> Sequence[Facts]:
        return [other.facts for other in self._others.earlier]

    @fact
    def trigger(self) -> Trigger:
        witness = self._witness
        return witness.trigger._replace(thread=None) if witness else super().trigger

    @fact
    def out_of_memory(self) -> OutOfMemory | None:
        if not self._witness:
            return super().out_of_memory
        error = self._witness.out_of_memory
        return error and error._replace(thread=None)

    @fact
    def heap_area(self) -> MemoryArea:
        area, javacore = super().heap_area, self._others.javacore
        return area._replace(limit=javacore.facts.heap_area.limit) if javacore and not area.limit else area

    @property
    def _witness(self) -> Facts | None:
        """Return the facts of the javacore that was written for the same event as this PHD file."""
        witness = self._others.javacore and self._others.witness
        return witness.facts if witness else None


def positions(threads: Iterable[JavaThread], frames: Callable[[JavaThread], Sequence[Frame]]) -> set[object]:
    """Return where each thread stands, in terms that hold across dumps of any kind."""

    def places(thread: JavaThread) -> Iterable[object]:
        return ((frame.method.class_name, frame.method.name, frame.line) for frame in shown_frames(frames(thread)))

    return {(thread.name, thread.java_id, *places(thread)) for thread in threads}
