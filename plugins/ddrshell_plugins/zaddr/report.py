"""The `zaddr` record: what one ZGC word is, and where it leads."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ddrshell.analysis.zgc import pointer_types as kinds
from ddrshell.analysis.zgc.decoding import Reading
from ddrshell.analysis.zgc.without_dump import VERDICTS, Weighing
from ddrshell.api import Fields, JavaClass, Pointer, Record, record
from ddrshell.model.zgc.heap import Move, Page
from ddrshell.model.zgc.layouts import CPU_NAMES, GRANULE, Generational, ZLayout, padded

WIDTH = 80
LABEL_WIDTH = 14
_wrap = partial(textwrap.wrap, width=WIDTH, break_on_hyphens=False)


class ZaddrFields(Fields, kind="zaddr"):
    value: str
    address: Pointer | None
    violations: list[str]
    judgement: str
    reason: str
    type: str
    possible_types: list[str]
    layout: str
    cpu: str | None
    heap_base: Pointer
    assumed: Sequence[str]
    depends_on_layout: bool
    layouts: list[dict[str, Any]] | None
    slot: Pointer | None
    offset: Pointer | None
    colour: list[dict[str, Any]] | None
    good: dict[str, bool] | None
    forwarding: list[dict[str, Any]]
    page: dict[str, Any] | None
    class_: JavaClass | None
    converted: dict[str, Any] | None


def _reason(weighing: Weighing) -> str:
    reason = weighing.likeliest.reason
    if weighing.depends_on_layout:
        return f"{reason} The verdict depends on the layout: --log with the VM's crash log settles it."
    if len(weighing.readings) > 1 and weighing.readings[0].violations:
        return f"{reason} It is sound in none of the layouts weighed."
    return reason


def _layout_fields(layout: ZLayout) -> dict[str, Any]:
    cpu = layout.cpu if isinstance(layout, Generational) else None
    return {"layout": layout.name, "cpu": cpu, "heap_base": Pointer(layout.heap_base)}


def _barriers(reading: Reading) -> dict[str, bool]:
    """Return whether each barrier takes its fast path."""
    masks = reading.layout.bad_masks() if _has_colour(reading) else {}
    return {barrier: not reading.value & bad for barrier, bad in masks.items()}


def _has_colour(reading: Reading) -> bool:
    return reading.kind == "zpointer" and reading.value != 0


def zaddr_record(weighing: Weighing) -> Record:
    reading = weighing.likeliest
    layout, conversion = reading.layout, reading.conversion
    layouts = [_layout_fields(one.layout) | {"type": one.kind, "judgement": one.verdict} for one in weighing.readings]
    fields = ZaddrFields(
        value=padded(reading.value),
        address=_pointer(reading.address),
        violations=reading.violations,
        judgement=reading.verdict,
        reason=_reason(weighing),
        type=reading.kind,
        possible_types=list(reading.possible),
        **_layout_fields(layout),
        assumed=weighing.assumed,
        depends_on_layout=weighing.depends_on_layout,
        layouts=layouts or None,
        slot=_pointer(reading.slot),
        offset=_pointer(reading.offset),
        colour=[group._asdict() for group in layout.groups(reading.value)] if _has_colour(reading) else None,
        good=_barriers(reading) or None,
        forwarding=[_move_fields(layout, move) for move in reading.moves],
        page=_page_fields(layout, reading.page) if reading.page else None,
        class_=reading.target.java_class if reading.target else None,
        converted={"type": conversion.kind, "value": _pointer(conversion.value)} if conversion else None,
    )
    return record(fields, _describe(weighing))


def _pointer(value: int | None) -> Pointer | None:
    return None if value is None else Pointer(value)


def _move_fields(layout: ZLayout, move: Move) -> dict[str, Any]:
    to = None if move.to_offset is None else Pointer(layout.address_at(move.to_offset))
    return {"generation": move.generation, "to": to, "in_place": move.in_place}


def _page_fields(layout: ZLayout, page: Page) -> dict[str, Any]:
    start, top, end = (Pointer(layout.address_at(0) + offset) for offset in (page.start, page.top, page.end))
    kind = {"type": page.size_class, "generation": page.generation, "age": page.age}
    return {**kind, "start": start, "top": top, "end": end}


def _entry(label: str, text: object) -> list[str]:
    """Return the lines of a label and its text, which wraps under itself."""
    first = f"  {label:<{LABEL_WIDTH}}"
    return _wrap(str(text), initial_indent=first, subsequent_indent=" " * len(first), break_long_words=False)


def _describe(weighing: Weighing) -> Iterator[str]:
    reading = weighing.likeliest
    stored = f", stored at {reading.slot:#x}" if reading.slot else ""
    yield f"{padded(reading.value)} as a {reading.kind}{stored}"
    setting = _setting(reading, weighing.assumed)
    for section in (setting, _colour(reading), _destination(reading), _check_lines(reading), _by_layout(weighing)):
        if lines := list(section):
            yield from [*lines, ""]
    verdict = f"{reading.verdict}, in the layout shown" if weighing.depends_on_layout else reading.verdict
    yield from _wrap(f"Judgement: {verdict}. {_reason(weighing)}", subsequent_indent="  ")


def _by_layout(weighing: Weighing) -> Iterator[str]:
    """Yield each verdict with the layouts that give it."""
    if len({(reading.verdict, reading.kind) for reading in weighing.readings}) < 2:
        return
    groups: dict[str, list[ZLayout]] = {}
    for reading in sorted(weighing.readings, key=lambda reading: VERDICTS.index(reading.verdict)):
        title = f"sound, as a {reading.kind}" if reading.verdict == "sound" else reading.verdict
        groups.setdefault(title, []).append(reading.layout)
    for title, layouts in groups.items():
        yield f"  {title}"
        yield from (f"      {line}" for line in _layout_names(layouts))


def _layout_names(layouts: list[ZLayout]) -> Iterator[str]:
    """Yield lines that name the layouts. CPUs with the same heap bases share one."""
    bases: dict[tuple[str, str], list[str]] = {}
    for layout in layouts:
        cpu = CPU_NAMES[layout.cpu] if isinstance(layout, Generational) else ""
        bases.setdefault((layout.name, cpu), []).append(str(layout.heap_base.bit_length() - 1))
    cpus: dict[tuple[str, str], list[str]] = {}
    for (name, cpu), bits in bases.items():
        cpus.setdefault((name, ", ".join(bits)), []).append(cpu)
    for (name, widths), names in cpus.items():
        where = f"on {', '.join(names)}" if any(names) else "(JDK 11 to 23)"
        yield f"{name} {where}: base bit {widths}"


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
        if page := reading.page:
            generation = f", {page.generation} generation" if page.generation else ""
            age = "" if page.age is None else f", age {page.age}"
            start, top, end = (layout.address_at(0) + place for place in (page.start, page.top, page.end))
            yield from _entry("page", f"{page.size_class}{generation}{age}")
            yield from _entry("", f"{start:#x} to {end:#x}, used up to {top:#x}")
        else:
            yield from _entry("page", "none")
    if reading.target:
        yield from _entry("object", reading.target.java_class.name)
        yield from _entry("", Pointer(reading.target.address, "!elementinfo"))
    elif reading.followed and reading.address:
        yield from _entry("object", "none starts here")


def _forwarding(reading: Reading, move: Move) -> str:
    by = " ".join(filter(None, ("the", move.generation, "in-place" if move.in_place else "", "relocation")))
    if move.to_offset is None:
        if move.page_retained is None:
            return f"not moved by {by}; whether the page was freed is unknown, without ZForwarding._ref_count"
        return f"not moved yet by {by}" if move.page_retained else f"{by} moved no object from here"
    moved = reading.layout.address_at(move.to_offset)
    if reading.target and reading.target.address != moved:
        return f"if the word predates {by}, it means {moved:#x}"
    return f"moved to {moved:#x} by {by}"


def _check_lines(reading: Reading) -> Iterator[str]:
    if conversion := reading.conversion:
        result = "none" if conversion.value is None else padded(conversion.value)
        yield from _entry("converted", f"{conversion.kind} {result}")
    for message in reading.violations:
        yield from textwrap.wrap(message, WIDTH, initial_indent="  FAILED ", subsequent_indent=" " * 9)
