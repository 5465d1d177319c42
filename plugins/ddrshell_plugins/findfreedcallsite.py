"""List the freed native blocks of a call site whose tags are still in memory.

The site is given as for !findcallsite.

Example:
    !findfreedcallsite *
"""

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Record, Session

from ._native_blocks import ROWS, blocks_of_site


def run(
    session: Session,
    site: Annotated[str, "SITE[,START[,END]] [sort:allocsize|sort:name]"],
    *,
    all_: Annotated[bool, f"every block, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    yield from blocks_of_site(session, site, freed=True, every=all_)
