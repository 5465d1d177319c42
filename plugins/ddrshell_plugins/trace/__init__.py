import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from ddrshell.api import Fields, Record, Service, Session, ShellError, caveat, counted, heading, note, quoted, record
from ddrshell.internal import printable, read_number
from ddrshell.model.trace import Trace, TracedThread, Tracepoint
from ddrshell.plumbing.errors import suggestion

from .._tracepoints import tracepoint_records
from .selection import Selection

ROWS = 40


class TraceFileFields(Fields, kind="trace_text"):
    path: Path
    tracepoints: int


def run(
    session: Session,
    thread: Annotated[str | None, "only this thread: a name, an id or an address; 0 is the collector's history"] = None,
    *,
    select: Annotated[str | None, "FILTER", "only these, as in j9jit, j9mm.50-60,j9vm{exit} or !j9shr", "-s"] = None,
    formats: Annotated[str | None, "DIR", "the folder of J9TraceFormat.dat and OMRTraceFormat.dat", "-d"] = None,
    all_: Annotated[bool, "every tracepoint, not only the latest"] = False,
    file: Annotated[Path | None, "write all their text to this file", "-f"] = None,
    overwrite: Annotated[bool, "replace that file if it exists"] = False,
) -> Iterator[Record]:
    """Show OpenJ9's trace buffers: what each thread last did in the VM, merged by time.

    Times are in UTC, and a star marks a change of thread. Messages come from the JDK's .dat files, in --java-home or in
    the case; without them, each tracepoint has its id and its raw arguments. A buffer keeps only its thread's latest
    tracepoints, so a busy thread's reach back less far.

    Example:
        !trace
        !trace main -s j9vm
        !threads --state blocked | !trace
    """
    trace: Trace = session.require(Service.TRACE)
    messages = trace.formats(Path(os.path.expanduser(formats))) if formats else trace.formats()
    threads = trace.threads() if thread is None else _named(session, trace.threads(), thread)
    chosen: Iterable[Tracepoint] = trace.tracepoints(set(threads).__contains__)
    if select is not None:
        chosen = filter(Selection(select, messages).matches, chosen)
    if file:
        yield from _written(session, tracepoint_records(trace, messages, chosen), file, overwrite)
        return
    if limit := session.scope.row_limit(ROWS, all_):
        latest = deque(enumerate(chosen, 1), limit)
        chosen = [tracepoint for _, tracepoint in latest]
        if latest and (left_out := latest[-1][0] - len(latest)):
            yield caveat(f"--all shows the {left_out:,} before these.", omitted=left_out)
    seen: dict[int, None] = {}
    for shown in tracepoint_records(trace, messages, chosen):
        if shown.is_result:
            seen[shown.fields["thread_id"].address] = None
        yield shown
    if not seen:
        yield note(f"No such tracepoint is in the buffers{session.problems.among('entries')}.")
    elif not session.scope.every_record:
        lines = (_thread_line(each) for each in sorted(threads, key=lambda each: each.address) if each.address in seen)
        yield heading("", *lines, f"The VM started at {trace.started:%Y-%m-%d %H:%M:%S} UTC.")


def _named(session: Session, threads: Sequence[TracedThread], word: str) -> list[TracedThread]:
    """Return the traced threads that a word means. An address may have been that of several, one after another."""
    number = read_number(word)
    if exact := [each for each in threads if each.address == number or each.name == word]:
        return exact
    if session.has(Service.THREADS):
        thread = session.thread(word)
        address = (thread.carrier or thread).address  # The VM traces what a virtual thread does on its carrier.
        return [each for each in threads if address and each.address == address and not each.has_ended]
    if alike := [each for each in threads if number is None and word.lower() in each.name.lower()]:
        return alike
    hint = suggestion(word, [each.name for each in threads])
    raise ShellError(f"no thread in the trace has the name or address '{word}'{hint}")


def _thread_line(thread: TracedThread) -> str:
    if not thread.address:
        return f"{'0x0':<10}the buffer that all threads share"
    link = f"  !stack {thread.address:#x}" if thread.has_ended is False else ""
    return f"{thread.address:<#9x} {quoted(thread.name)}{', which has ended' if thread.has_ended else link}"


def _written(session: Session, records: Iterable[Record], path: Path, overwrite: bool) -> Iterator[Record]:
    total, remarks = 0, []
    with session.new_file(path, overwrite) as file:
        for each in records:
            if each.is_result:
                file.write(f"{printable(each.lines[0])}\n".encode())
                total += 1
            else:
                remarks.append(each)
    yield record(TraceFileFields(path=path, tracepoints=total), f"Wrote {path}: {counted(total, 'tracepoint')}.")
    yield from remarks
