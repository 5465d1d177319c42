"""The first pass: which records are whole, where their objects start, and which records each page of ids needs."""

from typing import NamedTuple

from ddrshell.backends.hprof import format as f
from ddrshell.backends.hprof.catalogue import PAGE_SHIFT
from ddrshell.backends.hprof.kernels import records as r
from ddrshell.backends.hprof.kernels.records import (
    Numbers,
    address_of,
    element_count,
    id_at,
    is_address,
    record_length,
    slot_of,
    surveyed_length,
    u32,
)
from ddrshell.compiled.arrays import Int64Rows, Int64s, UInt8s
from ddrshell.compiled.calling import inlined, kernel
from ddrshell.compiled.machine import load8, prefetch

GRANULE_SHIFT = 20  # The image has room for each such piece of the ids that has an object.
GRANULE_WORDS = 1 << (GRANULE_SHIFT - 9)  # of the bitmap
GRANULE_PAGES = 1 << (GRANULE_SHIFT - PAGE_SHIFT)
PLACE_BITS = 21
NEAR = 4096  # bytes of other records that a visit passes over, sooner than end
# What `survey` counts, and why it stops.
LISTED, ID_BITS, PLAIN_IDS, ODD_IDS, HAS_FLATTENED, LAST_OBJECT, NEEDED = range(7)
DONE, FULL, OVERRUN, UNKNOWN, SHORT, AFTER_LARGE = range(6)
# What `mark` counts. A fault has a count, and then the position of the first.
GRANULES, VISITS, NO_ADDRESS, FIRST_NO_ADDRESS, REPEATED, FIRST_REPEATED = range(6)
PAGE, START, STOP = range(3)  # of a visit: a stretch of the file that has objects of one page
ADDRESS, TAG, CLASS, COUNT = range(4)  # of a sample. A primitive array's class is its type code.


class Marks(NamedTuple):
    """Granules get their places, and pages their numbers, in the order in which they are met."""

    granules: Int64s  # a hash table of a granule + 1, shifted, with its place
    bits: Int64s  # one for every 8 bytes
    latest: Int64s  # each page's last visit + 1
    visits: Int64Rows
    samples: Int64Rows
    counts: Int64s


@kernel
def survey(
    window: UInt8s, base: int, end: int, size: int, id_size: int, listed: Int64s, counts: Int64s
) -> tuple[int, int, int]:
    """Go over a window that starts at `base`, in a segment that ends at `end`, in a file of this size.

    It lists classes and roots. Return the position reached, its segment's end, and why it stopped.
    """
    position, stop, reason = base, base + len(window), DONE
    bits = plain = last = 0
    while position < stop and reason == DONE:
        at = window.ctypes.data + position - base
        tag, held, room = load8(at), stop - position, min(end, size) - position
        if room <= 0:
            if tag != f.SEGMENT or held < f.RECORD_HEADER:
                break
            position += f.RECORD_HEADER  # jhsdb may give each object a segment of its own.
            end = position + u32(at + 5)
            continue
        prefetch(at + r.AHEAD)
        length = record_length(at, min(room, held), id_size) if tag != f.SEGMENT else 0
        if not 0 < length <= room:
            reason = OVERRUN if length else UNKNOWN
            break
        if length >= r.LARGE and tag == f.PRIMITIVE_ARRAY:
            reason = AFTER_LARGE
        elif length > held:
            counts[NEEDED], reason = length, SHORT
            break
        if f.INSTANCE <= tag <= f.PRIMITIVE_ARRAY:
            last = position
        elif counts[LISTED] == len(listed):
            reason = FULL
            break
        else:
            listed[counts[LISTED]] = position
            counts[LISTED] += 1
        if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY:
            key = id_at(at + 1, id_size)
            if is_address(key):
                bits, plain = bits | key, plain + 1
            else:
                counts[ODD_IDS] += 1
                counts[HAS_FLATTENED] |= key == f.FIRST_FLATTENED
        position += length
    counts[ID_BITS] |= bits
    counts[PLAIN_IDS] += plain
    counts[LAST_OBJECT] = max(counts[LAST_OBJECT], last)
    return position, end, reason


@kernel
def list_ids(window: UInt8s, id_size: int, ids: Int64s, lengths: Int64s, count: int) -> int:
    """Add the id and the record's length of each class and object to the `count` that are listed. Return the count."""
    position = 0
    while position < len(window) and 0 <= count < min(len(ids), len(lengths)):
        at = window.ctypes.data + position
        length = surveyed_length(at, len(window) - position, id_size)
        if not length:
            break
        if f.CLASS_DUMP <= load8(at) <= f.PRIMITIVE_ARRAY:
            ids[count], lengths[count] = id_at(at + 1, id_size), length
            count += 1
        position += length
    return count


@inlined
def _place_of(m: Marks, granule: int) -> int:
    slot = slot_of(granule + 1, m.granules)
    while m.granules[slot] and (m.granules[slot] >> PLACE_BITS) != granule + 1:
        slot = (slot + 1) & (len(m.granules) - 1)
    if not m.granules[slot]:
        m.granules[slot] = ((granule + 1) << PLACE_BITS) | m.counts[GRANULES]
        m.counts[GRANULES] += 1
    return int(m.granules[slot]) & ((1 << PLACE_BITS) - 1)


@inlined
def _visit(m: Marks, address: int, base: int, position: int, stop: int) -> int:
    """Note that the page of an address needs the record from `position` to `stop`. Return the visit that has it."""
    page = _place_of(m, address >> GRANULE_SHIFT) * GRANULE_PAGES + ((address >> PAGE_SHIFT) & (GRANULE_PAGES - 1))
    visit = int(m.latest[page]) - 1
    if visit < 0 or m.visits[visit, START] < base or position - m.visits[visit, STOP] > NEAR:
        visit = int(m.counts[VISITS])
        m.counts[VISITS] = m.latest[page] = visit + 1
        m.visits[visit, PAGE], m.visits[visit, START] = page, position
    m.visits[visit, STOP] = stop
    return visit


@inlined
def _note_fault(m: Marks, fault: int, position: int) -> None:
    m.counts[fault] += 1
    m.counts[fault + 1] = m.counts[fault + 1] or position


@kernel
def mark(window: UInt8s, base: int, position: int, numbers: Numbers, m: Marks) -> int:
    """Set each object's bit, from a position in a window that starts at `base`.

    Return the position reached. It is before the window's end only if `m` needs more room.
    """
    stop, id_size = base + len(window), numbers.id_size
    low = high = visit = first_word = 0
    while base <= position < stop:
        at = window.ctypes.data + position - base
        tag, length = load8(at), surveyed_length(at, stop - position, id_size)
        if not length:
            return stop
        if f.CLASS_DUMP <= tag <= f.PRIMITIVE_ARRAY:
            address = address_of(numbers, id_at(at + 1, id_size))
            if not is_address(address):
                _note_fault(m, NO_ADDRESS, position)
                position += length
                continue
            if low <= address and address + length < high:
                m.visits[visit, STOP] = position + length
            else:
                # No object is longer in the image than its record. Of a large array, a visit has only the header.
                reach = f.ARRAY_RECORD_HEADER if length >= r.LARGE and tag >= f.OBJECT_ARRAY else length
                has_places = m.counts[GRANULES] + (length >> GRANULE_SHIFT) + 2 <= len(m.latest) // GRANULE_PAGES
                if not has_places or m.counts[VISITS] + (reach >> PAGE_SHIFT) + 2 > len(m.visits):
                    return position
                for granule in range(address >> GRANULE_SHIFT, ((address + length) >> GRANULE_SHIFT) + 1):
                    _place_of(m, granule)
                for page in range((address + reach) >> PAGE_SHIFT, (address >> PAGE_SHIFT) - 1, -1):
                    visit = _visit(m, page << PAGE_SHIFT, base, position, position + reach)
                low, first_word = address & -(1 << PAGE_SHIFT), m.visits[visit, PAGE] << (PAGE_SHIFT - 9)
                high = low + (1 << PAGE_SHIFT)
            word, bit = first_word + ((address - low) >> 9), 1 << ((address >> 3) & 63)
            if tag != f.CLASS_DUMP:  # Some releases write a class twice.
                if m.bits[word] & bit:
                    _note_fault(m, REPEATED, position)
                slot = slot_of(address, m.samples)
                if not m.samples[slot, ADDRESS]:
                    is_primitive, place = tag == f.PRIMITIVE_ARRAY, at + id_size + (5 if tag == f.INSTANCE else 9)
                    m.samples[slot, ADDRESS], m.samples[slot, TAG] = address, tag
                    m.samples[slot, CLASS] = load8(place) if is_primitive else id_at(place, id_size)
                    m.samples[slot, COUNT] = element_count(at, id_size)
            m.bits[word] |= bit
            if length >= r.LARGE:
                high = 0  # The next record is too far for the same visit.
        position += length
    return position
