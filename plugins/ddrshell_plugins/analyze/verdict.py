"""Runs the rules, and turns what they yield into records: the findings, what was examined, and the next steps."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace

from ddrshell.analysis.facts.catalogue import Facts, NeedsHeap
from ddrshell.analysis.verdict.ranker import ranked
from ddrshell.analysis.verdict.vocabulary import Vocabulary
from ddrshell.api import (
    Case,
    Cited,
    Data,
    Fields,
    Finding,
    FindingFields,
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

GAPS = {
    "partial": "Examined only as far as the dump could be read",
    "unsupported": "Not examined, as this dump does not tell",
    "needs heap": "Not examined without --heap",
}


class NextStepFields(Fields, kind="next_step"):
    next: str
    why: str


class Judgement:
    def __init__(self, case: Case) -> None:
        self._case, self._vocabulary = case, Vocabulary(self._class_names)
        self._findings: list[Finding] = []
        self._steps: dict[str, str] = {}
        self._examined: list[str] = []
        self._gaps: dict[str, list[str]] = {gap: [] for gap in GAPS}

    def apply(self, subject: str, rule: Rule) -> None:
        """Run a rule if the dump has the facts that it needs, and note whether its subject was examined."""
        facts, results = self._case.facts, list[Finding | NextStep]()
        try:
            with facts.problems.watched() as problems:
                for name in rule.needs:
                    if not hasattr(Facts, name):
                        raise ShellError(f"{rule.path} is broken: it needs {name}, which is no fact")
                    getattr(facts, name)
                results.extend(rule.findings(self._case))
            self._examined.append(subject)
            if problems:
                self._gaps["partial"].append(subject)
        except Unsupported as lack:
            self._gaps["needs heap" if isinstance(lack, NeedsHeap) else "unsupported"].append(subject)
        finally:  # What a rule yielded before it failed still stands.
            self._add(results, rule)

    def finding_records(self) -> Iterator[Record]:
        for number, finding in enumerate(ranked(self._findings), 1):
            fields = FindingFields(
                cause=finding.cause,
                summary=str(finding.summary),
                message=str(finding.summary),
                threads=[self._case.name(thread) for thread in dict.fromkeys(finding.threads)],
                classes=list(dict.fromkeys(map(str, finding.classes))),
                evidence=list(map(str, finding.evidence)),
                measures=[asdict(each) for each in finding.evidence if isinstance(each, Measure)],
                remedy=finding.remedy or None,
                next=list(dict.fromkeys(map(str, finding.next))),
            )
            lines = [*listed("evidence", fields.evidence), ("remedy", fields.remedy), *listed("see", fields.next)]
            if number > 1:
                yield heading()
            yield record(fields, [f"{number}. {fields.summary}", *labelled(lines, indent=3)])

    def coverage_records(self) -> Iterator[Record]:
        if not self._findings:
            among = self._case.session.problems.among("parts")
            yield note(f"No finding{among}. Examined: {', '.join(self._examined)}.", examined=self._examined)
        yield from (caveat(f"{GAPS[gap]}: {', '.join(subjects)}.") for gap, subjects in self._gaps.items() if subjects)

    def step_records(self) -> Iterator[Record]:
        width = max(map(len, self._steps.values()), default=0)
        for command, why in self._steps.items():
            yield record(NextStepFields(next=command, why=why), f"  {why:<{width}}  {command}")

    def _add(self, results: Sequence[Finding | NextStep], rule: Rule) -> None:
        """Keep a rule's results with every part as text. All that a rule writes passes through `_text` here."""
        if results and not self._case.with_data:
            source = rule.path.read_text(encoding="utf-8", errors="replace")
            self._vocabulary.learn(source, *self._case.facts.computed, *self._case.phrases)
        for result in results:
            if isinstance(result, NextStep):
                self._steps.setdefault(self._text(result.command), self._text(result.why))
                continue
            shown = replace(
                result,
                cause=self._text(result.cause),
                summary=self._text(result.summary),
                evidence=list(map(self._evidence, result.evidence)),
                remedy=self._text(result.remedy or ""),
                next=list(map(self._text, result.next)),
                classes=[self._text(each) if isinstance(each, str) else each.name for each in result.classes],
            )
            self._findings.append(shown)

    def _evidence(self, evidence: Cited | Measure | str | Data) -> Measure | str:
        if isinstance(evidence, Cited):
            return self._evidence(evidence.evidence)
        if isinstance(evidence, Measure):
            return Measure(evidence.value, self._text(evidence.unit), self._text(evidence.what))
        return self._text(evidence)

    def _text(self, value: object) -> str:
        if isinstance(value, Data):
            return self._case.text(value)
        if self._case.with_data or isinstance(value, Pointer):
            return str(value)
        return self._vocabulary.censored(str(value))

    def _class_names(self) -> set[str]:
        names = set[str]()
        with self._case.session.problems.held_back(), suppress(ShellError):  # A name that is lost is only withheld.
            names.update(frame.method.class_name for frames, _ in self._case.facts.stacks for frame in frames)
            names.update(java_class.name for java_class in self._case.session.classes())
        return names


def listed(label: str, items: Iterable[str]) -> list[tuple[str, object]]:
    """Return pairs for `labelled`, of which only the first has the label."""
    return [("" if number else label, item) for number, item in enumerate(items)]
