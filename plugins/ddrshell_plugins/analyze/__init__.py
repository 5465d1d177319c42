from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from ddrshell.api import Case, Record, Session, heading, note

from .sections import CAUSE, FINDINGS, Analysis


def run(
    session: Session,
    *,
    heap: Annotated[bool, "also walk the whole heap, for leaks and the report's views of it"] = False,
    report: Annotated[
        Path | None, "also write one self-contained HTML page; or if FILE ends in .md, a short form for a tracker"
    ] = None,
    overwrite: Annotated[bool, "replace that file if it exists"] = False,
    no_data: Annotated[bool, "leave out strings, thread names, notes, the command line and the environment"] = False,
    alone: Annotated[bool, "examine only the open dump, and not the others of its case"] = False,
) -> Iterator[Record]:
    """Name what is wrong, show the evidence, and suggest what to run next.

    Findings come first, a root cause before its symptoms; a healthy JVM has none. Then it says why the dump exists:
    for a crash, the first fault and not the abort that followed. Without --heap, its time does not grow with the heap.
    In a case each process gets its findings, from all of its dumps, unless --snapshot picked one.

    Example:
        !analyze
        !analyze --heap --no-data --report report.html
        !analyze --report ticket.md
    """
    session.scope.withholds_data = no_data
    analysis = Analysis(Case(session, heap, not no_data), session.has_case and not (alone or session.picked_snapshot))
    # The file is opened first, so that a bad name is rejected before any work.
    with session.new_file(report, overwrite) if report else nullcontext() as file:
        for title, records in analysis.run().items():
            if title != FINDINGS:
                yield heading("") if title == CAUSE else heading("", title)
            yield from records
        if report and file:
            from .report import report_text

            file.write(report_text(analysis, report).encode())
    if report:
        yield heading()
        yield note(f"Wrote {report}.")
