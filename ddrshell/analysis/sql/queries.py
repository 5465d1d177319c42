"""Runs one query."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import duckdb

from ddrshell.analysis.heap.field_paths import Step
from ddrshell.analysis.heap.histogram import coverage
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.analysis.sql.binding import Binder, Node, TableUse
from ddrshell.analysis.sql.catalogue import OPEN_DUMP, table_named
from ddrshell.analysis.sql.database import Database, database
from ddrshell.analysis.sql.lexing import hex_numbers, without_hex
from ddrshell.analysis.sql.lineage import Lineage
from ddrshell.analysis.sql.names import BUILT_INS, distinct, identifier, path_text
from ddrshell.analysis.sql.origins import ADDRESSES, PLAIN, AddressGuard, Kind, Origin, Origins, of_kind
from ddrshell.analysis.sql.results import cell_reader, fetchable
from ddrshell.analysis.sql.vectors import ADDRESS, Vector
from ddrshell.model.services import Service
from ddrshell.plumbing.errors import ShellError, suggestion

ROWS_AT_ONCE = 2048
UNKNOWN_COLUMN = re.compile(r'(?:Referenced (?:column|table)|column named|Column) "(.*?)"(?: not found| does not|$)')


class Query:
    """The rows of a query, which runs inside `reading` as they are taken.

    `dumps` has the open one under the empty name. `address` makes the value of a cell that has one.
    """

    def __init__(
        self,
        text: str,
        dumps: Mapping[str, HeapStages],
        address: Callable[[int], object],
        reading: AbstractContextManager[None],
    ) -> None:
        self._rows = self._run(reading)
        self._text, self._address = text, address
        self._open_dump = dumps[OPEN_DUMP]
        self._binder = Binder(partial(table_named, dumps))
        self._typed_in_hex = hex_numbers(text)
        self._guard = AddressGuard(self._is_address)
        self._origins: dict[str, list[Origins]] = {}  # of the columns of each view

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._rows

    def _run(self, reading: AbstractContextManager[None]) -> Iterator[dict[str, Any]]:
        with reading, database() as db:
            try:
                query, names, kinds, origins = self._prepare(db)
            except RecursionError:
                raise ShellError("the query is nested too deeply") from None
            except duckdb.BinderException as error:
                raise _unknown_column_error(str(error), self._binder.uses) or error from None
            fetched = ", ".join(fetchable(position, kind) for position, kind in enumerate(kinds, 1))
            db.interruptibly(lambda: db.connection.execute(f"SELECT {fetched} FROM ({query})"))
            readers = [cell_reader(*column, self._address) for column in zip(kinds, origins, strict=True)]
            while rows := db.interruptibly(lambda: db.connection.fetchmany(ROWS_AT_ONCE)):
                for row in rows:
                    cells = zip(names, readers, row, strict=True)
                    yield {name: None if value is None else read(value) for name, read, value in cells}

    @property
    def reads_attached(self) -> bool:
        """Return whether an address in the rows may be another dump's."""
        return any(use.table.heap is not self._open_dump for use in self._binder.uses)

    @property
    def remarks(self) -> list[str]:
        """Return what the rows do not cover, once they have all been taken."""
        remarks = [*self._binder.notes, *self._guard.notes]
        for use in self._binder.uses:
            remarks += use.table.remarks
            if not use.table.has_garbage:
                continue
            if use.table.heap.unwalkable() or use.table.column_named("_live") is None:
                remarks.append(coverage(use.table.heap, False))
            elif ("_live",) not in use.named:
                remarks.append("Garbage that the collector has not freed is included; WHERE _live leaves it out.")
        return list(dict.fromkeys(remarks))

    def _prepare(self, db: Database) -> tuple[str, list[str], list[Any], list[Origins]]:
        """Decode the columns and check their uses. Return the query, and its columns' names, types and origins."""
        tree = self._parse_and_bind(db)
        for use in self._binder.uses:
            vectors = {name: use.table.read(path) for path, name in use.asked.items()}
            self._origins[use.view] = [
                self._origins_of_column(use, path, vectors[name]) for path, name in use.asked.items()
            ]
            db.add(use.view, vectors, use.table.rows)
        db.keep_to_memory_limit()
        query = self._summary(db, tree) or _text_of(db, tree)
        result = db.connection.sql(query)
        origins = self._trace_plan(db, query)
        for column in origins:
            self._guard.shown(column)
        return query, distinct(result.columns), list(result.types), origins

    def _parse_and_bind(self, db: Database) -> Node:
        ((answer,),) = db.connection.execute("SELECT json_serialize_sql(?)", [without_hex(self._text)]).fetchall()
        tree = json.loads(answer)
        if tree["error"] or len(tree["statements"]) != 1:
            raise _refusal(tree, self._text)
        self._binder.bind(tree)
        return dict(tree["statements"][0]["node"])

    def _origins_of_column(self, use: TableUse, path: tuple[Step, ...], vector: Vector) -> Origins:
        origin = vector.origin
        if origin is None and vector.values is not None and vector.values.dtype == ADDRESS and not vector.arrow_type:
            origin = Origin(Kind.ADDRESS)
        if origin is None:
            return PLAIN if vector.values is not None else frozenset()
        owner = path[:-1] if path[-1] in ("_text", "_address") else path
        value_path = origin.value_path and path_text([*owner, origin.value_path])
        origin = origin._replace(column=use.asked[path], table=use.name, value_path=value_path)
        if origin.kind is Kind.ADDRESS and use.table.is_reference(path):
            origin = origin._replace(kind=Kind.REFERENCE)
        if path in use.named:
            self._guard.matched(frozenset([origin]))
        return frozenset([origin])

    def _trace_plan(self, db: Database, query: str) -> list[Origins]:
        """Return the origins of the result's columns. The guard sees every use on the way there."""
        plan = db.plan(query)
        try:
            if plan["error"]:
                raise LookupError(plan["error_message"])
            return Lineage(self._origins, self._guard).columns_of(plan["plans"][0])
        except LookupError as error:
            raise ShellError(f"cannot check that this query computes on no address; its plan has {error}") from error

    def _summary(self, db: Database, tree: Node) -> str | None:
        """Return a SUMMARIZE without the columns whose least, greatest and mean would mislead."""
        source = tree.get("from_table") or {}
        if source.get("show_type") != "SUMMARY":
            return None
        inner = _text_of(db, source["query"])
        names = db.connection.sql(f"FROM ({inner})").columns
        columns = zip(names, self._trace_plan(db, inner), strict=True)
        if not (left_out := [name for name, origins in columns if of_kind(origins, *ADDRESSES, Kind.TEXT)]):
            return None
        remark = f"SUMMARIZE leaves out addresses and the texts of numbers: {', '.join(left_out)}"
        if len(left_out) == len(names):
            raise ShellError(f"{remark}; ._value gives a number or a time")
        self._guard.notes.append(f"{remark}.")
        return f"SUMMARIZE SELECT * EXCLUDE ({', '.join(map(identifier, left_out))}) FROM ({inner})"

    def _is_address(self, number: int) -> bool:
        if number in self._typed_in_hex:
            return True
        heaps = (use.table.heap for use in self._binder.uses if use.table.heap.vm.has(Service.HEAP))
        return 0 < number < 1 << 64 and any(heap.index().node_at(number) is not None for heap in heaps)


def _text_of(db: Database, tree: Node) -> str:
    statements = json.dumps({"error": False, "statements": [{"node": tree}]})
    ((text,),) = db.connection.execute("SELECT json_deserialize_sql(?)", [statements]).fetchall()
    return str(text)


def _refusal(tree: Mapping[str, Any], text: str) -> ShellError:
    if not tree["error"] or tree["error_type"] != "parser":
        return ShellError(f"only one query can be run, such as SELECT, FROM, WITH or DESCRIBE, and not '{text[:60]}'")
    message = tree["error_message"].partition("\n")[0]
    is_at_word = re.search(r'near "\w+"', message)
    return ShellError(message + "; a field that is named like a word of SQL needs double quotes" * bool(is_at_word))


def _unknown_column_error(message: str, uses: Sequence[TableUse]) -> ShellError | None:
    match = UNKNOWN_COLUMN.search(message.partition("\n")[0])
    if not match or not uses:
        return None
    known = list(dict.fromkeys(name for use in uses for name in use.table.columns))
    known += [name for name in BUILT_INS if "_address" in known and name not in known]
    if match[1] in known:
        return ShellError(f"{match[1]} is not known at that place in the query; select it in the subquery that has it")
    hint = suggestion(match[1], known) or f"; there are {', '.join(known[:40])}{', ...' * (len(known) > 40)}"
    if reason := next(filter(None, (use.table.lacks_fields for use in uses)), None):
        hint += f". If it is a field: {reason}"
    quotes = "; a text takes single quotes" * (not match[1].isidentifier())
    return ShellError(f"there is no column {match[1]} at that place in the query{quotes}{hint}")
