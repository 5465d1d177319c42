from collections.abc import Iterator

from ddrshell.api import Fields, Pointer, Record, Session, row
from ddrshell.api.c_structures import type_command


class AnchorFields(Fields, kind="anchor"):
    type: str
    address: Pointer


def run(session: Session) -> Iterator[Record]:
    """Give the VM's main C structures, from which to follow pointers.

    Example:
        !findvm
    """
    for anchor in session.vm.anchors():
        link = Pointer(anchor.address, type_command(session, anchor.type))
        yield row(AnchorFields(type=anchor.type, address=link), {"type": anchor.type, "command": link})
