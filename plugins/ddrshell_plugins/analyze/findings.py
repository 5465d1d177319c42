"""Findings as records, and those that follow from how the process ended."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Case, Fields, Finding, JavaThread, Rank, Record, heading, labelled, record
from ddrshell.model.incident import Reason

from .failure import TITLES, CauseFields, CrashFields, DamagedBlockFields, Failure

FATAL = {
    Reason.CRASH: "crash",
    Reason.ASSERTION: "crash",
    Reason.FATAL_ERROR: "crash",
    Reason.ABORT: "crash",
    Reason.MEMORY_TAG: "memory_tag",
}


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


def fatal_finding(case: Case, failure: Failure, records: Sequence[Record]) -> Iterator[Finding]:
    """From the records of the cause, which have already left out what --no-data must."""
    reason, thread = failure.incident.reason, failure.thread
    if reason not in FATAL:
        return
    threads = [thread] if isinstance(thread, JavaThread) else []
    summary, remedy, commands = TITLES[reason], "", list[object]()
    for fields in (found.typed for found in records):
        if isinstance(fields, CauseFields):
            summary += f" in {case.thread(threads[0])}" if threads else ""
            summary += f": {fields.message.splitlines()[0]}" if fields.message else ""
            summary += f", at {fields.source}" if fields.source else ""
        elif isinstance(fields, CrashFields):
            code = " of ".join(filter(None, [fields.method or fields.symbol, fields.module]))
            summary += f", in {code}" if code else ""
            remedy = "Report it to the makers of that code, unless other native code has written over memory."
            commands.append(f"!disassemble {fields.pc}")
        elif isinstance(fields, DamagedBlockFields):
            summary += f"; the block at {fields.address.address:#x} is {fields.verdict}"
            remedy = "Look at the native code or the Unsafe calls that use this block, or the one before it."
            commands += [fields.address, "!memtag --corrupt"]
    word = hex(thread.address) if isinstance(thread, JavaThread) else thread
    commands += [f"!nativestack {word}"] if word else []
    yield Finding(FATAL[reason], f"{summary}.", (), remedy, commands, threads, rank=Rank.FATAL, weight=2)


def _listed(label: str, items: Sequence[str]) -> list[tuple[str, object]]:
    return [("" if number else label, item) for number, item in enumerate(items)]
