"""What a rule of `!analyze` is given, and what it yields."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.api.session import Session
from ddrshell.javalib.summaries import summary
from ddrshell.model.classes import JavaClass
from ddrshell.model.objects import JavaObject
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Damaged
from ddrshell.plumbing.text import quoted


class Rank(IntEnum):
    """Findings are listed in this order."""

    FATAL = 1  # It ended the process.
    ROOT_CAUSE = 2  # It explains other troubles.
    CAUSE = 3
    SYMPTOM = 4  # Something else may explain it.


@dataclass(frozen=True)
class Finding:
    cause: str  # a fixed word for scripts, such as "pool_starvation"
    summary: str  # one sentence that can be pasted into a ticket
    evidence: Sequence[str] = ()
    remedy: str = ""  # what usually mends it
    next: Sequence[object] = ()  # the commands that prove it: text, or Pointers
    threads: Sequence[JavaThread] = ()
    classes: Sequence[JavaClass | str] = ()
    rank: Rank = Rank.CAUSE
    weight: float = 0  # Within a rank, the heavier comes first: the share of the threads or the memory involved.


@dataclass(frozen=True)
class Case:
    """The program's own data must enter a finding through the methods here, so that --no-data can leave it out."""

    session: Session
    walks_heap: bool = False  # Without it, a rule must not ask what takes a walk.
    with_data: bool = True

    @cached_property
    def graph(self) -> WaitGraph:
        return self.session.locks.graph()

    @cached_property
    def live(self) -> int:
        """The bytes of the strongly reachable objects. It walks the heap."""
        return sum(total.bytes for strength, total in self.session.heap.totals().items() if strength.is_live)

    def name(self, thread: JavaThread) -> str:
        """A thread's name is a heap string too, and servers put users and URLs in it."""
        if self.with_data:
            return thread.name
        return f"thread #{thread.java_id}" if thread.java_id else f"thread {thread.address:#x}"

    def thread(self, thread: JavaThread) -> str:
        return quoted(thread.name) if self.with_data else self.name(thread)

    def threads(self, threads: Sequence[JavaThread], shown: int = 3) -> str:
        names = [self.thread(thread) for thread in threads[:shown]]
        names += [f"{len(threads) - shown:,} more"] if len(threads) > shown else []
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def object(self, found: JavaObject) -> str:
        """Return what the object is, in a few words. Damage is said and not raised, with data or without."""
        if self.with_data:
            return summary(found)
        try:
            return summary(found) if found.java_class.is_array or found.mirrored_class else found.java_class.name
        except Damaged:
            return f"<no object at {found.address:#x}>"

    def data(self, text: str | None) -> str | None:
        return text if self.with_data else None
