"""The whole of `!analyze`, as titled sections of records. A part that fails costs a problem, not the rest."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ddrshell.analysis.verdict.ranker import ranked
from ddrshell.api import Case, Damaged, Finding, JavaThread, Record, Service, ShellError, caveat, heading, note
from ddrshell.plumbing.problems import Problem

from .._meanings import Meanings
from .._registers import register_records
from .._waits import monitor_caveats
from . import state
from .failure import Failure
from .tracepoints import last_tracepoints
from .verdict import Judgement

FINDINGS = "Findings"
CAUSE = "Why it was dumped"
LOCKS = "Locks"
MEMORY = "Memory"
STACK = "Stack"
NEXT = "Next"


class Analysis:
    def __init__(self, case: Case, together: bool = False) -> None:
        """With `together`, the findings are those of every dump of the case."""
        self.session, self.case, self.together = case.session, case, together
        self.sections: dict[str, list[Record]] = {FINDINGS: []}
        self.findings: list[Finding] = []  # of the open dump, in their order
        self.problems: list[Problem] = []
        self._withheld: dict[Problem, Problem] = {}

    def run(self) -> dict[str, list[Record]]:
        """Return the records of each section that has any, by its title."""
        session, case = self.session, self.case
        if case.walks_heap and session.has(Service.HEAP):
            # If they are asked for first, dominators are found beside what is live. The rules report any failure.
            with session.problems.held_back(), suppress(ShellError):
                session.heap.retained()
        with self.part("the cause"):
            self._failure_sections()
        if self._has_waits:
            self._section(LOCKS, *(partial(make, case) for make in state.LOCK_PARTS))
        elif Service.THREADS in session.vm.kind.services and not session.vm.crash_report:
            lost = session.missing(Service.THREADS)
            with self.part("the VM"):
                session.problems.report(f"locks, the heap and Java frames were not examined: {lost}")
        if session.has(Service.HEAP) or (session.has(Service.VM_MEMORY) and not session.has(Service.PROCESS)):
            self._section(MEMORY, *(partial(make, case) for make in state.MEMORY_PARTS))
        verdict = self._judged(case)
        self.findings = ranked(verdict.findings)
        if self.together and session.shot:
            from .processes import case_records

            self.sections[FINDINGS] += case_records(verdict, self._judged, partial(self.part, is_named=True))
            name = case.file_name(session.case_file)
            self.sections[FINDINGS] += [heading(), note(f"What follows is about the open dump, {name}.", file=name)]
        else:
            self.sections[FINDINGS] += [*verdict.finding_records(), *verdict.coverage_records()]
        self._section(FINDINGS, self._unread_records)
        self._section(NEXT, verdict.step_records)
        return {title: records for title, records in self.sections.items() if records}

    @contextmanager
    def part(self, what: str, is_named: bool = False) -> Iterator[None]:
        """Turn a failure into a problem. Its text may quote the dump, so without data only its address is passed on."""
        problems, earlier = self.session.problems, len(self.problems)
        with problems.held_back() as met:
            try:
                yield
            except ShellError as error:
                address = error.address if isinstance(error, Damaged) else None
                problems.report(str(error) if is_named else f"{what}: {error}", address)
        del self.problems[earlier:]  # Those of the parts within it come again.
        for problem in dict.fromkeys(met):
            if not self.case.with_data:
                # Many parts may meet one problem, which is still one.
                message = f"{what}: a part cannot be read; leave out --no-data to see why"
                problem = self._withheld.setdefault(problem, problem._replace(message=message))
            elif is_named:
                problem = problem._replace(message=f"{what}: {problem.message}")
            problems.report(*problem)
            self.problems.append(problem)

    @property
    def _has_waits(self) -> bool:
        return self.session.has(Service.THREADS) and not self.session.vm.crash_report

    def _judged(self, case: Case) -> Judgement:
        judgement = Judgement(case)
        for name, rule in self.session.extensions.rules().items():
            with self.part(f"the rule on {name.replace('_', ' ')}"):
                judgement.apply(name.replace("_", " "), rule)
        return judgement

    def _unread_records(self) -> Iterator[Record]:
        if self._has_waits:
            yield from monitor_caveats(self.session)
            for pool in dict.fromkeys(self.case.facts.pool_of.values()):
                if not (pool.lists_tasks or pool.is_inferred):
                    yield caveat(f"Of the {self.case.pool(pool)}, {self.case.queue_remarks(pool)[0]}.")

    def _failure_sections(self) -> None:
        case = self.case.witness or self.case
        meanings = Meanings(case.session, case, search=case.walks_heap)
        failure = Failure(case, meanings)
        trap, thread = failure.incident.trap, failure.trigger.thread
        self._section(CAUSE, failure.headline, failure.crash, failure.origin, failure.damaged_block, failure.evidence)
        if case is not self.case:
            name = case.file_name(case.session.case_file)
            self.sections[CAUSE].append(caveat(f"  that is from {name}, as are any registers and stack", file=name))
        if trap:
            self._section("Instructions", lambda: failure.instructions(trap))
            fault = trap.info.fault_address
            self._section("Registers", lambda: register_records(meanings, trap.registers, fault, brief=True))
        vm = case.session.vm
        is_native = vm.crash_report or (vm.has(Service.PROCESS) and thread in vm.native_threads)
        if isinstance(thread, JavaThread) or is_native:
            self._section(STACK, lambda: failure.stack(thread or 0))
        self._section("Last tracepoints", lambda: last_tracepoints(case))

    def _section(self, title: str, *parts: Callable[[], Iterable[Record]]) -> None:
        records = self.sections.setdefault(title, [])
        for make in parts:
            with self.part(f"the {title.lower()} section"):
                records.extend(make())  # Those before a failure are kept.
