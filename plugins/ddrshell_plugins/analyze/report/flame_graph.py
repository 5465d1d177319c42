"""Stacks as a flame graph: callers below, and each method as wide as the number of threads that are in it."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddrshell.api import Frame, counted
from ddrshell.internal import is_library
from ddrshell.plumbing.packages import shortened

from .limits import clipped
from .markup import Markup, tag
from .stack_groups import StackGroup, thread_count

WIDTH, ROW, CHARACTER = 960, 17, 6.7  # in pixels
LEAST_WIDTH, LABEL_WIDTH = 2, 33  # of a box that is drawn, and of one that has room for a name
MAX_ROWS = 56
MAX_BOXES = 2000
MAX_TOOLTIP = 200  # characters
OUTER, INNER = 2, 10  # Where stacks are deep or narrow, these frames stay of each long run that has no branch.


class Box(NamedTuple):
    row: int
    start: int  # in threads
    threads: int
    name: str
    style: str


def flame_graph(groups: Sequence[StackGroup], whose: str) -> Markup:
    total, (boxes, is_whole) = thread_count(groups), _boxes(groups)
    rows = max(box.row for box in boxes) + 1
    caption = (
        f"The stacks of {whose}. A box is as wide as its number of threads, and stands on its caller. "
        "The class library is grey."
    )
    if not is_whole:
        caption += " Dashed boxes stand for stacks that are too rare or too deep to draw."
    drawn = (_drawn(box, total, rows) for box in boxes)
    drawing = tag("svg", *drawn, viewBox=f"0 0 {WIDTH} {rows * ROW}", class_="flames", role="img")
    return tag("figure", tag("figcaption", caption), drawing)


def _boxes(groups: Sequence[StackGroup]) -> tuple[list[Box], bool]:
    """Return the boxes, and whether they show every stack to its end. The outer branches are drawn first."""
    total, is_deep = thread_count(groups), any(len(group.frames) >= MAX_ROWS for group in groups)
    boxes, is_whole = [Box(0, 0, total, counted(total, "thread"), "library")], True
    pending = deque([(groups, 0, 1, 0)])  # stacks that share so many outer frames, and their row and start
    while pending:
        members, depth, row, start = pending.popleft()
        others = 0
        for branch in _branches(members, depth):
            threads = thread_count(branch)
            if threads * WIDTH < LEAST_WIDTH * total or row >= MAX_ROWS or len(boxes) >= MAX_BOXES:
                others += threads
                continue
            end = _end_of_run(branch, depth)
            labels = list(_labels(branch[0].frames, depth, end, is_deep or threads * WIDTH < LABEL_WIDTH * total))
            boxes += (Box(row + step, start, threads, *label) for step, label in enumerate(labels))
            pending.append((branch, end, row + len(labels), start))
            start += threads
        if others:
            boxes.append(Box(row, start, others, "other stacks", "rest"))
            is_whole = False
    return boxes, is_whole


def _name(frames: Sequence[Frame], depth: int) -> str | None:
    """Return the method that is so far from the outer end of a stack, or None beyond its inner end."""
    return frames[-1 - depth].method.full_name if depth < len(frames) else None


def _branches(groups: Sequence[StackGroup], depth: int) -> list[list[StackGroup]]:
    by_method: dict[str, list[StackGroup]] = {}
    for group in groups:
        if name := _name(group.frames, depth):
            by_method.setdefault(name, []).append(group)
    return sorted(by_method.values(), key=lambda branch: -thread_count(branch))


def _end_of_run(groups: Sequence[StackGroup], depth: int) -> int:
    """Return the depth at which these stacks part, or one of them ends."""
    while len(names := {_name(group.frames, depth) for group in groups}) == 1 and None not in names:
        depth += 1
    return depth


def _labels(frames: Sequence[Frame], start: int, end: int, folds: bool) -> Iterator[tuple[str, str]]:
    folded = range(start + OUTER, end - INNER) if folds and end - start > OUTER + INNER + 1 else range(end, end)
    for depth in [*range(start, min(folded.start + 1, end)), *range(folded.stop, end)]:
        if depth in folded:
            yield f"… {len(folded):,} frames", "run"
        else:
            yield frames[-1 - depth].method.full_name, "library" if is_library(frames[-1 - depth]) else "own"


def _drawn(box: Box, total: int, rows: int) -> Markup:
    x, y, width = WIDTH * box.start / total, (rows - 1 - box.row) * ROW, WIDTH * box.threads / total
    name, room = clipped(box.name, MAX_TOOLTIP), int((width - 6) / CHARACTER)
    words = name.split(".")
    forms = (shortened(name, room), ".".join(words[-2:]), words[-1])
    text = next((form for form in forms if len(form) <= room), f"{words[-1][: room - 1]}…" if room > 3 else None)
    return tag(
        "g",
        tag("title", f"{name}: {counted(box.threads, 'thread')}, {box.threads / total:.0%}"),
        tag("rect", x=x, y=y, width=width, height=ROW, class_=box.style),
        tag("text", text, x=x + 4, y=y + 12) if text else None,
    )
