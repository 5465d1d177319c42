"""`session.sql`: the dump as tables. DuckDB is imported only when a query runs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddrshell.analysis.sql.names import EXACT, TABLES
from ddrshell.api.records import Pointer
from ddrshell.plumbing.errors import ShellError, needing

if TYPE_CHECKING:
    from ddrshell.analysis.sql.queries import Query
    from ddrshell.api.session import Session


class Sql:
    """Internal, and may change: attached, require_engine, tables, write_rows, write_table."""

    tables: Mapping[str, Sequence[str]] = {name: columns.split() for name, columns in TABLES.items()}

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.attached: dict[str, Session] = {}

    def require_engine(self) -> None:
        """Raise Unsupported if DuckDB is not installed."""
        with needing("duckdb", "SQL"):
            import duckdb  # noqa: F401

    def query(self, text: str) -> "Query":
        """Return a query's rows, to be iterated once. Each is a dict by column, in which an address is a Pointer."""
        self.require_engine()
        from ddrshell.analysis.sql.queries import Query

        heaps = {name: session._heap_stages() for name, session in {"": self._session, **self.attached}.items()}
        return Query(text, heaps, Pointer, self._reading())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Check that no dump's file has changed, and afterwards report the problems of all as the open dump's."""
        for session in (self._session, *self.attached.values()):
            session.require_unchanged()
        try:
            yield
        finally:
            for other in self.attached.values():
                self._session._report_in(other.path, other.problems.drain())
        self._session._checked(lambda: None)

    def attach(self, name: str, path: Path) -> None:
        """Open a second dump, whose tables are then `NAME.TABLE`. It replaces one of that name."""
        if not (name.isascii() and name.isidentifier()) or name.lower() == EXACT:
            raise ShellError(f"'{name}' cannot name a dump; use letters, digits and _, and not '{EXACT}'")
        with self._session.other(path) as other:
            self.attached[name.lower()] = other

    def write_table(self, name: str, file: Path, identity: str) -> tuple[int, list[str]]:
        """Write a table as Parquet. Return the number of rows, and what they do not cover."""
        from ddrshell.analysis.sql.catalogue import table_named
        from ddrshell.analysis.sql.object_columns import UNKNOWN
        from ddrshell.analysis.sql.parquet import write_parquet

        table = table_named({"": self._session._heap_stages()}, [name])
        vectors = {column: table.read([column]) for column in table.columns}
        asked = len(table.remarks)
        vectors |= {column: table.read(path) for column, path in table.texts().items() if column not in vectors}
        write_parquet(file, vectors, table.rows, identity)
        # An object that has no text is no gap in a column that was only added in case it has one.
        return table.rows, table.remarks[:asked] + [remark for remark in table.remarks[asked:] if UNKNOWN not in remark]

    def write_rows(self, kinds: Mapping[str, type], rows: Sequence[Sequence[Any]], file: Path, identity: str) -> None:
        from ddrshell.analysis.sql.parquet import write_parquet
        from ddrshell.analysis.sql.vectors import Vector

        vectors = {name: Vector.of(kinds[name], [row[at] for row in rows]) for at, name in enumerate(kinds)}
        write_parquet(file, vectors, len(rows), identity)
