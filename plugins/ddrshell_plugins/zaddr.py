"""!zaddr: decodes and checks a ZGC word."""

import textwrap
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from ddrshell.api import Pointer, Record, Session, Value, record
from ddrshell.jvm.names import is_reference
from ddrshell.jvm.zpointers import kinds
from ddrshell.jvm.zpointers.assumed import Given, assume
from ddrshell.jvm.zpointers.heap import Move, Page
from ddrshell.jvm.zpointers.kinds import Kind
from ddrshell.jvm.zpointers.layouts import GRANULE, Layout, padded
from ddrshell.jvm.zpointers.reading import Reading, read

WIDTH = 80
LABEL_WIDTH = 14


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
    yield record("zaddr", describe(reading, assumed), assumed=assumed, **fields_of(reading))


def barriers(reading: Reading) -> dict[str, bool]:
    """Whether each barrier takes its fast path."""
    masks = reading.layout.bad_masks() if has_colour(reading) else {}
    return {barrier: not reading.value & bad for barrier, bad in masks.items()}


def has_colour(reading: Reading) -> bool:
    return reading.kind == "zpointer" and reading.value != 0


def fields_of(reading: Reading) -> dict[str, Any]:
    layout, page, conversion = reading.layout, reading.page, reading.conversion

    def pointer(value: int | None) -> Pointer | None:
        return None if value is None else Pointer(value)

    def address(offset: int | None) -> Pointer | None:
        return None if offset is None else Pointer(layout.address_at(offset))

    return {
        "value": padded(reading.value),
        "address": pointer(reading.address),
        "violations": reading.violations,
        "judgement": reading.verdict,
        "reason": reading.reason,
        "type": reading.kind,
        "possible_types": reading.possible,
        "layout": layout.name,
        "heap_base": Pointer(layout.heap_base),
        "slot": pointer(reading.slot),
        "offset": pointer(reading.offset),
        "colour": [group._asdict() for group in layout.groups(reading.value)] if has_colour(reading) else None,
        "good": barriers(reading) or None,
        "forwarding": [
            {"generation": move.generation, "to": address(move.to_offset), "in_place": move.in_place}
            for move in reading.moves
        ],
        "page": page
        and {
            "type": page.size_class,
            "generation": page.generation,
            "age": page.age,
            "start": address(page.start),
            "top": address(page.top),
            "end": Pointer(layout.address_at(0) + page.end),
        },
        "class": reading.target.java_class if reading.target else None,
        "converted": conversion and {"type": conversion.kind, "value": pointer(conversion.value)},
    }


def entry(label: str, text: object) -> list[str]:
    """A label and its text, which wraps under itself."""
    first = f"  {label:<{LABEL_WIDTH}}"
    return textwrap.wrap(
        str(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def describe(reading: Reading, assumed: list[str]) -> Iterator[str]:
    stored = f", stored at {reading.slot:#x}" if reading.slot else ""
    yield f"{padded(reading.value)} as a {reading.kind}{stored}"
    for section in (setting(reading, assumed), colour(reading), destination(reading), checks(reading)):
        if lines := list(section):
            yield from lines
            yield ""
    yield from textwrap.wrap(f"Judgement: {reading.verdict}. {reading.reason}", WIDTH, subsequent_indent="  ")


def setting(reading: Reading, assumed: list[str]) -> Iterator[str]:
    layout = reading.layout
    yield from entry("can be", ", ".join(reading.possible) or "no ZGC type")
    yield from entry("layout", f"{layout.title}; heap base {layout.heap_base:#x}")
    if reading.kind not in kinds.REFERENCES:
        yield from entry("maximum", f"{kinds.maximum(layout, reading.kind):#x}")
    if assumed:
        yield from entry("assumed", f"{', '.join(assumed)} (see 'help zaddr')")


def colour(reading: Reading) -> Iterator[str]:
    if not has_colour(reading):
        return
    yield f"  {'colour':<{LABEL_WIDTH}}bits  good"
    for name, bits, good, state in reading.layout.groups(reading.value):
        yield f"  {name:<{LABEL_WIDTH}}{bits:<6}{good or '?':<6}{state or ''}".rstrip()
    paths = [f"{barrier} {'good' if fast else 'bad'}" for barrier, fast in barriers(reading).items()]
    yield from entry("barriers", ", ".join(paths) or "unknown: give the good mask with --good")


def destination(reading: Reading) -> Iterator[str]:
    layout, offset = reading.layout, reading.offset
    if reading.is_null and not reading.violations:
        yield from entry("points to", "null")
    elif kinds.is_backing(reading.kind) and reading.kind in reading.possible:
        position = reading.value * GRANULE if kinds.is_index(reading.kind) else reading.value
        granule, inside = divmod(position, GRANULE)
        yield from entry("backing file", f"offset {position:#x}: granule {granule}, {inside:,} bytes in")
    elif offset is not None:
        yield from entry("points to", f"{layout.address_at(0) + offset:#x} (offset {offset:#x})")
    if reading.followed:
        for move in reading.moves:
            yield from entry("forwarding", forwarding(reading, move))
        if not reading.moves:
            yield from entry("forwarding", "none")
        yield from page_lines(layout, reading.page)
    if reading.target:
        yield from entry("object", reading.target.java_class.name)
        yield from entry("", Pointer(reading.target.address, "!elementinfo"))
    elif reading.followed and reading.address:
        yield from entry("object", "none starts here")


def forwarding(reading: Reading, move: Move) -> str:
    by = " ".join(filter(None, ("the", move.generation, "in-place" * move.in_place, "relocation")))
    if move.to_offset is None:
        return f"not moved yet by {by}" if move.page_retained else f"{by} moved no object from here"
    moved = reading.layout.address_at(move.to_offset)
    if reading.target and reading.target.address != moved:
        return f"if the word predates {by}, it means {moved:#x}"
    return f"moved to {moved:#x} by {by}"


def page_lines(layout: Layout, page: Page | None) -> Iterator[str]:
    if page is None:
        yield from entry("page", "none")
        return
    generation = f", {page.generation} generation" if page.generation else ""
    age = "" if page.age is None else f", age {page.age}"
    start, top, end = (layout.address_at(0) + offset for offset in (page.start, page.top, page.end))
    yield from entry("page", f"{page.size_class}{generation}{age}")
    yield from entry("", f"{start:#x} to {end:#x}, used up to {top:#x}")


def checks(reading: Reading) -> Iterator[str]:
    if conversion := reading.conversion:
        result = "none" if conversion.value is None else padded(conversion.value)
        yield from entry("converted", f"{conversion.kind} {result}")
    for message in reading.violations:
        yield from textwrap.wrap(message, WIDTH, initial_indent="  FAILED ", subsequent_indent=" " * 9)
