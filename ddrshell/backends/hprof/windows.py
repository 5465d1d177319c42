"""Gives the kernels their windows on a file, which may be compressed in blocks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from mmap import PAGESIZE, mmap
from typing import TypeVar

import numpy as np

from ddrshell.compiled.arrays import DONE, STOP, Array
from ddrshell.compiled.workers import in_parallel
from ddrshell.target.containers.contents import Content

Result = TypeVar("Result")
WINDOW = 1 << 20  # It stays in the processor's cache from one kernel to the next.
MAPPED_AHEAD = 32 << 20
JOB = 16 << 20  # Windows that follow each other may share a block, so one thread takes them.


class Windows:
    def __init__(self, content: Content) -> None:
        self.content = content
        self._mapper: ThreadPoolExecutor | None = None
        self._mapped = 0

    def at(self, start: int, least: int = 1) -> Array:
        """Return a handy number of bytes from a position on: at least this many, unless the file ends."""
        if not isinstance(self.content, mmap):
            return np.frombuffer(self.content.at_least(start, least), np.uint8)
        whole = np.frombuffer(self.content, np.uint8)
        if self._mapper and self._mapped < start + MAPPED_AHEAD:
            first = max(self._mapped, start)
            self._mapped = first + MAPPED_AHEAD
            self._mapper.submit(whole[first : self._mapped : PAGESIZE].sum)
        return whole[start : start + max(least, WINDOW)]

    def between(self, start: int, stop: int) -> Array:
        return self.at(start, stop - start)[: stop - start]

    @contextmanager
    def in_order(self) -> Iterator[None]:
        """Have other threads inflate, or take the page faults, ahead of one that reads from the start on."""
        if not isinstance(self.content, mmap):
            with self.content.in_order():
                yield
            return
        try:
            with ThreadPoolExecutor(1) as self._mapper:
                yield
        finally:
            self._mapper = None

    def each(self, title: str, stretches: Array, task: Callable[[Array, int], Result]) -> list[Result]:
        """Return `task(window, start)` for each row of start and stop, in their order. It runs on all CPUs."""

        def run(job: Array, control: Array) -> list[Result]:
            results = []
            for start, stop in job.tolist():
                if not control[STOP]:
                    results.append(task(self.between(start, stop), start))
                    control[DONE] += stop - start
            return results

        sums = np.cumsum(stretches[:, 1] - stretches[:, 0])
        if not len(sums) or sums[-1] < WINDOW:
            return run(stretches, np.zeros(2, np.int64))
        jobs = np.split(stretches, np.flatnonzero(np.diff(stretches[:, 0] // JOB)) + 1)
        return [result for results in in_parallel(title, int(sums[-1]), run, jobs) for result in results]
