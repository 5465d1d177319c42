from collections.abc import Iterator

from ddrshell.api import Pointer, Record, Session, row
from ddrshell.reports.structures import type_command


def run(session: Session) -> Iterator[Record]:
    """Give the VM's main C structures, from which to follow pointers.

    Example:
        !findvm
    """
    for anchor in session.vm.anchors():
        link = Pointer(anchor.address, type_command(session, anchor.type))
        yield row("anchor", {"type": anchor.type, "command": link}, type=anchor.type, address=link)
