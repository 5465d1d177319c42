"""How a backend describes its heap, as plain data. The kernels in `analysis.heap` do the walking."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ddrshell.model.classes import JavaClass

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_COUNT = (1 << 31) - 1
MAX_OBJECTS = (1 << 31) - 3
SIZE_SHIFT = 3  # Sizes are kept in 32 bits, in units of 8 bytes.
# An edge is a node, or BROKEN, or for a weak one, WEAK - node.
BROKEN = -1
WEAK = -2


class Space(NamedTuple):
    """A space, region or page. No object starts outside one whose `used` is above 0 or unknown."""

    kind: str  # "eden", "survivor", "old", "humongous", "young small", "arraylet leaf", "free", ...
    start: int
    end: int  # of what is committed
    used: int | None  # bytes, garbage included; None if the VM keeps no such figure


class FreeRule(NamedTuple):
    """Free memory between objects: the 32 bits at `tag_offset`, under `tag_mask`, equal `tag_value`.

    It is `fixed_size` bytes long, or if that is 0, `(the 64 bits at size_offset >> size_shift) * size_scale`.
    """

    tag_offset: int
    tag_mask: int
    tag_value: int
    fixed_size: int = 0
    size_offset: int = 0
    size_shift: int = 0
    size_scale: int = 1


class MarkMap(NamedTuple):
    """Bit `i % 64` of word `i // 64` at `address` is set if an object starts at `origin + (i << shift)`."""

    address: int
    origin: int
    shift: int

    def words_for(self, start: int, end: int) -> range:
        """Return the numbers of the words that have the bits of this part of the heap."""
        first, last = ((edge - self.origin) >> self.shift >> 6 for edge in (start, end - 1))
        return range(first, last + 1)


class Span(NamedTuple):
    """Objects lie back to back from `start` to `end`, or with `marks`, wherever a bit is set.

    The unused part of an allocation buffer belongs to no span. The last object may not reach past `end`.
    """

    start: int
    end: int
    free: Sequence[FreeRule] = ()  # The first that matches applies.
    min_extent: int = 0  # where the allocator hands out no less than this
    marks: MarkMap | None = None

    def without(self, gaps: Sequence[range]) -> Iterator["Span"]:
        """Yield the pieces that lie outside the gaps, which must be in address order."""
        start = self.start
        for index in range(bisect_right(gaps, start, key=lambda gap: gap.stop), len(gaps)):
            gap = gaps[index]
            if gap.start >= self.end:
                break
            if start < gap.start:
                yield self._replace(start=start, end=gap.start)
            start = max(start, gap.stop)
        if start < self.end:
            yield self._replace(start=start)


class HeaderFormat(NamedTuple):
    """Objects are of one class if `(the class_size bytes at class_offset >> class_shift) & class_mask` is equal."""

    class_offset: int
    class_size: int  # 4 or 8
    class_shift: int
    class_mask: int
    alignment: int
    min_size: int
    # A bit of that word, before the shift: a move has stored the object's 4-byte hash at its rule's `hash_offset`,
    # or after an array's last element. That may lengthen the step to the next object, but not the counted size.
    hash_flag: int = 0
    # Where an array with a count of 0 keeps a second one. If that is 0 too, it takes `split_header` bytes;
    # otherwise it is irregular.
    split_count_offset: int = 0
    split_header: int = 0


class SizeRule(NamedTuple):
    """`base + count * scale` bytes, then `count * bitmap_bits` bits in whole words; aligned as the format says.

    The count is the 32 bits at `count_offset`, if `scale` is not 0. An array's elements start at `base`.
    An object with a count above `largest_count` is irregular: `Objects` and `extent_of` are asked about it.
    Where the bytes in memory are not the VM's own, the size that counts is `counted_base + count * counted_scale`.
    """

    base: int
    count_offset: int = 0
    scale: int = 0
    bitmap_bits: int = 0
    largest_count: int = MAX_COUNT
    hash_offset: int = 0
    counted_base: int = 0
    counted_scale: int = 0


class Relocation(NamedTuple):
    """A page whose objects' new heap offsets are in a hash table of 64-bit entries, probed from Wang's 32-bit mix.

    An entry is `(old offset - start >> alignment_shift) << index_shift | new offset << offset_shift | flags`.
    """

    start: int  # heap offsets
    end: int
    alignment_shift: int
    table: int
    length: int  # a power of two
    empty: int
    index_shift: int
    offset_shift: int
    retained: bool  # An object with no entry is still in place; otherwise a reference to it dangles.


class Colour(NamedTuple):
    shift: int
    missed: Sequence[int]  # Indexes into `relocations`. The first of these sets that has the page applies.


class Colouring(NamedTuple):
    """The colour is `word >> bits_shift & 0xFFFF`. A word with nothing but its colour is null if `coloured_null`.

    The heap offset is `(word without its colour >> colour.shift) - offset_base`, and the address `view + offset`.
    """

    bits_shift: int
    colours: Mapping[int, Colour]  # Any other is broken.
    coloured_null: bool
    offset_base: int
    offset_max: int
    view: int
    relocations: Sequence[Sequence[Relocation]]  # at most two sets


class HeaderForwarding(NamedTuple):
    """An object in `sources` whose first 64 bits, under `tag_mask`, equal `tag_value` is now at `bits & -8`."""

    tag_mask: int
    tag_value: int
    sources: Sequence[range]


class ReferenceFormat(NamedTuple):
    """A field or an element of `size` bytes is null if 0, and otherwise `base + (word << shift)`, or coloured."""

    size: int
    base: int = 0
    shift: int = 0
    colouring: Colouring | None = None
    forwarding: HeaderForwarding | None = None  # only while a collection is copying


class ReferenceOffsets(NamedTuple):
    """Where many classes have references. For a class that is not `is_done`, the fields must be read."""

    is_done: "NDArray[Any]"  # By class. Never an array class, or one with weak fields.
    holders: "NDArray[Any]"  # By offset: a position among the classes, in rising order.
    offsets: "NDArray[Any]"


class ObjectList(ABC):
    """The objects of a dump that has an index of them. An object's node is its place in address order."""

    classes: Mapping[int, JavaClass]  # by the key in their objects' headers; their order gives them rows from 1
    starts: "NDArray[Any]"  # a bit for every 8 bytes of the spaces
    ranks: "NDArray[Any]"  # how many objects come before each word of those
    rows: "NDArray[Any]"
    sizes: "NDArray[Any]"  # shifted by SIZE_SHIFT

    @abstractmethod
    def count_references(self, counts: "NDArray[Any]") -> None:
        """Write how many of each node's references are not null."""

    @abstractmethod
    def link(
        self,
        fields: Sequence[Sequence[int]],
        weak: Sequence[int],
        kept: "NDArray[Any]",
        offsets: "NDArray[Any]",
        targets: "NDArray[Any]",
    ) -> None:
        """Write each node's edges from `offsets[node]` on: `kept[row]` unless it is BROKEN, and then its references.

        `fields[row]` has the offsets of all reference fields, in order. The first `weak[row]` are weak.
        """


class HeapShape(ABC):
    """A backend's description of its heap. Damage goes to the VM's `problems`, and what could be read is returned."""

    omits_objects = False  # An intact dump of this kind leaves some out, so a reference to none is no damage.

    @abstractmethod
    def spaces(self) -> Sequence[Space]:
        """Return the spaces, in address order."""

    @abstractmethod
    def capacity(self) -> int | None:
        """Return the bytes that the heap may grow to."""

    @abstractmethod
    def unwalkable(self) -> str | None:
        """Return why objects can be found only by following references, as a clause; None if `spans` has them all."""

    @abstractmethod
    def spans(self) -> Sequence[Span]:
        """Return the spans, which do not overlap. It is not called if the heap is unwalkable."""

    @abstractmethod
    def header_format(self) -> HeaderFormat: ...

    @abstractmethod
    def reference_format(self) -> ReferenceFormat: ...

    @abstractmethod
    def size_rule(self, java_class: JavaClass) -> SizeRule:
        """Return the rule that gives what `Objects.size_of` gives for the class's objects."""

    @abstractmethod
    def extent_of(self, address: int) -> int:
        """Return the step from an irregular object to the next one."""

    def object_list(self) -> ObjectList | None:
        """Return the objects, if they are known without a walk."""
        return None

    def totals(self) -> Sequence[tuple[JavaClass, int, int]] | None:
        """Return the objects and bytes of each class of the `object_list`, and report what the dump has lost."""
        return None

    def class_key(self, java_class: JavaClass) -> int | None:
        """Return what `HeaderFormat` reads from the headers of the class's objects, if known. It only saves time."""
        return None

    def reference_offsets(self, classes: Sequence[JavaClass]) -> ReferenceOffsets | None:
        """Return where the classes' instances have references, or None if there is no fast path to that."""
        return None

    def size_basis(self) -> str | None:
        """Return what the sizes of objects assume, as a sentence; None if they are the VM's own."""
        return None

    def garbage_caveat(self) -> str | None:
        """Return a sentence that must go with any count that includes garbage, if there is one."""
        return None


class ListedHeap(HeapShape):
    """A heap whose dump lists objects and references, and has neither memory nor roots. There is nothing to walk.

    An object's node is its place in the arrays.
    """

    classes: Mapping[int, JavaClass]  # by row, from 1 and in order
    addresses: "NDArray[Any]"
    rows: "NDArray[Any]"
    sizes: "NDArray[Any]"  # in units of 8 bytes
    lengths: "NDArray[Any]"  # of arrays
    order: "NDArray[Any]"  # the nodes by address
    references: int  # at most

    @abstractmethod
    def counts(self) -> Sequence[Sequence[int]]:
        """Return objects and bytes by row, and report what the dump has lost."""

    @abstractmethod
    def nodes_at(self, addresses: "NDArray[Any]") -> "NDArray[Any]":
        """Return the node at each address, or -1."""

    @abstractmethod
    def link(self, added: "NDArray[Any]", offsets: "NDArray[Any]", targets: "NDArray[Any]") -> None:
        """Write each node's references to `targets`, as nodes or -1, and where they end to `offsets[node + 1]`.

        After them come as many free places as that entry held, and last `added[row]`, unless it is -1.
        """

    def node_from(self, address: int) -> int | None:
        """Return the node of the last object that starts at or before an address."""
        place = bisect_right(self.order, address, key=self.addresses.item)
        return int(self.order[place - 1]) if place else None

    def spaces(self) -> Sequence[Space]:
        return ()

    def capacity(self) -> int | None:
        return None

    def unwalkable(self) -> None:
        return None

    def spans(self) -> Sequence[Span]:
        return ()

    def header_format(self) -> HeaderFormat:
        return HeaderFormat(0, 4, 0, 0, 8, 8)

    def reference_format(self) -> ReferenceFormat:
        return ReferenceFormat(8)

    def size_rule(self, java_class: JavaClass) -> SizeRule:
        return SizeRule(java_class.instance_size or 0)

    def extent_of(self, address: int) -> int:
        return 0
