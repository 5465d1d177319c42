"""Writes a table as a Parquet file."""

from collections.abc import Mapping
from pathlib import Path

from ddrshell.analysis.sql.database import database
from ddrshell.analysis.sql.names import distinct
from ddrshell.analysis.sql.vectors import Vector

DUMP = "_dump"


def write_parquet(file: Path, vectors: Mapping[str, Vector], rows: int, identity: str) -> None:
    """Each row has the dump's identity, so that the files of many dumps can be read as one table."""
    named = dict(zip(distinct(vectors, [DUMP]), vectors.values(), strict=True))
    with database(writes=file) as db:
        db.add("exported", named, rows)
        db.keep_to_memory_limit()
        options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false"
        statement = f"COPY (SELECT $1 AS {DUMP}, * FROM exported) TO $2 ({options})"
        db.interruptibly(lambda: db.connection.execute(statement, [identity, str(file)]).fetchall())
