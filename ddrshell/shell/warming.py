"""What to import in the time that a core's first indexing takes."""

from collections.abc import Iterator
from pathlib import Path

from ddrshell.target.head_start import index_while_importing

FOR_EVERY_COMMAND = ("ddrshell.shell.run", "ddrshell.backends.hotspot.vm")
FOR_THE_HEAP = (
    "numpy",
    "ddrshell.compiled.loading",
    "ddrshell.analysis.heap.keeping",
    "ddrshell.analysis.heap.linking",
)


def warm_up(dump: str) -> None:
    index_while_importing(Path(dump), _likely_modules())


def _likely_modules() -> Iterator[str]:
    yield from FOR_EVERY_COMMAND
    from ddrshell.memory_limits import address_limit, data_limit

    if not (address_limit() or data_limit()):  # They would take room that a command may need.
        yield from FOR_THE_HEAP
