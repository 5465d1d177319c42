"""Add up the live native blocks by the place that allocated them.

OpenJ9 names a source line. HotSpot names a category, and under -XX:NativeMemoryTracking=detail a call stack too,
the innermost function first. Damaged blocks are counted. To find a leak, compare with an earlier dump.

Example:
    !findallcallsites | head 10
    !findallcallsites sort:name
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from ddrshell.api import Record, Session

from ._native_blocks import Order, call_site_growth, call_sites


def run(
    session: Session,
    order: Annotated[Order, "the most bytes first, or by name"] = "sort:allocsize",
    *,
    diff: Annotated[Path | None, "show the growth since this other dump"] = None,
) -> Iterator[Record]:
    yield from call_sites(session, order) if diff is None else call_site_growth(session, diff, order)
