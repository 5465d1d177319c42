"""Runs the rules, and turns what they yield into records: the findings, what was examined, and the next steps."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from ddrshell.analysis.facts.catalogue import Facts
from ddrshell.analysis.facts.catalogue.base import NeedsHeap
from ddrshell.analysis.verdict.ranker import ranked
from ddrshell.analysis.verdict.vocabulary import Vocabulary
from ddrshell.api import (
    Case,
    Cited,
    Data,
    Fields,
    Finding,
    FindingFields,
    JavaThread,
    Measure,
    NextStep,
    Pointer,
    Record,
    ShellError,
    Unsupported,
    caveat,
    heading,
    labelled,
    note,
    record,
)
from ddrshell.api.extensions import Rule
from ddrshell.api.findings import ObservationFields

GAPS = {
    "partial": "Examined only as far as the dump could be read",
    "unsupported": "Not examined, as this dump does not tell",
    "needs heap": "Not examined without --heap",
}
SEARCHED_THREADS = 100  # of a finding, for the one that a piece of evidence names


class NextStepFields(Fields, kind="next_step"):
    next: str
    why: str


class Judgement:
    def __init__(self, case: Case) -> None:
        self.case, self._vocabulary = case, Vocabulary(self._class_names)
        self.findings: list[Finding] = []
        self._steps: dict[str, str] = {}
        self.examined: list[str] = []
        self.gaps: dict[str, list[str]] = {gap: [] for gap in GAPS}

    def apply(self, subject: str, rule: Rule) -> None:
        """Run a rule if the dump has the facts that it needs, and note whether its subject was examined."""
        facts, results = self.case.facts, list[Finding | NextStep]()
        try:
            with facts.problems.watched() as problems:
                for name in rule.needs:
                    if not hasattr(Facts, name):
                        raise ShellError(f"{rule.path} is broken: it needs {name}, which is no fact")
                    getattr(facts, name)
                results.extend(rule.findings(self.case))
            self.examined.append(subject)
            if problems:
                self.gaps["partial"].append(subject)
        except Unsupported as lack:
            self.gaps["needs heap" if isinstance(lack, NeedsHeap) else "unsupported"].append(subject)
        finally:  # What a rule yielded before it failed still stands.
            self._add(results, rule)

    def finding_records(self) -> Iterator[Record]:
        return finding_records(self.case, ranked(self.findings))

    def coverage_records(self) -> Iterator[Record]:
        return coverage_records([self], self.findings)

    def step_records(self) -> Iterator[Record]:
        width = max(map(len, self._steps.values()), default=0)
        for command, why in self._steps.items():
            yield record(NextStepFields(next=command, why=why), f"  {why:<{width}}  {command}")

    def _add(self, results: Sequence[Finding | NextStep], rule: Rule) -> None:
        """Keep a rule's results with every part as text. All that a rule writes passes through `_text` here."""
        if results and not self.case.with_data:
            source = rule.path.read_text(encoding="utf-8", errors="replace")
            self._vocabulary.learn(source, *self.case.facts.computed, *self.case.phrases)
        for result in results:
            if isinstance(result, NextStep):
                self._steps.setdefault(self._text(result.command), self._text(result.why))
                continue
            lines = (thread.dump_line for thread in result.threads[:1])
            line = result.line or next(lines, None) or self.case.session.core.first_line
            shown = replace(
                result,
                cause=self._text(result.cause),
                summary=self._text(result.summary),
                evidence=[*(self._cited(each, result.threads, line) for each in result.evidence), *self._lent(result)],
                remedy=self._text(result.remedy or ""),
                next=list(map(self._text, result.next)),
                classes=[self._text(each) if isinstance(each, str) else each.name for each in result.classes],
                line=line,
                file=self._file,
            )
            self.findings.append(shown)

    @property
    def _file(self) -> str:
        session = self.case.session
        if session.has_case:
            return self.case.file_name(session.case_file)
        return self.case.data(session.core.name) or "dump 1"

    def _lent(self, finding: Finding) -> Iterator[Cited]:
        """Yield where a finding on a PHD file's heap has its limit from."""
        if "heap" in (finding.subject, *finding.explains) and (javacore := self.case.javacore):
            heap = javacore.facts.heap_area
            if heap.limit:
                name = javacore.file_name(javacore.session.case_file)
                yield Cited(Measure(heap.limit, "byte", "is the heap's limit"), heap.dump_line, name)

    def _cited(self, evidence: Cited | Measure | str | Data, threads: Sequence[JavaThread], line: int | None) -> Cited:
        """Return evidence as text, with its own line, or that of the first thread that it names, or else `line`."""
        own, evidence = (evidence.line, evidence.evidence) if isinstance(evidence, Cited) else (None, evidence)
        words = evidence.what if isinstance(evidence, Measure) else evidence
        text = self._text(words)
        own = own or (words.dump_line if isinstance(words, Data) else None)
        if line and not own:
            names = ((self.case.thread(thread), thread.dump_line) for thread in threads[:SEARCHED_THREADS])
            named = [(text.index(name), -len(name), at) for name, at in names if at and name in text]
            own = min(named)[-1] if named else None
        shown = Measure(evidence.value, self._text(evidence.unit), text) if isinstance(evidence, Measure) else text
        return Cited(shown, own or line, self._file)

    def _text(self, value: object) -> str:
        if isinstance(value, Data):
            return self.case.text(value)
        if self.case.with_data or isinstance(value, Pointer):
            return str(value)
        return self._vocabulary.censored(str(value))

    def _class_names(self) -> set[str]:
        names = set[str]()
        with self.case.session.problems.held_back(), suppress(ShellError):  # A name that is lost is only withheld.
            names.update(frame.method.class_name for frames, _ in self.case.facts.stacks for frame in frames)
            names.update(java_class.name for java_class in self.case.session.classes())
        return names


def finding_records(case: Case, findings: Iterable[Finding], process: int | None = None) -> Iterator[Record]:
    """Yield the findings of judgements, numbered, and then their observations."""
    for number, finding in enumerate(sorted(findings, key=lambda each: each.is_observation), 1):
        cited = [each for each in finding.evidence if isinstance(each, Cited)]
        fields = (ObservationFields if finding.is_observation else FindingFields)(
            cause=finding.cause,
            summary=str(finding.summary),
            message=str(finding.summary),
            threads=list(map(case.name, dict.fromkeys(finding.threads))),
            classes=list(dict.fromkeys(map(str, finding.classes))),
            evidence=list(map(str, cited)),
            sources=[{"file": each.file, "line": each.line} for each in cited],
            file=finding.file,
            line=finding.line,
            process=process,
            measures=[asdict(each.evidence) for each in cited if isinstance(each.evidence, Measure)],
            remedy=finding.remedy or None,
            next=list(dict.fromkeys(map(str, finding.next))),
        )
        lines = [*listed("evidence", sourced(fields)), ("remedy", fields.remedy), *listed("see", fields.next)]
        if number > 1:
            yield heading()
        label = "Observation:" if finding.is_observation else f"{number}."
        yield record(fields, [f"{label} {fields.summary}", *labelled(lines, indent=3)])


def sourced(finding: FindingFields) -> list[str]:
    """Return each piece of evidence with its file and line. One binary dump by itself needs neither."""
    pieces = [(text, at["file"], at["line"]) for text, at in zip(finding.evidence, finding.sources, strict=True)]
    if finding.process is None and finding.line is None:
        return list(finding.evidence)
    if all(file != finding.file for _, file, _ in pieces):
        pieces.insert(0, ("", finding.file, finding.line))
    return [f"{text}{'  ' * bool(text)}[{file}{f':{line}' if line else ''}]" for text, file, line in pieces]


def coverage_records(judgements: Sequence[Judgement], findings: Sequence[Finding]) -> Iterator[Record]:
    """Yield what was examined in any of the dumps of one process, and what in none."""
    examined = list(dict.fromkeys(subject for each in judgements for subject in each.examined))
    if judgements and all(each.is_observation for each in findings):
        if findings:
            yield heading()
        among = judgements[0].case.session.problems.among("parts")
        what = f"Examined: {', '.join(examined)}." if examined else "Nothing could be examined."
        yield note(f"No finding{among}. {what}", examined=examined)
    gaps = {gap: dict.fromkeys(subject for each in judgements for subject in each.gaps[gap]) for gap in GAPS}
    gaps["unsupported"] = {each: None for each in gaps["unsupported"] if each not in [*examined, *gaps["needs heap"]]}
    yield from (caveat(f"{GAPS[gap]}: {', '.join(subjects)}.") for gap, subjects in gaps.items() if subjects)


def listed(label: str, items: Iterable[str]) -> list[tuple[str, object]]:
    """Return pairs for `labelled`, of which only the first has the label."""
    return [("" if number else label, item) for number, item in enumerate(items)]
