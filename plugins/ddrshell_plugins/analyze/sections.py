"""The whole of `!analyze`, as titled sections of records. A part that fails costs a problem, not the rest."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ddrshell.api import (
    Case,
    Damaged,
    Fields,
    Finding,
    JavaThread,
    Pointer,
    Record,
    Session,
    ShellError,
    Unsupported,
    caveat,
    note,
    record,
)
from ddrshell.model.incident import Reason
from ddrshell.plumbing.problems import Problem

from .._meanings import Meanings
from .._pools import pool_text, queue_remark
from .._registers import register_records
from .._waits import monitor_caveats
from . import health
from .failure import Failure
from .fatal import fatal_finding
from .findings import finding_records

FINDINGS, CAUSE, LOCKS, HEAP = "Findings", "Why it was dumped", "Locks", "Memory"
NEED_NO_VM = ("!disassemble", "!nativestack", "!mappings")


class NextStepFields(Fields, kind="next_step"):
    next: str
    why: str


class Section(NamedTuple):
    title: str
    records: list[Record]


class Analysis:
    def __init__(self, session: Session, case: Case, with_heap: bool) -> None:
        self.session, self.case, self.with_heap = session, case, with_heap
        self.sections: list[Section] = []
        self.problems: list[Problem] = []
        self._withheld: dict[Problem, Problem] = {}
        self._meanings = Meanings(session, case, search=with_heap)

    def run(self) -> list[Section]:
        """The findings come first, though they rest on what the other sections read."""
        failure, findings = None, list[Finding]()
        with self.part("the cause"):
            failure = Failure(self.session, self.case, self._meanings)
        if failure:
            self._failure(failure)
            with self.part("the cause"):
                findings += fatal_finding(self.case, failure)
        if lost := self.session.vm.lost:
            with self.part("the VM"):
                self.session.problems.report(f"locks, the heap and Java frames were not examined: {lost}")
        else:
            self._section(LOCKS, lambda: health.hang_records(self.case.graph, self.case))
            self._section(
                HEAP,
                lambda: health.clock_records(self.session),
                lambda: health.gc_cycle_records(self.session.vm),
                lambda: health.pressure_records(self.session),
                lambda: health.area_records(self.session),
                lambda: health.suspect_records(self.case) if self.with_heap else (),
            )
        self._section("Next", lambda: self._advice(failure))
        coverage = [] if lost else self._apply_rules(findings)
        if records := [*finding_records(self.case, findings), *coverage]:
            self.sections.insert(0, Section(FINDINGS, records))
        return self.sections

    def _apply_rules(self, findings: list[Finding]) -> list[Record]:
        """Adds theirs to the findings, and says what was and was not examined."""
        examined, skipped, beyond = list[str](), list[str](), list[str]()
        for name, rule in self.session.extensions.rules().items():
            subject = name.replace("_", " ")
            if rule.needs_heap and not self.with_heap:
                skipped.append(subject)
                continue
            with self.part(f"the rule on {subject}"):
                try:
                    findings.extend(rule.findings(self.case))
                    examined.append(subject)
                except Unsupported:
                    beyond.append(subject)
        nothing = f"No finding{self.session.problems.among('parts')}. Examined: {', '.join(examined)}."
        remarks = [] if findings else [note(nothing, examined=examined)]
        remarks += [caveat(f"Not examined, as this dump does not tell: {', '.join(beyond)}.")] if beyond else []
        remarks += monitor_caveats(self.session)
        with self.part("the executors"):
            unread = [pool for pool in self.session.executors() if not pool.lists_tasks]
            remarks += [caveat(f"Of the {pool_text(self.case, pool)}, {queue_remark(pool)}.") for pool in unread]
        return remarks + ([caveat(f"Not examined without --heap: {', '.join(skipped)}.")] if skipped else [])

    @contextmanager
    def part(self, what: str) -> Iterator[None]:
        """A problem's text may quote the dump, so without data only its address is passed on."""
        problems = self.session.problems
        with problems.held_back() as found:
            try:
                yield
            except ShellError as error:
                problems.report(f"{what}: {error}", error.address if isinstance(error, Damaged) else None)
        for problem in found:
            if not self.case.with_data:
                # Many parts may meet one problem, which is still one.
                message = f"{what}: a part cannot be read; leave out --no-data to see why"
                problem = self._withheld.setdefault(problem, problem._replace(message=message))
            problems.report(*problem)
            self.problems.append(problem)

    def _failure(self, failure: Failure) -> None:
        trap, block, thread = failure.incident.trap, failure.block, failure.thread
        self._section(
            CAUSE,
            failure.verdict,
            lambda: failure.crash(trap) if trap else (),
            failure.origin,
            lambda: failure.damaged_block(block) if block else (),
            failure.evidence,
        )
        if trap:
            self._section("Instructions", lambda: failure.instructions(trap))
            self._section(
                "Registers",
                lambda: register_records(self._meanings, trap.registers, trap.info.fault_address, brief=True),
            )
        if isinstance(thread, JavaThread) or thread in self.session.vm.target.threads:
            self._section("Stack", lambda: failure.stack(thread or 0))

    def _section(self, title: str, *parts: Callable[[], Iterable[Record]]) -> None:
        records = []
        for make in parts:
            with self.part(f"the {title.lower()} section"):
                for found in make():  # Those before a failure are kept.
                    records.append(found)
        if records:
            self.sections.append(Section(title, records))

    def _advice(self, failure: Failure | None) -> Iterator[Record]:
        seen = {found.kind: found.fields for section in self.sections for found in section.records}
        reason, steps = failure and failure.incident.reason, {}
        if failure and failure.incident.trap and "instruction" in seen:
            steps[str(Pointer(failure.incident.trap.registers.pc, "!disassemble"))] = "more of the code that faulted"
        if failure and failure.block:
            steps[str(Pointer(failure.block, "!memtag"))] = "the bytes that were overwritten, and the neighbours"
            steps["!memtag --corrupt"] = "every other damaged block"
        if failure and failure.thread and reason != Reason.REQUEST:
            thread = failure.thread
            word = hex(thread.address) if isinstance(thread, JavaThread) else thread
            steps[f"{'!nativestack' if self.session.vm.target.has_process else '!stack'} {word}"] = "the whole stack"
            if isinstance(thread, JavaThread) and self.session.frames(thread):
                steps[f"!stackslots {word}"] = "the arguments and locals of its Java frames"
        if failure and failure.incident.trap:
            steps["!heapcheck"] = "whether the Java heap is damaged"
        if reason == Reason.NATIVE_MEMORY:
            steps["!mappings"] = "what fills the address space"
        if seen.keys() & {"deadlock", "abandoned_lock", "lock_queue", "world_stop"}:
            steps["!deadlock"] = "who holds each lock, and where"
        if reason in (Reason.REQUEST, Reason.EVENT, Reason.SIGNAL, Reason.NATIVE_MEMORY, None):
            steps["!threads"] = "what each thread was doing"
        if reason in (Reason.JAVA_MEMORY, Reason.REQUEST) or seen.get("heap_pressure", {}).get("nearly_full"):
            steps["!leaks"] = "what keeps the most memory, and by which path"
            steps["!histogram"] = "the classes that fill the heap"
        if reason in (Reason.NATIVE_MEMORY, Reason.REQUEST) and _keeps_tags(self.session):
            steps["!nativememinfo"] = "the VM's native memory by category"
        if self.session.vm.lost:
            steps = {command: why for command, why in steps.items() if command.startswith(NEED_NO_VM)}
            steps |= {"!nativestack --all": "what each thread was doing", "!modules": "which libraries were loaded"}
        width = max(map(len, steps.values()), default=0)
        for command, why in steps.items():
            yield record(NextStepFields(next=command, why=why), f"  {why:<{width}}  {command}")


def _keeps_tags(session: Session) -> bool:
    try:
        return bool(session.vm.native_blocks)
    except ShellError:
        return False
