from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Record, Session

from ._elements import ROWS, TYPE_HELP, element_records


def run(
    session: Session,
    pool: Annotated[Address, "the address of a J9Pool, or a path to one"],
    type_: Annotated[str | None, TYPE_HELP] = None,
    *,
    all_: Annotated[bool, f"every element, not the first {ROWS}"] = False,
) -> Iterator[Record]:
    """List the elements of one of OpenJ9's pools.

    A damaged puddle is reported, and the walk goes on with the next that can be reached.

    Example:
        !findvm | head 1 | !struct --as J9JavaVM | grep jniGlobalReferences | !walkj9pool J9Object*
    """
    yield from element_records(session, session.vm.tables.pool(pool), type_, all_)
