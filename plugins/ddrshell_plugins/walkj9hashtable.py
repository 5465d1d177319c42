from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Record, Session

from ._elements import ROWS, TYPE_HELP, element_records


def run(
    session: Session,
    table: Annotated[Address, "the address of a J9HashTable, or a path to one"],
    type_: Annotated[str | None, TYPE_HELP] = None,
    *,
    all_: Annotated[bool, f"every entry, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """List the entries of one of OpenJ9's hash tables.

    They come in the order of the buckets. Those that a broken chain hides come last, from the table's pool of nodes.

    Example:
        !walkj9hashtable J9Class(java.lang.Object)->classLoader->classHashTable
    """
    yield from element_records(session, session.vm.tables.hash_table(table), type_, all_)
