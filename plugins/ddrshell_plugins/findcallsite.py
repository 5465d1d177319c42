"""List the live native blocks of a call site, and the direct buffers that own them.

Give part of a name that !findallcallsites shows; * is a wildcard. SITE,START,END keeps to a range of addresses.
Blocks come in address order, unless sort:allocsize or sort:name follows.

Example:
    !findcallsite unsafe_mem.c
    !findcallsite Other sort:allocsize
    !findcallsite *,0x7f0000000000,0x7fffffffffff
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
    owners: Annotated[bool, "search all direct buffers for owners, however many there are"] = False,
) -> Iterator[Record]:
    yield from blocks_of_site(session, site, freed=False, every=all_, thorough=owners)
