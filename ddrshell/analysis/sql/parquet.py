"""Writes a table as a Parquet file."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ddrshell.analysis.sql.database import database
from ddrshell.analysis.sql.names import distinct
from ddrshell.analysis.sql.vectors import Vector
from ddrshell.plumbing.errors import ShellError

DUMP = "_dump"


def write_parquet(file: Path, vectors: Mapping[str, Vector], rows: int, identity: str) -> None:
    """Write a Parquet file. Each row has the dump's identity, so many dumps' files can be read as one table."""
    named = dict(zip(distinct(vectors, [DUMP]), vectors.values(), strict=True))
    with database(writes=file) as db:
        db.add("exported", named, rows)
        db.keep_to_memory_limit()
        options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false"
        statement = f"COPY (SELECT $1 AS {DUMP}, * FROM exported) TO $2 ({options})"
        db.interruptibly(lambda: db.connection.execute(statement, [identity, str(file)]).fetchall())


def identity_in(file: Path) -> str | None:
    """Return the identity of the dump that a file was exported from; None if it has no rows or is no export."""
    with suppress(ShellError), database(writes=file) as db:
        first = db.connection.execute(f"SELECT {DUMP} FROM read_parquet($1) LIMIT 1", [str(file)]).fetchone()
        return str(first[0]) if first else None
    return None
