from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Fault, Record, Session, ShellError
from ddrshell.target.memory import END

from ._memory_rows import Format, rows, runs, unreadable

LENGTH = 256
MAX_LENGTH = 64 << 20
ROW = 16  # bytes
MAX_COLUMNS = 256


def run(
    session: Session,
    address: Annotated[Address, "where to start"],
    length: Annotated[str | None, f"bytes; negative for those before the address (default: {LENGTH})"] = None,
    *,
    unit: Annotated[int | None, "the bytes in each number: 1, 2, 4 or 8"] = None,
    format_: Annotated[Format, "'pointers' says what each word points to"] = "hex",
    columns: Annotated[int | None, "the numbers in a row"] = None,
) -> Iterator[Record]:
    """Show raw memory, as bytes or as words.

    A part that the dump does not hold is named, with the reason. The address and the length are expressions; write
    the address without spaces.

    Example:
        !hexdump java.lang.System.out 32
        !hexdump java.lang.System.out 0x40 --unit 4 --format pointers
    """
    size = LENGTH if length is None else session.evaluate(length).as_integer()
    if unit is None:
        unit = 8 if format_ == "pointers" else 1
    if unit not in (1, 2, 4, 8):
        raise ShellError(f"the unit is {unit} bytes; it must be 1, 2, 4 or 8")
    if not 0 < abs(size) <= MAX_LENGTH:
        raise ShellError(f"the length is {size:,} bytes; it must be 1 to {MAX_LENGTH:,}")
    most = 1 if format_ == "pointers" else MAX_COLUMNS
    if columns is not None and not 0 < columns <= most:
        raise ShellError(f"a row cannot have {columns} columns; it has 1 to {most} in this format")
    start, end = sorted((address, address + size))
    if start < 0 or (end > END and length):
        raise ShellError(f"{size:,} bytes from {address:#x} run off the end of the address space")
    parts = runs(session.memory, start, min(end, END))
    if len(parts) == 1 and parts[0].missing:
        raise Fault(start, parts[0].missing)
    for part in parts:
        if part.missing:
            yield unreadable(session, part, was_asked_for=length is not None or part is parts[0])
            continue
        # After a gap, the numbers keep the places that they would have had.
        aligned = min(part.start + (start - part.start) % unit, part.end)
        yield from rows(session, part._replace(end=aligned), 1, unit, "hex")
        per_row = columns or (1 if format_ == "pointers" else ROW // unit)
        yield from rows(session, part._replace(start=aligned), unit, per_row, format_)
