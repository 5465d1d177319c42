"""A filtered group-by over a text of each of 6.7 million objects, against a histogram of the same core."""

from collections.abc import Iterator

from benchmarks.peer import shape
from benchmarks.timing import Result, first_opens

QUERY = '!sql SELECT right(text, 1), count(*), max(number) FROM "Shapes$Row" WHERE number % 2 = 0 GROUP BY 1'


def measure() -> Iterator[Result]:
    ours, theirs = first_opens(*([shape("regular"), "-c", line] for line in (QUERY, "!histogram")), rounds=7)
    yield Result("`!sql`, a filtered group-by, `regular`", ours, "`!histogram`", theirs, limit=4)
