"""The address space of the dumped process. A read gives the dump's bytes or raises a Fault, never zeros."""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from mmap import mmap
from typing import TYPE_CHECKING, Any, NamedTuple

from ddrshell.arch.byte_order import BIG, LITTLE, ByteOrder
from ddrshell.arch.cpu import SMALLEST_PAGE
from ddrshell.plumbing.errors import Damaged, Fault

if TYPE_CHECKING:
    from numpy.typing import NDArray

MIN_RARE_BYTES = 4  # Fewer are found too often by chance.
WORD = 8
END = 1 << 64
NOT_MAPPED = "not mapped"
LEFT_OUT = "left out of the core"
CUT_OFF = "cut off the end of the core file"


class Extent(NamedTuple):
    """Addresses `start` to `end` are the bytes of `buffer` from `offset`."""

    start: int
    end: int
    buffer: mmap | bytes
    offset: int


NOWHERE = (0, 0, b"", 0)
NEARBY_BITS = 20  # `Memory.nearby` has one extent for each MiB of addresses.


class Gap(NamedTuple):
    """Addresses that the process had and the core does not."""

    start: int
    end: int
    reason: str


# Finds a left-out address in a mapped file, or says why it cannot. None: no file is mapped there.
FileSource = Callable[[int], Extent | str | None]


def _reader(code: str) -> Callable[["Memory", int], int]:
    size, little, big = LITTLE.layout(code).size, LITTLE.layout(code).unpack_from, BIG.layout(code).unpack_from

    def read(memory: "Memory", address: int) -> int:
        unpack_from = little if memory.order is LITTLE else big
        start, end, buffer, offset = memory.nearby.get(address >> NEARBY_BITS, NOWHERE)
        if start <= address <= end - size:
            return unpack_from(buffer, offset + address - start)[0]  # type: ignore[no-any-return]
        return unpack_from(memory.read(address, size))[0]  # type: ignore[no-any-return]

    return read


class Memory:
    def __init__(
        self,
        extents: Iterable[Extent],
        gaps: Iterable[Gap] = (),
        files: FileSource | None = None,
        order: ByteOrder = LITTLE,
        page_size: int = SMALLEST_PAGE,
    ) -> None:
        self.order, self.page_size = order, page_size
        self.extents = sorted(extents, key=lambda extent: extent.start)
        self.gaps = sorted(gaps)
        self.files = files
        # The last extent found in each stretch of addresses, as a plain tuple, which unpacks three times as fast.
        self.nearby: dict[int, tuple[int, int, mmap | bytes, int]] = {}
        self._starts = [extent.start for extent in self.extents]
        self._gap_starts = [gap.start for gap in self.gaps]

    u8, u16, u32, u64 = _reader("B"), _reader("H"), _reader("I"), _reader("Q")
    i8, i16, i32, i64 = _reader("b"), _reader("h"), _reader("i"), _reader("q")

    def extent_at(self, address: int) -> Extent:
        position = bisect_right(self._starts, address) - 1
        if position >= 0 and address < self.extents[position].end:
            self.nearby[address >> NEARBY_BITS] = self.extents[position][:]
            return self.extents[position]
        reason = self.why_missing(address)
        in_file = self.files(address) if self.files else None
        if not isinstance(in_file, Extent):
            if in_file:
                reason = f"{CUT_OFF if reason == CUT_OFF else LEFT_OUT}, and {in_file}"
            raise Fault(address, reason)
        # Where the core has the bytes, they win over the file's.
        start = max(in_file.start, self.extents[position].end if position >= 0 else 0)
        end = min(in_file.end, self._starts[position + 1] if position + 1 < len(self._starts) else END)
        extent = Extent(start, end, in_file.buffer, in_file.offset + start - in_file.start)
        self.nearby[address >> NEARBY_BITS] = extent[:]
        return extent

    def why_missing(self, address: int) -> str:
        """Return why the core lacks an address that is in none of its extents."""
        gap = self.gaps[bisect_right(self._gap_starts, address) - 1] if self.gaps else None
        return gap.reason if gap and gap.start <= address < gap.end else NOT_MAPPED

    def pieces(self, address: int, size: int) -> Iterator[Extent]:
        """Yield the extents that hold exactly this range, without a copy. Raise Fault where one is missing."""
        if size < 0:
            raise Damaged(f"the length {size} at {address:#x} is negative", address)
        stop = address + size
        while address < stop:
            start, end, buffer, offset = self.extent_at(address)
            yield Extent(address, min(end, stop), buffer, offset + address - start)
            address = end

    def read(self, address: int, size: int) -> bytes:
        start, end, buffer, offset = self.nearby.get(address >> NEARBY_BITS, NOWHERE)
        if not start <= address < end and size:
            start, end, buffer, offset = self.extent_at(address)
        if 0 <= size <= end - address:
            offset += address - start
            return buffer[offset : offset + size]
        pieces = list(self.pieces(address, size))
        return b"".join(buffer[offset : offset + end - start] for start, end, buffer, offset in pieces)

    def readable(self, address: int, size: int = 1) -> bool:
        try:
            list(self.pieces(address, size))
        except Damaged:
            return False
        return True

    def integer(self, address: int, size: int, signed: bool = False) -> int:
        return self.order.number(self.read(address, size), signed)

    def array(self, code: str, address: int, count: int) -> tuple[int, ...]:
        """Return `count` integers of one `struct` format code."""
        data = self.read(address, count * self.order.layout(code).size)
        return struct.unpack(f"{self.order.prefix}{max(count, 0)}{code}", data)

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return self.array("Q", address, count)

    def c_string(self, address: int, limit: int = 1 << 16) -> str:
        text = b""
        for start, end, buffer, offset in self.pieces(address, limit):
            stop = buffer.find(b"\0", offset, offset + end - start)
            text += buffer[offset : stop if stop >= 0 else offset + end - start]
            if stop >= 0:
                return text.decode(errors="backslashreplace")
        raise Damaged(f"the string at {address:#x} has no end within {limit:,} bytes", address)

    def held(self, start: int = 0, end: int = END) -> Iterator[Extent]:
        """Yield the parts of a range that the core itself holds, in address order."""
        return self.places(start, end)

    def prepare(self, addresses: "NDArray[Any]", sizes: "NDArray[Any] | int") -> None:
        """Make these bytes ready for a reader of the extents' buffers. A heap dump's are copied there on demand."""

    def prepare_all(self) -> None:
        """Make all bytes ready for a reader of the extents' buffers."""

    def places(self, start: int, end: int) -> Iterator[Extent]:
        """Yield what `held` would, but leave it to the caller to `prepare` the bytes that it reads."""
        for position in range(max(bisect_right(self._starts, start) - 1, 0), len(self.extents)):
            extent = self.extents[position]
            if extent.start >= end:
                return
            low, high = max(start, extent.start), min(end, extent.end)
            if low < high:
                yield Extent(low, high, extent.buffer, extent.offset + low - extent.start)

    def own_bytes(self, address: int, size: int) -> bytes:
        """Return as much from an address on as the core itself holds, with no help from files."""
        data = b""
        for start, end, buffer, offset in self.held(address, address + size):
            if start != address + len(data):
                break
            data += buffer[offset : offset + end - start]
        return data

    def find(self, needle: bytes, start: int = 0, end: int = END) -> Iterator[int]:
        """Yield every address in the core where `needle` starts, also across two adjacent segments."""
        # Much of a core is zeros, where the search for a needle that ends in zeros cannot skip ahead.
        head = needle.rstrip(b"\0") if len(needle.strip(b"\0")) >= MIN_RARE_BYTES else needle
        for low, high, buffer, offset in self.held(start, end):
            stop = offset + high - low
            position = buffer.find(head, offset, stop)
            while 0 <= position <= stop - len(needle):
                if buffer[position : position + len(needle)] == needle:
                    yield low + position - offset
                position = buffer.find(head, position + 1, stop)
            for address in range(max(low, high - len(needle) + 1), min(high, end - len(needle) + 1)):
                starts_well = buffer[offset + address - low : stop] == needle[: high - address]
                if starts_well and self.readable(address, len(needle)) and self.read(address, len(needle)) == needle:
                    yield address
