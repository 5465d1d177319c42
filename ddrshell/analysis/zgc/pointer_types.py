"""ZGC's strong types: the invariants of each, and the conversions between them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from ddrshell.model.zgc.layouts import GRANULE, GRANULE_SHIFT, OBJECT_ALIGNMENT, ZLayout, padded, violation
from ddrshell.plumbing.errors import ShellError

Kind = Literal[
    "zpointer",
    "zaddress",
    "zaddress_unsafe",
    "zoffset",
    "zoffset_end",
    "zbacking_offset",
    "zbacking_offset_end",
    "zbacking_index",
    "zbacking_index_end",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
ADDRESSES = ("zaddress", "zaddress_unsafe")
REFERENCES = ("zpointer", *ADDRESSES)


class ConvertedWord(NamedTuple):
    kind: Kind
    value: int | None  # None if a check failed
    violations: list[str]


def is_backing(kind: Kind) -> bool:
    """Return whether a type counts in the file behind the heap, and not in the heap's address range."""
    return kind.startswith("zbacking")


def is_index(kind: Kind) -> bool:
    return kind.startswith("zbacking_index")


def maximum(layout: ZLayout, kind: Kind) -> int:
    """Return the limit of an offset or an index type. Only an `_end` type may equal it."""
    if not is_backing(kind):
        return layout.offset_max
    return layout.backing_max >> GRANULE_SHIFT if is_index(kind) else layout.backing_max


def violations(layout: ZLayout, kind: Kind, value: int) -> list[str]:
    if kind == "zpointer":
        return list(layout.pointer_violations(value))
    if kind in ADDRESSES:
        return list(layout.address_violations(value))
    return [violation(value, complaint) for complaint in _range_complaints(layout, kind, value)]


def possible_kinds(layout: ZLayout, value: int) -> list[Kind]:
    return [kind for kind in KINDS if not violations(layout, kind, value)]


def nearest_kind(layout: ZLayout, value: int) -> Kind:
    """Return the type whose values are of this size, for a value that no type allows."""
    if value < layout.heap_base:
        return "zoffset"
    is_plain = layout.name == "generational" and value < (layout.heap_base << 8)
    return "zaddress" if is_plain else "zpointer"


def heap_offset(layout: ZLayout, kind: Kind, value: int) -> int | None:
    """Return the offset that a valid value holds, before any forwarding; None for a null or a backing type."""
    if is_backing(kind):
        return None
    if kind == "zpointer":
        return None if layout.is_null(value) else layout.offset_in(value)
    if kind in ADDRESSES:
        return layout.offset_of(value) if value else None
    return value


def check_convertible(source: Kind, target: Kind) -> None:
    if is_backing(source) != is_backing(target):
        raise ShellError(
            f"a {source} does not convert to a {target}: the heap's addresses and its backing file are numbered "
            "apart; name the value's type with --type"
        )


def convert(layout: ZLayout, source: Kind, value: int, target: Kind, address_now: int | None = None) -> ConvertedWord:
    """Convert a valid value. `address_now` is where a dump says that the object is, which a zaddress needs."""
    check_convertible(source, target)
    if source == target:
        return ConvertedWord(target, value, [])
    if is_backing(source):
        result, complaints = _to_backing(layout, source, value, target)
    elif target in REFERENCES:
        result, complaints = _to_reference(layout, source, value, target, address_now)
    elif (offset := heap_offset(layout, source, value)) is None:
        result, complaints = 0, ["is null, which has no offset"]
    else:
        result, complaints = offset, list(_range_complaints(layout, target, offset))
    return ConvertedWord(target, None if complaints else result, [violation(value, text) for text in complaints])


def _range_complaints(layout: ZLayout, kind: Kind, value: int) -> Iterator[str]:
    limit = maximum(layout, kind)
    if kind.endswith("_end"):
        if value > limit:
            yield f"is too large for a {kind}: it must be at most the maximum {padded(limit)}"
    elif value >= limit:
        yield f"is too large for a {kind}: it must be below the maximum {padded(limit)}"


def _to_backing(layout: ZLayout, source: Kind, value: int, target: Kind) -> tuple[int, list[str]]:
    offset = value << GRANULE_SHIFT if is_index(source) else value
    result = offset >> GRANULE_SHIFT if is_index(target) else offset
    becomes = "" if result == value else f"becomes {padded(result)}, which "
    complaints = [becomes + complaint for complaint in _range_complaints(layout, target, result)]
    if is_index(target) and offset % GRANULE:
        complaints.append(f"is not aligned to the granule size {padded(GRANULE)}, so it has no index")
    return result, complaints


def _to_reference(
    layout: ZLayout, source: Kind, value: int, target: Kind, address_now: int | None
) -> tuple[int, list[str]]:
    offset = heap_offset(layout, source, value)
    complaints = [] if offset is None else list(_range_complaints(layout, "zoffset", offset))
    if offset and offset % OBJECT_ALIGNMENT:
        complaints.append(f"is not aligned to {OBJECT_ALIGNMENT} bytes, as a {target} must be")
    if offset is not None and target != "zaddress_unsafe":
        if address_now:
            offset = layout.offset_of(address_now)
        elif source == "zpointer" and layout.is_stale(value):
            complaints.append("is load bad: without its forwarding it gives only a zaddress_unsafe")
    if target != "zpointer":
        return 0 if offset is None else layout.address_at(offset), complaints
    pointer = layout.coloured(offset)
    if pointer is None:
        raise ShellError(f"colouring {padded(value)} takes the whole good mask: give the log's StoreGood with --good")
    return pointer, complaints
