"""Sets of addresses, as lists of ranges."""

from collections.abc import Iterable


def merged(ranges: Iterable[range]) -> list[range]:
    """Return the same addresses in order, with ranges that touch joined."""
    result: list[range] = []
    for part in sorted(filter(None, ranges), key=lambda part: part.start):
        if result and part.start <= result[-1].stop:
            result[-1] = range(result[-1].start, max(result[-1].stop, part.stop))
        else:
            result.append(part)
    return result


def without(ranges: Iterable[range], removed: Iterable[range]) -> list[range]:
    """Return, in order, the addresses of `ranges` that are not in `removed`."""
    result, cuts = [], merged(removed)[::-1]
    for part in merged(ranges):
        start = part.start
        while cuts and cuts[-1].start < part.stop:
            result.append(range(start, cuts[-1].start))
            start = max(start, cuts[-1].stop)
            if start >= part.stop:
                break
            cuts.pop()
        result.append(range(start, part.stop))
    return list(filter(None, result))


def total(ranges: Iterable[range]) -> int:
    return sum(map(len, ranges))
