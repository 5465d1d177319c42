"""The passes over a PHD file's records. header.py names the format's sources.

A record gives its address as a gap from the one before, and its references as gaps from its own, so records can only be
read in order. An object's node is its record's place in the file. Every byte is read through `_signed`, which checks
the file's bounds.
"""

from typing import NamedTuple

from ddrshell.compiled.arrays import Array, Int32s, Int64Rows, Int64s, UInt8s, UInt32s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import byte_swap, load64, prefetch, unsigned_shift, wrapping_product

# A tag with one of these bits, the highest first, has the record's flags in its lower bits.
SHORT_OBJECT = 0x80
MEDIUM_OBJECT = 0x40
SHORT_PRIMITIVE_ARRAY = 0x20
# The other tags, which a byte of flags follows. They also stand for the kinds of record.
END_OF_DUMP = 3
OBJECT = 4
OLD_OBJECT_ARRAY = 5  # It has no length.
CLASS = 6
PRIMITIVE_ARRAY = 7
OBJECT_ARRAY = 8
HAS_HASH = 2
CLASS_HAS_HASH = 8
HAS_WIDE_NUMBERS = 0x10  # in a primitive array's flags
RECENT_CLASSES = 4  # A short record names its class by its place among the last so many.

PAUSED, ENDED, CUT_OFF, DAMAGED = range(4)  # why `survey` stops
# Until the classes are known, a row is a primitive array's type, or CLASS_ROW, or FIRST_KEY plus a place among `keys`.
CLASS_ROW = 8
FIRST_KEY = 9
ADDRESS, NEXT_RECENT, KEYS, CLASSES, ADDRESS_BITS, FIRST_RECENT = range(6)  # what `list_records` carries on
NODE, INSTANCE_SIZE, SUPERCLASS, NAME_START, NAME_END, FIRST_TARGET = range(6)  # what it lists of a class
HASH_FACTOR = 0x1E3779B97F4A7C15
MAX_GAP = 1 << 58  # A damaged one must not overflow.
CONVINCING_RUN = 3  # class records in a row that are unlikely to be chance
SIZE_SHIFT = 3  # Sizes are kept in units of 8 bytes.
U32 = 0xFFFF_FFFF  # It also makes a signed number of an unsigned one, so that a sum of them is no float.
PENDING = 128  # references that are looked up together
EDGE, TARGET, PLACE = range(3)  # of one of those
MISSING = -1  # in place of a node


class Dialect(NamedTuple):
    word: int  # bytes
    address_mask: int
    gap_shift: int
    short_hash: int  # bytes in every record; if 0, a long record may have a hash of 4
    array_size: int  # bytes in an array's record, for its size
    widest_length: int  # bytes, in a short primitive array
    names_class_first: int  # whether an instance's first reference may be to its class
    names_array_first: int  # whether an array's first reference is to its class, and counts in its length


class Record(NamedTuple):
    kind: int
    end: int
    gap: int
    type: int  # a place among the recent classes, a primitive type, or the address of a class, component or superclass
    hash: int
    first: int  # where its references start
    references: int
    width: int  # of each
    length: int  # of an array, or of a class's name
    size: int  # of an array, or of a class's instances; 0 if it is not recorded


class Columns(NamedTuple):
    """Each is by node."""

    addresses: Int64s
    rows: Int32s
    sizes: UInt32s
    lengths: Int32s
    hashes: Int32s  # 0 for none


class Finder(NamedTuple):
    """From an address to its node. `buckets` has where each stretch of `1 << shift` bytes starts in `order`."""

    addresses: Int64s
    order: Int32s  # the nodes by address
    buckets: Int32s
    lowest: int
    shift: int


@inlined
def _signed(file: Array, at: int, width: int) -> int:
    """Return a number of 1 to 8 bytes. Past the file's end, bytes are 0."""
    if 0 <= at <= len(file) - 8:
        return byte_swap(load64(file.ctypes.data + at)) >> (64 - 8 * width)
    word = 0
    for place in range(at, at + 8):
        word = (word << 8) | (int(file[place]) if 0 <= place < len(file) else 0)
    return word >> (64 - 8 * width)


@inlined
def _unsigned(file: Array, at: int, width: int) -> int:
    return _signed(file, at, width) & unsigned_shift(-1, 64 - 8 * width)


@inlined
def _moved(d: Dialect, address: int, gap: int) -> int:
    return (address + (max(min(gap, MAX_GAP), -MAX_GAP) << d.gap_shift)) & d.address_mask


@inlined
def _record(file: Array, at: int, d: Dialect) -> Record:
    """Return the record at a position. It may end past the file's end, and its kind may be none."""
    kind, flags = _unsigned(file, at, 1), _unsigned(file, at + 1, 1)
    type_ = references = length = size = hash_ = 0
    hash_width, width, is_long = d.short_hash, 1, kind < SHORT_PRIMITIVE_ARRAY
    if kind >= MEDIUM_OBJECT:
        gap_width, width = 1 + ((kind >> 2) & 1), 1 << (kind & 3)
        if kind >= SHORT_OBJECT:
            kind, type_, references = SHORT_OBJECT, (kind >> 5) & 3, (kind >> 3) & 3
        else:
            kind, references = OBJECT, (kind >> 3) & 7
    elif kind >= SHORT_PRIMITIVE_ARRAY:
        kind, type_, gap_width = PRIMITIVE_ARRAY, (kind >> 2) & 7, min(1 << (kind & 3), d.widest_length)
    elif kind == PRIMITIVE_ARRAY:
        type_, gap_width = flags >> 5, d.word if flags & HAS_WIDE_NUMBERS else 1
    else:
        gap_width, width = 1 << (flags >> 6), 1 << ((flags >> 4) & 3)
    if is_long and not hash_width and flags & (CLASS_HAS_HASH if kind == CLASS else HAS_HASH):
        hash_width = 4
    at += 2 if is_long else 1
    gap = _signed(file, at, gap_width)
    at += gap_width
    if kind == PRIMITIVE_ARRAY:
        length = _unsigned(file, at, gap_width)
        at += gap_width
    elif kind == CLASS:
        size = _unsigned(file, at, 4)
        at += 4
    elif kind != SHORT_OBJECT:
        type_ = _signed(file, at, d.word) & d.address_mask
        at += d.word
    if hash_width:
        hash_ = _signed(file, at, hash_width)
        hash_ = hash_ if hash_width == 4 else (hash_ & 0x7FFF) * 0x10001  # The VM repeats its 15 bits.
        at += hash_width
    if kind == CLASS:
        type_, length = _signed(file, at, d.word) & d.address_mask, _unsigned(file, at + d.word, 2)
        at += d.word + 2 + length
    if is_long and kind != PRIMITIVE_ARRAY:
        references = _unsigned(file, at, 4)
        at += 4
    end = at + references * width
    if kind == OBJECT_ARRAY:
        length = _unsigned(file, end, 4)
        end += 4
    elif kind == OLD_OBJECT_ARRAY:
        kind, length = OBJECT_ARRAY, references
    if d.array_size and PRIMITIVE_ARRAY <= kind <= OBJECT_ARRAY:
        size = 4 * _unsigned(file, end, 4)
        end += 4
    return Record(kind, end, gap, type_, hash_, at, references, width, length, size)


@kernel
def survey(file: UInt8s, position: int, address: int, most: int, d: Dialect) -> tuple[int, int, int, int, int, int]:
    """Go over at most so many records, as far as they make sense.

    Return why it stopped, the position and the address reached, and the numbers of records, classes and references.
    """
    reason, records, classes, references = PAUSED, 0, 0, 0
    while records < most:
        record = _record(file, position, d)
        following = _moved(d, address, record.gap)
        if record.kind == END_OF_DUMP:
            reason = ENDED
        elif position < len(file) and record.kind != SHORT_OBJECT and not OBJECT <= record.kind <= OBJECT_ARRAY:
            reason = DAMAGED
        elif record.end > len(file):
            reason = CUT_OFF
        elif record.kind != CLASS and (following & 7 or not following or record.length >> 31):
            reason = DAMAGED
        if reason != PAUSED:
            break
        position, address = record.end, following
        records, classes, references = records + 1, classes + (record.kind == CLASS), references + record.references
    return reason, position, address, records, classes, references


@kernel
def find_classes(file: UInt8s, position: int, d: Dialect) -> int:
    """Return the first position from this one on at which several class records follow each other, or -1."""
    for start in range(position, len(file)):
        at, run = start, 0
        while run < CONVINCING_RUN and _unsigned(file, at, 1) == CLASS:
            record = _record(file, at, d)
            if record.end > len(file) or not record.length:
                break
            at, run = record.end, run + 1
        if run == CONVINCING_RUN:
            return start
    return -1


@inlined
def _key_row(key: int, keys: Array, slots: Array, state: Array) -> int:
    """Return the row of a class's key, which is added if it is new. Return -1 if there is no room for it."""
    slot = unsigned_shift(wrapping_product(key, HASH_FACTOR), 32) & (len(slots) - 1)
    while slots[slot] and keys[slots[slot] - FIRST_KEY] != key:
        slot = (slot + 1) & (len(slots) - 1)
    if not slots[slot]:
        if state[KEYS] >= min(len(keys), len(slots) - 1):
            return -1
        keys[state[KEYS]], slots[slot] = key, FIRST_KEY + state[KEYS]
        state[KEYS] += 1
    return int(slots[slot])


@kernel
def list_records(
    file: UInt8s,
    position: int,
    first: int,
    stop: int,
    d: Dialect,
    columns: Columns,
    classes: Int64Rows,
    keys: Int64s,
    slots: Int32s,
    state: Int64s,
) -> bool:
    """Fill in the columns of these nodes, and list the classes. Return False if there are more keys than fit.

    A key is twice the address that an object's record gives for its class, plus 1 for an array.
    """
    address, bits = int(state[ADDRESS]), 0
    for node in range(first, stop):
        record = _record(file, position, d)
        position, address, row = record.end, _moved(d, address, record.gap), record.type
        target = _moved(d, address, _signed(file, record.first, record.width)) if record.references else 0
        if record.kind == SHORT_OBJECT:
            row = state[FIRST_RECENT + record.type]
        elif record.kind == CLASS:
            row, listed, name_end = CLASS_ROW, state[CLASSES], record.first - 4
            classes[listed, NODE], classes[listed, INSTANCE_SIZE] = node, record.size
            classes[listed, SUPERCLASS], classes[listed, FIRST_TARGET] = record.type, target
            classes[listed, NAME_START], classes[listed, NAME_END] = name_end - record.length, name_end
            state[CLASSES] += 1
        elif record.kind != PRIMITIVE_ARRAY:
            is_array = record.kind == OBJECT_ARRAY
            named = target if is_array and d.names_array_first else record.type
            row = _key_row(2 * named + is_array, keys, slots, state)
            if row < 0:
                return False
            if not is_array:
                state[FIRST_RECENT + state[NEXT_RECENT]] = row
                state[NEXT_RECENT] = (state[NEXT_RECENT] + 1) % RECENT_CLASSES
        columns.addresses[node], columns.rows[node] = address, row
        if PRIMITIVE_ARRAY <= record.kind <= OBJECT_ARRAY:
            columns.lengths[node] = max(record.length - (d.names_array_first if record.references else 0), 0)
            if record.size >= record.length:  # That of an array of 16 GiB has wrapped round.
                columns.sizes[node] = (record.size + 7) >> SIZE_SHIFT
        if record.hash:
            columns.hashes[node] = record.hash
        bits |= address if record.kind != CLASS else 0
    state[ADDRESS] = address
    state[ADDRESS_BITS] |= bits
    return True


@kernel
def assign_classes(columns: Columns, final_rows: Int32s, rules: Int64Rows, alignment: int, counts: Int64Rows) -> None:
    """Give each node its final row, and a size if it has none, and count objects and bytes by row.

    A rule is the bytes of an object with no elements, those of an element, and the fewest that an object takes.
    """
    for node in range(len(columns.rows)):
        row = columns.rows[node] = final_rows[columns.rows[node]]
        if not columns.sizes[node]:
            size = rules[row, 0] + (rules[row, 1] * columns.lengths[node] if rules[row, 1] else 0)
            columns.sizes[node] = max((size + alignment - 1) & -alignment, rules[row, 2]) >> SIZE_SHIFT
        counts[row, 0] += 1
        counts[row, 1] += int(columns.sizes[node]) << SIZE_SHIFT


@kernel
def fill_buckets(finder: Finder) -> int:
    """Fill in the buckets. Return how many objects have the address of another."""
    bucket, previous, repeated = 0, -1, 0
    for place in range(len(finder.order)):
        address = finder.addresses[finder.order[place]]
        while bucket <= (address - finder.lowest) >> finder.shift:
            finder.buckets[bucket] = place
            bucket += 1
        previous, repeated = address, repeated + (address == previous)
    for rest in range(bucket, len(finder.buckets)):
        finder.buckets[rest] = len(finder.order)
    return repeated


@inlined
def _bucket(finder: Finder, address: int) -> int:
    return max(min((address - finder.lowest) >> finder.shift, len(finder.buckets) - 2), 0)


@inlined
def _node_at(finder: Finder, address: int) -> int:
    bucket = _bucket(finder, address)
    low, high = int(finder.buckets[bucket]), int(finder.buckets[bucket + 1])
    while low < high:
        middle = (low + high) >> 1
        node = int(finder.order[middle])
        if finder.addresses[node] == address:
            return node
        if finder.addresses[node] < address:
            low = middle + 1
        else:
            high = middle
    return MISSING


@kernel
def find_nodes(finder: Finder, addresses: Int64s, nodes: Int32s) -> None:
    for position in range(len(addresses)):
        nodes[position] = _node_at(finder, addresses[position])


@inlined
def _resolve(finder: Finder, pending: Array, count: int, targets: Array) -> None:
    """Turn addresses into nodes. Each read needs the one before, so many are asked for at once, in stages."""
    for number in range(count):
        place = pending[number, PLACE] = finder.buckets[_bucket(finder, pending[number, TARGET])]
        prefetch(finder.order.ctypes.data + 4 * place)
    for number in range(count):
        prefetch(finder.addresses.ctypes.data + 8 * finder.order[min(pending[number, PLACE], len(finder.order) - 1)])
    for number in range(count):
        targets[pending[number, EDGE]] = _node_at(finder, pending[number, TARGET])


@kernel
def link(
    file: UInt8s,
    position: int,
    first: int,
    stop: int,
    d: Dialect,
    finder: Finder,
    rows: Int32s,
    mirrors: Int64s,
    added: Int32s,
    offsets: UInt32s,
    targets: Int32s,
    pending: Int64Rows,
) -> None:
    """Write the edges of these nodes from `targets[offsets[first]]` on, and where each node's end.

    `mirrors` has the address of each row's class. After a node's own edges come as many free places as
    `offsets[node + 1]` held, and last the node that `added` has for its row, if any.
    """
    edge, addresses, waiting = offsets[first] & U32, finder.addresses, 0
    for node in range(first, stop):
        record = _record(file, position, d)
        position, row = record.end, rows[node]
        for number in range(record.references):
            target = _moved(d, addresses[node], _signed(file, record.first + number * record.width, record.width))
            if number or not (d.names_class_first and record.kind != CLASS and target == mirrors[row]):
                prefetch(finder.buckets.ctypes.data + 4 * _bucket(finder, target))
                pending[waiting, EDGE], pending[waiting, TARGET] = edge, target
                edge, waiting = edge + 1, waiting + 1
                if waiting == len(pending):
                    _resolve(finder, pending, waiting, targets)
                    waiting = 0
        edge += offsets[node + 1]
        if added[row] != MISSING:
            targets[edge] = added[row]
            edge += 1
        offsets[node + 1] = edge
    _resolve(finder, pending, waiting, targets)
