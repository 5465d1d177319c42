"""All that can be said of one word: its type, where it leads, what is wrong with it, and a judgement."""

from dataclasses import dataclass, field

from ddrshell.analysis.zgc import pointer_types as kinds
from ddrshell.analysis.zgc.pointer_types import ADDRESSES, ConvertedWord, Kind
from ddrshell.analysis.zgc.verdict import Verdict, judge
from ddrshell.model.objects import JavaObject
from ddrshell.model.vm import Vm
from ddrshell.model.zgc.heap import Move, Page
from ddrshell.model.zgc.layouts import ZLayout, violation
from ddrshell.plumbing.errors import Damaged, Fault
from ddrshell.target.memory import NOT_MAPPED


@dataclass
class Reading:
    layout: ZLayout
    value: int
    kind: Kind
    possible: list[Kind]
    violations: list[str]
    slot: int | None = None  # the reference field or element that holds it
    offset: int | None = None  # in its bits, before any forwarding
    followed: bool = False  # whether a dump said what is there
    moves: list[Move] = field(default_factory=list)
    page: Page | None = None
    address: int | None = None  # where the object is now
    target: JavaObject | None = None
    conversion: ConvertedWord | None = None
    verdict: Verdict = "sound"
    reason: str = ""

    def fail(self, complaint: str) -> None:
        self.violations.append(violation(self.value, complaint))

    @property
    def is_null(self) -> bool:
        return self.layout.is_null(self.value) if self.kind == "zpointer" else self.kind in ADDRESSES and not self.value


def read(
    layout: ZLayout,
    value: int,
    kind: Kind | None = None,
    *,
    to: Kind | None = None,
    slot: int | None = None,
    vm: Vm | None = None,
) -> Reading:
    """Decode and judge a word. With no `kind`, one from a `slot` is a zpointer, and any other its likeliest type."""
    possible = kinds.possible_kinds(layout, value)
    convertible = [each for each in possible if to is None or kinds.is_backing(each) == kinds.is_backing(to)]
    likeliest = next(iter(convertible or possible), None) or kinds.nearest_kind(layout, value)
    chosen = kind or ("zpointer" if slot else likeliest)
    reading = Reading(layout, value, chosen, possible, kinds.violations(layout, chosen, value), slot)
    well_formed = not reading.violations
    if well_formed or chosen == "zpointer":
        reading.offset = kinds.heap_offset(layout, chosen, value)
    if vm and reading.offset is not None:
        with vm.problems.guard(f"cannot follow {value:#018x}"):
            _follow(reading, vm, reading.offset, may_retype=kind is None)
            reading.followed = True
    elif well_formed and reading.offset is not None:
        is_current = chosen == "zaddress" or (chosen == "zpointer" and layout.is_stale(value) is False)
        reading.address = layout.address_at(reading.offset) if is_current else None
    reading.verdict, reading.reason = judge(reading, well_formed)
    if to:
        _convert(reading, to)
    return reading


def _convert(reading: Reading, to: Kind) -> None:
    kinds.check_convertible(reading.kind, to)
    if reading.violations:
        reading.conversion = ConvertedWord(to, None, [])
        return
    reading.conversion = kinds.convert(reading.layout, reading.kind, reading.value, to, reading.address)
    if reading.conversion.violations:
        reading.violations += reading.conversion.violations
        reading.verdict, reading.reason = "wrong type", f"It is a valid {reading.kind}, but no {to} stands for it."


def _follow(reading: Reading, vm: Vm, offset: int, may_retype: bool) -> None:
    if reading.kind not in kinds.REFERENCES:
        reading.page = vm.z_heap.page_at(offset - (reading.kind == "zoffset_end" and offset > 0))
        reading.moves = vm.z_heap.moves_from(offset)
    elif reading.kind == "zpointer" and not reading.violations:
        _follow_colour(reading, vm, offset)
    else:
        _follow_address(reading, vm, offset)
        if reading.kind == "zaddress":
            _check_dereferenceable(reading, offset, may_retype)


def _follow_colour(reading: Reading, vm: Vm, offset: int) -> None:
    """Follow a zpointer through the forwarding that its colour names, and check that an object is there."""
    move = vm.z_heap.move_of(reading.value)
    reading.moves = [move] if move else []
    if move and move.to_offset is None and move.page_retained is False:
        reading.fail("dangles: its page was freed, and no object moved from there")
        return
    now = move.to_offset if move and move.to_offset is not None else offset
    if complaint := _visit(reading, vm, now):
        reading.address = None
        reading.fail(f"leads to {reading.layout.address_at(now):#x}, {complaint}")


def _follow_address(reading: Reading, vm: Vm, offset: int) -> None:
    """Follow a word with no colour to trust, to the object that is there or else the one that moved away."""
    reading.moves = vm.z_heap.moves_from(offset)
    places = [] if any(move.left_a_copy for move in reading.moves) else [offset]
    places += [move.to_offset for move in reading.moves if move.to_offset is not None]
    if all(_visit(reading, vm, place) for place in places):
        _visit(reading, vm, offset)
    if reading.violations:
        reading.address = None


def _check_dereferenceable(reading: Reading, offset: int, may_retype: bool) -> None:
    """Check that a zaddress, unlike a zaddress_unsafe, leads to memory that is in use."""
    if reading.address == reading.layout.address_at(offset):
        return
    reading.possible.remove("zaddress")
    if reading.target and may_retype:
        reading.kind = "zaddress_unsafe"
    elif reading.target:
        reading.fail(f"is out of date: its object is at {reading.address:#x}")
    else:
        reading.fail("is not in the used part of any page")


def _visit(reading: Reading, vm: Vm, offset: int) -> str | None:
    """Record the page and the object at an offset. If no object is there, return what is wrong."""
    page = reading.page = vm.z_heap.page_at(offset)
    reading.address = reading.target = None
    if page is None:
        return "where there is no page"
    if offset >= page.top and not any(move.waits for move in reading.moves):
        return f"past its page's top {reading.layout.address_at(page.top):#x}"
    address = reading.address = reading.layout.address_at(offset)
    vm.memory.u64(address)  # Bytes that the core lacks say nothing about the pointer.
    try:
        vm.objects.class_of(address)
    except Damaged as damage:
        if isinstance(damage, Fault) and damage.reason != NOT_MAPPED:
            raise
        return "where no object starts"
    reading.target = JavaObject(vm.objects, address)
    return None
