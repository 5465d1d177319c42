"""Check the tags around a block of native memory.

Give the pointer that the VM's allocator returned, or the address of its header. The block may be live or
freed. Damage is shown as expected against found, with the likely cause and the neighbouring blocks. With no
address, this starts from the block that the VM aborted on. --corrupt searches the whole dump, and finds a
block by either of its tags. HotSpot has tags from JDK 21 on, under -XX:NativeMemoryTracking.

Example:
    !memtag
    !memtag 0x7f4e983f16b0
    !memtag --corrupt
"""

from collections.abc import Iterator
from typing import Annotated

from ddrshell.api import Address, Record, Session, ShellError, caveat, counted, heading, note

from .report import aborted_on, block_record, examine

NOT_CHECKED = "Freed blocks were not checked, and what libraries take from malloc themselves has no tags."


def run(
    session: Session,
    address: Annotated[Address | None, "a block's data or header; by default the one that the VM aborted on"] = None,
    *,
    corrupt: Annotated[bool, "list every damaged block in the dump"] = False,
    owners: Annotated[bool, "search all direct buffers for a block's owner, however many there are"] = False,
) -> Iterator[Record]:
    blocks = session.vm.native_blocks
    if corrupt and address is not None:
        raise ShellError(f"--corrupt searches the whole dump; leave out {address:#x}")
    if corrupt:
        yield from _all_corrupt(session, owners)
    elif (target := blocks.aborted_on() if address is None else address) is not None:
        yield examine(session, target, owners)
    else:
        raise ShellError("the VM did not abort on a memory tag; give an address, or search with '!memtag --corrupt'")


def _all_corrupt(session: Session, owners: bool) -> Iterator[Record]:
    blocks = session.vm.native_blocks
    damaged = set()
    for block in blocks.corrupt():
        damaged.add(block.address)
        yield block_record(session, block, owners)
        yield heading()
    aborted = aborted_on(session)
    if aborted is not None and aborted not in damaged:
        damaged.add(aborted)
        yield examine(session, aborted, owners)
        yield heading()
    doubt = blocks.unsearched()
    none = f"No damaged block{session.problems.among('blocks')}. {NOT_CHECKED}"
    yield note(f"Total: {counted(len(damaged), 'damaged block')}." if damaged else none)
    if doubt:
        yield caveat(f"But {doubt}.")
