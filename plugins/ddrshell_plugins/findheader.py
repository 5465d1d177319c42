"""Find the live native block that an address lies in.

Example:
    !findheader 0x7f4e983f17b0
"""

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Pointer, Record, Session, caveat, labelled, note, record

from ._native_blocks import NativeBlockFields, owner_of


class EnclosingBlockFields(NativeBlockFields, kind="native_block"):
    header: Pointer
    offset: int
    category: str | None
    verdict: str


def run(
    session: Session,
    address: Annotated[Address, "anywhere in a block or its tags"],
    *,
    owners: Annotated[bool, "search all direct buffers for the owner, however many there are"] = False,
) -> Iterator[Record]:
    blocks = session.vm.native_blocks
    if (block := blocks.containing(address)) is None:
        session.memory.read(address, 1)  # An address that the dump lacks is an error, not an answer.
        yield note(f"{address:#x} is in no live block{session.problems.among('blocks')}.")
        yield caveat("Only the VM's own blocks have tags; what a library took from malloc was not looked at.")
        return
    link, owner = Pointer(block.address, "!memtag"), owner_of(session, block, owners)
    details = [
        ("header", Pointer(block.header)),
        ("size", f"{block.size:,} bytes"),
        ("verdict", block.verdict),
        ("call site", block.callsite),
        ("category", block.category),
        ("owner", owner.text),
    ]
    yield record(
        EnclosingBlockFields(
            address=link,
            size=block.size,
            callsite=block.callsite,
            freed=False,
            owner=owner.buffer,
            header=Pointer(block.header),
            offset=address - block.address,
            category=block.category,
            verdict=block.verdict.value,
        ),
        [f"{address:#x} is {blocks.describe_inside(block, address)} of {link}", *labelled(details)],
    )
