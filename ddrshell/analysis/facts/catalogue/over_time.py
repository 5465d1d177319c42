"""Facts on what changed since the earlier dumps or the light looks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from math import inf

from ddrshell.analysis.facts.catalogue.aftermath import AftermathFacts
from ddrshell.analysis.facts.catalogue.base import Value, fact, fact_about
from ddrshell.analysis.facts.catalogue.heap import NOTABLE_SHARE
from ddrshell.analysis.facts.clocks import seconds_between, stamp_of
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.growth import (
    Growth,
    growth_in_looks,
    growth_of,
    holder_growth,
    live_growth_in_looks,
    presumed_growth,
)
from ddrshell.analysis.facts.loops import Loop, loops_of
from ddrshell.analysis.facts.progress import Progress, progress_in_dumps, progress_in_looks
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread
from ddrshell.plumbing.errors import Unsupported
from ddrshell.target.readings import Readings

BRIEF_WAIT = 0.1  # seconds


class TimeFacts(AftermathFacts):
    @property
    def earlier(self) -> Sequence["TimeFacts"]:
        """Return the facts of the dumps that were taken of this process before, oldest first."""
        return ()

    @property
    def is_series(self) -> bool:
        """Return whether earlier dumps or light looks show the process at another time too."""
        return bool(self.earlier) or len(self._readings.looks) > 1

    @property
    def process_id(self) -> int | None:
        return self._dump.vm.pid

    @property
    def _readings(self) -> Readings:
        target = self._dump.vm.get(Service.PROCESS)
        return target.readings if target else Readings()

    def _series(self, read: Callable[["TimeFacts"], Value]) -> list[tuple[Value, float | None]]:
        """Return a fact of each earlier dump that has it and then of this one, each with its age in seconds."""
        series, present = [], read(self)
        for facts in self.earlier:
            with suppress(Unsupported):
                series.append((read(facts), seconds_between(stamp_of(facts._dump.vm), stamp_of(self._dump.vm))))
        return [*series, (present, 0)]

    @fact
    def progress(self) -> Mapping[JavaThread, Progress]:
        """Return what each thread has done since the earlier dumps or the light looks; with one moment, nothing."""
        if not self.is_series:
            return {}
        idle = {thread for thread, doing in self.work.activities.items() if doing == "idle"}
        in_dumps = progress_in_dumps(self._series(lambda facts: facts.frames), idle)
        return in_dumps | progress_in_looks(self._dump.vm, self._readings.looks, self.frames, idle)

    def waits_briefly(self, threads: Collection[JavaThread]) -> bool:
        """Return whether light looks show that none of these threads, nor a task in their pools' queues, waits long."""
        wakes = [(self.progress[thread].wakes or 0) if thread in self.progress else 0 for thread in threads]
        pools = {self.pool_of[thread] for thread in threads if thread in self.pool_of}
        queued = sum(inf if pool.queued is None else pool.queued for pool in pools)
        return min(wakes, default=0) * BRIEF_WAIT >= 1 and queued <= sum(wakes) * BRIEF_WAIT

    @fact
    def loops(self) -> Sequence[Loop]:
        has_garbage = self.walks_heap and self.has(Service.HEAP)
        return loops_of(
            self._dump.vm, self.frames, self.progress, lambda: self.exceptions.groups if has_garbage else ()
        )

    @fact
    def growth(self) -> Mapping[str, Growth]:
        """Return by name the growth of each area, and of "threads", "descriptors", "malloc", "resident memory"."""
        if not self.is_series:
            return {}
        growths: dict[str, Growth | None] = {}
        with suppress(Unsupported):
            series = self._series(lambda facts: facts.areas)
            for name, area in self.areas.items():
                sizes = ((areas[name].used, age) for areas, age in series if name in areas)
                growths[name] = growth_of(sizes, area.limit)
        with suppress(Unsupported):
            growths["threads"] = growth_of(self._series(lambda facts: len(facts._platform_threads)), None)
        with suppress(Unsupported):
            limit, malloc, total = self.memory_limit, self.footprint.malloc, self.footprint.total
            ceiling = limit.size - total + malloc if limit and total and malloc else None
            growths["malloc"] = growth_of(self._series(lambda facts: facts.footprint.malloc), ceiling)
        known = {name: growth for name, growth in growths.items() if growth}
        return known | growth_in_looks(self._readings.looks, self._readings.files)

    @fact_about
    def crowd_growth(self, pattern: Data) -> Growth | None:
        """Return the growth of one of the `thread_crowds`. Light looks tell only that of all threads."""

        def size(facts: "TimeFacts") -> int:
            return max(
                (len(each.threads) for each in facts.thread_crowds if each.pattern.text == pattern.text), default=0
            )

        if self.earlier:
            return growth_of(self._series(size), None)
        overall = self.growth.get("threads")
        return overall if overall and 2 * size(self) > overall.sizes[-1] else None

    @property
    def _platform_threads(self) -> Sequence[JavaThread]:
        return self._vm(Service.THREADS).threads.platform()

    @fact
    def live_growth(self) -> Growth | None:
        """Return the growth of the live objects, or None if nothing tells it. It takes a walk of the heap."""
        live, limit = self.live_bytes, self.heap_area.limit
        in_dumps = growth_of(self._series(lambda facts: facts.live_bytes), limit)
        return in_dumps or live_growth_in_looks(self._readings.looks, live, limit - live if limit else None)

    @fact
    def holder_growth(self) -> Mapping[JavaObject, Growth]:
        """Return each holder's growth by its `point`. Light looks tell only that of the whole heap."""
        live = self.live_growth
        if live is None:
            return {}
        earlier = self._series(lambda facts: (facts.holders, int(facts.live_bytes * NOTABLE_SHARE)))[:-1]
        if not earlier:
            return presumed_growth(self.holders, live)
        known = [holders for holders, _ in earlier]
        return {holder.point: holder_growth(holder, known, live.seconds, live.room) for holder in self.holders}
