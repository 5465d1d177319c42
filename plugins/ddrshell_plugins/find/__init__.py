from collections.abc import Iterator
from typing import Annotated, Literal

from ddrshell.api import Address, Fields, Pointer, Record, Session, ShellError, caveat, counted, note, record, size_text
from ddrshell.plumbing.progress import progress
from ddrshell.target.memory import CUT_OFF, END
from ddrshell.target.search import Match, search

from .._memory_rows import characters
from .patterns import byte_needles, pointer_needles, text_needles

MATCHES = 100
CONTEXT = 32  # the characters shown of each match


class MatchFields(Fields, kind="match"):
    address: Pointer
    form: str
    module: str | None


def run(
    session: Session,
    pattern: Annotated[str, "text, unless an option says otherwise"],
    *,
    bytes_: Annotated[bool, "the pattern is hex digits, in the order of the bytes in memory"] = False,
    number: Annotated[bool, "the pattern is the hex digits of one number, two for each of its bytes"] = False,
    pointer: Annotated[bool, "the pattern is an expression; find the words that point to it"] = False,
    encoding: Annotated[Literal["utf-8", "utf-16", "latin-1"] | None, "only this one of the three"] = None,
    from_: Annotated[Address | None, "the first address to search"] = None,
    to: Annotated[Address | None, "the address to stop before"] = None,
    align: Annotated[int, "only addresses that are a multiple of this"] = 1,
    limit: Annotated[int | None, f"stop after so many matches; by default {MATCHES}, and 0 for no limit"] = None,
) -> Iterator[Record]:
    """Search the dump's memory for text, bytes or a pointer.

    A pointer is looked for in aligned words; one into the Java heap also as a compressed reference, or in each of
    ZGC's colours. A match is only bits: it may be garbage or chance, and '!referrers' lists the real references.

    Example:
        !find java.home
        !find --bytes ca fe ba be --limit 5
        !find --pointer java.lang.System.out
    """
    if limit is None:
        limit = session.scope.row_limit(MATCHES) or 0
    start, end = from_ or 0, END if to is None else to
    if bytes_ + number + pointer + bool(encoding) > 1:
        raise ShellError("--bytes, --number, --pointer and --encoding exclude one another")
    if start >= end:
        raise ShellError(f"there is nothing from {start:#x} to {end:#x}")
    if align < 1 or limit < 0:
        raise ShellError(f"--align {align} is below 1" if align < 1 else f"--limit {limit} is negative")
    if pointer:
        needles = pointer_needles(session.vm, session.evaluate(pattern).as_address())
    elif bytes_ or number:
        needles = byte_needles(pattern, session.memory.order if number else None)
    else:
        needles = text_needles(pattern, encoding, session.memory.order)
    total = sum(extent.end - extent.start for extent in session.memory.held(start, end))
    count, last = 0, None
    for match in _watched(search(session.memory, needles, start, end, align), total):
        if match.address == last:  # A pointer below 4 GiB can be its own compressed form.
            continue
        if limit and count == limit:
            yield caveat(f"Stopped after {counted(count, 'match', 'matches')}; --from {match.address:#x} goes on.")
            end = match.address
            break
        count, last = count + 1, match.address
        yield _record(session, match, pointer)
    else:
        yield note(f"{counted(count, 'match', 'matches')} in {size_text(total)}.")
    yield from _unsearched(session, start, end)


def _watched(steps: Iterator[Match | int], total: int) -> Iterator[Match]:
    """Yield the matches, with a progress bar that is cleared before each is shown."""
    while True:
        with progress("Searching", total) as show:
            while isinstance(step := next(steps, None), int):
                show(step)
        if step is None:
            return
        yield step


def _record(session: Session, match: Match, is_pointer: bool) -> Record:
    address, form = match.address, match.needle.form
    module = session.target.modules.at(address)
    file = module.name if module else None
    if is_pointer:
        shown = f"{session.memory.integer(address, match.needle.size):#x}"
    else:
        step = 2 if form == "utf-16" else 1
        data = session.memory.read(address, min(CONTEXT * step, session.memory.extent_at(address).end - address))
        shown = f"{characters(data[::step]):<{CONTEXT}}"
    link = Pointer(address, "!whatis" if is_pointer else "!hexdump")
    line = "  ".join(filter(None, [f"{form:<{10 if is_pointer else 7}}", shown, file, str(link)]))
    return record(MatchFields(address=link, form=form, module=file), line)


def _unsearched(session: Session, start: int, end: int) -> Iterator[Record]:
    left_out = 0
    for gap in session.memory.gaps:
        low, size = max(gap.start, start), min(gap.end, end) - max(gap.start, start)
        if size > 0 and gap.reason == CUT_OFF:
            session.problems.report(f"{size_text(size)} at {low:#x} were not searched: {CUT_OFF}", low)
        elif size > 0:
            left_out += size
    if left_out:
        yield caveat(f"Not searched: {size_text(left_out)} that the core leaves out, such as reserved space and code.")
