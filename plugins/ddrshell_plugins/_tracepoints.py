"""Tracepoints as records, in the columns of the JDK's trace formatter."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

from ddrshell.api import Fields, Pointer, Record, caveat, counted, record
from ddrshell.model.trace import Formats, Message, Trace, Tracepoint

NO_TIME = "??:??:??.?????????"
REMEDY = "give the JDK with --java-home, or put its J9TraceFormat.dat and OMRTraceFormat.dat in the case"


class TracepointFields(Fields, kind="tracepoint"):
    time: str | None  # in UTC, to the nanosecond
    uptime: float | None  # in seconds
    thread: str | None
    thread_id: Pointer  # its J9VMThread; 0x0 for the buffer that all threads share
    address: Pointer | None  # the same, unless the thread has ended
    tracepoint: str
    component: str
    number: int
    container: str | None
    type: str | None
    message: str | None  # null without a format
    arguments: list[int | str] | None
    raw: str | None  # the arguments' bytes, in hex


def tracepoint_records(
    trace: Trace, formats: Formats, tracepoints: Iterable[Tracepoint], with_data: bool = True, is_brief: bool = False
) -> Iterator[Record]:
    """Yield a record for each, and a caveat if some have no format. A brief one leaves the thread out of its line."""
    previous, unformatted, misfits = None, 0, 0
    for tracepoint in tracepoints:
        thread, message = tracepoint.thread, formats.message(tracepoint)
        if message.template is None:
            unformatted += 1
            misfits += formats.template(tracepoint.component, tracepoint.number) is not None
        if not with_data:  # Arguments may be file names, or the messages of exceptions.
            message = Message(message.template or "", message.type, message.template)
        nanoseconds = trace.nanoseconds(tracepoint)
        time = None if nanoseconds is None else _time(trace, nanoseconds)
        fields = TracepointFields(
            time=time,
            uptime=None if nanoseconds is None else nanoseconds / 1e9,
            thread=thread.name if with_data else None,
            thread_id=Pointer(thread.address),
            address=Pointer(thread.address, "!stack") if thread.address and not thread.has_ended else None,
            tracepoint=tracepoint.name,
            component=tracepoint.component,
            number=tracepoint.number,
            container=tracepoint.container,
            type=message.type,
            message=None if message.template is None else message.text.strip(),
            arguments=None if message.values is None else list(message.values),
            raw=tracepoint.arguments.hex() if with_data else None,
        )
        clock, text = time[11:-1] if time else NO_TIME, message.text.strip()
        if is_brief:
            line = f"  {clock}  {tracepoint.name:<11}  {text}"
        else:
            mark = " " if thread == previous else "*"
            line = f"{clock} {mark}{thread.address:<#8x} {tracepoint.name:<12} {message.type or '-':<9} {text}"
        previous = thread
        yield record(fields, line.rstrip())
    if unformatted:
        yield caveat(f"{'  ' * is_brief}{_lack(formats, unformatted, misfits, with_data)}", unformatted=unformatted)


def _time(trace: Trace, nanoseconds: int) -> str:
    seconds, fraction = divmod(nanoseconds + 1000 * trace.started.microsecond, 10**9)
    return f"{trace.started + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.{fraction:09}Z"


def _lack(formats: Formats, unformatted: int, misfits: int, with_data: bool) -> str:
    shown = "ids and raw arguments" if with_data else "ids"
    if not formats.files:
        return f"These are {shown}. For messages, {REMEDY}."
    why = f"have formats that do not fit {misfits:,} of them" if misfits else "have no formats for them"
    return f"Only {shown} are shown of {counted(unformatted, 'tracepoint')}: the .dat files {why}. Are they this JDK's?"
