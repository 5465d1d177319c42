"""The views of the heap as short tables. They name code, and under --no-data no thread, loader or jar."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, get_args

from ddrshell.api import Case, Service, Total, changes, counted, frame_text, size_text, summed
from ddrshell.internal import Grouping, waste_of

from ...owners import NO_NAMES
from ...threadmemory import NO_FRAME, NO_THREADS
from ...waste import WORDS
from ..sections import Analysis

ROWS = 12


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


def _owners(case: Case) -> Iterator[Table]:
    owned = case.session.heap.views.ownership().owned()
    rows = [[*_sized(case, each.total.bytes), f"{each.total.objects:,}", each.text] for each in owned[:ROWS]]
    remark = "Each live object counts for the last of the program's fields on its path from a root."
    caveats = [] if case.session.has(Service.FIELDS) else [NO_NAMES]
    yield Table("Owners", "!owners", remark, ["size", "share", "objects"], ["owner"], rows, len(owned), caveats)


def _growth(case: Case) -> Iterator[Table]:
    """Yield how the owners have changed since the first heap of a series that names them alike."""
    has_names = case.session.has(Service.FIELDS)
    heaps = (each for each in case.earlier if each.session.has(Service.HEAP))
    if first := next((each for each in heaps if each.session.has(Service.FIELDS) == has_names), None):
        before, now = (
            summed((each.text, each.total) for each in dump.session.heap.views.ownership().owned())
            for dump in (first, case)
        )
        changed = sorted(changes(before, now), key=lambda change: (-abs(change.growth[1]), change.key))
        rows = []
        for change in changed[:ROWS]:
            objects, size = change.growth
            signed = ("-" if size < 0 else "+") + size_text(abs(size))
            rows.append([signed, f"{objects:+,}", size_text(change.after[1]), change.key])
        remark = f"By owner, since {first.data(first.session.core.name) or 'the first dump with a heap'}."
        figures, caveats = ["change", "objects", "size now"], [] if rows else ["No owner differs."]
        yield Table("What changed", "!owners --diff EARLIER", remark, figures, ["owner"], rows, len(changed), caveats)


def _retained(by: Grouping, title: str, case: Case) -> Iterator[Table]:
    heap, has_jars = case.session.heap, case.with_data and case.session.has(Service.FIELDS)  # Their paths are data.
    groupings = tuple(each for each in get_args(Grouping) if has_jars or each != "jar")
    if by not in groupings:
        return
    kept, totals, rows = heap.views.retained_by_groups(groupings, False)[by], heap.histogram(True, by), []
    for group, retained in list(kept.items())[:ROWS]:
        objects, size = totals.get(group, Total())
        name = group.name if case.with_data or by != "loader" else group.name.partition(" ")[0]
        rows.append([*_sized(case, retained.bytes), f"{objects:,}", size_text(size), name])
    remark = "What would be freed with all of a row's live objects, so rows overlap."
    command = "!histogram --live --retained" + (f" --by {by}" if by != "class" else "")
    yield Table(title, command, remark, ["retained", "share", "objects", "their size"], [by], rows, len(kept))


def _threads(case: Case) -> Iterator[Table]:
    sizes, rows = case.session.heap.views.threads().of_threads(None), []
    for thread, obj, retained, in_frames, in_locals in sizes[:ROWS]:
        name = case.thread(thread) if thread else f"{obj.class_name} at {obj.address:#x}" if obj else "-"
        parts = ["-" if in_frames is None else size_text(in_frames), size_text(in_locals)]
        rows.append([*_sized(case, retained.bytes), *parts, name])
    figures, remark = ["retained", "share", "frames", "thread-locals"], "What would be freed if a thread ended."
    caveats = [] if case.session.has(Service.THREADS) else [NO_THREADS]
    yield Table("Threads", "!threadmemory", remark, figures, ["thread"], rows, len(sizes), caveats)


def _frames(case: Case) -> Iterator[Table]:
    if not case.session.has(Service.THREADS):
        return
    sizes, left_out = case.session.heap.views.threads().of_frames(None)
    rows = [
        [size_text(each.retained), frame_text(each.frame) if each.frame else NO_FRAME, case.thread(each.thread)]
        for each in sizes[:ROWS]
    ]
    caveats = [f"The {counted(left_out, 'thread')} whose frames keep least were not looked at."] if left_out else []
    if rows:
        command, remark = "!threadmemory --by frame", "What would be freed as a method returned."
        yield Table("Frames", command, remark, ["retained"], ["frame", "thread"], rows, len(sizes), caveats)


def _thread_locals(case: Case) -> Iterator[Table]:
    if not case.session.has(Service.FIELDS):
        return
    memory = case.session.heap.views.threads()
    sizes, stale = memory.of_thread_locals(), memory.stale_entries()
    rows = [
        [size_text(kept.bytes), f"{entries:,}", name.field or "(key is gone)", value.class_name if value else "null"]
        for name, entries, kept, _, _, value in sizes[:ROWS]
    ]
    caveats = [f"'!threadmemory --stale' shows {counted(stale, 'thread-local')} whose key is gone."] if stale else []
    if rows:
        command, remark = "!threadmemory --by threadlocal", "What would be freed if every thread removed its value."
        names = ["thread-local", "largest value"]
        yield Table("Thread-locals", command, remark, ["retained", "entries"], names, rows, len(sizes), caveats)


def _waste(case: Case) -> Iterator[Table]:
    waste = waste_of(case.session)
    groups, gaps = waste.groups(), list(waste.findings().gaps)
    rows = [
        [size_text(each.saves), f"{each.objects:,}", f"{WORDS[each.kind][0]} {each.class_name}", each.holder]
        for each in groups[:ROWS]
    ]
    size, share = _sized(case, sum(each.saves for each in groups))
    remark = f"To mend it all would save {size}, which is {share} of the live heap."
    remark = remark if groups else f"None was found{case.session.problems.among('objects')}."
    yield Table("Waste", "!waste", remark, ["saves", "objects"], ["waste", "held by"], rows, len(groups), gaps)


def _sized(case: Case, size: int) -> tuple[str, str]:
    """Return a size, and its share of the live heap."""
    return size_text(size), f"{size / max(case.live, 1):.1%}"


BRIEF_VIEWS: dict[str, View] = {"holders": _holders, "growth": _growth, "owners": _owners, "waste": _waste}
VIEWS: dict[str, View] = BRIEF_VIEWS | {
    "classes": partial(_retained, "class", "Classes"),
    "packages": partial(_retained, "package", "Packages"),
    "class loaders": partial(_retained, "loader", "Class loaders"),
    "jars": partial(_retained, "jar", "Jars"),
    "threads": _threads,
    "frames": _frames,
    "thread-locals": _thread_locals,
}
