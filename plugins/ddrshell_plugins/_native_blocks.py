"""Native blocks as records: totals by call site, their growth, single blocks and their owners."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from ddrshell.api import (
    Fields,
    Pointer,
    Record,
    Session,
    ShellError,
    caveat,
    changes,
    counted,
    matcher,
    note,
    omitted,
    record,
    row,
    size_text,
)
from ddrshell.javalib.direct_buffers import QUICK, BufferOwners
from ddrshell.model.native_blocks import Amount, Block

Order = Literal["sort:allocsize", "sort:name"]
ROWS = 100
UNSEARCHED = f"not among the newest {QUICK:,} direct buffers; --owners searches them all"


class _GrowthFields(Fields):
    blocks: int
    bytes: int
    blocks_change: int
    bytes_change: int


class CallsiteChange(_GrowthFields, kind="callsite_change"):
    callsite: str


class CategoryChange(_GrowthFields, kind="category_change"):
    category: str


class BlockTotal(Fields, kind="total"):
    blocks: int
    bytes: int
    partial: bool


class CallsiteFields(Fields, kind="callsite"):
    callsite: str | None
    blocks: int
    bytes: int
    largest: int


class GrowthTotalFields(Fields, kind="total"):
    blocks_change: int
    bytes_change: int


class NativeBlockFields(Fields, kind="native_block"):
    address: Pointer
    size: int
    callsite: str | None
    freed: bool
    owner: Pointer | None


class BlockOwner(NamedTuple):
    buffer: Pointer | None = None
    text: str | None = None


def owner_of(session: Session, block: Block, thorough: bool) -> BlockOwner:
    pointer = session.vm.native_blocks.unsafe_pointer(block)
    return BlockOwner() if pointer is None else _buffer_at(session, pointer, thorough)


def _buffer_at(session: Session, pointer: int, thorough: bool) -> BlockOwner:
    """Return the direct buffer that owns the memory which Unsafe returned at `pointer`."""
    owners = session.service(BufferOwners)
    owner = owners.of(pointer, thorough)
    if owner is None:
        return BlockOwner(None, None if owners.exhausted else UNSEARCHED)
    if owner.buffer is None:
        cleaner = Pointer(owner.cleaner.address, "!elementinfo")
        return BlockOwner(None, f"a dead buffer that awaits its cleaner {cleaner}")
    link = Pointer(owner.buffer.address, "!elementinfo")
    return BlockOwner(link, f"DirectByteBuffer {link}")


def call_sites(session: Session, order: Order, freed: bool = False) -> Iterator[Record]:
    sites = session.vm.native_blocks.call_sites(freed)
    if order == "sort:name":
        sites = sorted(sites, key=lambda site: site.name or "")
    for site in sites:
        yield row(
            CallsiteFields(callsite=site.name, blocks=site.blocks, bytes=site.bytes, largest=site.largest),
            {"blocks": site.blocks, "bytes": site.bytes, "largest": site.largest, "call site": _short(site.name)},
        )
    total = Amount(sum(site.blocks for site in sites), sum(site.bytes for site in sites))
    yield _total(session, total, freed, f" from {counted(len(sites), 'call site')}")


def call_site_growth(session: Session, earlier: Path, order: Order) -> Iterator[Record]:
    def amounts(each: Session) -> dict[str, Amount]:
        sites = each.vm.native_blocks.call_sites()
        return {site.name or "(no name)": Amount(site.blocks, site.bytes) for site in sites}

    now = amounts(session)
    with session.other(earlier) as other:
        before = amounts(other)
    yield from growth("callsite", now, before, by_name=order == "sort:name")


def growth(
    kind: str, now: Mapping[str, Amount], before: Mapping[str, Amount], by_name: bool = False
) -> Iterator[Record]:
    """Yield a row for each call site or category that changed, and then the total."""
    differences = sorted(changes(before, now), key=lambda difference: difference.key)
    if not by_name:
        differences.sort(key=lambda difference: -abs(difference.growth[1]))
    for difference in differences:
        name, (blocks, size), (more_blocks, more_bytes) = difference.key, difference.after, difference.growth
        cells = {"+blocks": more_blocks, "+bytes": more_bytes, "blocks": blocks, "bytes": size}
        figures = {"blocks": blocks, "bytes": size, "blocks_change": more_blocks, "bytes_change": more_bytes}
        if kind == "callsite":
            yield row(CallsiteChange(callsite=name, **figures), {**cells, "call site": _short(name)})
        else:
            yield row(CategoryChange(category=name, **figures), {**cells, "category": name})
    blocks, size = (sum(difference.growth[column] for difference in differences) for column in range(2))
    text = f"Change: {blocks:+,} blocks, {size:+,} bytes."
    yield record(GrowthTotalFields(blocks_change=blocks, bytes_change=size), text)


def blocks_of_site(session: Session, query: str, freed: bool, every: bool, thorough: bool = False) -> Iterator[Record]:
    """Yield the blocks that match a query in jdmpview's form: SITE[,START[,END]] [sort:name|sort:allocsize]."""
    blocks = session.vm.native_blocks
    pattern, within, order = _parse(session, query)
    matches = matcher(pattern)
    allocations = blocks.allocations(lambda name: matches(name) or matches(name.rpartition("/")[2]), freed)
    chosen = [each for each in allocations if each.address in within]
    if order:
        chosen.sort(key=(lambda each: each.callsite or "") if order == "name" else lambda each: -each.size)
    unsafe_offsets: dict[str | None, int | None] = {}
    unsearched, limit = False, session.scope.row_limit(ROWS, every)
    for address, size, site in chosen[:limit]:
        if site not in unsafe_offsets:
            block = None if freed else blocks.at(address)
            pointer = blocks.unsafe_pointer(block) if block else None
            unsafe_offsets[site] = None if pointer is None else pointer - address
        offset = unsafe_offsets[site]
        owner = BlockOwner() if offset is None else _buffer_at(session, address + offset, thorough)
        unsearched |= owner.text == UNSEARCHED
        link = Pointer(address, "!memtag")
        shown = f"{_short(site)}  owner: {owner.text}" if owner.text not in (None, UNSEARCHED) else _short(site)
        cells = {"block": link, "bytes": size, "call site": shown}
        yield row(NativeBlockFields(address=link, size=size, callsite=site, freed=freed, owner=owner.buffer), cells)
    yield from omitted(len(chosen), limit)
    yield _total(session, Amount(len(chosen), sum(each.size for each in chosen)), freed)
    if not chosen:
        yield note(f"{'!findfreedcallsites' if freed else '!findallcallsites'} lists the call sites.")
    if unsearched:
        yield caveat(f"A block with no owner shown is {UNSEARCHED}.")


def _parse(session: Session, query: str) -> tuple[str, range, str | None]:
    query, *order = re.split(r"\s+sort:", query, maxsplit=1, flags=re.IGNORECASE)
    if order and order[0].lower() not in ("name", "allocsize"):
        raise ShellError(f"'sort:{order[0]}' is not one of sort:allocsize, sort:name")
    pattern, *words = query.split(",")
    if len(words) > 2:
        raise ShellError(f"'{query}' has more than a call site, a start and an end")
    bounds = (session.evaluate(word).as_address() for word in words)
    start, end = next(bounds, 0), next(bounds, 1 << 64)
    if start > end:
        raise ShellError(f"the start {start:#x} is above the end {end:#x}")
    return pattern, range(start, end + 1), order[0].lower() if order else None


def _short(site: str | None) -> str | None:
    """Return a source file's path with only its last folder. The rest says only where the VM was built."""
    return "/".join(site.split("/")[-2:]) if site and site.startswith("/") else site


def _total(session: Session, total: Amount, freed: bool, rest: str = "") -> Record:
    blocks = counted(total.blocks, "freed block" if freed else "block")
    partial = session.problems.partial
    text = f"{'Partial total' if partial else 'Total'}: {blocks}, {size_text(total.bytes)}{rest}."
    return record(BlockTotal(blocks=total.blocks, bytes=total.bytes, partial=partial), text)
