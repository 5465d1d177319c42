"""!zaddr: decodes and checks a ZGC word."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

from ddrshell.analysis.expressions.crash_log_values import LoggedNumber, StoredWord
from ddrshell.analysis.zgc.candidates import Given
from ddrshell.analysis.zgc.crash_log import given_by_log
from ddrshell.analysis.zgc.decoding import read
from ddrshell.analysis.zgc.pointer_types import Kind
from ddrshell.analysis.zgc.without_dump import Weighing, weigh
from ddrshell.api import Record, Session, ShellError
from ddrshell.model.signatures import is_reference
from ddrshell.model.zgc.layouts import Cpu
from ddrshell.plumbing.errors import CannotOpen

from .report import zaddr_record


def run(
    session: Session,
    word: Annotated[StoredWord, "a number, RAX=0x..., or a field, an element or @ADDRESS, read as it is stored"],
    *,
    type_: Annotated[Kind | None, "the type that the word should have; the likeliest if left out"] = None,
    to: Annotated[Kind | None, "TYPE", "also convert it to this type"] = None,
    log: Annotated[Path | None, "an hs_err log, which answers the options below"] = None,
    layout: Annotated[Literal["generational", "legacy"] | None, "legacy has the colour above the address"] = None,
    cpu: Annotated[Cpu | None, "whose layout it has"] = None,
    heap_base: Annotated[LoggedNumber | None, "the heap base"] = None,
    maximum: Annotated[LoggedNumber | None, "the heap offset maximum: a crash log's Offset Max"] = None,
    backing_maximum: Annotated[LoggedNumber | None, "the backing offset maximum: -Xmx"] = None,
    good: Annotated[LoggedNumber | None, "a crash log's StoreGood, MarkGood, LoadGood or Good"] = None,
) -> Iterator[Record]:
    """Decode a ZGC pointer, address, offset or index, and check it.

    Shows which types the word can be, its colour against the good masks, its forwarding, its page
    and its object. Each failed check gives the value. The judgement is one of: sound, broken
    colour, wrong type, likely memory corruption.

    It needs no dump for a value from a crash log: it then weighs every layout, and says in which
    the word is sound. The options from --log on describe the VM that the value came from, and so
    rule layouts out; with any of them, an open core is not consulted. An open crash log serves as --log.

    Example:
        !zaddr java.lang.System.out
        !zaddr --type zpointer 0x020000c91584f910
        !zaddr --maximum 4096G --good 0x0000100000000000 RAX=0x0000040012345678
        !zaddr --good 0x4910 --to zaddress 0x020000c915844910
        !zaddr --type zbacking_offset --to zbacking_index 0x600000
    """
    given = Given(layout, cpu, heap_base, maximum, backing_maximum, good)
    slot = word.slot if word.slot and is_reference(word.slot.signature) else None
    value = session.memory.integer(slot.address, session.vm.objects.slot_size(slot)) if slot else word.as_address()
    slot_address = slot.address if slot else None
    if log:
        try:
            given = given.over(given_by_log(Session(log).vm))
        except CannotOpen as error:
            raise ShellError(f"the file of --log is not a HotSpot crash log that can be read: {error}") from error
    elif session.has_dump and session.vm.crash_report and not (given.layout or given.good):
        given = given.over(given_by_log(session.vm))
    if session.has_dump and given == Given() and not (log or session.vm.crash_report):
        reading = read(session.vm.z_heap.layout, value, type_, to=to, slot=slot_address, vm=session.vm)
        yield zaddr_record(Weighing(reading, [], []))
    else:
        yield zaddr_record(weigh(given, value, type_, to=to, slot=slot_address))
