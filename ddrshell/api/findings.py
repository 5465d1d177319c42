"""What a rule of `!analyze` is given, and the record that a finding becomes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ddrshell.analysis.facts.data import Data, object_data, thread_data, threads_data
from ddrshell.analysis.facts.phrases import pool_data, queue_remark, queued_text, wait_data
from ddrshell.analysis.locks.wait_graph import WaitGraph
from ddrshell.api.records import Fields, Pointer
from ddrshell.api.session import Session
from ddrshell.api.wording import frame_text
from ddrshell.case.grouping import CORE, CRASH_LOG, JAVACORE, PHD
from ddrshell.case.identity import CaseFile, Shot
from ddrshell.javalib.executors import Executor
from ddrshell.javalib.frames import relevant_frame
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import CannotOpen

if TYPE_CHECKING:
    from ddrshell.analysis.facts.catalogue import Facts


class FindingFields(Fields, kind="finding"):
    cause: str
    summary: str
    message: str  # the summary; for a flaw in one object, without its part
    threads: Sequence[str] = ()
    classes: Sequence[str] = ()
    evidence: Sequence[str] = ()
    sources: Sequence[dict[str, object]] = ()  # the file and the line of each piece of evidence
    file: str | None = None  # the dump that it was found in
    line: int | None = None
    process: int | None = None  # as '!case' numbers them
    measures: Sequence[dict[str, object]] = ()  # the evidence that is a quantity
    remedy: str | None = None
    next: Sequence[str] = ()
    object: JavaObject | None = None  # This and the rest are for a flaw in one object.
    part: str | None = None
    address: Pointer | None = None
    value: str | None = None


class ObservationFields(FindingFields, kind="observation"):
    """What is notable but does no harm has the fields of a finding."""


class Case:
    """The facts of a dump, and the words for its threads and objects, which leave out data under --no-data.

    Internal, and may change: earlier, file_name, javacore, name, of, phrases, with_data, witness.
    """

    def __init__(self, session: Session, walks_heap: bool = False, with_data: bool = True) -> None:
        self.session, self.walks_heap, self.with_data = session, walks_heap, with_data
        self.phrases: set[str] = set()  # all that the methods below have returned

    @cached_property
    def facts(self) -> "Facts":
        from ddrshell.analysis.facts.joined import JoinedFacts

        return JoinedFacts(self.session, lambda: self.session.locks.graph(), self.walks_heap, self)

    def of(self, shot: Shot) -> "Case":
        """Return the same for another dump that came with this one."""
        return Case(self.session.beside(shot), self.walks_heap, self.with_data)

    @cached_property
    def earlier(self) -> Sequence["Case"]:
        return [Case(each, self.walks_heap, self.with_data) for each in self.session.earlier()]

    @cached_property
    def javacore(self) -> "Case | None":
        """Return the javacore that is nearest to this PHD file, which has neither threads nor limits."""
        return self._nearest(JAVACORE) if self.session.has_case and self.session.case_file.kind.name == PHD else None

    @cached_property
    def witness(self) -> "Case | None":
        """Return the dump that tells why this one was taken, if it cannot tell that itself."""
        session = self.session
        if session.has_case and session.shot:
            if self.javacore and session.case_files.is_one_event(session.shot, session.nearest()[JAVACORE]):
                return self.javacore
            if session.case_file.kind.name == CORE and not session.has(Service.THREADS):
                return self._nearest(CRASH_LOG) or self._nearest(JAVACORE)
        return None

    def file_name(self, file: CaseFile) -> str:
        """Return a file's name; or under --no-data its number, as a name may have a customer's or a host's."""
        return file.name if self.with_data else f"dump {file.number}"

    @property
    def graph(self) -> WaitGraph:
        return self.facts.wait_graph

    @property
    def live(self) -> int:
        """Return the bytes of the strongly reachable objects. It takes --heap."""
        return self.facts.live_bytes

    def data(self, text: Data | str | None) -> str | None:
        """Return the program's data as text; under --no-data, its stand-in or else None."""
        if isinstance(text, Data):
            return self.text(text) if self.with_data or text.stand_in else None
        return text if self.with_data else None

    def text(self, data: Data) -> str:
        """Return a Data's text, or its stand-in under --no-data."""
        return data.text if self.with_data else self._phrase(str(data))

    def name(self, thread: JavaThread) -> str:
        """Return a thread's name without quotes."""
        return thread.name if self.with_data else self.thread(thread)

    def thread(self, thread: JavaThread) -> str:
        return self.text(thread_data(thread))

    def threads(self, threads: Sequence[JavaThread], shown: int = 3) -> str:
        return self.text(threads_data(threads, shown))

    def object(self, instance: JavaObject) -> str:
        return self.text(object_data(instance))

    def pool(self, pool: Executor) -> str:
        return self.text(pool_data(pool))

    def queued(self, *pools: Executor) -> str:
        """Return the number of tasks that these pools have queued, in words."""
        return self._phrase(queued_text(*pools))

    def queue_remarks(self, pool: Executor) -> list[str]:
        """Return what was left out in reading a pool's queue."""
        remark = queue_remark(pool)
        return [self._phrase(remark)] if remark else []

    def wait(self, thread: JavaThread) -> str:
        """Return a sentence on what a thread of the wait graph waits for, and who holds that."""
        return self.text(wait_data(thread, self.graph.wanted[thread].wait))

    def place(self, thread: JavaThread) -> str:
        """Return the frame that says most of what a thread is doing."""
        frame = relevant_frame(self.facts.frames.get(thread, ()))
        return self._phrase(frame_text(frame) if frame else "no Java frame")

    def _nearest(self, kind: str) -> "Case | None":
        with suppress(CannotOpen):  # Whoever examines that file says why.
            if shot := self.session.nearest().get(kind):
                return self.of(shot)
        return None

    def _phrase(self, text: str) -> str:
        self.phrases.add(text)
        return text
