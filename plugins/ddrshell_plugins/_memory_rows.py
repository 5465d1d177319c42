"""Raw memory as rows of numbers. What the dump lacks gets a row that says so."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from ddrshell.api import Damaged, Fault, Fields, Pointer, Record, Session, counted, object_text, record
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.target.memory import CUT_OFF, END, Extent, Gap, Memory

Format = Literal["hex", "signed", "unsigned", "pointers"]
CHARACTERS = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))


class UnreadableFields(Fields, kind="unreadable"):
    at: Pointer
    size: int
    reason: str | None


class MemoryFields(Fields, kind="memory"):
    address: Pointer
    bytes: str
    values: list[int]


class Run(NamedTuple):
    start: int
    end: int
    missing: str | None  # the reason


def characters(data: bytes) -> str:
    return data.translate(CHARACTERS).decode()


def runs(memory: Memory, start: int, end: int) -> list[Run]:
    """Return a range of addresses, cut wherever it turns readable or unreadable."""
    parts: list[Extent | Gap] = [*memory.extents, *memory.gaps]
    edges = sorted({END, *(edge for part in parts for edge in (part.start, part.end))})
    cut: list[Run] = []
    while start < end:
        try:
            stop, missing = memory.extent_at(start).end, None
        except Fault as fault:
            # A mapped file can supply any page, and is no part of `edges`.
            next_page = (start // memory.page_size + 1) * memory.page_size
            stop, missing = min(edges[bisect_right(edges, start)], next_page), fault.reason
        if cut and cut[-1].missing == missing:
            start = cut.pop().start
        cut.append(Run(start, min(stop, end), missing))
        start = stop
    return cut


def unreadable(session: Session, run: Run, was_asked_for: bool) -> Record:
    size = run.end - run.start
    if was_asked_for or (run.missing or "").startswith(CUT_OFF):
        session.problems.report(f"cannot read {counted(size, 'byte')} at {run.start:#x}: {run.missing}", run.start)
    line = f"{run.start:#x}  <{counted(size, 'byte')} {run.missing}>"
    return record(UnreadableFields(at=Pointer(run.start), size=size, reason=run.missing), line)


def rows(session: Session, run: Run, unit: int, columns: int, format_: Format) -> Iterator[Record]:
    """Yield the rows of a run. A last unit that is not whole is shown as bytes."""
    signed = format_ == "signed"
    width = len(str(1 << (8 * unit))) + signed if format_ in ("signed", "unsigned") else 2 * unit
    room = (width + 1) * columns - (unit == 1)  # A row of bytes just fits 80 columns.
    whole_end = run.end - (run.end - run.start) % unit
    for address in range(run.start, whole_end, unit * columns):
        data = session.memory.read(address, min(unit * columns, whole_end - address))
        values = [session.memory.order.number(data[at : at + unit], signed) for at in range(0, len(data), unit)]
        cells = [f"{value:0{width}x}" if format_ in ("hex", "pointers") else f"{value:>{width}}" for value in values]
        remark = _meaning(session, values[0], unit) if format_ == "pointers" else characters(data)
        line = f"{address:<#{len(hex(run.end - 1))}x}  {' '.join(cells):<{room}} {remark}"
        yield record(MemoryFields(address=Pointer(address), bytes=data.hex(), values=values), line.rstrip())
    if whole_end < run.end:
        yield from rows(session, run._replace(start=whole_end), 1, unit, "hex")


def _meaning(session: Session, word: int, unit: int) -> str:
    """Return what a word points to, as far as that is quick to tell. '!whatis' tells the rest."""
    if word < SMALLEST_PAGE:
        return ""
    with suppress(Damaged):
        return object_text(session.vm.objects.identify(word))
    if unit < 8:
        return ""
    if module := session.target.modules.at(word):
        symbol = session.target.symbols.at(word)
        place = f"{symbol.name}+{word - symbol.address:#x}" if symbol else f"{module.name}+{word - module.start:#x}"
        return f"{place}  {Pointer(word, '!whatis')}"
    return str(Pointer(word, "!whatis")) if session.memory.readable(word) else ""
