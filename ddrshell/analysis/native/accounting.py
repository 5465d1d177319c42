"""What explains each byte that a core holds, and what is left over."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.native.areas import known_areas
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.model.block_table import Mask, Words
from ddrshell.model.vm import Vm
from ddrshell.target.memory import END, Memory

Ranges = Iterable[tuple[int, int]]


class UntaggedRange(NamedTuple):
    """Untagged memory in one segment of the core."""

    start: int
    end: int
    bytes: int
    written: int  # without the pages that are all zeros, which the process may never have touched


class Coverage(NamedTuple):
    explained: dict[str, int]
    untagged: list[UntaggedRange]

    @property
    def by_use(self) -> dict[str, int]:
        written = sum(stretch.written for stretch in self.untagged)
        blank = sum(stretch.bytes for stretch in self.untagged) - written
        known = {use: size for use, size in self.explained.items() if size}
        return known | {"untagged": written, "untagged, all zeros": blank}


def coverage(vm: Vm) -> Coverage:
    """Return what each byte of the core was used for. A byte counts under the first use that claims it."""
    blocks = [np.column_stack([table.headers, table.ends]) for table in vm.native_blocks.tables()]
    uses = {"tagged blocks": np.concatenate([_array(()), *blocks])}
    listed: dict[str, list[tuple[int, int]]] = {}
    for area in known_areas(vm):
        listed.setdefault("thread stacks" if area.is_stack else area.use, []).append((area.start, area.end))
    with vm.problems.guard("the extent of the Java heap"):
        uses["Java heap"] = _array((space.start, space.end) for space in vm.heap_shape.spaces())
    uses |= {use: _array(ranges) for use, ranges in listed.items()}
    with vm.problems.guard("the extent of the class metadata"):
        uses["class metadata"] = _array(_segments_with(vm.memory, vm.native_blocks.class_metadata()))
    with vm.problems.guard("the extent of the libraries and mapped files"):
        uses["libraries and mapped files"] = _array(_files(vm))
    held = _array((extent.start, extent.end) for extent in vm.memory.extents)
    edges = np.unique(np.concatenate([ranges.ravel() for ranges in (held, *uses.values())]))
    starts, lengths = edges[:-1], np.diff(edges)
    left, explained = _is_in_ranges(held, starts), {}
    for use, ranges in uses.items():
        claimed = left & _is_in_ranges(ranges, starts)
        explained[use], left = int(lengths[claimed].sum()), left & ~claimed
    return Coverage(explained, list(_untagged_ranges(vm.memory, starts[left], lengths[left])))


def _array(ranges: Ranges) -> Words:
    clipped = [(start, min(end, END - 1)) for start, end in ranges if 0 <= start < min(end, END)]
    return np.array(clipped, np.uint64).reshape(-1, 2)


def _is_in_ranges(ranges: Words, addresses: Words) -> Mask:
    begun, ended = (np.searchsorted(np.sort(column), addresses, side="right") for column in ranges.T)
    return begun > ended


def _segments_with(memory: Memory, addresses: Iterable[int]) -> Ranges:
    pages = {address & -SMALLEST_PAGE for address in addresses}
    return {(extent.start, extent.end) for extent in map(memory.extent_at, filter(memory.readable, pages))}


def _files(vm: Vm) -> Iterator[tuple[int, int]]:
    """Yield the ranges of mapped files, and of the zero-filled data that follows what a library maps."""
    for module in vm.target.modules:
        yield from ((mapping.start, mapping.end) for mapping in module.mappings)
        yield from ((segment.start, segment.end) for segment in module.segments)


def _untagged_ranges(memory: Memory, starts: Words, lengths: Words) -> Iterator[UntaggedRange]:
    for extent in memory.extents:
        part = slice(*np.searchsorted(starts, np.array([extent.start, min(extent.end, END - 1)], np.uint64)))
        here, sizes = starts[part], lengths[part]
        if len(here):
            large = zip(here[sizes >= SMALLEST_PAGE].tolist(), sizes[sizes >= SMALLEST_PAGE].tolist(), strict=True)
            total, blank = int(sizes.sum()), sum(_blank_bytes(memory, start, start + size) for start, size in large)
            yield UntaggedRange(int(here[0]), int(here[-1] + sizes[-1]), total, total - blank)


def _blank_bytes(memory: Memory, start: int, end: int) -> int:
    blank = 0
    for low, high, buffer, offset in memory.held(start + -start % SMALLEST_PAGE, end & -SMALLEST_PAGE):
        words = np.frombuffer(buffer, np.uint64, (high - low) // SMALLEST_PAGE * SMALLEST_PAGE // 8, offset)
        pages = words.reshape(-1, SMALLEST_PAGE // 8)
        blank += int((np.bitwise_or.reduce(pages, axis=1) == 0).sum()) * SMALLEST_PAGE
    return blank
