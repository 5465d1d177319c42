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
    counted,
    matcher,
    note,
    omitted,
    record,
    row,
    size_text,
)
from ddrshell.javalib.direct_buffers import QUICK, Owners
from ddrshell.model.native_blocks import Amount, Block, CallSite

Order = Literal["sort:allocsize", "sort:name"]
ROWS = 100
UNSEARCHED = f"not among the newest {QUICK:,} direct buffers; --owners searches them all"


class _Change(Fields):
    blocks: int
    bytes: int
    blocks_change: int
    bytes_change: int


class CallsiteChange(_Change, kind="callsite_change"):
    callsite: str


class CategoryChange(_Change, kind="category_change"):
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


class TotalFields(Fields, kind="total"):
    blocks_change: int
    bytes_change: int


class NativeBlockFields(Fields, kind="native_block"):
    address: Pointer
    size: int
    callsite: str | None
    freed: bool
    owner: Pointer | None


class Ownership(NamedTuple):
    buffer: Pointer | None = None
    text: str | None = None


def ownership(session: Session, pointer: int | None, thorough: bool) -> Ownership:
    """`pointer` is None for a block that did not come from Unsafe, and then nothing is read."""
    if pointer is None:
        return Ownership()
    owners = session.service(Owners)
    owner = owners.of(pointer, thorough)
    if owner is None:
        return Ownership(None, None if owners.exhausted else UNSEARCHED)
    if owner.buffer is None:
        return Ownership(
            None, f"a dead buffer that awaits its cleaner {Pointer(owner.cleaner.address, '!elementinfo')}"
        )
    link = Pointer(owner.buffer.address, "!elementinfo")
    return Ownership(link, f"DirectByteBuffer {link}")


def owner_of(session: Session, block: Block, thorough: bool) -> Ownership:
    return ownership(session, session.vm.native_blocks.unsafe_pointer(block), thorough)


def call_sites(session: Session, order: Order, freed: bool = False) -> Iterator[Record]:
    sites = session.vm.native_blocks.call_sites(freed)
    for site in sorted(sites, key=lambda site: site.name or "") if order == "sort:name" else sites:
        yield row(
            CallsiteFields(callsite=site.name, blocks=site.blocks, bytes=site.bytes, largest=site.largest),
            {"blocks": site.blocks, "bytes": site.bytes, "largest": site.largest, "call site": _short(site.name)},
        )
    total = Amount(sum(site.blocks for site in sites), sum(site.bytes for site in sites))
    yield _total(session, total, freed, f" from {counted(len(sites), 'call site')}")


def call_site_growth(session: Session, earlier: Path, order: Order) -> Iterator[Record]:
    def amounts(each: Session) -> dict[str, Amount]:
        return {_name(site): Amount(site.blocks, site.bytes) for site in each.vm.native_blocks.call_sites()}

    now = amounts(session)
    with session.other(earlier) as other:
        before = amounts(other)
    yield from growth("callsite", now, before, by_name=order == "sort:name")


def growth(
    kind: str, now: Mapping[str, Amount], before: Mapping[str, Amount], by_name: bool = False
) -> Iterator[Record]:
    change = {name: now.get(name, Amount()).minus(before.get(name, Amount())) for name in sorted({*now, *before})}
    changed = [name for name in change if any(change[name])]
    for name in changed if by_name else sorted(changed, key=lambda name: -abs(change[name].bytes)):
        (blocks, size), (more_blocks, more_bytes) = now.get(name, Amount()), change[name]
        cells: dict[str, object] = {"+blocks": more_blocks, "+bytes": more_bytes, "blocks": blocks, "bytes": size}
        cells |= {"call site": _short(name)} if kind == "callsite" else {kind: name}
        figures = {"blocks": blocks, "bytes": size, "blocks_change": more_blocks, "bytes_change": more_bytes}
        is_site = kind == "callsite"
        yield row(
            CallsiteChange(callsite=name, **figures) if is_site else CategoryChange(category=name, **figures), cells
        )
    blocks, size = (sum(amount[column] for amount in change.values()) for column in range(2))
    yield record(TotalFields(blocks_change=blocks, bytes_change=size), f"Change: {blocks:+,} blocks, {size:+,} bytes.")


def blocks_of_site(session: Session, query: str, freed: bool, every: bool, thorough: bool = False) -> Iterator[Record]:
    """`query` is as jdmpview takes it: SITE[,START[,END]] [sort:name|sort:allocsize]."""
    blocks = session.vm.native_blocks
    pattern, within, order = _parse(session, query)
    matches = matcher(pattern)
    found = blocks.allocations(lambda name: matches(name) or matches(name.rpartition("/")[2]), freed)
    chosen = [each for each in found if each.address in within]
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
        owner = ownership(session, None if offset is None else address + offset, thorough)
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


def _name(site: CallSite) -> str:
    return site.name or "(no name)"


def _short(site: str | None) -> str | None:
    """A source file with one folder: the rest says only where the VM was built."""
    return "/".join(site.split("/")[-2:]) if site and site.startswith("/") else site


def _total(session: Session, total: Amount, freed: bool, rest: str = "") -> Record:
    blocks = counted(total.blocks, "freed block" if freed else "block")
    partial = session.problems.partial
    text = f"{'Partial total' if partial else 'Total'}: {blocks}, {size_text(total.bytes)}{rest}."
    return record(BlockTotal(blocks=total.blocks, bytes=total.bytes, partial=partial), text)
