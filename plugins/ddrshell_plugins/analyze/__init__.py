from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from ddrshell.api import Case, Record, Session, heading, note
from ddrshell.outputs import new_file

from .sections import CAUSE, Analysis


def run(
    session: Session,
    *,
    heap: Annotated[bool, "also walk the whole heap, for leak suspects and the report's treemap"] = False,
    report: Annotated[Path | None, "also write one self-contained HTML page"] = None,
    overwrite: Annotated[bool, "replace that file if it exists"] = False,
    no_data: Annotated[bool, "leave out strings, thread names, notes, the command line and the environment"] = False,
) -> Iterator[Record]:
    """Say why this dump exists, show the evidence, and suggest what to run next.

    The cause is a crash, a failed assertion, a bad memory tag, a lack of Java or native memory, or a request. For a
    crash it shows the first fault, not the abort that followed. Deadlocks and the heap's fill are always checked.

    Example:
        !analyze
        !analyze --heap --no-data --report report.html
    """
    session.scope.withholds_data = no_data
    analysis = Analysis(session, Case(session, heap, not no_data), with_heap=heap)
    # The file is opened first, so that a bad name is refused before any work.
    with new_file(report, session.own_files, overwrite) if report else nullcontext() as file:
        for title, records in analysis.run():
            if title != CAUSE:
                yield heading("", title)
            yield from records
        if file:
            from .page import page

            file.write(page(analysis).encode())
    if report:
        yield heading()
        yield note(f"Wrote {report}.")
