"""Native memory by category, from the counters of native memory tracking.

Up to JDK 17 the counters are all that is read. They are one table in libjvm's data, with a row for each category
and a total behind the last, by which the table is recognised.

Source: services/mallocTracker.hpp and nmtCommon.cpp, JDK 8 to 17.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from ddrshell.backends.hotspot.flags import FlagTable
from ddrshell.backends.hotspot.libjvm import Libjvm
from ddrshell.backends.hotspot.malloc.guards import HEADER, MAX_CATEGORIES
from ddrshell.backends.hotspot.malloc.statics import Counters, category_names
from ddrshell.model.native_blocks import Amount, Category
from ddrshell.plumbing.errors import Damaged, Unsupported
from ddrshell.target.memory import WORD

TURN_ON = "start the JVM with -XX:NativeMemoryTracking=summary, or =detail for call stacks"
ROW_WORDS = (4, 8)  # Blocks and bytes from malloc, then in arenas; late updates of 17 add a peak to each.
FEWEST_BLOCKS = 500  # A VM that has only started has more.
MOST_BLOCKS = 1 << 32
IN_FLIGHT = 16  # The total and a category's row are not updated at once.
CHUNKS, STACKS = "Arena Chunk", "Thread Stack"
LIVE_TABLE = "MallocMemorySummary::_snapshot"


def tracking_level(flags: FlagTable) -> str:
    level = flags.value("NativeMemoryTracking")
    if level not in ("summary", "detail"):
        raise Unsupported(f"this JVM ran without native memory tracking, so its blocks have no tags; {TURN_ON}")
    return str(level)


def category_tree(counted: Mapping[str, Counters]) -> Category:
    """Return the categories as jcmd has them: an arena's memory under its owner, and only spare chunks as chunks."""
    in_arenas = sum(each.arenas.bytes for each in counted.values())
    children = []
    for name, (malloc, arenas) in counted.items():
        if name == CHUNKS:
            malloc = malloc._replace(bytes=max(malloc.bytes - in_arenas, 0))
        parts = [Category("malloc", malloc), Category("arenas", Amount(0, arenas.bytes))]
        children.append(Category(name, Amount(), parts) if arenas.bytes else Category(name, malloc))
    return Category("JVM", Amount(), sorted(children, key=lambda child: -child.total.bytes))


def counted_categories(flags: FlagTable, libjvm: Libjvm) -> Category:
    tracking_level(flags)
    names = category_names(libjvm) or _plain_names(libjvm)
    if not names:
        raise Damaged("the names of the tracked categories are not in the core; give its JDK with --java-home")
    tables = dict(_tables(libjvm, names))
    tables = {at: rows for at, rows in tables.items() if at - 2 * WORD not in tables}  # The peaks may add up too.
    if len(tables) > 1:  # jcmd's baseline is an older copy.
        symbols = libjvm.target.symbols.of(libjvm.module)
        named = (symbols[row] for row in range(len(symbols)))
        tables = {at: tables[at] for at, _, name, *_ in named if name == LIVE_TABLE and at in tables}
    if len(tables) != 1:
        raise Damaged("the counters of native memory tracking were not found, or not told from a baseline's")
    (rows,) = tables.values()
    # That row only counts threads, whose stacks do not come from malloc.
    return category_tree({name: row for name, row in zip(names, rows, strict=True) if name != STACKS})


def _plain_names(libjvm: Libjvm) -> list[str]:
    """Return the names of the categories in JDK 8 and 11, from an array that runs from "Java Heap" to "Unknown"."""
    for table in libjvm.pointers_to(b"Java Heap"):
        names = []
        with suppress(Damaged):
            for entry in range(table, table + MAX_CATEGORIES * WORD, WORD):
                names.append(libjvm.memory.c_string(libjvm.memory.u64(entry), 64))
                if names[-1] == "Unknown":
                    return names
    return []


def _tables(libjvm: Libjvm, names: Sequence[str]) -> Iterator[tuple[int, list[Counters]]]:
    for start, content in libjvm.segments("rw-"):
        words = np.frombuffer(content, libjvm.memory.order.dtype("i8"), len(content) // WORD)
        for width in ROW_WORDS:
            length = len(names) * width
            totals = words[length:-1]
            for first in np.flatnonzero((totals >= FEWEST_BLOCKS) & (totals < MOST_BLOCKS)).tolist():
                table, total = words[first : first + length], words[first + length : first + length + 2]
                halves = table.reshape(-1, 2, width // 2).tolist()
                rows = [Counters(Amount(*malloc[:2]), Amount(*arenas[:2])) for malloc, arenas in halves]
                if table.min() >= 0 and _adds_up(dict(zip(names, rows, strict=True)), Amount(*total.tolist())):
                    yield start + first * WORD, rows


def _adds_up(rows: Mapping[str, Counters], total: Amount) -> bool:
    """Return whether rows match a total. Its bytes are those of the headers, or in late updates of the blocks."""
    amounts = [row.malloc for name, row in rows.items() if name != STACKS]
    blocks, size = map(sum, zip(*amounts, strict=True))
    of_headers = abs(total.bytes - total.blocks * HEADER.size) <= IN_FLIGHT * HEADER.size
    of_blocks = abs(total.bytes - size) <= size // 100
    has_arenas = CHUNKS in rows and rows[CHUNKS].malloc.blocks > 0
    return abs(total.blocks - blocks) <= IN_FLIGHT and size > blocks and has_arenas and (of_headers or of_blocks)
