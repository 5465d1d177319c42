"""Puts the findings of all rules in one order, with one finding for each subject."""

from collections.abc import Iterable
from dataclasses import replace

from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.verdict.findings import Cited, Finding, Measure, Rank

# A worker that has died leaves no trace in these, so no rule can show that it caused them. It usually has.
AFTER_A_DEATH = ("bottleneck", "never_released", "pool_saturation", "queue_backlog", "heap_leak", "thread_leak")
OUT_OF_MEMORY = "java.lang.OutOfMemoryError"  # A worker that died of this is itself a victim.


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings by rank and harm, but each cause before what it explains, and merged by subject."""
    merged: dict[object, Finding] = {}
    for finding in _causes_first(sorted(findings, key=lambda each: (each.rank, -each.weight))):
        key = object() if finding.subject is None else finding.subject
        merged[key] = _merged(merged[key], finding) if key in merged else finding
    # What a finding accounts for needs no remark of its own.
    explained = {subject for each in merged.values() if not each.is_observation for subject in each.explains}
    return [each for each in merged.values() if not (each.is_observation and each.subject in explained)]


def _causes_first(findings: list[Finding]) -> list[Finding]:
    """Return them with each cause moved in front of what it explains. In a circle, the most harmful comes first."""
    causes: dict[object, list[int]] = {}
    for position, finding in enumerate(findings):
        for subject in finding.explains:
            causes.setdefault(subject, []).append(position)
    deaths = [
        at for at, each in enumerate(findings) if each.cause == "dead_worker" and OUT_OF_MEMORY not in each.classes
    ]
    ordered: dict[int, Finding] = {}
    for start in range(len(findings)):
        path = [] if start in ordered else [start]
        while path:
            effect = findings[path[-1]]
            known = [at for subject in (effect.subject, *effect.follows) for at in causes.get(subject, ())]
            likely = deaths if effect.cause in AFTER_A_DEATH else []
            unplaced = (at for at in (*known, *likely) if at not in ordered and at != path[-1])
            cause = next((at for at in unplaced if _may_precede(findings[at], effect)), None)
            if cause is None:
                ordered[path.pop()] = effect
            elif cause in path:
                ordered[cause] = findings[cause]
                path.remove(cause)
            else:
                path.append(cause)
    return list(ordered.values())


def _may_precede(cause: Finding, effect: Finding) -> bool:
    """Return whether a cause may go first. A fatal finding or a root cause yields only to one that is as grave."""
    if cause.is_observation:
        return False
    return effect.rank > Rank.ROOT_CAUSE or cause.rank <= effect.rank


def _merged(first: Finding, later: Finding) -> Finding:
    """Return the first finding, with what a later one says of the same subject as more evidence."""
    summary = Cited(later.summary, later.line, later.file) if later.file else later.summary
    evidence: dict[object, Cited | Measure | str | Data] = {}
    for each in [*first.evidence, summary, *later.evidence]:
        evidence.setdefault(each.evidence if isinstance(each, Cited) else each, each)
    return replace(
        first,
        evidence=list(evidence.values()),
        next=[*first.next, *(later.next if later.file == first.file else ())],
        threads=[*first.threads, *later.threads],
        classes=[*first.classes, *later.classes],
    )
