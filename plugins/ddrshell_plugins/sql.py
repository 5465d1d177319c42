import re
from collections.abc import Iterator
from typing import Annotated, Any

from ddrshell.api import Fields, Pointer, Record, Service, Session, caveat, counted, note, row
from ddrshell.internal import is_short_for, primitive

MAX_CELL = 200  # characters, on a screen
SHORT_NAME = re.compile(r"'((?:[a-z]\.)+[\w.$\[\]]+)'")  # in a text


class RowFields(Fields, kind="sql_row"):
    row: dict[str, Any]
    address: Pointer | None  # the row's first, which a pipe passes on; None if a second dump is read


class TableFields(Fields, kind="sql_table"):
    name: str
    columns: list[str]


class _Ungrouped(int):
    """A whole number as SQL writes it: it may be a port, an id or a year, and is pasted into the next query."""

    def __format__(self, specification: str) -> str:
        return str(int(self))


def run(
    session: Session, query: Annotated[str, "in DuckDB's SQL; with none, the tables are listed"] = ""
) -> Iterator[Record]:
    """Ask the dump in SQL.

    A class is a table of its objects and those of its subclasses; exact."CLASS" leaves the latter out. It has a column
    for each field, and _address, _size, _retained and _live. A String or a box is its value, and any other reference
    is the _address of its target. A path is a column too: owner.name, attributes.size, attributes['user'], key._text,
    value._class. A number or a time that is an object has ._value, in SQL's own type; to compute on its address is an
    error. DESCRIBE TABLE lists the columns, and '!attach' adds a second dump.

    The rest of the line is the query, so > and || are SQL's. It ends at a | before a !command or a filter, or at a ;
    which may be followed by > FILE. A pipe passes on each row's first address.

    Example:
        !sql SELECT name, tid, _retained FROM "java.lang.Thread" ORDER BY _retained DESC LIMIT 5
        !sql SELECT _class, count(*), sum(capacity - size) FROM collections GROUP BY ALL ORDER BY 3 DESC LIMIT 5
        !sql SELECT _address FROM HashMap WHERE size > 100 LIMIT 1 | !elementinfo
    """
    if query.lower().split() in ([], ["show", "tables"]):
        for name, columns in session.sql.tables.items():
            yield row(TableFields(name=name, columns=list(columns)), {"table": name, "columns": ", ".join(columns)})
        yield note('Each class is a table too: !sql DESCRIBE "java.lang.Thread"')
        return
    rows, is_empty, cut = session.sql.query(query), True, 0
    limit = session.scope.text_limit(MAX_CELL)
    for fetched in rows:
        values = {name: primitive(value) if type(value) is float else value for name, value in fetched.items()}
        address = next((value for value in values.values() if isinstance(value, Pointer)), None)
        address = None if rows.reads_attached else address
        cells = {name: _cell(value) for name, value in values.items()}
        for name, cell in cells.items():
            if limit and isinstance(cell, str) and len(cell) > limit:
                cells[name] = f"{cell[:limit]}... ({len(cell):,} characters)"
                cut += 1
        yield row(RowFields(row=values, address=address), cells)
        is_empty = False
    if is_empty:
        yield note(f"No row{session.problems.among('rows')}.")
        yield from _short_names(session, query)
    if cut and session.scope.only_text:
        yield note(f"Cut short: {counted(cut, 'cell')}. For all of the text, end the query with ; > FILE.")
    yield from map(caveat, rows.remarks)


def _short_names(session: Session, query: str) -> Iterator[Record]:
    """Yield a note on each text that is a class's name as a terminal shortens it."""
    for short in SHORT_NAME.findall(query) if session.has(Service.CLASSES) else ():
        for name in dict.fromkeys(each.name for each in session.classes()):
            if name != short and is_short_for(short, name):
                yield note(f"Tables have whole names, so write '{name}' for '{short}'.")


def _cell(value: object) -> object:
    if type(value) is int:
        return _Ungrouped(value)
    return _nested_text(value) if isinstance(value, list | dict) else value


def _nested_text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_nested_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_nested_text(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else str(value)
