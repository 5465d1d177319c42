"""A DuckDB that sees only the tables that it is given: no other file, no network and no extension."""

import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from ddrshell.analysis.sql.names import identifier
from ddrshell.analysis.sql.vectors import Batches, Vector
from ddrshell.compiled import scratch
from ddrshell.compiled.workers import WORKERS
from ddrshell.plumbing.errors import ShellError
from ddrshell.plumbing.progress import INTERVAL
from ddrshell.target.cache.entries import scratch_folder

LEAST_MEMORY = 64 << 20
Result = TypeVar("Result")


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self._parts = 0
        self._views: list[str] = []

    def add(self, view: str, vectors: Mapping[str, Vector], rows: int) -> None:
        """Create a view. A name from a dump enters only as a quoted identifier, and a text only as data."""
        vectors = vectors or {" ": Vector(None)}
        selected, scanned = [], list(vectors.values())
        for number, (name, vector) in enumerate(vectors.items()):
            value = f"c{number}"
            if vector.words is not None:
                words = self._register_vectors([Vector.of(str, vector.words)], len(vector.words))
                self.connection.execute(f"SET VARIABLE {words} = (SELECT list(c0) FROM {words})").fetchall()
                value = f"getvariable('{words}')[{value} + 1]"
            if vector.unfit is not None:
                complaint = f"{name} has a number that does not fit in a DECIMAL of 38 digits beside the others; "
                complaint += "._text has its digits, and ._text::DOUBLE rounds it"
                value = f"CASE WHEN c{len(scanned)} THEN error({duckdb.ConstantExpression(complaint)}) ELSE {value} END"
                scanned.append(Vector(vector.unfit))
            selected.append(f"{value} AS {identifier(name)}")
        source = self._register_vectors(scanned, rows)
        self.connection.execute(f"CREATE VIEW {identifier(view)} AS SELECT {', '.join(selected)} FROM {source}")
        self._views.append(identifier(view))

    def plan(self, query: str) -> Any:
        """Return the query's bound plan as JSON. An Arrow scan has no such form, so empty tables hide the views."""
        for view in self._views:
            self.connection.execute(f"CREATE TEMP TABLE {view} AS FROM {view} LIMIT 0")
        ((answer,),) = self.connection.execute("SELECT json_serialize_plan(?, optimize := false)", [query]).fetchall()
        for view in self._views:
            self.connection.execute(f"DROP TABLE temp.{view}")
        return json.loads(answer)

    def keep_to_memory_limit(self) -> None:
        """Give DuckDB the memory that the columns have left, and lock its settings. Call it last."""
        self.connection.execute(f"SET memory_limit = '{max(scratch.room(), LEAST_MEMORY)} bytes'")
        self.connection.execute("SET lock_configuration = true")

    def interruptibly(self, work: Callable[[], Result]) -> Result:
        """Run `work` in a thread and return its result, as Ctrl-C cannot reach a main thread that is in a query."""
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(work)
            try:
                return running.result()
            finally:
                while wait([running], INTERVAL).not_done:
                    self.connection.interrupt()

    def _register_vectors(self, vectors: list[Vector], rows: int) -> str:
        self._parts += 1
        name = f"dump_part_{self._parts}"
        self.connection.register(name, Batches({f"c{number}": each for number, each in enumerate(vectors)}, rows))
        return name


@contextmanager
def database(writes: Path | None = None) -> Iterator[Database]:
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "threads": WORKERS,
    }
    try:
        with scratch_folder() as spill, duckdb.connect(config=settings | {"temp_directory": str(spill)}) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute("SET TimeZone = 'UTC'")  # The day of an instant must not depend on who asks.
            connection.execute("SET allowed_paths = ?", [[str(writes)] if writes else []])
            connection.execute("SET enable_external_access = false")
            yield Database(connection)
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        # What follows quotes the query as it was rewritten, and offers only the columns that were decoded.
        raise ShellError(str(error).partition("\n")[0].partition(" Error: ")[2] or str(error)) from error
