"""The wait graph as SVG: each deadlock as a closed zigzag, each other queue as a row."""

from collections.abc import Iterator, Sequence

from ddrshell.api import Case, Cycle, JavaThread, counted
from ddrshell.internal import Queue, wanted_words
from ddrshell.plumbing.packages import shortened

from .limits import clipped
from .markup import Markup, tag

WIDTH = 960
BOX_WIDTH, BOX_HEIGHT = 250, 42
ROW = 68
LEFT, MIDDLE, RIGHT = 24, 364, 704  # the columns of waiting threads, of locks, and of their holders
CHARACTERS = 32  # that fit in a box
MAX_CYCLES = 10
MAX_THREADS = 50  # of a cycle
MAX_QUEUES = 12


def wait_drawings(case: Case) -> Iterator[Markup]:
    cycles = [deadlock for deadlock in case.facts.deadlocks if isinstance(deadlock, Cycle)]
    for number, cycle in enumerate(cycles[:MAX_CYCLES], 1):
        total = f" of {len(cycles):,}" if len(cycles) > MAX_CYCLES else ""
        if len(cycle.threads) > MAX_THREADS:
            yield tag("p", f"Deadlock {number}{total} has {len(cycle.threads):,} threads, which is too many to draw.")
        else:
            yield _figure(f"Deadlock {number}{total}", len(cycle.threads), list(_cycle(cycle, case)), "bad")
    deadlocked = {thread for cycle in cycles for thread in cycle.threads}
    queues = [Queue(wait, [each for each in threads if each not in deadlocked]) for wait, threads in case.graph.queues]
    queues = [queue for queue in queues if queue.threads and queue.wait.what != "thread"]
    if rows := [part for row, queue in enumerate(queues[:MAX_QUEUES]) for part in _queue(queue, case, row)]:
        cut = f": the {MAX_QUEUES} longest queues of {len(queues):,}" if len(queues) > MAX_QUEUES else ""
        yield _figure(f"Other waits{cut}", min(len(queues), MAX_QUEUES), rows, "plain")


def _figure(caption: str, rows: int, parts: Sequence[Markup], style: str) -> Markup:
    drawing = tag("svg", *parts, viewBox=f"0 0 {WIDTH} {rows * ROW + 16}", class_=f"waits {style}", role="img")
    return tag("figure", tag("figcaption", caption), drawing)


def _cycle(cycle: Cycle, case: Case) -> Iterator[Markup]:
    for row, thread in enumerate(cycle.threads):
        queue, y = case.graph.wanted[thread], _top(row) + BOX_HEIGHT // 2
        yield from _waiting(queue._replace(threads=[thread]), case, row)
        bottom, between, thread_x = _top(row) + BOX_HEIGHT, _top(row + 1) - 15, LEFT + BOX_WIDTH // 2
        if row + 1 < len(cycle.threads):
            path = f"M{MIDDLE + BOX_WIDTH // 2},{bottom}V{between}H{thread_x}V{_top(row + 1)}"
            yield _arrow(path, thread_x, _top(row + 1), "down")
            yield _label((LEFT + BOX_WIDTH + MIDDLE) // 2, between - 4, _held(queue))
        else:
            outside = MIDDLE + BOX_WIDTH + 30
            yield _arrow(f"M{MIDDLE + BOX_WIDTH},{y}H{outside}V4H{thread_x}V{_top(0)}", thread_x, _top(0), "down")
            yield _label(outside + 30, (y + 4) // 2, _held(queue))


def _waiting(queue: Queue, case: Case, row: int) -> Iterator[Markup]:
    """Yield a queue's threads, its lock, and the arrow between them."""
    y, lock = _top(row) + BOX_HEIGHT // 2, queue.wait.lock
    yield _threads(LEFT, row, queue.threads, case)
    yield _box(MIDDLE, row, case.object(lock), hex(lock.address), BOX_HEIGHT // 2)
    yield _arrow(f"M{LEFT + BOX_WIDTH},{y}H{MIDDLE}", MIDDLE, y, "right")
    yield _label((LEFT + BOX_WIDTH + MIDDLE) // 2, y - 6, wanted_words(queue.wait).partition(" a ")[0])


def _queue(queue: Queue, case: Case, row: int) -> Iterator[Markup]:
    y, holders = _top(row) + BOX_HEIGHT // 2, queue.wait.holders
    yield from _waiting(queue, case, row)
    if holders or queue.wait.lost_owner:
        yield _arrow(f"M{MIDDLE + BOX_WIDTH},{y}H{RIGHT}", RIGHT, y, "right")
        yield _label((MIDDLE + BOX_WIDTH + RIGHT) // 2, y - 6, _held(queue))
        yield _threads(RIGHT, row, holders, case) if holders else _box(RIGHT, row, "a thread that has died", "", 4)


def _threads(x: int, row: int, threads: Sequence[JavaThread], case: Case) -> Markup:
    detail = threads[0].state if len(threads) == 1 else f"and {counted(len(threads) - 1, 'other')}"
    return _box(x, row, case.name(threads[0]), detail, 4)


def _box(x: int, row: int, title: str, detail: str, rounding: int) -> Markup:
    y, middle = _top(row), x + BOX_WIDTH // 2
    return tag(
        "g",
        tag("title", title),
        tag("rect", x=x, y=y, width=BOX_WIDTH, height=BOX_HEIGHT, rx=rounding),
        tag("text", clipped(shortened(title, CHARACTERS), CHARACTERS), x=middle, y=y + 18),
        _label(middle, y + 33, detail),
    )


def _arrow(path: str, x: int, y: int, direction: str) -> Markup:
    head = "l-8,-4v8z" if direction == "right" else "l-4,-8h8z"
    return tag("g", tag("path", d=path, class_="edge"), tag("path", d=f"M{x},{y}{head}", class_="head"))


def _label(x: int, y: int, text: str) -> Markup:
    return tag("text", text, x=x, y=y, class_="small")


def _held(queue: Queue) -> str:
    return "held by" if queue.wait.what == "lock" else "depends on"


def _top(row: int) -> int:
    return 22 + row * ROW
