"""!zaddr: decodes and checks a ZGC word."""

from collections.abc import Iterator
from typing import Annotated, Literal

from ddrshell.api import Record, Session, Value
from ddrshell.jvm.names import is_reference
from ddrshell.jvm.zpointers.assumed import Given, assume
from ddrshell.jvm.zpointers.kinds import Kind
from ddrshell.jvm.zpointers.reading import read
from ddrshell.reports.zpointers import zaddr_record


def run(
    session: Session,
    word: Annotated[Value, "a number, or a field or element, which is read as it is stored"],
    *,
    type_: Annotated[Kind | None, "the type that the word should have; the likeliest if left out"] = None,
    to: Annotated[Kind | None, "TYPE", "also convert it to this type"] = None,
    layout: Annotated[Literal["generational", "legacy"] | None, "legacy has the colour above the address"] = None,
    cpu: Annotated[Literal["x86", "aarch64"] | None, "whose generational layout it has; x86 if left out"] = None,
    heap_base: Annotated[int | None, "the heap base; taken from the word if left out"] = None,
    maximum: Annotated[int | None, "the heap offset maximum: a crash log's Offset Max"] = None,
    backing_maximum: Annotated[int | None, "the backing offset maximum: -Xmx in bytes"] = None,
    good: Annotated[int | None, "a crash log's StoreGood, MarkGood, LoadGood or GoodMask"] = None,
) -> Iterator[Record]:
    """Decode a ZGC pointer, address, offset or index, and check it.

    Shows which types the word can be, its colour against the good masks, its forwarding, its page
    and its object. Each failed check gives the value. The judgement is one of: sound, broken
    colour, wrong type, likely memory corruption.

    It needs no dump for a value from a crash log. The options from --layout on describe the VM
    that the value came from; with any of them, an open dump is not consulted.

    Example:
        !zaddr java.lang.System.out
        !zaddr --type zpointer 0x020000c91584f910
        !zaddr --good 0x4910 --to zaddress 0x020000c915844910
        !zaddr --type zbacking_offset --to zbacking_index 0x600000
    """
    given = Given(layout, cpu, heap_base, maximum, backing_maximum, good)
    vm = session.vm if session.has_dump and given == Given() else None
    heap = vm.z_heap if vm else None
    slot = word.slot if word.slot and is_reference(word.slot.signature) else None
    value = session.memory.integer(slot.address, session.vm.objects.slot_size(slot)) if slot else word.as_address()
    shape, assumed = (heap.layout, []) if heap else assume(given, value)
    reading = read(shape, value, type_, to=to, slot=slot.address if slot else None, vm=vm)
    yield zaddr_record(reading, assumed)
