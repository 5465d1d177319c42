"""Runs one query."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import duckdb

from ddrshell.analysis.heap.field_paths import Step
from ddrshell.analysis.heap.histogram import coverage
from ddrshell.analysis.heap.stages import Heap
from ddrshell.analysis.sql.binding import Binder, Use
from ddrshell.analysis.sql.catalogue import OPEN_DUMP, table_named
from ddrshell.analysis.sql.database import Database, database
from ddrshell.analysis.sql.lexing import without_hex
from ddrshell.analysis.sql.names import FACTS, distinct
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.errors import ShellError, suggestion

ROWS_AT_ONCE = 2048
PLAIN = {"boolean", "varchar", "tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint"}
PLAIN |= {"uinteger", "double", "ubigint"}
UNKNOWN_COLUMN = re.compile(r'(?:Referenced (?:column|table)|column named|Column) "(.*?)"(?: not found| does not|$)')


class _Decimal(float):
    """A number in JSON, and all of its digits in text."""

    def __init__(self, digits: str) -> None:
        self._digits = digits

    def __str__(self) -> str:
        return self._digits


class Query:
    """`dumps` has the open one under the empty name. `address` makes the value of a cell that has one."""

    def __init__(self, text: str, dumps: Mapping[str, Heap], address: Callable[[int], object]) -> None:
        self._text, self._address = text, address
        self._open_dump, self._hints = dumps[OPEN_DUMP], list[str]()
        self._binder = Binder(partial(table_named, dumps))

    def rows(self) -> Iterator[dict[str, Any]]:
        with database() as db:
            rewritten = self._rewritten(db)
            for use in self._binder.uses:
                db.add(use.view, {name: self._read(use, path) for path, name in use.asked.items()}, use.table.rows)
            db.keep_to_memory_limit()
            try:
                result = db.connection.sql(rewritten)
                names, kinds = distinct(result.columns), list(result.types)
            except duckdb.BinderException as error:
                raise _unknown_column(str(error), self._binder.uses) or error from None
            fetched = ", ".join(_fetchable(position, kind) for position, kind in enumerate(kinds, 1))
            db.interruptibly(lambda: db.connection.execute(f"SELECT {fetched} FROM ({rewritten})"))
            readers = [self._reader(kind) for kind in kinds]
            while rows := db.interruptibly(lambda: db.connection.fetchmany(ROWS_AT_ONCE)):
                for row in rows:
                    cells = zip(names, readers, row, strict=True)
                    yield {name: None if value is None else read(value) for name, read, value in cells}

    @property
    def reads_attached(self) -> bool:
        return any(use.table.heap is not self._open_dump for use in self._binder.uses)

    def remarks(self) -> list[str]:
        """What the answer does not cover."""
        found = [*self._hints, *(remark for use in self._binder.uses for remark in use.table.remarks)]
        for use in self._binder.uses:
            if use.table.has_garbage and not use.table.heap.unwalkable():
                if use.table.column_named("_live") is None:
                    found.append(coverage(use.table.heap, False))
                elif ("_live",) not in use.named:
                    found.append("Garbage that the collector has not freed is included; WHERE _live leaves it out.")
        return list(dict.fromkeys(found))

    def _read(self, use: Use, path: tuple[Step, ...]) -> Vector:
        """An address compares and adds up like any number, which would pass for the value behind it."""
        vector, name = use.table.read(path), use.asked[path]
        if vector.target_class and path in use.named and path[-1] not in FACTS:
            self._hints.append(f"{name} is an address, as of a {vector.target_class}; {name}._text has the value.")
        return vector

    def _rewritten(self, db: Database) -> str:
        ((answer,),) = db.connection.execute("SELECT json_serialize_sql(?)", [without_hex(self._text)]).fetchall()
        try:
            tree = json.loads(answer)
            if tree["error"] or len(tree["statements"]) != 1:
                raise _refusal(tree, self._text)
            self._binder.bind(tree)
            answer = json.dumps(tree)
        except RecursionError:
            raise ShellError("the query is nested too deeply") from None
        ((rewritten,),) = db.connection.execute("SELECT json_deserialize_sql(?)", [answer]).fetchall()
        return str(rewritten)

    def _reader(self, kind: Any) -> Callable[[Any], Any]:
        if kind.id == "decimal":
            return _Decimal
        if str(kind) == "UBIGINT":
            return self._address
        if str(kind) == "UBIGINT[]":
            return lambda values: [None if value is None else self._address(value) for value in values]
        return partial(json.loads, parse_constant=str) if _is_nested(kind) else lambda value: value


def _is_nested(kind: Any) -> bool:
    return kind.id in ("list", "array", "struct", "map") and str(kind) != "UBIGINT[]"


def _fetchable(position: int, kind: Any) -> str:
    """The column as a type that JSON has. A float goes through its text, or 0.1 would gain digits."""
    if kind.id == "float":
        return f"#{position}::VARCHAR::DOUBLE"
    if _is_nested(kind):
        return f"to_json(#{position})::VARCHAR"
    return f"#{position}" if kind.id in PLAIN or kind.id == "list" else f"#{position}::VARCHAR"


def _refusal(tree: Mapping[str, Any], text: str) -> ShellError:
    if not tree["error"] or tree["error_type"] != "parser":
        return ShellError(f"only one query can be run, such as SELECT, FROM, WITH or DESCRIBE, and not '{text[:60]}'")
    message = tree["error_message"].partition("\n")[0]
    is_at_word = re.search(r'near "\w+"', message)
    return ShellError(message + "; a field that is named like a word of SQL needs double quotes" * bool(is_at_word))


def _unknown_column(message: str, uses: Sequence[Use]) -> ShellError | None:
    found = UNKNOWN_COLUMN.search(message.partition("\n")[0])
    if not found or not uses:
        return None
    known = list(dict.fromkeys(name for use in uses for name in use.table.columns))
    known += [fact for fact in FACTS if FACTS[0] in known and fact not in known]
    if found[1] in known:
        return ShellError(f"{found[1]} is not known at that place in the query; select it in the subquery that has it")
    hint = suggestion(found[1], known) or f"; there are {', '.join(known[:40])}{', ...' * (len(known) > 40)}"
    quotes = "; a text takes single quotes" * (not found[1].isidentifier())
    return ShellError(f"there is no column {found[1]} at that place in the query{quotes}{hint}")
