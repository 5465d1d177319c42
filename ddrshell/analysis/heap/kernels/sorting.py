"""Sorts words by their high halves, which are below a known limit. numpy's sort took a fifth of `!leaks`."""

from ddrshell.compiled.arrays import Int64s
from ddrshell.compiled.calling import kernel
from ddrshell.compiled.machine import prefetch

BUCKET_BITS = 10


@kernel
def distribute(words: Int64s, shift: int, next_places: Int64s, ends: Int64s) -> int:
    """Order the words by their bits from `shift` up, note where each bucket ends, and return the largest's size."""
    for word in words:
        ends[word >> shift] += 1
    total = largest = 0
    for bucket in range(len(ends)):
        next_places[bucket], largest = total, max(largest, ends[bucket])
        total = ends[bucket] = total + ends[bucket]
    while total:  # Each swap puts one word in its place. They do not wait for each other, as along a cycle they would.
        for bucket in range(len(ends)):
            for position in range(next_places[bucket], ends[bucket]):
                word = words[position]
                place = next_places[word >> shift]
                prefetch(words.ctypes.data + 8 * (place + 16))
                words[position], words[place] = words[place], word
                next_places[word >> shift], total = place + 1, total - 1
    return largest


@kernel
def sort_buckets(words: Int64s, ends: Int64s, places: Int64s, spare: Int64s) -> None:
    """Sort each bucket by counting. Its keys differ only in the bits that index `places`."""
    first, mask = 0, len(places) - 1
    for stop in ends:
        if stop - first > 1:
            for key in range(len(places)):
                places[key] = 0
            for position in range(first, stop):
                spare[position - first] = words[position]
                places[(words[position] >> 32) & mask] += 1
            total = first
            for key in range(len(places)):
                places[key], total = total, total + places[key]
            for position in range(stop - first):
                key = (spare[position] >> 32) & mask
                words[places[key]] = spare[position]
                places[key] += 1
        first = stop
