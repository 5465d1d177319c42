"""A PHD file against an HPROF file of as many objects. No OpenJ9 is needed: the PHD file is written here."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peer import SHAPES, shape
from benchmarks.timing import Result, first_opens
from support.phd_files import INSTANCE, Heap, number

ROWS_IN_TABLE = 100_000
TEXT_SIZE = 24
ROW_SIZE = 2 * INSTANCE + TEXT_SIZE
# A byte[7], a String and a Row, as OpenJ9 writes them once both classes are among its recent ones.
ROW_RECORDS = bytes([0x30, 6, 7, 0, 0, 0, 6, 0x88, 6, 256 - 6, 0xB0, 6, 256 - 6, 256 - 18])


def measure() -> Iterator[Result]:
    hprof = shape("regular", ask=("GC.heap_dump heap.hprof",)).with_name("heap.hprof")
    with tempfile.TemporaryDirectory() as scratch:
        write_regular(phd := Path(scratch, "heap.phd"), SHAPES["regular"][0])
        for line in ("!histogram", "!leaks"):
            ours, theirs = first_opens([phd, "-c", line], [hprof, "-c", line])
            yield Result(f"`{line}` on a new PHD file", ours, "the same on a new HPROF file", theirs, limit=2)


def write_regular(path: Path, rows: int) -> None:
    """Write the heap that Shapes.java calls regular: tables of rows, each with a String and the row before it."""
    heap, tables = Heap(), []
    row_class, owner = heap.define("Shapes$Row"), heap.define("Shapes")
    heap.new("java.lang.String")
    last = heap.new("Shapes$Row")
    with path.open("wb") as file:
        file.write(heap.header() + b"".join(heap.records()[:2]))
        for _ in range(rows // ROWS_IN_TABLE):
            # A byte[8] follows each table, so that the gap before every row is the same.
            heap.top += ROWS_IN_TABLE * ROW_SIZE
            tables.append(heap.array("java.lang.Object", ROWS_IN_TABLE // 2))
            gaps = (-(np.arange(ROWS_IN_TABLE) * ROW_SIZE + INSTANCE) // 4).astype(">i4")
            file.write(ROW_RECORDS[:-4] + bytes([0xA8, 6, 256 - 6]) + ROW_RECORDS * (ROWS_IN_TABLE - 1))
            file.write(bytes([8, 0x20, 6]) + number(row_class.address, 8) + number(ROWS_IN_TABLE, 4) + gaps.tobytes())
            file.write(number(ROWS_IN_TABLE, 4) + number(tables[-1].size // 4, 4))
            file.write(bytes([0x23 | 4 << 2]) + number(tables[-1].size // 4, 8) + number(8, 8) + number(6, 4))
            last = heap.array("byte", 8)
        heap.objects = []
        owner.references = [heap.array("java.lang.Object", len(tables), tables)]
        file.write(b"".join(heap.records(last.address)) + b"\3")
