"""Add up the freed native blocks whose tags are still in memory, by the place that allocated them.

These are traces, not a history: a block is gone once its tags are written over.

Example:
    !findfreedcallsites
"""

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session

from ._native_blocks import Order, call_sites


def run(
    session: Session, order: Annotated[Order, "the most bytes first, or by name"] = "sort:allocsize"
) -> Iterator[Record]:
    yield from call_sites(session, order, freed=True)
