"""One verdict for each process of a case, from all of its dumps. What several of them show is said once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from ddrshell.analysis.facts.joined import positions
from ddrshell.analysis.verdict.ranker import ranked
from ddrshell.api import Case, Cited, Fields, Finding, Rank, Record, caveat, counted, heading, record
from ddrshell.case.files import worth
from ddrshell.case.grouping import ALONE, CRASH_LOG, MAX_SERIES, Process
from ddrshell.case.identity import Shot, seconds_between

from .verdict import Judgement, coverage_records, finding_records

MAX_PROCESSES = 50
NAMED = 4  # files in a process's title
Part = Callable[[str], AbstractContextManager[None]]


class VerdictFields(Fields, kind="verdict"):
    process: int
    pid: int | None
    files: list[str]


class Sighting(NamedTuple):
    shot: Shot
    case: Case
    finding: Finding


def case_records(own: Judgement, judge: Callable[[Case], Judgement], part: Part) -> Iterator[Record]:
    """Yield the verdicts, first that of the open dump's process. `own` is the judgement of the open dump."""
    case, files, opened = own.case, own.case.session.case_files, own.case.session.shot
    processes = sorted(files.processes, key=lambda process: opened not in process.shots)
    for process in processes[:MAX_PROCESSES]:
        judged, shots = dict[Shot, Judgement](), _chosen(case, process)
        for shot in shots:
            with part(case.file_name(shot.file)):
                judged[shot] = own if shot is opened else judge(case.of(shot))
        if process is not processes[0]:
            yield heading()
        yield _title(case, process, list(judged), is_only=len(processes) == 1)
        findings = _shared(judged, process.series, opened)
        yield from finding_records(case, findings, process.number)
        yield from coverage_records(list(judged.values()), findings)
        if left := len(set(process.whole_shots) - set(shots)):
            yield caveat(f"Not examined: {counted(left, 'more snapshot')} of it; '!case' lists them.", omitted=left)
    if (left := len(processes) - MAX_PROCESSES) > 0:
        yield caveat(
            f"Not examined: {counted(left, 'more process', 'more processes')}; '!case' lists them.", omitted=left
        )
    if files.losses:
        yield caveat(f"{counted(len(files.losses), 'file')} that may hold a dump could not be read; '!case' says why.")


def _chosen(case: Case, process: Process) -> list[Shot]:
    """Return the snapshots to examine. Of those that share a finding, the first in this list gets to say it."""
    opened, witness = case.session.shot, case.witness.session.shot if case.witness else None
    series = process.series[::-1]
    failures = [shot for shot in process.series if shot.is_failure]
    shots = list(dict.fromkeys([*series[:1], *failures[:1], *series]))[:MAX_SERIES]
    for kind in ALONE:  # These are large, and the first and the last tell the most.
        alike = [shot for shot in process.whole_shots if shot.file.kind.name == kind]
        shots += alike[:1] + alike[-1:]
    shots.sort(key=lambda shot: worth(shot.file.kind.name))
    return list(dict.fromkeys([*(shot for shot in (witness, opened) if shot and shot in process.shots), *shots]))


def _title(case: Case, process: Process, shots: Sequence[Shot], is_only: bool) -> Record:
    names = list(dict.fromkeys(case.file_name(shot.file) for shot in process.shots if shot in shots))
    listed = ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
    who = ("The process" if is_only else f"Process {process.number}") + (f" (id {process.pid})" if process.pid else "")
    count = f"{len(shots)} snapshots in " if len(shots) > len(names) else ""
    return record(VerdictFields(process=process.number, pid=process.pid, files=names), f"{who}, from {count}{listed}:")


def _shared(judged: dict[Shot, Judgement], series: Sequence[Shot], opened: Shot | None) -> list[Finding]:
    """Return the findings of all dumps in one order. Those that the end of a series no longer has come last."""
    groups: list[list[Sighting]] = []
    by_cause: dict[tuple[str, bool], list[list[Sighting]]] = {}
    for shot, judgement in judged.items():
        for finding in ranked(judgement.findings):
            rivals = by_cause.setdefault((finding.cause, finding.is_observation), [])
            open_to_it = (group for group in rivals if group[-1].shot is not shot)
            group = next((group for group in open_to_it if _is_same(group[0].finding, finding)), [])
            if not group:
                groups.append(group)
                rivals.append(group)
            group.append(Sighting(shot, judgement.case, finding))
    series = [shot for shot in series if shot in judged]
    lasting, past = list[Finding](), list[Finding]()
    for group in groups:
        shots = [sighting.shot for sighting in group]
        is_past = all(shot in series[:-1] and not shot.is_failure for shot in shots)
        first = group[0].finding
        if is_past and not first.is_observation:
            observed = (other[-1] for other in by_cause.get((first.cause, True), ()))
            if any(each.shot is series[-1] and _is_same(first, each.finding) for each in observed):
                continue  # It is still there, and time has shown that it does no harm.
        if is_past and group[0].finding.is_observation:
            continue  # The later dumps have settled it.
        (past if is_past else lasting).append(_said_once(group, series, opened, is_past))
    return [*ranked(lasting), *ranked(past)]


def _is_same(one: Finding, other: Finding) -> bool:
    """Return whether two findings of one cause, from two dumps of one process, are about the same trouble."""
    ours, theirs = ({thread.name for thread in each.threads} for each in (one, other))
    if one.cause == "deadlock":
        return ours == theirs
    if one.cause == "busy_loop":
        return bool(ours & theirs)
    if Rank.FATAL in (one.rank, other.rank) or (isinstance(one.subject, str) and one.subject == other.subject):
        return True
    return bool(ours & theirs) or (one.classes[:1] == other.classes[:1] and bool(one.classes or not (ours or theirs)))


def _said_once(group: Sequence[Sighting], series: Sequence[Shot], opened: Shot | None, is_past: bool) -> Finding:
    if group[0].finding.cause == "native_memory":  # Only a crash log has the state of the machine.
        group = sorted(group, key=lambda each: each.shot.file.kind.name != CRASH_LOG)
    shot, case, finding = group[0]
    evidence, commands = list(finding.evidence), list(finding.next)
    seen = sorted((each for each in group if each.shot in series), key=lambda each: series.index(each.shot))
    # It takes several dumps to show a busy loop, and its evidence says how many.
    if seen and len(series) > 1 and (is_past or finding.cause != "busy_loop"):
        evidence.append(Cited(_course(seen, len(series), is_past), seen[0].finding.line, seen[0].finding.file))
    for other in group[1:]:
        if other.shot not in series or len(series) == 1:
            text = f"the {other.shot.file.kind.name} shows it too"
            evidence.append(Cited(text, other.finding.line, other.finding.file))
        if other.shot.file.kind.name == CRASH_LOG:  # It has what the VM knew, and a core does not keep.
            said = set(map(str, evidence))
            evidence += [each for each in other.finding.evidence if str(each) not in said]
    if commands and shot is not opened:
        which = f" --snapshot {shot.snapshot}" if case.session.core.snapshots > 1 else ""
        commands.insert(0, f"!case {shot.file.number}{which}")
    rank = min(each.finding.rank for each in group)
    explains = [*finding.explains, *(s for each in group for s in each.finding.explains if isinstance(s, str))]
    return replace(finding, evidence=evidence, next=commands, rank=rank, explains=explains)


def _course(seen: Sequence[Sighting], total: int, is_past: bool) -> str:
    """Return in how much of a series a finding is, and how many of its threads never moved."""
    text = f"it is in {f'all {total}' if len(seen) == total else f'{len(seen)} of the {total}'} snapshots"
    if seconds := seconds_between(seen[0].shot, seen[-1].shot):
        text += f", over {seconds:,.0f} s"
    if len(seen) > 1 and all(each.finding.threads for each in seen):
        places = (positions(each.finding.threads, each.case.session.frames) for each in seen)
        text += f", with {counted(len(set.intersection(*places)), 'thread')} at the same place in each"
    return text + ("; it is gone in the last" if is_past else "")
