from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Fields, JavaMethod, JavaThread, Pointer, Record, Service, Session, counted, note, omitted, row

from ._positions import method_link

ROWS = 25


class CompileTaskFields(Fields, kind="compile_task"):
    state: str  # "compiling" or "queued"
    address: Pointer | None  # of the method
    method: str | None
    signature: str | None
    level: str | None
    thread: JavaThread | None = None
    queue: str | None = None
    request: Pointer | None = None
    recompilation: bool | None = None
    priority: int | None = None


def run(
    session: Session, *, all_: Annotated[bool, f"every request, not the first {ROWS} of each queue"] = False
) -> Iterator[Record]:
    """Show what the compilers are compiling, and what waits in their queues.

    OpenJ9 takes each queue from its front. HotSpot takes the hottest method, wherever it stands. "again" marks a
    method that has compiled code already.

    Example:
        !compilequeue
    """
    session.require(Service.CODE)
    code, busy = session.vm.code, 0
    for thread in session.threads(virtual=False):
        with session.problems.guard(f"what {thread.name} compiles"):
            if work := code.compilation(thread):
                busy += 1
                fields = _fields(session, "compiling", work.method, work.level)
                fields.thread = thread
                yield row(fields, {"thread": thread.name, "level": _level(work.level), "compiling": _name(work.method)})
    lengths, limit = Counter[str](), session.scope.row_limit(ROWS, all_)
    for request in code.queued():
        lengths[request.queue] += 1
        if limit is None or lengths[request.queue] <= limit:
            fields = _fields(session, "queued", request.method, request.level)
            fields.queue, fields.request = request.queue, Pointer(request.address)
            fields.recompilation, fields.priority = request.is_recompilation, request.priority
            level = f"{_level(request.level) or '-'}{', again' * request.is_recompilation}"
            yield row(fields, {"queue": request.queue, "level": level, "waiting": _name(request.method)})
    if limit is not None:
        yield from omitted(sum(max(length - limit, 0) for length in lengths.values()), 0)
    waiting = ", ".join(f"{length:,} in the {queue} queue" for queue, length in lengths.items()) or "none queued"
    total = "Partial total" if session.problems.partial else "Total"
    yield note(f"{total}: {counted(busy, 'method')} being compiled, {waiting}.")


def _fields(session: Session, state: str, method: JavaMethod | None, level: str | None) -> CompileTaskFields:
    return CompileTaskFields(
        state=state,
        address=method_link(session, method) if method else None,
        method=method.full_name if method else None,
        signature=method.signature if method else None,
        level=_level(level),
    )


def _level(level: str | None) -> str | None:
    return level and level.removeprefix("level ")


def _name(method: JavaMethod | None) -> str:
    return f"{method.full_name}{method.signature}" if method else "(not recorded)"
