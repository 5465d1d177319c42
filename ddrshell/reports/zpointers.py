"""The `zaddr` record: what was found of one ZGC word."""

import textwrap
from collections.abc import Iterator
from typing import Any

from ddrshell.jvm.zpointers import kinds
from ddrshell.jvm.zpointers.heap import Move, Page
from ddrshell.jvm.zpointers.layouts import GRANULE, Layout, padded
from ddrshell.jvm.zpointers.reading import Reading
from ddrshell.records import Pointer, Record, record

WIDTH = 80
LABEL_WIDTH = 14


def zaddr_record(reading: Reading, assumed: list[str]) -> Record:
    return record("zaddr", _describe(reading, assumed), assumed=assumed, **_fields_of(reading))


def _barriers(reading: Reading) -> dict[str, bool]:
    """Whether each barrier takes its fast path."""
    masks = reading.layout.bad_masks() if _has_colour(reading) else {}
    return {barrier: not reading.value & bad for barrier, bad in masks.items()}


def _has_colour(reading: Reading) -> bool:
    return reading.kind == "zpointer" and reading.value != 0


def _fields_of(reading: Reading) -> dict[str, Any]:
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
        "colour": [group._asdict() for group in layout.groups(reading.value)] if _has_colour(reading) else None,
        "good": _barriers(reading) or None,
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


def _entry(label: str, text: object) -> list[str]:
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


def _describe(reading: Reading, assumed: list[str]) -> Iterator[str]:
    stored = f", stored at {reading.slot:#x}" if reading.slot else ""
    yield f"{padded(reading.value)} as a {reading.kind}{stored}"
    for section in (_setting(reading, assumed), _colour(reading), _destination(reading), _checks(reading)):
        if lines := list(section):
            yield from lines
            yield ""
    yield from textwrap.wrap(f"Judgement: {reading.verdict}. {reading.reason}", WIDTH, subsequent_indent="  ")


def _setting(reading: Reading, assumed: list[str]) -> Iterator[str]:
    layout = reading.layout
    yield from _entry("can be", ", ".join(reading.possible) or "no ZGC type")
    yield from _entry("layout", f"{layout.title}; heap base {layout.heap_base:#x}")
    if reading.kind not in kinds.REFERENCES:
        yield from _entry("maximum", f"{kinds.maximum(layout, reading.kind):#x}")
    if assumed:
        yield from _entry("assumed", f"{', '.join(assumed)} (see 'help zaddr')")


def _colour(reading: Reading) -> Iterator[str]:
    if not _has_colour(reading):
        return
    yield f"  {'colour':<{LABEL_WIDTH}}bits  good"
    for name, bits, good, state in reading.layout.groups(reading.value):
        yield f"  {name:<{LABEL_WIDTH}}{bits:<6}{good or '?':<6}{state or ''}".rstrip()
    paths = [f"{barrier} {'good' if fast else 'bad'}" for barrier, fast in _barriers(reading).items()]
    yield from _entry("barriers", ", ".join(paths) or "unknown: give the good mask with --good")


def _destination(reading: Reading) -> Iterator[str]:
    layout, offset = reading.layout, reading.offset
    if reading.is_null and not reading.violations:
        yield from _entry("points to", "null")
    elif kinds.is_backing(reading.kind) and reading.kind in reading.possible:
        position = reading.value * GRANULE if kinds.is_index(reading.kind) else reading.value
        granule, inside = divmod(position, GRANULE)
        yield from _entry("backing file", f"offset {position:#x}: granule {granule}, {inside:,} bytes in")
    elif offset is not None:
        yield from _entry("points to", f"{layout.address_at(0) + offset:#x} (offset {offset:#x})")
    if reading.followed:
        for move in reading.moves:
            yield from _entry("forwarding", _forwarding(reading, move))
        if not reading.moves:
            yield from _entry("forwarding", "none")
        yield from _page_lines(layout, reading.page)
    if reading.target:
        yield from _entry("object", reading.target.java_class.name)
        yield from _entry("", Pointer(reading.target.address, "!elementinfo"))
    elif reading.followed and reading.address:
        yield from _entry("object", "none starts here")


def _forwarding(reading: Reading, move: Move) -> str:
    by = " ".join(filter(None, ("the", move.generation, "in-place" * move.in_place, "relocation")))
    if move.to_offset is None:
        return f"not moved yet by {by}" if move.page_retained else f"{by} moved no object from here"
    moved = reading.layout.address_at(move.to_offset)
    if reading.target and reading.target.address != moved:
        return f"if the word predates {by}, it means {moved:#x}"
    return f"moved to {moved:#x} by {by}"


def _page_lines(layout: Layout, page: Page | None) -> Iterator[str]:
    if page is None:
        yield from _entry("page", "none")
        return
    generation = f", {page.generation} generation" if page.generation else ""
    age = "" if page.age is None else f", age {page.age}"
    start, top, end = (layout.address_at(0) + offset for offset in (page.start, page.top, page.end))
    yield from _entry("page", f"{page.size_class}{generation}{age}")
    yield from _entry("", f"{start:#x} to {end:#x}, used up to {top:#x}")


def _checks(reading: Reading) -> Iterator[str]:
    if conversion := reading.conversion:
        result = "none" if conversion.value is None else padded(conversion.value)
        yield from _entry("converted", f"{conversion.kind} {result}")
    for message in reading.violations:
        yield from textwrap.wrap(message, WIDTH, initial_indent="  FAILED ", subsequent_indent=" " * 9)
