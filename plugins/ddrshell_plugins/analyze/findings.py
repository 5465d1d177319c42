"""Findings as records."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Case, Fields, Finding, Record, heading, labelled, record


class FindingFields(Fields, kind="finding"):
    cause: str
    summary: str
    threads: list[str]
    classes: list[str]
    evidence: list[str]
    remedy: str | None
    next: list[str]


def finding_records(case: Case, findings: Sequence[Finding]) -> Iterator[Record]:
    for number, found in enumerate(sorted(findings, key=lambda each: (each.rank, -each.weight)), 1):
        fields = FindingFields(
            cause=found.cause,
            summary=found.summary,
            threads=[case.name(thread) for thread in dict.fromkeys(found.threads)],
            classes=list(dict.fromkeys(each if isinstance(each, str) else each.name for each in found.classes)),
            evidence=list(found.evidence),
            remedy=found.remedy or None,
            next=list(dict.fromkeys(map(str, found.next))),
        )
        facts = [*_listed("evidence", fields.evidence), ("remedy", fields.remedy), *_listed("see", fields.next)]
        if number > 1:
            yield heading()
        yield record(fields, [f"{number}. {found.summary}", *labelled(facts, indent=3)])


def _listed(label: str, items: Sequence[str]) -> list[tuple[str, object]]:
    return [("" if number else label, item) for number, item in enumerate(items)]
