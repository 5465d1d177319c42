"""A column's values, laid out so that DuckDB can scan them through Arrow with no copy."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import nanoarrow
import numpy as np
from nanoarrow.c_array_stream import CArrayStream

from ddrshell.analysis.sql.origins import Origin
from ddrshell.compiled.arrays import Array
from ddrshell.compiled.workers import pieces

ADDRESS = np.uint64  # No Java type is unsigned, so a column of this type has addresses.
BATCH = 1 << 17  # DuckDB gives each batch to a thread.


class Vector(NamedTuple):
    values: Array | None  # None if all are NULL and nothing tells their type
    present: Array | None = None  # false for NULL
    text: Array | None = None  # UTF-8; `values` then says where each starts, and where the last ends
    words: Sequence[str] | None = None  # `values` then index these
    arrow_type: Any = None  # where the type of `values` does not tell it
    unfit: Array | None = None  # true where the type cannot hold the value; a query that reads such a row fails
    infinite: int = 0  # how many times lie beyond the type's range
    origin: Origin | None = None  # for an address, and for the text of a number or a time

    @classmethod
    def of(cls, kind: type, values: Sequence[Any]) -> "Vector":
        present = np.array([value is not None for value in values], np.bool_)
        if kind is float:
            return cls(np.array([value or 0 for value in values], np.float64), present)
        if kind is not str:
            words = np.array([(value or 0) % (1 << 64) for value in values], np.uint64)  # Damage gives any number.
            return cls(words.astype(kind), present)
        encoded = [whole_characters(value or "").encode() for value in values]
        starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        return cls(starts, present, np.frombuffer(b"".join(encoded), np.uint8))

    def arrow_array(self, first: int, stop: int) -> Any:
        if self.values is None:
            return nanoarrow.c_array_from_buffers(nanoarrow.null(), stop - first, [], stop - first)
        present = None if self.present is None else _bits(self.present[first:stop])
        values = self.values[first:stop]
        if self.arrow_type is not None:
            kind, buffers = self.arrow_type, [values.reshape(-1).view(np.uint8)]
        elif self.text is not None:
            kind, buffers = nanoarrow.large_string(), [self.values[first : stop + 1], self.text]
        elif values.dtype == np.bool_:
            kind, buffers = nanoarrow.bool_(), [_bits(values)]
        else:
            kind, buffers = getattr(nanoarrow, values.dtype.name)(), [values]
        return nanoarrow.c_array_from_buffers(kind, stop - first, [present, *buffers])


class Batches:
    """An Arrow stream of vectors, which starts anew each time that DuckDB scans it."""

    def __init__(self, vectors: Mapping[str, Vector], rows: int) -> None:
        parts = pieces(rows, BATCH) or [(0, 0)]
        columns = [[vector.arrow_array(*part) for vector in vectors.values()] for part in parts]
        schemas = {name: column.schema for name, column in zip(vectors, columns[0], strict=True)}
        self._schema = nanoarrow.c_schema(nanoarrow.struct(schemas))
        self._batches = [
            nanoarrow.c_array_from_buffers(self._schema, stop - first, [None], children=children)
            for (first, stop), children in zip(parts, columns, strict=True)
        ]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return CArrayStream.from_c_arrays(self._batches, self._schema, validate=False).__arrow_c_stream__()


def whole_characters(text: str) -> str:
    """Replace each half of a surrogate pair, which a Java string may hold and UTF-8 cannot."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _bits(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little")
