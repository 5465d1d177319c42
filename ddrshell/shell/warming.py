"""What to import in the time that a core's first indexing takes, the likeliest to be needed first."""

from collections.abc import Iterator
from pathlib import Path

from ddrshell.target.head_start import index_while_importing

HOTSPOT_PARTS = (
    "vm",
    "classes.service",
    "threads.service",
    "locks.service",
    "gc.selection",
    "gc.heap_shape",
    "roots.service",
)
HEAP_PARTS = ("keeping", "linking", "tracing", "dominators", "reach", "histogram")


def warm_up(dump: str) -> None:
    index_while_importing(Path(dump), likely_modules())


def likely_modules() -> Iterator[str]:
    yield from ("ddrshell.shell.run", "ddrshell.analysis.expressions.evaluate")
    yield from (f"ddrshell.backends.hotspot.{part}" for part in HOTSPOT_PARTS)
    from ddrshell.memory_limits import address_limit, data_limit

    if not (address_limit() or data_limit()):  # They would take room that a command may need.
        yield from ("numpy", "ddrshell.compiled.loading")
        yield from (f"ddrshell.analysis.heap.{part}" for part in HEAP_PARTS)
        yield "numpy.ma"  # np.unique imports it.
