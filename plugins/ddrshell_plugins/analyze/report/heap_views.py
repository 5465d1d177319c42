"""The views of the heap as short tables. They name classes, fields and methods, and of the data only threads."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ddrshell.api import Case, Service, size_text

from ..sections import Analysis

ROWS = 15


class Table(NamedTuple):
    title: str
    command: str  # that has all of it
    remark: str
    figures: Sequence[str]  # the titles of the first columns, which are aligned right
    names: Sequence[str]  # and of the others
    rows: Sequence[Sequence[str]]
    total: int  # of rows, with those that are left out
    caveats: Sequence[str] = ()


View = Callable[[Case], Iterator[Table]]


def heap_tables(analysis: Analysis, views: dict[str, View]) -> Iterator[Table]:
    if analysis.case.walks_heap and analysis.session.has(Service.HEAP):
        for name, view in views.items():
            tables: list[Table] = []
            with analysis.part(f"the report's table of {name}"):
                tables += view(analysis.case)
            yield from tables


def _holders(case: Case) -> Iterator[Table]:
    rows = [[size_text(each.retained), case.text(each.path.text)] for each in case.facts.holders if each.path]
    if rows:
        remark = "How a root reaches each of those that keep much of the live heap."
        yield Table("The largest holders", "!leaks", remark, ["retained"], ["kept by"], rows[:ROWS], len(rows))


def _classes(case: Case) -> Iterator[Table]:
    totals = list(case.facts.live_classes.items())
    rows = [[f"{total.objects:,}", size_text(total.bytes), name] for (name, _), total in totals[:ROWS]]
    yield Table("Classes", "!histogram --live", "Live objects.", ["objects", "size"], ["class"], rows, len(totals))


BRIEF_VIEWS: dict[str, View] = {"holders": _holders}
VIEWS = BRIEF_VIEWS | {"classes": _classes}
