"""Runs kernels on all the cores that it may use, with a progress bar, until they end or Ctrl-C stops them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.plumbing.cpu_limits import usable_cpus
from ddrshell.plumbing.progress import INTERVAL, progress

Item = TypeVar("Item")
Result = TypeVar("Result")
WORKERS = usable_cpus()
PIECE = 1 << 19


def in_parallel(title: str, total: int, task: Callable[[Item, Array], Result], items: Iterable[Item]) -> list[Result]:
    """Return `task(item, control)` for each item. A task adds to `control[DONE]`, and ends on `control[STOP]`."""
    with meanwhile(title, total, task, items) as results:
        return results()


@contextmanager
def meanwhile(
    title: str, total: int, task: Callable[[Item, Array], Result], items: Iterable[Item]
) -> Iterator[Callable[[], list[Result]]]:
    """Run the tasks beside the block, and give it a function that waits for their results."""
    control = np.zeros(2, np.int64)
    pool = ThreadPoolExecutor(WORKERS)

    def results() -> list[Result]:
        waiting = set(futures)
        with progress(title, total) as show:
            while waiting:
                finished, waiting = wait(waiting, INTERVAL, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                show(int(control[DONE]))
        return [future.result() for future in futures]

    try:
        futures = [pool.submit(task, item, control) for item in items]
        yield results
    finally:
        control[STOP] = 1
        pool.shutdown(cancel_futures=True)


def watched(title: str, total: int, task: Callable[[Array], Result]) -> Result:
    """Run one task in a thread of its own, as no signal reaches Python while the main thread is in a kernel."""
    return in_parallel(title, total, lambda _, control: task(control), [None])[0]


def pieces(stop: int, size: int = PIECE, start: int = 0) -> list[tuple[int, int]]:
    return [(first, min(first + size, stop)) for first in range(start, stop, size)]


def positions_where(test: Callable[[slice], Array], parts: Iterable[tuple[int, int]]) -> Array:
    """Return the positions that pass a test. It gets a piece at a time, so that its temporary arrays stay small."""
    positions = [np.flatnonzero(test(slice(first, stop))).astype(np.int32) + first for first, stop in parts]
    return np.concatenate([np.zeros(0, np.int32), *positions])
